"""Cursors: how far each rule has got through a provider's versions."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from pydantic import BaseModel, Field

from gpuradar.alerts.rules import Rule
from gpuradar.catalog import layout
from gpuradar.clock import is_future
from gpuradar.store.table import Delete, Item, Put, Table, reading

KEEP_RETIRED = timedelta(days=90)
MARKET = "market"  # in place of a provider, for the rules that look at all of them


class Cursor(BaseModel):
    version: str
    fingerprint: str
    state: str | None = None  # the blob with the detector's state
    wake: float | None = None
    time: float | None = None  # of its last step
    since: str | None = None  # the version that the rule first saw, from which a lost state is rebuilt
    versions: dict[str, str] | None = None  # of a market rule, by provider; `version` is then the newest
    view: str = ""  # the rule's, when its state was worked out
    retired: bool = False  # its rule was taken out of the configuration
    revision: str | None = Field(default=None, exclude=True)

    def has_other_view(self, rule: Rule) -> bool:
        """Whether the discounts or bands have changed and the rule has not. An edited rule takes a new look anyway."""
        return self.view != rule.view and self.fingerprint == rule.fingerprint and not self.retired

    def is_due(self, now: datetime) -> bool:
        return needs_step(self.wake, self.time, self.version, now)


class Cursors:
    """The cursors of one diff step on one provider, by `cursor_key`."""

    def __init__(self, table: Table, provider: str, family: str) -> None:
        self.table, self.provider, self.family = table, provider, family
        self._partition = partition(provider, family)

    def read_all(self) -> dict[str, Cursor]:
        return {item.key: _cursor(item) for item in self.table.query(self._partition)}

    def read(self, key: str) -> Cursor | None:
        item = self.table.get(self._partition, key)
        return _cursor(item) if item else None

    def put(self, key: str, cursor: Cursor, expect: str | None, now: datetime) -> Put:
        expires = (now + KEEP_RETIRED).timestamp() if cursor.retired else None
        unused = {"versions": cursor.versions is None, "view": not cursor.view}
        data = cursor.model_dump(exclude={name for name in unused if unused[name]})
        return Put(self._partition, key, data, expect, expires)

    def delete(self, key: str, expect: str) -> Delete:
        return Delete(self._partition, key, expect)


def market_cursors(table: Table) -> Cursors:
    return Cursors(table, MARKET, "prices")


def needs_step(wake: float | None, time: float | None, version: str | None, now: datetime) -> bool:
    """Whether a step is needed though nothing has changed: a cooldown has ended, or the last step's clock was ahead."""
    if wake is not None and wake <= now.timestamp():
        return True
    if time is None:  # as the first release leaves it
        return version is not None and layout.is_version(version) and is_future(layout.time_of(version), now)
    return is_future(datetime.fromtimestamp(time, UTC), now)


def partition(provider: str, family: str) -> str:
    return f"cursors#{provider}#{family}"


def cursor_key(rule: Rule) -> str:
    return f"{rule.when}#{rule.name}"


def _cursor(item: Item) -> Cursor:
    with reading("cursors"):
        return Cursor.model_validate(item.data | {"revision": item.revision})
