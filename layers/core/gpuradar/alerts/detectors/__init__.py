"""The detectors: pure functions from a rule's state and one step to its next state and what fired.

A market rule takes the steps of all providers, so `best_price` is called by itself.
"""

from __future__ import annotations

from dataclasses import replace

from gpuradar.alerts.detectors import flapping, levels, new_offer, price_drop, price_rise
from gpuradar.alerts.rules import PRICE_KINDS, Rule
from gpuradar.alerts.steps import Change, Firing, State, Step, rule_watches

_DETECTORS = {
    "price_drop": price_drop.detect,
    "price_rise": price_rise.detect,
    "price_below": levels.detect,
    "in_stock": levels.detect,
    "sold_out": levels.detect,
    "new_offer": new_offer.detect,
}


def detect(rule: Rule, state: State, step: Step) -> tuple[State, list[Firing]]:
    state, now = dict(state), step.time.timestamp()
    changes = _seen(rule, step)
    horizon = now + (flapping.LONGEST_SETTLING + 1) * rule.quiet_for.total_seconds()  # beyond it, the clock was wrong
    due = [key for key, entry in state.items() if "held" in entry and not now < entry["held"] <= horizon]
    for key in (key for key in due if key not in changes):
        offer = step.offers.get(key)
        last_seen = offer or levels.gone_offer(state[key])
        if last_seen and rule_watches(rule, last_seen):
            changes[key] = Change(key, last_seen, offer)
        else:
            del state[key]  # or it would ask to be woken for ever
    return _DETECTORS[rule.when](rule, state, list(changes.values()), step)


def review(rule: Rule, state: State, step: Step) -> tuple[State, Step]:
    """After an edit: forget offers that the rule no longer watches, and look once at those that did not change."""
    changes = {change.key: change for change in step.changes if _as_seen(rule, change)}
    for key, offer in step.offers.items():
        if key not in changes and rule_watches(rule, offer):
            changes[key] = Change(key, offer, offer, quiet=True)
    # What is no listed offer is a place, or an offer that has left and may come back within its cooldown.
    kept = {key: entry for key, entry in state.items() if key in changes or not (key in step.offers or entry.get("on"))}
    return kept, replace(step, changes=list(changes.values()))


def _seen(rule: Rule, step: Step) -> dict[str, Change]:
    """`_as_seen` for every change, by key. Most only move a price or stock, and are sorted out once for all rules."""
    if "moves" not in step.memo:
        step.memo["moves"] = [(change, _move(change)) for change in step.changes]
    ignores_stock, seen = _ignores_stock(rule), {}
    for change, move in step.memo["moves"]:
        if move is None:
            if as_seen := _as_seen(rule, change):
                seen[change.key] = as_seen
        elif move[ignores_stock] and rule_watches(rule, change.offer):
            seen[change.key] = change
    return seen


def _move(change: Change) -> tuple[bool, bool] | None:
    """Whether it counts where stock does, and where it does not. None if a rule might watch only one side of it."""
    before, after = change.before, change.after
    if before is None or after is None:
        return None
    if after != before._replace(price=after.price, native_price=after.native_price, availability=after.availability):
        return None
    return change.quiet or change.is_real, change.quiet or change.is_repriced


def _ignores_stock(rule: Rule) -> bool:
    """Where stock is not asked about, it must not be the occasion to notice what only an exchange rate did."""
    return rule.when in PRICE_KINDS and rule.match.availability is None


def _as_seen(rule: Rule, change: Change) -> Change | None:
    """The change as it concerns this rule, if it does."""
    before = change.before if change.before and rule_watches(rule, change.before) else None
    after = change.after if change.after and rule_watches(rule, change.after) else None
    if before is None and after is None:
        return None
    if before is not change.before or after is not change.after:  # a corrected spec took it into or out of view
        return Change(change.key, before, after, quiet=True, corrected=True)
    return change if change.quiet or (change.is_repriced if _ignores_stock(rule) else change.is_real) else None


def next_wake(state: State) -> float | None:
    """When a step is needed even if nothing changes, because a cooldown that held news back has ended."""
    return min((entry["held"] for entry in state.values() if "held" in entry), default=None)
