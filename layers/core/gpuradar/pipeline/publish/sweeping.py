"""The daily sweep: deletes the blobs that nothing points at, and a folder's expired items.

A step writes a blob before the item that points at it, so an unused blob may be about to be used. One sweep therefore
only notes it, and a later one deletes it if it is still unused and the store has seen a day pass.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from pydantic import AwareDatetime, BaseModel, ValidationError

from gpuradar.catalog import layout
from gpuradar.catalog.manifest import encode
from gpuradar.clock import Deadline
from gpuradar.errors import GpuradarError
from gpuradar.pipeline.damage import SET_ASIDE
from gpuradar.pipeline.needs import Stores
from gpuradar.pipeline.publish import orphans
from gpuradar.pipeline.publish.pruning import EVERY, THREADS
from gpuradar.pipeline.publish.unpublished import unpublished
from gpuradar.pipeline.publish.uptime import uptime_of
from gpuradar.state import damage, marks
from gpuradar.state.uptime import NEVER, Uptime
from gpuradar.store.blobs import Blobs
from gpuradar.store.sqlite import SqliteTable

log = logging.getLogger(__name__)

NOTES = "state/publish/sweep.json"
GRACE = timedelta(days=1)
KEEP_SET_ASIDE = timedelta(days=30)
AFTER_DAMAGE = timedelta(days=7)  # in which someone may put a backup back
ITEM_LIFE = timedelta(days=90)  # of most items that expire
MOST_NOTED = 20_000
MOST_SECONDS = 60  # what is left waits for the next day


class Notes(BaseModel):
    format: int = layout.FORMAT
    unused: dict[str, AwareDatetime] = {}  # by key: since when
    set_aside: dict[str, AwareDatetime] = {}  # by key: when it was written, by the store's own clock
    start: str = ""  # the version from which the catalog is looked through next
    damaged: AwareDatetime = NEVER  # when damage was last noticed
    table_lost: AwareDatetime = NEVER
    expired: AwareDatetime = NEVER  # up to which items have been deleted

    @classmethod
    def load(cls, blobs: Blobs) -> "Notes | None":
        with suppress(ValidationError):  # without them, things are only kept for longer
            return cls.model_validate_json(blobs.get(NOTES) or b"")
        return None

    def save(self, blobs: Blobs) -> None:
        blobs.put(NOTES, encode(self.model_dump(mode="json")), mutable=True)


def sweep(deployment: Stores, deadline: Deadline, warn: Callable[[str], object] = log.warning) -> int:
    """The number of blobs deleted. A fault is only a warning, since the next day's sweep makes up for it."""
    blobs, table, now = deployment.blobs, deployment.table, deployment.clock()
    try:
        last = marks.last_swept(table)
        if last and abs(now - last) < EVERY:
            return 0
        uptime = uptime_of(deployment, now)
        if uptime.believed(now) != now:
            return 0
        if last is None and Notes.load(blobs):
            Notes(table_lost=now).save(blobs)
        if not marks.take_turn_to_sweep(table, now, EVERY):
            return 0
        return _Sweep(deployment, uptime, now, Deadline(min(MOST_SECONDS, deadline.remaining())), warn).run()
    except GpuradarError as error:
        warn(f"unused files are left to the next day's sweep: {error}")
        return 0


