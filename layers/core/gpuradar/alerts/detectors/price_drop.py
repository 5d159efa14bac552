"""price_drop: a fall from the highest price in force during the window, and since the rule last fired.

An entry has `peaks`, the past prices that can still be that highest one, each with the time when it ended, and
`fired`: the time, the price and the peak of the last alert. `wild` marks a price that may yet prove a glitch.
Prices are in the provider's own `currency`.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Any

from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Change, Firing, State, Step, at_todays_rate, is_cooling, rule_watches
from gpuradar.offers.offer import Offer, is_wild, unit_price

RECOVERED = Decimal("0.75")  # of a fall: a price that has won back this much is near its old peak
NOISE = Decimal("1e-20")  # left by a division, as by three GPUs

Peaks = list[list[Any]]  # highest and oldest first


def detect(rule: Rule, state: State, changes: list[Change], step: Step) -> tuple[State, list[Firing]]:
    now = step.time.timestamp()
    window_start, quiet = now - rule.window.total_seconds(), rule.quiet_for.total_seconds()
    is_near_best = _near_best(rule, step)
    firings = []
    for change in changes:
        if change.quiet and change.before == change.after:
            continue
        last, offer = state.get(change.key, {}), change.after
        currency = change.offer.currency
        if last.get("currency") != currency:  # prices in another currency say nothing about this one
            last = {}
        entry = _advanced(last, change, now, window_start)
        peaks, fired = entry["peaks"], entry["fired"]
        if offer and peaks and fell(offer.billed_price, Decimal(peaks[0][0]), rule) and rule.matches(offer):
            if (
                fired
                and is_cooling(fired[0], now, quiet)
                and is_told(rule, offer.billed_price, *map(Decimal, [peaks[0][0], *fired[1:]]))
            ):
                entry["held"] = fired[0] + quiet
            elif is_near_best(offer):
                old_price = at_todays_rate(Decimal(peaks[0][0]), offer)
                firings.append(Firing(offer, step.time, old_price, datetime.fromtimestamp(peaks[0][1], UTC)))
                entry = {"peaks": [], "fired": [now, str(offer.billed_price), peaks[0][0]]}
        state[change.key] = entry | {"currency": currency} if currency else entry

    def still_matters(entry: dict[str, Any]) -> bool:
        in_window = entry["peaks"] and entry["peaks"][-1][1] > window_start
        return bool(in_window or "wild" in entry or (entry["fired"] and is_cooling(entry["fired"][0], now, quiet)))

    return {key: entry for key, entry in state.items() if still_matters(entry)}, firings


def _advanced(last: dict[str, Any], change: Change, now: float, window_start: float) -> dict[str, Any]:
    """The entry after a change. A price stops being a peak once a later one is at least as high."""
    before, after, fired = change.before, change.after, last.get("fired")
    # Prices in another currency, or from a narrower view of the market, are nothing to fall from.
    if before and after and (before.currency != after.currency or (change.quiet and change.is_repriced)):
        return {"peaks": [], "fired": fired}
    peaks: Peaks = [
        peak if peak[1] <= now else [peak[0], now] for peak in last.get("peaks", ()) if peak[1] > window_start
    ]
    if not change.is_repriced:
        return {"peaks": peaks, "fired": fired} | ({"wild": True} if "wild" in last else {})
    if before and not _ends_a_glitch(last, change):
        peaks = [*_above(peaks, before.billed_price), [str(before.billed_price), now]]
    if after is None or not peaks:
        return {"peaks": peaks, "fired": fired}
    # A return to the peak of the last alert is no glitch. Until a wild price is borne out, it displaces no peak.
    if is_wild(after.billed_price, max(map(Decimal, [peaks[0][0], *(fired or ())[2:]]))):
        return {"peaks": peaks, "fired": fired, "wild": True}
    leapt = before and is_wild(after.billed_price, before.billed_price)  # the entry stays, to show that this was seen
    return {"peaks": peaks if leapt else _above(peaks, after.billed_price), "fired": fired}


def _ends_a_glitch(last: dict[str, Any], change: Change) -> bool:
    """Whether the price that ends was never in force. A rule that began during it has no entry marked `wild`."""
    before, after = change.before, change.after
    collapsed = before is not None and (after is None or is_wild(before.billed_price, after.billed_price))
    return change.glitch and ("wild" in last or (collapsed and not last))


def _above(peaks: Peaks, price: Decimal) -> Peaks:
    count = len(peaks)
    while count and Decimal(peaks[count - 1][0]) <= price:
        count -= 1
    return peaks[:count]


def fell(price: Decimal, old: Decimal, rule: Rule) -> bool:
    return price < old and price <= old * (1 - rule.min_drop) + NOISE


def is_told(rule: Rule, price: Decimal, peak: Decimal, told: Decimal, told_peak: Decimal | None = None) -> bool:
    """Whether the last alert stands for this fall too: the price is not much lower, and had not recovered.

    Without a `told_peak`, which the first release did not keep, no recovery counts.
    """
    recovered = told_peak and (not fell(peak, told_peak, rule) or peak - told >= (told_peak - told) * RECOVERED)
    return not recovered and not fell(price, told, rule)


def _near_best(rule: Rule, step: Step) -> Callable[[Offer], bool]:
    def paid(offer: Offer) -> Decimal:
        return unit_price(rule.discounts.paid(offer))

    @cache
    def best() -> Decimal | None:
        rivals = rule.matches.select(step.market())
        return min((paid(offer) for offer in rivals if rule_watches(rule, offer)), default=None)

    def is_near(offer: Offer) -> bool:
        return rule.near_best is None or (low := best()) is None or paid(offer) <= low * (1 + rule.near_best)

    return is_near
