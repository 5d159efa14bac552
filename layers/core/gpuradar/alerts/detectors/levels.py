"""price_below, in_stock and sold_out: a condition that holds or does not, and fires when it turns.

An entry has `on`, the condition as last known, and `fired`, the time of the last alert. A turn inside the cooldown
is `held`, and told when the cooldown ends only if it still stands. If the stock is unknown by then, it is `owed`
until the next reading that is known. `gone` keeps an offer that sold out by leaving the catalog, until that is told.

A stock rule also keeps `stocked` and the times of its last `turns`. While it is `flapping`, nothing is told until it
has settled. `before_rise` keeps the entry as it was before a price that may yet prove a glitch.
"""

from __future__ import annotations

from typing import Any

from pydantic import TypeAdapter

from gpuradar.alerts.alert import StoredOffer
from gpuradar.alerts.detectors import flapping
from gpuradar.alerts.rules import STOCK_KINDS, Rule
from gpuradar.alerts.steps import Change, Firing, Snapshot, State, Step, at_todays_rate, is_cooling, rule_watches
from gpuradar.offers.offer import Offer, is_wild

_OFFER: TypeAdapter[Offer] = TypeAdapter(StoredOffer)


def detect(rule: Rule, state: State, changes: list[Change], step: Step) -> tuple[State, list[Firing]]:
    now, quiet = step.time.timestamp(), rule.quiet_for.total_seconds()
    firings, let_in = [], _let_in(changes, step)
    for change in changes:
        last = state.get(change.key, {})
        if change.glitch and change.is_repriced:
            last = last.get("before_rise", last)
        on = _condition(rule, change.after)
        if on is None:
            # Unknown stock changes nothing, and held news waits for the next reading that is known.
            if "held" in last and last["held"] <= now:
                state[change.key] = {name: value for name, value in last.items() if name != "held"} | {"owed": True}
            continue
        entry = {"on": on, "fired": last.get("fired")} | _before_rise(change, last, on)
        if rule.when in STOCK_KINDS and quiet:
            stocked = bool(change.after and change.after.availability == "available")
            turned = stocked != last.get("stocked", bool(last.get("on"))) and not change.quiet
            entry |= {"stocked": stocked, "turns": flapping.noted(last.get("turns", []), turned, now)}
        if change.key not in let_in and (firing := _decide(rule, change, step, last, entry)):
            firings.append(firing)
            entry["fired"] = now
        if "held" in entry and change.after is None:
            entry["gone"] = _OFFER.dump_python(change.offer, mode="json")
        state[change.key] = entry

    def still_matters(entry: dict[str, Any]) -> bool:
        turning = entry.get("turns") and is_cooling(entry["turns"][-1], now, flapping.WITHIN * quiet)
        waits = "held" in entry or "owed" in entry or "before_rise" in entry
        return bool(entry["on"] or entry.get("stocked") or waits or turning or is_cooling(entry["fired"], now, quiet))

    return {key: entry for key, entry in state.items() if still_matters(entry)}, firings


def restated(rule: Rule, state: State, offers: Snapshot) -> State:
    """The state with each condition as it stands for these offers, so that no turn is left to be told."""
    state = dict(state)
    for key, offer in offers.items():
        if not rule_watches(rule, offer):
            continue
        last = state.get(key, {"on": False, "fired": None})
        if (on := _condition(rule, offer)) is None:
            on = bool(last["on"] or last.get("stocked")) and rule.matches(offer._replace(availability="available"))
        if on != last["on"]:
            stale = ("before_rise",) if "flapping" in last else ("before_rise", "held", "owed")
            state[key] = {name: value for name, value in last.items() if name not in stale} | {"on": on}
    return state


def _let_in(changes: list[Change], step: Step) -> set[str]:
    """Keys of the resold offers that join the rest because their cloud was switched off. They are no first look."""
    keys = {change.key for change in changes if change.quiet and change.before is None and change.offer.resold}
    return keys if keys and sum(change.before is None for change in step.changes) < len(step.offers) else set()


def _decide(rule: Rule, change: Change, step: Step, last: dict[str, Any], entry: dict[str, Any]) -> Firing | None:
    """What to tell now. What has to wait is noted in `entry`."""
    now, quiet, turns = step.time.timestamp(), rule.quiet_for.total_seconds(), entry.get("turns", [])
    if "flapping" in last and turns and (change.after or not change.quiet):
        if now < (settles := flapping.settles_at(turns, quiet)):
            entry |= {"flapping": True, "held": settles}
            return None
        entry["turns"] = []
        offer = change.after or change.offer._replace(availability="unavailable")
        return Firing(offer, step.time, flapping="settled")
    if not _is_news(rule, change, last, entry["on"]):
        return None
    if is_cooling(entry["fired"], now, quiet):
        entry["held"] = entry["fired"] + quiet
        return None
    if flapping.has_started(turns, now, quiet):
        entry |= {"flapping": True, "held": flapping.settles_at(turns, quiet)}
    return _firing(rule, change, step)._replace(flapping="started" if "flapping" in entry else None)


def _before_rise(change: Change, last: dict[str, Any], on: bool) -> dict[str, Any]:
    """The part of an entry that undoes a wild price, should that prove a glitch."""
    before, after = change.before, change.after
    if not change.is_repriced:
        return {"before_rise": last["before_rise"]} if "before_rise" in last else {}
    rose = before and after and (change.glitch or is_wild(after.billed_price, before.billed_price))
    return {"before_rise": last} if rose and last.get("on") and not on else {}


def gone_offer(entry: dict[str, Any]) -> Offer | None:
    return _OFFER.validate_python(entry["gone"]) if "gone" in entry else None


def _condition(rule: Rule, offer: Offer | None) -> bool | None:
    """Cheap enough, or in stock. None where the stock is unknown."""
    if offer is None:
        return False
    if rule.when == "price_below":
        undecided = offer.availability == "unknown" and "unknown" not in (rule.match.availability or ("unknown",))
        return None if undecided else rule.matches(offer)
    return None if offer.availability == "unknown" else offer.availability == "available" and rule.matches(offer)


def _is_news(rule: Rule, change: Change, last: dict[str, Any], on: bool) -> bool:
    untold = "held" in last or "owed" in last
    if change.corrected:
        return False
    if rule.when != "sold_out":
        return on and (not last.get("on") or untold)
    if change.after is None:
        return not change.quiet and (bool(last.get("on")) or untold)
    return change.after.availability == "unavailable" and (untold or (bool(last.get("on")) and not change.quiet))


def _firing(rule: Rule, change: Change, step: Step) -> Firing:
    offer, before = change.offer, change.before
    if rule.when == "sold_out":
        return Firing(offer._replace(availability="unavailable"), step.time)
    comparable = rule.when == "price_below" and not change.glitch and before and before.currency == offer.currency
    if before and comparable and before.billed_price > offer.billed_price:
        return Firing(offer, step.time, at_todays_rate(before.billed_price, offer), step.time)
    return Firing(offer, step.time, already=change.quiet)
