"""One provider's versions as the steps that detectors take. Each file is read once, however many rules there are."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property, partial

from gpuradar.alerts.steps import Change, Snapshot, Step, changes_between, first_look
from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import File, read_file
from gpuradar.catalog.restoring import from_series
from gpuradar.clock import is_future
from gpuradar.config.model import Config
from gpuradar.errors import GpuradarError
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.diff.trend import Trends
from gpuradar.state.heads import Head, read_heads
from gpuradar.state.uptime import Uptime, read_uptime
from gpuradar.state.versions import Logged, read_log
from gpuradar.store.blobs import BlobReader
from gpuradar.store.errors import UnreachableStoreError
from gpuradar.store.table import Table

log = logging.getLogger(__name__)

# A long backlog is worked off over several ticks, which bounds the memory.
MOST_STEPS = 12
MOST_ROWS = 600_000  # in those steps' files together; only rules on CPU machines come near it
COLLECTING = timedelta(minutes=5)  # from when a provider is due until it has been read
FOR_NEWS = (timedelta(minutes=10), timedelta(minutes=20), timedelta(minutes=40))  # the watch reads again sooner

Kinds = tuple[str, ...]


class Timeline:
    def __init__(
        self,
        blobs: BlobReader,
        table: Table,
        config: Config,
        provider: str,
        clock: Callable[[], datetime],
        heads: Mapping[str, Head] | None = None,
    ) -> None:
        self._blobs, self._table, self._config, self._clock = blobs, table, config, clock
        self._heads = read_heads(table) if heads is None else heads
        self.head = self._heads.get(provider) or Head(provider=provider)
        self.version = self.head.version or ""
        self._files: dict[str, Mapping[str, File]] = {self.version: self.head.entry["files"] if self.head.entry else {}}
        self._read: dict[tuple[str, ...], Snapshot] = {}
        self._newest: dict[str, tuple[str, Offer]] = {}  # by key: the key and the offer as last read
        self.lost: set[str] = set()  # the paths of the files that could not be read
        self.trends = Trends(blobs, config.retention.history)
        self.versions_after = cache(self._versions_after)

    def now(self, last_step: float | None = None) -> datetime:
        """The clock's time, unless it has gone back and the store can tell that it is the one that is wrong."""
        now = self._clock()
        stored = [layout.time_of(self.version)] if self.version else []
        stored += [datetime.fromtimestamp(last_step, UTC)] if last_step else []
        has_gone_back = layout.is_restated(self.version) or any(is_future(time, now) for time in stored)
        return self._uptime.believed(now) if has_gone_back else now

    def time_of(self, version: str) -> datetime:
        """The time of a step to this version: its own, unless a wrong clock made it."""
        time, now = layout.time_of(version), self._clock()
        if is_future(time, now):
            return min(time, self._uptime.believed(now))
        return self._uptime.believed(time) if layout.is_restated(version) else time

    def first_after(self, version: str | None) -> str:
        return next((logged.version for logged in self._log(version, 1)), self.version)

    def still(self, version: str, kinds: Kinds) -> Step:
        """The newest version, or one that `first_after` gave, as a step in which nothing changes."""
        return self._step(version, [], self._offers(self._files[version], kinds))

    def steps_after(self, version: str, kinds: Kinds) -> tuple[str, list[Step]]:
        """The version that the next steps end at, and those steps."""
        steps = self.versions_after(version, kinds)
        return max(steps, default=version), list(steps.values())

    def _versions_after(self, version: str, kinds: Kinds) -> dict[str, Step]:
        """The next steps, by the version that each ends at. A version whose file is lost is a part of the next step."""
        steps: dict[str, Step] = {}
        rows, passed = 0, list[Logged]()
        for logged in self._log(version, MOST_STEPS):
            rows += sum(logged.files[kind]["rows"] for kind in kinds if kind in logged.files)
            if steps and rows > MOST_ROWS:
                break
            passed.append(logged)
            try:
                after = self._offers(logged.files, kinds)
            except CatalogError:
                continue
            quiet, glitches = ([n for one in passed for n in getattr(one, f)] for f in ("quiet", "glitches"))
            try:
                changes = changes_between(self._offers(passed[0].before, kinds), after, quiet, glitches)
            except CatalogError:
                changes = first_look(after)
            steps[logged.version], passed = self._step(logged.version, changes, after), []
        if not steps and version < self.version:  # the log has expired, after months without a run
            return {self.version: self.still(self.version, kinds)}
        return steps

    def _step(self, version: str, changes: list[Change], offers: Snapshot) -> Step:
        next_reading = partial(self._next_reading, version)
        return Step(self.time_of(version), changes, offers, lambda: self._elsewhere, next_reading)

    def _next_reading(self, version: str, offer: Offer, after: datetime) -> datetime:
        """A collection that changes nothing leaves no version, so only the head can tell of it."""
        now, every = self.now(), self._config.every(self.head.provider)
        read = self.head.regions.get(offer.region, self.head).last_success
        if version == self.version and read and read > after:
            return after
        expected = (after + wait for wait in sorted((*FOR_NEWS, every + COLLECTING)) if wait <= every + COLLECTING)
        return next((time for time in expected if time > now), now + every)

    def _log(self, after: str | None, limit: int) -> list[Logged]:
        found = read_log(self._table, self.head.provider, after, limit)
        self._files |= {logged.version: logged.files for logged in found}
        return [logged for logged in found if logged.version <= self.version]

    def _offers(self, files: Mapping[str, File], kinds: Kinds) -> Snapshot:
        wanted = [files[kind] for kind in kinds if kind in files]
        paths = tuple(file["path"] for file in wanted)
        if paths not in self._read:
            self._read[paths] = dict(self._shared(offer) for file in wanted for offer in self._file(file))
        return self._read[paths]

    def _file(self, file: File) -> list[Offer]:
        """The file's offers, from the series if it is lost."""
        try:
            return read_file(self._blobs, file)
        except CatalogError:
            self.lost.add(file["path"])
            if (offers := from_series(self._blobs, self.head.provider, file)) is None:
                raise
            return offers

    def _shared(self, offer: Offer) -> tuple[str, Offer]:
        """The offer's key and the offer, as the objects already held if it has not changed."""
        known = self._newest.get(key := offer.key)
        if known is None or known[1] != offer:
            known = self._newest[key] = (known[0] if known else key, offer)
        return known

    @cached_property
    def _uptime(self) -> Uptime:
        return read_uptime(self._table, self._clock())

    @cached_property
    def _elsewhere(self) -> list[Offer]:
        offers: list[Offer] = []
        for name, head in self._heads.items():
            if head.entry and head is not self.head and not self._config.is_switched_off(name):
                try:
                    offers += read_file(self._blobs, head.entry["files"].get("gpu"))
                except UnreachableStoreError:
                    raise
                except GpuradarError as error:  # one provider's damaged file must not hold up another's alerts
                    log.warning("%s is left out of the comparison: %s", name, error)
        return offers
