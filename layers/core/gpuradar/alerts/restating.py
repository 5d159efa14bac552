"""Brings a rule's state under other discounts or bands, so that they fire nothing, then or at the next change.

States hold list prices, and a discount moves a price and its peak alike. So a new view matters only where it takes an
offer across one of the rule's limits, or `near_best`.
"""

from __future__ import annotations

from dataclasses import replace

from gpuradar.alerts import detectors, head_start
from gpuradar.alerts.detectors import levels
from gpuradar.alerts.rules import STOCK_KINDS, Rule
from gpuradar.alerts.steps import State, Step
from gpuradar.terms.discounts import LIMITS


def restated(rule: Rule, state: State, step: Step) -> State:
    """The state before this step, in which whatever the new view alone made true counts as told."""
    if rule.near_best is None and rule.matches.tests.keys().isdisjoint((*LIMITS, "max_interruption")):
        return state
    still = replace(step, changes=[], offers=step.undone().offers)
    if rule.when == "price_below" or rule.when in STOCK_KINDS:
        return levels.restated(rule, state, still.offers)
    if rule.when not in head_start.KINDS:
        return state
    woken = {
        key: entry | {"held": step.time.timestamp(), "fired": None}
        for key, entry in state.items()
        if key in still.offers and "held" not in entry  # what a cooldown holds was news already
    }
    told, firings = detectors.detect(rule, woken, still)
    keys = {firing.offer.key for firing in firings}
    return {key: entry for key, entry in state.items() if key not in keys} | {k: told[k] for k in keys & told.keys()}
