"""Decides whether a look has found news: a rule would fire, or stock that a rule follows has turned."""

from __future__ import annotations

import hashlib
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress

from gpuradar.alerts.detectors import detect
from gpuradar.alerts.restating import restated
from gpuradar.alerts.rules import MARKET_KINDS, Rule
from gpuradar.alerts.steps import Change, Snapshot, State, Step, rule_watches
from gpuradar.offers.collection import EVERYWHERE, Collection
from gpuradar.offers.offer import Offer, bears_out
from gpuradar.pipeline.collect.cleaning import clean
from gpuradar.pipeline.collect.gate import Doubted
from gpuradar.pipeline.collect.units import misfits
from gpuradar.pipeline.diff import market
from gpuradar.pipeline.diff.cursors import FAMILIES
from gpuradar.pipeline.diff.rebuild import UNUSABLE
from gpuradar.pipeline.diff.timeline import Timeline
from gpuradar.pipeline.needs import Stores
from gpuradar.pipeline.watch.scope import follows_stock
from gpuradar.state.cursors import Cursors, cursor_key
from gpuradar.store import documents


def changes_in(
    reading: Collection, stored: Snapshot, watched: Iterable[Offer], missed: Container[str], trusted: Sequence[str] = ()
) -> list[Change]:
    """What a collection would change. As at the gate, an offer leaves only if the last collection `missed` it too."""
    seen = {offer.key: offer for scope, part in reading.readings.items() for offer in clean(part, scope)[0]}
    for offer in misfits(list(seen.values()), stored.values(), trusted):  # the gate would take only its stock
        if last := stored.get(offer.key):
            seen[offer.key] = last._replace(availability=offer.availability)
        else:
            del seen[offer.key]
    changes = [Change(key, stored.get(key), offer) for key, offer in seen.items()]
    for offer in watched if seen else ():
        if offer.key not in seen and reading.readings.keys() & {EVERYWHERE, offer.region}:
            after = None if offer.key in missed else offer._replace(availability="unknown")
            changes.append(Change(offer.key, offer, after))
    return [change for change in changes if change.offer.has_accelerator and change.is_real]


def rises_in(
    reading: Collection, stored: Snapshot, rises: Mapping[str, Doubted], trusted: Sequence[str] = ()
) -> list[Change]:
    """The wild prices that one collection has stored and a second would bear out, as changes from the usual ones."""
    usual = {
        key: stored[key]._replace(price=rise.price, native_price=rise.native_price)
        for key, rise in rises.items()
        if key in stored
    }
    changes = changes_in(reading, usual, (), (), trusted) if usual else []
    return [c for c in changes if c.before and bears_out(c.offer.billed_price, stored[c.key].billed_price)]


def news_among(
    deployment: Stores,
    provider: str,
    rules: Sequence[Rule],
    stored: Snapshot,
    changes: Sequence[Change],
    rises: Sequence[Change] = (),
) -> list[Change]:
    """The changes that are worth a collection. Nothing that the detectors say is kept."""
    after = {**stored, **{change.key: change.after for change in changes}}
    offers = {key: offer for key, offer in after.items() if offer}
    news: dict[str, Change] = {}
    for rule in rules:
        seen = {change.key: change for change in (*changes, *(rises if rule.when == "price_rise" else ()))}
        mine = [change for key, change in seen.items() if key not in news and rule_watches(rule, change.offer)]
        if follows_stock(rule):
            news |= {change.key: change for change in mine if _in_stock(change.before) != _in_stock(change.after)}
        if rule.when in MARKET_KINDS:
            better = {change.key: change for change in mine if _is_better(change)}
            news |= better if better and market.would_fire(deployment, rule, provider, offers, stored) else {}
        elif mine := [change for change in mine if change.key not in news]:
            fired = _fired(deployment, provider, rule, mine, offers)
            news |= {change.key: change for change in mine if change.key in fired}
    return list(news.values())


def digest(news: Iterable[Change]) -> str:
    """The same for as long as collections leave the same offers as they were, however the prices that we see drift."""
    facts = sorted(
        (c.key, str(c.before and c.before.billed_price), _in_stock(c.before), _in_stock(c.after)) for c in news
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _fired(deployment: Stores, provider: str, rule: Rule, changes: list[Change], offers: Snapshot) -> set[str]:
    def elsewhere() -> Iterable[Offer]:
        timeline = Timeline(deployment.blobs, deployment.table, deployment.config, provider, deployment.clock)
        return timeline.still(timeline.version, ()).elsewhere()

    # A price that needs two readings is news too, or it would get neither before the schedule's.
    step = Step(deployment.clock(), changes, offers, elsewhere, next_reading=lambda offer, after: after)
    family = next(name for name, kinds in FAMILIES.items() if rule.when in kinds)
    cursor = Cursors(deployment.table, provider, family).read(cursor_key(rule))
    state: State = documents.unpack(deployment.blobs.get(cursor.state)) if cursor and cursor.state else {}
    with suppress(*UNUSABLE):
        if cursor and cursor.has_other_view(rule):
            state = restated(rule, state, step)
        return {firing.offer.key for firing in detect(rule, state, step)[1]}
    return {change.key for change in changes}  # the diff rebuilds a damaged state, and then decides


def _in_stock(offer: Offer | None) -> bool:
    return offer is not None and offer.availability == "available"


def _is_better(change: Change) -> bool:
    before, after = change.before, change.after
    if after is None or after.availability == "unavailable":
        return False
    return before is None or before.availability == "unavailable" or after.billed_price < before.billed_price
