"""The past as steps: from a history's readings, or from a catalog's versions. A step is valid until the next."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter

from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Change, Snapshot, Step
from gpuradar.catalog import layout
from gpuradar.catalog.backfill.joined import Backfills
from gpuradar.catalog.backfill.reader import Backfill
from gpuradar.catalog.dating import times_of
from gpuradar.catalog.files import KINDS
from gpuradar.catalog.manifest import IndexEntry
from gpuradar.catalog.series.reader import Series
from gpuradar.catalog.series.updates import Scope
from gpuradar.catalog.source import Source
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer, bears_out, is_wild

BRIEF = timedelta(hours=13)  # two collections of the slowest large cloud


def from_readings(readings: Iterable[tuple[datetime, Offer]]) -> Iterator[tuple[str, Step]]:
    """Each provider's step at each of its times. A price holds until that offer's next reading."""
    world: dict[str, dict[str, Offer]] = {}
    wild: dict[str, set[str]] = defaultdict(set)  # by provider: the keys whose last reading was wild
    for time, group in groupby(readings, key=lambda reading: reading[0]):
        touched: dict[str, dict[str, Offer]] = defaultdict(dict)
        for _, offer in group:
            touched[offer.provider][offer.key] = offer
        first = touched.keys() - world.keys()
        changes = {name: _apply(world.setdefault(name, {}), offers, name in first) for name, offers in touched.items()}
        for provider, changed in changes.items():
            marked = _with_glitches(changed, wild[provider])
            wild[provider] = (wild[provider] - touched[provider].keys()) | _gone_wild(marked)
            yield provider, Step(time, marked, world[provider], _elsewhere(world, provider))


def from_catalog(
    source: Source, versions: Sequence[IndexEntry], rules: Sequence[Rule], *, forgiving: bool = False
) -> Iterator[tuple[str, Step]]:
    """Each provider's step in each version, with at least the offers that these rules watch or compare with."""
    kinds = KINDS if any("cpu" in rule.kinds for rule in rules) else ("gpu",)
    named = [rule.watches.models for rule in rules]
    models = None if None in named else {model for some in named for model in some or ()}
    scope = Scope(Filter(), models, kinds, details=True, forgiving=forgiving)
    updates = Series(source).replay([v["version"] for v in versions], scope)
    world: dict[str, dict[str, Offer]] = {}
    wild: dict[str, tuple[datetime, set[str]]] = {}  # by provider: when it last changed, and whose prices went wild
    was_backfilled: set[str] = set()
    for version, published, update in zip(versions, times_of(versions), updates, strict=True):
        collected = {name: found for name, found in update.collections.items() if found}
        for gone in (world if update.whole else update.collections).keys() - collected.keys():
            world.pop(gone, None)  # switched off, which is not sold out
        touched: dict[str, dict[str, Offer | None]] = defaultdict(dict)
        for key, offer in update.offers(key for offers in world.values() for key in offers).items():
            touched[key.partition("|")[0]][key] = offer
        for provider in sorted(world.keys() | collected.keys()):
            is_first = provider not in world
            changes = _apply(world.setdefault(provider, {}), touched[provider], is_first, update.corrected)
            if layout.is_backfilled(collected.get(provider, "")):
                was_backfilled.add(provider)
            elif provider in was_backfilled:  # its first collection, which holds more than the backfill does
                was_backfilled.remove(provider)
                changes = [change._replace(quiet=not (change.before and change.after)) for change in changes]
            is_new = is_first or not set(kinds).isdisjoint(version["changed"].get(provider, ()))
            is_dated_right = published == layout.time_of(update.version)
            read = collected.get(provider) if is_new and is_dated_right else None
            time = min(published, layout.time_of(read)) if read else published
            if is_new:  # a collection that changed nothing left no version, so only a price that was brief counts
                then, keys = wild.get(provider, (time, set()))
                changes = _with_glitches(changes, keys if time - then < BRIEF else set())
                wild[provider] = time, _gone_wild(changes)
            yield provider, Step(time, changes, world[provider], _elsewhere(world, provider))


def from_backfill(backfill: Backfill, rule: Rule, start: datetime) -> Iterator[tuple[str, Step]]:
    """The backfill's steps alone, from the one in force at the start."""
    versions, backfill.source.backfill = backfill.versions(), Backfills([backfill])
    first = max(0, bisect_right(versions, start, key=itemgetter(0)) - 1)
    return from_catalog(backfill.source, [entry for _, entry in versions[first:]], [rule])


def _apply(
    offers: dict[str, Offer], touched: Mapping[str, Offer | None], is_first: bool, corrected: Container[str] = ()
) -> list[Change]:
    """Bring one provider's offers up to date, and return what changed. Its first offers are a baseline."""
    changes = []
    for key, after in touched.items():
        if (before := offers.get(key)) != after:
            # An offer that is corrected to or from a model that was not read has not come or gone.
            respecified = not is_first and key in corrected and None in (before, after)
            changes.append(Change(key, before, after, is_first or respecified, corrected=respecified))
            if after:
                offers[key] = after
            else:
                del offers[key]
    return changes


def _gone_wild(changes: list[Change]) -> set[str]:
    """The keys of the offers whose new price may prove a glitch."""
    return {
        key
        for key, before, after, _, glitch, _ in changes
        if before and after and (glitch or is_wild(after.billed_price, before.billed_price))
    }


def _with_glitches(changes: list[Change], wild: set[str]) -> list[Change]:
    """The changes, with those marked that end a wild price, as the gate marks them."""

    def ends_a_glitch(key: str, before: Offer | None, after: Offer | None) -> bool:
        return key in wild and not (before and after and bears_out(after.billed_price, before.billed_price))

    return [change._replace(glitch=ends_a_glitch(*change[:3])) for change in changes] if wild else changes


def _elsewhere(world: Mapping[str, Snapshot], provider: str) -> Callable[[], list[Offer]]:
    return lambda: [offer for name, offers in world.items() if name != provider for offer in offers.values()]
