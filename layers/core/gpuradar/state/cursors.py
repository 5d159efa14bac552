"""Cursors: how far each rule has got through a provider's versions."""

from __future__ import annotations

from datetime import datetime, timedelta

from pydantic import BaseModel, Field

from gpuradar.alerts.rules import Rule
from gpuradar.store.table import Delete, Item, Put, Table

KEEP_RETIRED = timedelta(days=90)


class Cursor(BaseModel):
    version: str
    fingerprint: str
    state: str | None = None  # the blob with the detector's state
    wake: float | None = None
    retired: bool = False  # its rule was taken out of the configuration
    revision: str | None = Field(default=None, exclude=True)


class Cursors:
    """The cursors of one diff step on one provider, by `cursor_key`."""

    def __init__(self, table: Table, provider: str, family: str) -> None:
        self.table, self._partition = table, f"cursors#{provider}#{family}"

    def read_all(self) -> dict[str, Cursor]:
        return {item.key: _cursor(item) for item in self.table.query(self._partition)}

    def read(self, key: str) -> Cursor | None:
        item = self.table.get(self._partition, key)
        return _cursor(item) if item else None

    def put(self, key: str, cursor: Cursor, expect: str | None, now: datetime) -> Put:
        expires = (now + KEEP_RETIRED).timestamp() if cursor.retired else None
        return Put(self._partition, key, cursor.model_dump(), expect, expires)

    def delete(self, key: str, expect: str) -> Delete:
        return Delete(self._partition, key, expect)


def cursor_key(rule: Rule) -> str:
    return f"{rule.when}#{rule.name}"


def _cursor(item: Item) -> Cursor:
    return Cursor.model_validate(item.data | {"revision": item.revision})
