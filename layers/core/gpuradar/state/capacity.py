"""How the asking about one cloud's capacity stands. What was found is in the store, under private/."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from gpuradar.alerts.detectors.capacity import Seen
from gpuradar.store.claims import Claim
from gpuradar.store.table import Item, Put, Table

CAPACITY = "capacity"


class Asked(BaseModel):
    """An entry's last turn."""

    at: AwareDatetime
    fingerprint: str
    rules: str  # a digest of the rules that were shown its answers
    warnings: list[str] = []


class RuleState(BaseModel):
    fingerprint: str
    seen: dict[str, Seen] = {}  # by an entry's fingerprint and the way


class Asking(BaseModel):
    entries: dict[str, Asked] = {}  # by name
    rules: dict[str, RuleState] = {}  # by name
    calls: dict[str, list[AwareDatetime]] = {}  # those that the cloud rations
    cache: dict[str, Any] = {}  # the cloud's module's own
    claim: Claim | None = None
    unfinished: int = 0  # runs in a row that began and did not end
    revision: str | None = Field(default=None, exclude=True)

    def is_claimed(self, now: datetime) -> bool:
        return self.claim is not None and self.claim.holds(now)

    def put(self, provider: str) -> Put:
        return Put(CAPACITY, provider, self.model_dump(mode="json", exclude_defaults=True), self.revision)


def read_asking(table: Table, provider: str) -> Asking:
    return _asking(item) if (item := table.get(CAPACITY, provider)) else Asking()


def read_all(table: Table) -> dict[str, Asking]:
    return {item.key: _asking(item) for item in table.query(CAPACITY)}


def _asking(item: Item) -> Asking:
    """An item that cannot be read counts as empty, so everything is asked anew."""
    with suppress(ValidationError):
        return Asking.model_validate(item.data | {"revision": item.revision})
    return Asking(revision=item.revision)
