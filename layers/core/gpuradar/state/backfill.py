"""How far the reading of a provider's past has got. What has been read is in the catalog's backfill."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from gpuradar.store.claims import Claim
from gpuradar.store.table import Put, Table

BACKFILL = "backfill"
FIRST_WAIT = timedelta(minutes=10)
MOST_TRIES = 8  # which take 21 hours
LONGEST_WAIT = FIRST_WAIT * 2**MOST_TRIES  # a later time is a wrong clock's


class Setback(BaseModel):
    """Failures in a row, and when the last was."""

    failures: int
    at: AwareDatetime

    @property
    def retry_at(self) -> datetime | None:
        """None once it has been given up."""
        return self.at + FIRST_WAIT * 2 ** (self.failures - 1) if self.failures < MOST_TRIES else None


class Progress(BaseModel):
    until: AwareDatetime | None = None  # the provider's first collection; None if that is too long ago
    due: AwareDatetime | None = None  # when there is more to read
    claim: Claim | None = None
    unfinished: int = 0  # runs in a row that began to read and stored nothing
    setbacks: dict[str, Setback] = {}  # by region
    revision: str | None = Field(default=None, exclude=True)

    def is_due(self, now: datetime) -> bool:
        return has_come(self.due, now) and not self.is_claimed(now)

    def is_claimed(self, now: datetime) -> bool:
        return self.claim is not None and self.claim.holds(now)

    def put(self, provider: str) -> Put:
        return Put(BACKFILL, provider, self.model_dump(mode="json", exclude_defaults=True), self.revision)


def has_come(time: datetime | None, now: datetime) -> bool:
    return time is not None and not timedelta() < time - now <= LONGEST_WAIT


def read_progress(table: Table, provider: str) -> Progress | None:
    """None before the first run. An item that cannot be read counts as one with nothing to do."""
    if (item := table.get(BACKFILL, provider)) is None:
        return None
    with suppress(ValidationError):
        return Progress.model_validate(item.data | {"revision": item.revision})
    return Progress(revision=item.revision)
