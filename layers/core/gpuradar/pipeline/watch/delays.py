"""How long news can take to be seen, for each rule and cloud."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from gpuradar.alerts.rules import STOCK_KINDS, Rule
from gpuradar.catalog.files import read_file
from gpuradar.config.capacity import clouds_of
from gpuradar.errors import GpuradarError
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.collect.health import name_regions
from gpuradar.pipeline.needs import Connected
from gpuradar.pipeline.watch import allowance, scope
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.heads import Head, read_heads
from gpuradar.state.looks import Look, Looks, read_looks
from gpuradar.wording import span

MISSED_TICKS = 3


@dataclass(frozen=True)
class Delay:
    seconds: int  # at most, until a collection starts
    watched: bool  # False if it waits for the provider's interval
    note: str | None = None


def delays(deployment: Connected, rules: list[Rule]) -> dict[str, dict[str, Delay]]:
    """By rule and then provider, for the providers that are on and where the rule has offers to follow."""
    looks, heads, keys = read_looks(deployment.table), read_heads(deployment.table), deployment.secrets.names()
    found: dict[str, dict[str, Delay]] = {rule.name: {} for rule in rules}
    for name in deployment.providers_on():
        head = heads.get(name) or Head(provider=name)
        offers = _offers(deployment, head)
        for rule in rules:
            is_blind = rule.when in STOCK_KINDS and not PROVIDERS[name].has_stock(keys)
            needs_offers = rule.when != "new_offer" and "cpu" not in rule.kinds
            is_idle = needs_offers and offers is not None and not any(map(rule.watches, offers))
            if rule.when == "capacity":
                found[rule.name] |= _by_entries(deployment, rule, name, offers)
            elif rule.covers(name) and not is_blind and not is_idle:
                pace = scope.interval(rule, name, deployment.config, keys)
                found[rule.name][name] = _delay(deployment, looks, head, rule, pace, offers)
    return found


def stopped(deployment: Connected) -> str | None:
    """Why the delays may not hold now, or None."""
    looks = read_looks(deployment.table)
    if deployment.local:
        return "These times hold while `gpuradar run --watch` runs."
    if looks.ticked is None:
        return "The stack's schedule has not run yet. With Schedule=DISABLED it never does."
    age = deployment.clock() - looks.ticked
    if age > MISSED_TICKS * timedelta(minutes=looks.tick_minutes or 1):
        return f"The stack's schedule last ran {span(age)} ago: see its Schedule parameter, and the log."
    return None


def _by_entries(deployment: Connected, rule: Rule, name: str, offers: list[Offer] | None) -> dict[str, Delay]:
    """A capacity rule's delay on one cloud, if an entry of its own is asked there."""
    config = deployment.config
    entries = (entry for entry in config.capacity if rule.follows(entry.name) and entry.covers(name))
    turns = [entry.every for entry in entries if offers is None or entry.questions(offers)]
    if not turns or name not in clouds_of(rule, config, deployment.secrets.names()):
        return {}
    return {name: Delay(int(max(turns).total_seconds()), False, "at its entries' turn")}


def _delay(
    deployment: Connected, looks: Looks, head: Head, rule: Rule, pace: timedelta | None, offers: list[Offer] | None
) -> Delay:
    name, look = head.provider, looks.providers.get(head.provider) or Look()
    every = deployment.config.every(name)
    if looks.tick_minutes:  # a collection waits for a tick
        every += -every % timedelta(minutes=looks.tick_minutes)

    def unwatched(why: str) -> Delay:
        return Delay(int(every.total_seconds()), False, why)

    if not (looks.looking and deployment.config.watch) or deployment.config.provider(name).watch is False:
        return unwatched("watching is off")
    asked = scope.watched(rule, name, offers or ()) if pace else []
    if pace is None or (offers is not None and not asked):
        return unwatched("no cheap call shows it")
    if head.failures:
        return unwatched("the cloud is failing")
    if look.failures:
        return unwatched(f"the look fails: {look.error}")
    regions = {offer.region for offer in asked}
    unseen = regions & {*look.unseen, *head.failed_regions()}
    if unseen and unseen == regions:
        return unwatched(f"it cannot look at {name_regions(unseen)}")
    if allowance.is_busy(look) and (pause := allowance.pause(looks)) > pace:
        return Delay(int(min(pause, every).total_seconds()), True, "its news outruns WatchBudget")
    others = _left_out(rule, name, offers or (), asked)
    others += [f"{name_regions(unseen)}, where it cannot look"] if unseen else []
    note = f"{span(every)} for {' and '.join(others)}" if others else None
    return Delay(int(min(pace, every).total_seconds()), True, note)


def _left_out(rule: Rule, provider: str, offers: Sequence[Offer], asked: Sequence[Offer]) -> list[str]:
    """What the rule follows and no look shows."""
    glance, keys = PROVIDERS[provider].glance, {offer.key for offer in asked}
    assert glance
    others = ["prices"] * (glance.prices is None and rule.when not in (*STOCK_KINDS, "new_offer"))
    others += ["on-demand prices"] * any(offer.key not in keys for offer in rule.watches.select(offers))
    return others + ["CPU machines"] * ("cpu" in rule.kinds)


def _offers(deployment: Connected, head: Head) -> list[Offer] | None:
    """The provider's accelerator offers, or None if there are none to be read."""
    try:
        return read_file(deployment.blobs, head.entry["files"].get("gpu")) if head.entry else None
    except GpuradarError:
        return None
