"""The table as a whole, for repair: the items that cannot be read, and those that nothing else can give back."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from gpuradar.state import cursors, damage, diffs, heads, leases, marks, mutes, offers, outbox, versions, watches
from gpuradar.state.uptime import Uptime
from gpuradar.store.claims import Claim
from gpuradar.store.table import Delete, Table

IRREPLACEABLE = (watches.WATCHES, mutes.MUTES, outbox.PENDING, outbox.DEAD)


class Unreadable(NamedTuple):
    name: str
    data: dict[str, Any]
    removal: Delete
    is_irreplaceable: bool


def unreadable(table: Table, providers: Iterable[str], families: Iterable[str]) -> Iterator[Unreadable]:
    """The items that would stop a step. A watch or a mute that cannot be read stops none."""
    readers: dict[str, Callable[[dict[str, Any]], object]] = {
        heads.HEADS: lambda data: heads.Head.model_validate(data).version,
        diffs.DIFFS: lambda data: (diffs.Compared if "versions" in data else diffs.Diffed).model_validate(data),
        leases.LEASES: Claim.model_validate,
        damage.DAMAGE: damage.Damage.model_validate,
        marks.PUBLISHED[0]: _mark,
        offers.COPIED: lambda data: data["version"],
        **dict.fromkeys((outbox.PENDING, outbox.SENT, outbox.DEAD), outbox.Message.model_validate),
    }
    for provider in providers:
        readers[versions.partition(provider)] = versions.logged_of
        readers |= {cursors.partition(provider, family): cursors.Cursor.model_validate for family in families}
    for partition, read in readers.items():
        for item in table.query(partition):
            try:
                read(item.data)
            except (ValueError, TypeError, KeyError):
                removal = Delete(partition, item.key, item.revision)
                yield Unreadable(f"{partition} {item.key}", item.data, removal, partition in IRREPLACEABLE)


def _mark(data: dict[str, Any]) -> object:
    if "versions" in data:
        return dict(data["versions"])
    return datetime.fromisoformat(data["at"]) if "at" in data else Uptime.model_validate(data)
