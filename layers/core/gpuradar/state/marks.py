"""The publish step's marks: what it last finished, and when it last pruned, swept and looked for damage."""

from __future__ import annotations

from datetime import datetime, timedelta

from gpuradar.store.errors import ConflictError
from gpuradar.store.table import Item, Put, Table, reading, revision_of

PUBLISHED, PRUNED = ("marks", "published"), ("marks", "pruned")
SWEPT, UPTIME = ("marks", "swept"), ("marks", "uptime")
CHECKED = ("marks", "checked")


def published(table: Table) -> dict[str, str]:
    """Each provider's version at the last publish, or nothing if that left work undone."""
    item = table.get(*PUBLISHED)
    with reading(PUBLISHED[0]):
        return dict(item.data["versions"]) if item else {}


def mark_published(table: Table, versions: dict[str, str]) -> None:
    if versions != published(table):
        table.commit(Put(*PUBLISHED, {"versions": versions}))


def take_turn_to_prune(table: Table, now: datetime, every: timedelta) -> bool:
    """Whether pruning is due, and falls to this run."""
    return _take_turn(table, PRUNED, now, every)


def take_turn_to_sweep(table: Table, now: datetime, every: timedelta) -> bool:
    return _take_turn(table, SWEPT, now, every)


def take_turn_to_check(table: Table, now: datetime, every: timedelta) -> bool:
    return _take_turn(table, CHECKED, now, every)


def last_swept(table: Table) -> datetime | None:
    item = table.get(*SWEPT)
    return _time(item) if item else None


def _take_turn(table: Table, mark: tuple[str, str], now: datetime, every: timedelta) -> bool:
    item = table.get(*mark)
    if item and abs(now - _time(item)) < every:
        return False
    try:
        table.commit(Put(*mark, {"at": now.isoformat()}, revision_of(item)))
    except ConflictError:
        return False
    return True


def _time(item: Item) -> datetime:
    with reading(PUBLISHED[0]):
        return datetime.fromisoformat(item.data["at"])
