"""The version log: each provider's recent versions, for the steps that follow them at their own pace."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from gpuradar.catalog.files import File
from gpuradar.store.table import Put, Table, reading

KEEP_LOG = timedelta(days=90)


class Logged(NamedTuple):
    version: str
    files: dict[str, File]
    before: dict[str, File]
    quiet: list[str]  # regions and offer keys: collected for the first time, or no longer asked for
    glitches: Sequence[str] = ()  # regions and offer keys: the price before was wild, and lasted one collection


def log_put(provider: str, logged: Logged, now: datetime) -> Put:
    return Put(partition(provider), logged.version, logged._asdict(), expires=(now + KEEP_LOG).timestamp())


def read_log(table: Table, provider: str, after: str | None, limit: int | None = None) -> list[Logged]:
    items = table.query(partition(provider), after or "", limit)
    with reading("version log"):
        return [logged_of(item.data) for item in items]


def logged_of(data: dict[str, Any]) -> Logged:
    return Logged(**{name: data[name] for name in Logged._fields if name in data})


def partition(provider: str) -> str:
    return f"versions#{provider}"
