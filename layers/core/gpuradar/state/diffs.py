"""How far each diff step as a whole has got on each provider, so that a plan reads one item and not one per rule."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime

from pydantic import BaseModel, Field

from gpuradar.alerts.rules import Rule, rules_digest
from gpuradar.state.cursors import MARKET, needs_step
from gpuradar.store.table import Put, Table, reading

DIFFS = "diffs"
COMPARED = f"{MARKET}#prices"


class Diffed(BaseModel):
    version: str | None = None  # that every rule has reached
    rules: str = ""  # their digest
    wake: float | None = None
    time: float | None = None  # of the rules' last step
    revision: str | None = Field(default=None, exclude=True)

    def is_behind(self, version: str | None, rules: list[Rule], now: datetime) -> bool:
        due = needs_step(self.wake, self.time, self.version, now)
        return version is not None and (self.version != version or due or self.rules != rules_digest(rules))

    def put(self, provider: str, family: str) -> Put:
        return Put(DIFFS, f"{provider}#{family}", self.model_dump(), self.revision)


class Compared(BaseModel):
    """How far the market rules as a whole have got. The first release can read it as one more `Diffed`."""

    versions: dict[str, str] = {}  # by provider: the one that every rule has reached
    rules: str = rules_digest([])
    wake: float | None = None
    time: float | None = None
    revision: str | None = Field(default=None, exclude=True)

    def is_behind(self, versions: dict[str, str], rules: list[Rule], now: datetime) -> bool:
        due = needs_step(self.wake, self.time, None, now)
        return self.versions != versions or due or self.rules != rules_digest(rules)

    def put(self) -> Put:
        return Put(DIFFS, COMPARED, self.model_dump(), self.revision)


def read_compared(table: Table) -> Compared:
    item = table.get(DIFFS, COMPARED)
    with reading(DIFFS):
        return Compared(**item.data, revision=item.revision) if item else Compared()


def read_diffed(table: Table) -> defaultdict[tuple[str, ...], Diffed]:
    """How far each diff step has got, by provider and family. One that has never finished has an empty record."""
    with reading(DIFFS):
        found = {tuple(item.key.split("#")): Diffed(**item.data, revision=item.revision) for item in table.query(DIFFS)}
    return defaultdict(Diffed, found)
