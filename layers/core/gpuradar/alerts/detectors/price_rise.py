"""price_rise: a rise from the lowest price in force during the window, and since the rule last fired.

An entry has `lows`, the past prices that can still be that lowest one, each with the time when it ended, and `fired`:
the time, the price and the low of the last alert. A price that has doubled or halved is not in force until a second
reading bears it out, and `doubted` is the time of the first. Prices are in the provider's own `currency`.
"""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from gpuradar.alerts.detectors.price_drop import RECOVERED
from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Change, Firing, State, Step, at_todays_rate, is_cooling
from gpuradar.offers.offer import Offer, bears_out, is_wild

LONGEST_GLITCH = timedelta(days=2)  # a price that stood for longer was real, however seldom it was read

Entry = dict[str, Any]


def detect(rule: Rule, state: State, changes: list[Change], step: Step) -> tuple[State, list[Firing]]:
    now = step.time.timestamp()
    window_start, quiet = now - rule.window.total_seconds(), rule.quiet_for.total_seconds()
    firings = []
    for change in changes:
        last, offer, currency = state.get(change.key, {}), change.after, change.offer.currency
        if change.quiet and change.before == offer and "held" not in last:
            continue
        entry = _advanced(last if last.get("currency") == currency else {}, change, now, window_start)
        if offer and _is_borne_out(entry, offer, step) and (firing := _decide(rule, entry, offer, step)):
            firings.append(firing)
        state[change.key] = entry | {"currency": currency} if currency else entry

    def still_matters(entry: Entry) -> bool:
        in_window = entry["lows"] and entry["lows"][-1][1] > window_start
        return bool(in_window or "held" in entry or (entry["fired"] and is_cooling(entry["fired"][0], now, quiet)))

    return {key: entry for key, entry in state.items() if still_matters(entry)}, firings


def _advanced(last: Entry, change: Change, now: float, window_start: float) -> Entry:
    """The entry after a change. A price stops being a low once a later one is at least as low."""
    before, after, doubted = change.before, change.after, last.get("doubted")
    if before and after and before.currency != after.currency:
        return {"lows": [], "fired": None}
    # The price before a doubted one is in force until the doubt ends.
    lows = [[price, min(ended, now)] for price, ended in last.get("lows", ())]
    if doubted is not None and lows:
        lows[-1][1] = now
    lows = [low for low in lows if low[1] > window_start]
    entry = {"lows": lows, "fired": last.get("fired")}
    if not change.is_repriced:
        return entry if doubted is None else entry | {"doubted": min(doubted, now)}
    if before and (doubted is None or not lows or _was_real(change, Decimal(lows[-1][0]), now - doubted)):
        lows[:] = [*(low for low in lows if Decimal(low[0]) < before.billed_price), [str(before.billed_price), now]]
    if after and lows:
        lower, higher = sorted((after.billed_price, Decimal(lows[-1][0])))
        return entry | {"doubted": now} if is_wild(higher, lower) else entry
    return entry


def _was_real(change: Change, usual: Decimal, seconds: float) -> bool:
    """Whether the doubted price that this change ends was in force. `usual` is the one before it."""
    if seconds > LONGEST_GLITCH.total_seconds():
        return True
    if not (change.before and change.after):
        return False
    doubted, price = change.before.billed_price, change.after.billed_price
    return bears_out(price, doubted) if doubted > usual else bears_out(doubted, price)


def _is_borne_out(entry: Entry, offer: Offer, step: Step) -> bool:
    """Whether the offer's price is believed. If not, `entry` notes when to look again."""
    if "doubted" not in entry:
        return True
    reading = step.next_reading(offer, datetime.fromtimestamp(entry["doubted"], UTC))
    if reading <= step.time:
        del entry["doubted"]
        return True
    # At first the very next diff looks, since a run by hand may read the provider before it is due.
    entry["held"] = (step.time if entry["doubted"] == step.time.timestamp() else reading).timestamp()
    return False


def _decide(rule: Rule, entry: Entry, offer: Offer, step: Step) -> Firing | None:
    """What to tell now. `entry` notes that, or that it has to wait."""
    now, quiet, price, fired = step.time.timestamp(), rule.quiet_for.total_seconds(), offer.billed_price, entry["fired"]
    if not entry["lows"] or not _rose(price, low := Decimal(entry["lows"][0][0]), rule):
        return None
    old_price = at_todays_rate(low, offer)
    if not (rule.matches(offer) or rule.matches(offer._replace(price=old_price))):  # a rise out of its limits counts
        return None
    if fired and is_cooling(fired[0], now, quiet) and _is_told(rule, price, low, *map(Decimal, fired[1:])):
        entry["held"] = fired[0] + quiet
        return None
    since = datetime.fromtimestamp(entry["lows"][0][1], UTC)
    entry |= {"lows": [], "fired": [now, str(price), str(low)]}
    return Firing(offer, step.time, old_price, since)


def _rose(price: Decimal, old: Decimal, rule: Rule) -> bool:
    return price > old and price >= old * (1 + rule.min_rise)


def _is_told(rule: Rule, price: Decimal, low: Decimal, told: Decimal, told_low: Decimal) -> bool:
    """Whether the last alert stands for this rise too: the price is not much higher, and had not come back down."""
    came_back = not _rose(low, told_low, rule) or told - low >= (told - told_low) * RECOVERED
    return not came_back and not _rose(price, told, rule)
