"""A rule's head start: the peaks and lows from before its first look, for which it never fires.

A price that had already moved enough to fire starts afresh at that look, so that only a further move is news. Its
entry is kept aside, and gives that alert the real peak or low. All this is in one entry of the state, under `KEY`.
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal

from gpuradar.alerts import detectors
from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Firing, State, Step, snapshot
from gpuradar.offers.offer import Offer

KINDS = frozenset({"price_drop", "price_rise"})
KEY = "head start"
_NO_NEWS: dict[str, object] = {
    "peaks": [],
    "lows": [],
    "fired": None,
}  # so that a detector which is given the entry drops it


def deafened(rule: Rule) -> Rule:
    """The rule with thresholds that no price reaches, so that it never fires and keeps all its peaks and lows."""
    return rule.model_copy(update={"min_drop": Decimal(1), "min_rise": Decimal("Infinity")})


def learned(rule: Rule, steps: Iterable[Step], extent: int) -> State:
    """The state at the last of these steps, which is the first look. `extent` says how much of the past there was."""
    deaf = deafened(rule)
    state: State = {}
    seen: dict[str, Offer] = {}
    step = None
    for step in steps:
        state = detectors.detect(deaf, state, step)[0]
        seen.update((change.key, change.offer) for change in step.changes)
    if step is None:
        return {}
    moved = {firing.offer.key for firing in _would_fire(rule, state, seen.values(), step.time)}
    own = {"moved": {key: state.pop(key) for key in sorted(moved)}, "extent": extent}
    return state | {KEY: _NO_NEWS | own | {"ends": (step.time + rule.window).timestamp()}}


def extent_of(state: State) -> int | None:
    return state[KEY]["extent"] if KEY in state else None


def detect(rule: Rule, state: State, step: Step) -> tuple[State, list[Firing]]:
    """The rule's detector, for a state that may hold a head start."""
    if (own := state.get(KEY)) is None:
        return detectors.detect(rule, state, step)
    state, firings = detectors.detect(rule, {key: entry for key, entry in state.items() if key != KEY}, step)
    moved = dict(own["moved"])
    for place, firing in enumerate(firings):
        if entry := moved.pop(key := firing.offer.key, None):
            earlier = _would_fire(rule, {key: entry}, [firing.offer], step.time)
            firings[place] = max([firing, *earlier], key=lambda one: abs((one.old_price or 0) - one.offer.price))
    return state | ({KEY: own | {"moved": moved}} if step.time.timestamp() < own["ends"] else {}), firings


def with_told(state: State, live: State) -> State:
    """A state that was made anew, with what the live one has already told."""
    told = {key: entry for key, entry in live.items() if entry.get("fired")}
    if own := state.get(KEY):
        state = state | {KEY: own | {"moved": {key: e for key, e in own["moved"].items() if key not in told}}}
    return state | told


def _would_fire(rule: Rule, state: State, offers: Iterable[Offer], time: datetime) -> list[Firing]:
    """What these entries fire if they are woken, with each price believed, and however dear it is beside others."""
    step = Step(time, [], snapshot(offers), next_reading=lambda offer, after: after)
    woken = {key: entry | {"held": time.timestamp()} for key, entry in state.items()}
    return detectors.detect(rule.model_copy(update={"near_best": None}), woken, step)[1]
