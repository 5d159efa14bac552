"""Takes a market rule through the past: for a backtest, a backfill, and to rebuild a state that is lost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from math import ceil
from typing import Self

from gpuradar.alerts.detectors.best_price import BestPrices
from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Step
from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.manifest import IndexEntry
from gpuradar.catalog.series.reader import Series
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import with_times
from gpuradar.pipeline.diff.past import from_catalog
from gpuradar.pipeline.diff.rebuild import LEAST_REACH, MOST_READ
from gpuradar.pipeline.needs import Stores
from gpuradar.state.cursors import Cursor


class Replay:
    """A market rule on past steps. Those of one time are one run or, with `versions`, those of one catalog version.

    The past does not say why a region's first offers came, so they are a baseline.
    """

    def __init__(self, rule: Rule, *, versions: bool = False) -> None:
        self.prices, self._versions = BestPrices(rule), versions
        self.keys: set[str] = set()  # of the offers that it has seen
        self._regions: dict[str, set[str]] = defaultdict(set)  # by provider
        self._run: dict[str, datetime] = {}  # by provider: the time of its step

    @property
    def time(self) -> datetime:
        return max(self._run.values())

    def starts_a_run(self, provider: str, step: Step) -> bool:
        # A version has a step for each of its providers, in the order of their names.
        return bool(self._run) and (provider <= max(self._run) if self._versions else step.time != self.time)

    def take(self, provider: str, step: Step) -> None:
        if self.starts_a_run(provider, step):
            self.end_run()
        self._run[provider] = step.time
        if self.prices.rule.covers(provider):
            known = self._regions[provider]
            if new := {change.offer.region for change in step.changes} - known:
                step = replace(step, changes=[c._replace(quiet=c.quiet or c.offer.region in new) for c in step.changes])
            known |= new
            self.keys.update(change.key for change in step.changes)
            self.prices.take(provider, step)

    def end_run(self) -> None:
        if self._run:
            self.prices.judge(self.time)
            for provider in self._regions.keys() - self._run.keys() if self._versions else ():  # switched off
                self.prices.look(provider, Step(self.time, [], {}))
                del self._regions[provider]
        self._run = {}

    def through(self, steps: Iterable[tuple[str, Step]]) -> Self:
        """Take all these steps, as `past` gives them. What fires on the way is dropped."""
        for provider, step in steps:
            self.take(provider, step)
        self.end_run()
        return self


def rebuilt(deployment: Stores, rule: Rule, cursor: Cursor) -> BestPrices:
    """The series that the rule had at this cursor, as far as the catalog tells."""
    prices = Replay(rule, versions=True).through(_published(deployment, rule, cursor)).prices
    return BestPrices(rule, prices.dump()) if rule.discounts else prices  # a dump notes which discounts they are under


def _published(deployment: Stores, rule: Rule, cursor: Cursor) -> Iterator[tuple[str, Step]]:
    """The catalog's steps, without the changes that the cursor has yet to reach."""
    reached = {provider: layout.time_of(version) for provider, version in (cursor.versions or {}).items()}
    looked = [datetime.fromtimestamp(cursor.time, UTC)] if cursor.time else []
    end = min(max([layout.time_of(cursor.version), *looked]), deployment.clock())
    # Twice the reach, since whether a peak still counts depends on what fired before it.
    start = end - min(max(2 * rule.reach, LEAST_REACH), end - datetime.fromtimestamp(0, UTC))
    if cursor.since and start < layout.time_of(cursor.since) <= end:
        start = layout.time_of(cursor.since)
    source = Source(deployment.blobs, cached=False)
    with suppress(CatalogError):
        for provider, step in from_catalog(source, _versions_since(source, start), [rule], forgiving=True):
            if provider in reached:
                is_ahead = step.time > reached[provider] and not all(change.quiet for change in step.changes)
                yield provider, replace(step, time=min(step.time, end), changes=[] if is_ahead else step.changes)


def _versions_since(source: Source, start: datetime) -> list[IndexEntry]:
    """From the one in force at the start. Those that the series lacks are read whole, so they are thinned."""
    listed: list[IndexEntry] = []
    for time, entry in with_times(source, source.latest()):
        listed.append(entry)
        if time <= start:
            break
    series = Series(source)
    slow = [entry["version"] for entry in listed if not series.segment_of(entry["version"])]
    skipped = set(slow[:-1]).difference(slow[:: ceil(len(slow) / MOST_READ) or 1])
    return [entry for entry in reversed(listed) if entry["version"] not in skipped]
