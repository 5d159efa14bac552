"""Reads a provider's backfill as if it were versions: one for each hour in which a price changed."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, takewhile
from typing import TYPE_CHECKING

from gpuradar.catalog import layout
from gpuradar.catalog.backfill import format
from gpuradar.catalog.backfill.format import BackfillIndex, Track
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.manifest import IndexEntry
from gpuradar.catalog.series.format import name_of
from gpuradar.catalog.series.updates import PRICE_BOUNDS, Listing, Quote, Scope, Update
from gpuradar.errors import GpuradarError

if TYPE_CHECKING:
    from gpuradar.catalog.dating import Dated
    from gpuradar.catalog.source import Source

THREADS = 4
AT_ONCE = 168  # versions whose updates are held together


class Backfill:
    def __init__(self, source: Source, provider: str, index: BackfillIndex) -> None:
        self.source, self.provider, self._index = source, provider, index
        self.until = datetime.fromtimestamp(index["until"], UTC)

    @classmethod
    def read(cls, source: Source, provider: str) -> Backfill | None:
        """The provider's backfill, if it has one. Without it history is only shorter, so no fault is an error."""
        with suppress(GpuradarError):
            if (index := source.document(format.index_of(provider), format.decode_index)) and index["moments"]:
                return cls(source, provider, index)
        return None

    def covers(self, version: str) -> bool:
        """Whether this version is older than the provider's first collection."""
        if layout.is_backfilled(version):  # another provider's, whose first collection may be a little later
            return True
        return not layout.is_restated(version) and layout.time_of(version) < self.until

    def extent(self, models: set[str] | None) -> int:
        """A number that grows as more of these models' past is read."""
        return sum(len(self._index["files"][name]) for name in self._names(models))

    def versions(self, before: datetime | None = None) -> list[Dated]:
        """Its own versions, oldest first."""
        times = (datetime.fromtimestamp(moment, UTC) for moment in self._index["moments"])
        return [
            (time, IndexEntry(version=layout.backfilled_version(time), rows=0, changed={self.provider: ["gpu"]}))
            for time in times
            if before is None or time < before
        ]

    def added_to(self, versions: Sequence[str], updates: Iterator[Update], scope: Scope) -> Iterator[Update]:
        """The updates of these versions, with this provider's past in those that precede its first collection."""
        own = self._updates(list(takewhile(self.covers, versions)), scope)
        held: dict[str, Quote] | None = None
        for update in updates:
            if past := next(own, None):
                held = held or {}
                held.update(past.rows)
                update.rows |= held if update.whole else past.rows
                update.collections |= past.collections
            elif held is not None:  # the provider's own offers take over
                if not update.whole:
                    update.rows = {key: (listing, None) for key, (listing, _) in held.items()} | update.rows
                    update.collections.setdefault(self.provider, None)
                held = None
            yield update

    def _updates(self, versions: list[str], scope: Scope) -> Iterator[Update]:
        tracks = [(Listing(track.offer), track) for track in self._tracks(scope)] if versions else []
        after = -1.0
        for start in range(0, len(versions), AT_ONCE):
            updates = [Update(version) for version in versions[start : start + AT_ONCE]]
            times = [layout.time_of(update.version) for update in updates]
            ends = [time.timestamp() for time in times]
            for listing, track in tracks:
                first, last = bisect_right(track.times, after), bisect_right(track.times, ends[-1])
                prices = track.prices.split(" ", last) if first < last else []
                for place in range(first, last):
                    updates[bisect_left(ends, track.times[place])].rows[listing.key] = listing, prices[place]
            for update, time in zip(updates, times, strict=True):
                update.collections[self.provider] = layout.backfilled_version(time)
            yield from updates
            after = ends[-1]

    def _tracks(self, scope: Scope) -> list[Track]:
        at_any_price = scope.wanted.without(*PRICE_BOUNDS)
        names = self._names(scope.models) if scope.wanted.covers(self.provider) else []
        with ThreadPoolExecutor(THREADS) as pool:
            return [track for track in chain.from_iterable(pool.map(self._file, names)) if at_any_price(track.offer)]

    def _names(self, models: set[str] | None) -> list[str]:
        names = self._index["files"].keys()
        return sorted(names if models is None else names & set(map(name_of, models)))

    def _file(self, name: str) -> list[Track]:
        with suppress(CatalogError):
            if (tracks := self.source.document(format.key_of(name, self.provider), format.decode_tracks)) is not None:
                return tracks
        lost = f"{self.source.location}/{format.key_of(name, self.provider)} is missing or corrupt"
        self.source.warn(f"prices from before the first collection are left out, as {lost}: see `gpuradar repair`")
        return []
