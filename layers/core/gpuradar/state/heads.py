"""Each provider's head: its current version and its health."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import BaseModel, Field, GetPydanticSchema

from gpuradar.catalog.manifest import Entry
from gpuradar.store.table import Item, Put, Table, reading

HEADS = "heads"
EPOCH = datetime.fromtimestamp(0, UTC)
FIRST_RETRY = timedelta(minutes=5)
TICK_JITTER = timedelta(seconds=50)  # a tick that comes a little early must not put a provider off until the next

# Before Python 3.12 pydantic refuses the standard library's TypedDict, and the catalog's reader may use no other.
_StoredEntry = Annotated[Entry, GetPydanticSchema(lambda _, handler: handler(dict[str, Any]))]


class Health(BaseModel):
    last_check: datetime | None = None
    last_tried: datetime | None = None  # earlier than last_check if that ended before this one's turn
    scheduled: datetime | None = None  # the last check that the interval counts from, if later ones were for news
    last_success: datetime | None = None
    failures: int = 0  # in a row
    error: str | None = None
    offers: int = 0

    def is_due(self, every: timedelta, now: datetime, *, in_step: bool = False) -> bool:
        """`in_step` takes up to a quarter off the interval, until checks fall on its multiples with the others'."""
        if self.last_check is None or self.last_check > now + TICK_JITTER:  # the clock was wrong, then or now
            return True
        if self.failures:
            wait = min(every, FIRST_RETRY * 2 ** min(self.failures - 1, 12))
            return now >= self.last_check + wait - min(TICK_JITTER, wait / 4)
        last = self.scheduled or self.last_check
        early = (last + TICK_JITTER - EPOCH) % every if in_step else TICK_JITTER
        return now >= last + every - min(early, every / 4)


class SideHealth(Health):
    """How the readings of a provider's terms, or of its interruption rates, have gone."""

    asked: str = ""  # a digest of the regions and credentials of the last one
    warnings: list[str] = []


class Head(Health):
    provider: str
    entry: _StoredEntry | None = None
    made_by: str | None = None  # the run that made `entry`
    memory: str | None = None  # the key of its Carryover
    regions: dict[str, Health] = {}
    scope: tuple[str, ...] | None = None  # the region patterns at the last success
    runs: list[str] = []  # the latest few, so that an event delivered twice collects once
    alerted: list[str] = []  # the regions, or "*", that a health alert is open for
    unreachable: bool = False
    bad_rows: int = 0
    conflicts: int = 0
    unknown_gpus: list[str] = []
    warnings: list[str] = []
    side: dict[str, SideHealth] = {}  # by kind
    revision: str | None = Field(default=None, exclude=True)

    @property
    def version(self) -> str | None:
        return self.entry["version"] if self.entry else None

    def failed_regions(self) -> dict[str, Health]:
        return {name: health for name, health in self.regions.items() if health.failures}

    def put(self) -> Put:
        return Put(HEADS, self.provider, self.model_dump(mode="json", exclude_defaults=True), self.revision)


def read_head(table: Table, provider: str) -> Head:
    item = table.get(HEADS, provider)
    return _head(item) if item else Head(provider=provider)


def read_heads(table: Table) -> dict[str, Head]:
    return {item.key: _head(item) for item in table.query(HEADS)}


def _head(item: Item) -> Head:
    with reading(HEADS):
        return Head.model_validate(item.data | {"revision": item.revision})