class _Sweep:
    def __init__(
        self, deployment: Stores, uptime: Uptime, now: datetime, deadline: Deadline, warn: Callable[[str], object]
    ) -> None:
        self._deployment, self._blobs, self._uptime = deployment, deployment.blobs, uptime
        self._now, self._deadline, self._warn = now, deadline, warn
        self._notes = Notes.load(self._blobs) or Notes()
        self._unused: dict[str, datetime] = {}

    def run(self) -> int:
        notes, before = self._notes, self._notes.model_copy(deep=True)
        notes.damaged, notes.table_lost = min(notes.damaged, self._now), min(notes.table_lost, self._now)
        # What a wrong clock noted is noted anew.
        start = self._uptime.first if self._uptime.first <= self._now else NEVER
        notes.unused = {key: since for key, since in notes.unused.items() if start <= since <= self._now}
        self._expire_items()
        due = list(self._due()) if self._is_over(notes.table_lost, AFTER_DAMAGE) else []
        with ThreadPoolExecutor(THREADS) as pool:
            deleted = {key for key in pool.map(self._delete, due) if key}
        oldest_first = sorted((since, key) for key, since in self._unused.items() if key not in deleted)
        notes.unused = {key: since for since, key in oldest_first[:MOST_NOTED]}
        if notes != before:
            notes.save(self._blobs)
        return len(deleted)

    def _due(self) -> Iterator[str]:
        blobs, table, outbox = self._blobs, self._deployment.table, self._deployment.outbox
        yield from self._ripe(self._set_aside, KEEP_SET_ASIDE)
        yield from self._ripe(partial(orphans.bodies, outbox, self._uptime.ago(orphans.KEEP_BODIES, self._now)))
        yield from self._ripe(partial(orphans.rule_states, blobs, table))
        yield from self._ripe(partial(orphans.carryovers, blobs, table))
        yield from self._ripe(partial(orphans.drafts, blobs))
        # A client may have pinned an export that the state has forgotten.
        yield from self._ripe(partial(orphans.export_zips, blobs), self._deployment.config.retention.exports)
        yield from self._ripe(self._in_catalog)

    def _ripe(self, find: Callable[[], Iterable[str]], grace: timedelta = GRACE) -> list[str]:
        """Note the keys that `find` gives, and return those that have been unused for long enough."""
        try:
            found = [] if self._deadline.passed() else sorted(find())
        except GpuradarError as error:  # one kind's damage must not hold up the others
            self._warn(f"some unused files are left to a later sweep: {error}")
            return []
        self._unused |= {key: self._notes.unused.get(key, self._now) for key in found}
        limit = self._uptime.ago(grace, self._now)
        return [key for key in found if self._unused[key] <= limit]

    def _set_aside(self) -> Iterable[str]:
        notes, found = self._notes, orphans.set_aside(self._blobs)
        for key in (key for key, written in found.items() if notes.set_aside.get(key) != written):
            notes.unused.pop(key, None)
            notes.damaged = self._now
        notes.set_aside = found
        return found

    def _in_catalog(self) -> set[str]:
        notes, table = self._notes, self._deployment.table
        mended = (one.at for one in damage.since(table, notes.damaged) if one.at <= self._now)
        if not self._is_over(max([notes.damaged, *mended]), AFTER_DAMAGE):
            return set()
        if (found := unpublished(self._blobs, table, notes.start, self._deadline)) is None:
            return set()
        keys, next_start = found
        # The same stretch is looked at again, until what was noted in it can be deleted.
        if not keys or any(self._is_over(notes.unused[key], GRACE) for key in keys & notes.unused.keys()):
            notes.start = next_start
        return keys | orphans.series_files(self._blobs)

    def _is_over(self, since: datetime, period: timedelta) -> bool:
        return since <= self._uptime.ago(period, self._now)

    def _delete(self, key: str) -> str | None:
        if self._deadline.passed():
            return None
        # A folder that is in use is not removed when it is empty: a step may be about to write to it.
        self._blobs.delete(key, prune=key.startswith(("gpuhunt/", SET_ASIDE)))
        return key

    def _expire_items(self) -> None:
        """DynamoDB does this by itself, and refuses a caller whose clock is wrong."""
        if isinstance(table := self._deployment.table, SqliteTable):
            uptime, now = self._uptime, self._now
            # What should have gone already was written since, by a clock that was behind.
            swept = max((time for time in (self._notes.expired, uptime.first) if time <= now), default=NEVER)
            table.renew(swept.timestamp(), (now + ITEM_LIFE).timestamp())
            self._notes.expired = uptime.passed(ITEM_LIFE, now)
            table.sweep(self._notes.expired.timestamp())
