"""Replays the past: from the series where it has the versions, and otherwise from the versions themselves."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, groupby
from operator import attrgetter

from gpuradar.catalog import layout
from gpuradar.catalog.backfill.joined import Backfills
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.series import format
from gpuradar.catalog.series.format import COLLECTIONS, PRIVATE, RECENT, SeriesSegment
from gpuradar.catalog.series.updates import Scope, Update, fold
from gpuradar.catalog.series.walk import THREADS, Walk
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import intact
from gpuradar.errors import GpuradarError

Progress = Callable[[int, int], object]  # takes the versions done, and their total


class Series:
    """A store's series, as its index stood when it was first needed."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def segment_of(self, version: str) -> SeriesSegment | None:
        """None for a version that has to be read the slow way. One of the backfill's is a segment by itself."""
        if layout.is_backfilled(version):
            return SeriesSegment(first=version, last=version, split=version, files={})
        place = bisect_right(self._segments, version, key=lambda segment: segment["first"])
        return self._segments[place - 1] if place and version <= self._segments[place - 1]["last"] else None

    def replay(self, versions: Sequence[str], scope: Scope, progress: Progress | None = None) -> Iterator[Update]:
        """One update for each of these versions, oldest first: all that has changed since the one before it."""
        published = [version for version in versions if not layout.is_backfilled(version)]
        updates, backfill = self._replay(published, scope), self._source.backfill
        if len(published) < len(versions):  # if it has been pruned since they were listed, they change nothing
            backfill = backfill or Backfills.read(self._source)
        for done, update in enumerate((backfill or Backfills()).added_to(versions, updates, scope), 1):
            yield update
            if progress and (done % 64 == 0 or done == len(versions)):
                progress(done, len(versions))

    def _replay(self, versions: Sequence[str], scope: Scope) -> Iterator[Update]:
        last = None
        for segment, group in groupby(versions, self.segment_of if scope.kinds == ("gpu",) else lambda _: None):
            wanted, stored = list(group), None
            if segment:
                with suppress(GpuradarError):  # whatever is wrong with the series, the versions are the record
                    stored = self._read(segment, scope)
            if stored is None:
                yield from self._walk(wanted, scope, last if scope.details else None)
            else:
                ends = [bisect_right(stored, version, key=attrgetter("version")) for version in wanted]
                for version, start, end in zip(wanted, [0, *ends], ends, strict=False):
                    yield fold(version, stored[start:end], whole=version == wanted[0])
            last = wanted[-1]

    def _walk(self, versions: list[str], scope: Scope, after: str | None) -> Iterator[Update]:
        """The updates, from the versions themselves. One whose manifest is lost changes nothing."""
        while versions:
            done = 0
            try:
                for pair in Walk(self._source, scope, after).through(versions, whole=True):
                    yield fold(pair[0].version, pair, whole=not done)
                    done += 1
                return
            except CatalogError:
                if not done and after and not intact(self._source, after):
                    after = None
                elif intact(self._source, versions[done]):
                    raise
                else:
                    yield Update(versions[done], lost=True)
                    after, versions = versions[done - 1] if done and scope.details else after, versions[done + 1 :]

    @cached_property
    def _segments(self) -> list[SeriesSegment]:
        with suppress(GpuradarError):
            if index := self._source.document(format.INDEX, format.decode_index):
                return index["segments"]
        return []

    def _read(self, segment: SeriesSegment, scope: Scope) -> list[Update]:
        def is_wanted(name: str) -> bool:
            if name.startswith(PRIVATE) and not (scope.private and self._source.serves_private):
                return False
            name = name.removeprefix(PRIVATE)
            return scope.details if name == COLLECTIONS else name == RECENT or models is None or name in models

        models = None if scope.models is None else set(map(format.name_of, scope.models))
        with ThreadPoolExecutor(THREADS) as pool:
            found = pool.map(partial(read_updates, self._source, segment), filter(is_wanted, segment["files"]))
            updates = list(chain.from_iterable(found))
        # Within a version, offers leave before others come, since one may pass from one model's file to another.
        return sorted(updates, key=lambda update: (update.version, any(price for _, price in update.rows.values())))


def read_updates(source: Source, segment: SeriesSegment, name: str) -> list[Update]:
    updates = source.document(key := format.key_of(segment, name), format.decode_updates, immutable=True)
    if updates is None:
        raise CatalogError(f"{source.location}/{key} is missing")
    return updates
