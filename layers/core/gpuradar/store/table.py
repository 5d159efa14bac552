"""Small JSON items under a partition and a key, read with strong consistency and changed conditionally."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from gpuradar.store.errors import DamagedTableError, StoreError

# DynamoDB's limits, held to in SQLite too, so that what works locally works in the stack.
MAX_TRANSACTION = 100
MAX_ITEM_BYTES = 400 * 1024
MAX_PARTITION_BYTES, MAX_KEY_BYTES = 2048, 1024
TAKEN = frozenset({"pk", "sk", "rev", "ttl"})

# For `Put.expect` and `Delete.expect`, in place of a revision.
ABSENT = None
ANY = "*"


class Item(NamedTuple):
    key: str
    data: dict[str, Any]
    revision: str


class Put(NamedTuple):
    partition: str
    key: str
    data: dict[str, Any]  # JSON values; no name in TAKEN
    expect: str | None = ANY
    expires: float | None = None  # epoch seconds after which the item may be swept away


class Delete(NamedTuple):
    partition: str
    key: str
    expect: str = ANY


Write = Put | Delete


class Table(Protocol):
    def get(self, partition: str, key: str) -> Item | None: ...

    def query(self, partition: str, after: str = "", limit: int | None = None) -> list[Item]:
        """The items whose keys sort after `after`, in key order."""

    def commit(self, *writes: Write) -> str:
        """Make all the writes and return the revision that they now have, or make none and raise ConflictError."""

    def write_many(self, writes: Sequence[Write]) -> None:
        """Any number of unconditional writes to distinct items. A failure may leave some of them made."""


def check(writes: Sequence[Write], *, transaction: bool) -> None:
    """Raise if either kind of table could not make these writes, before any is made."""
    if transaction and len(writes) > MAX_TRANSACTION:
        raise StoreError(f"a transaction holds at most {MAX_TRANSACTION} writes, not {len(writes)}")
    if len({(write.partition, write.key) for write in writes}) < len(writes):
        raise StoreError("one item cannot be written twice at once")
    for write in writes:
        if fault := _fault(write):
            raise StoreError(f"cannot write {write.partition[:100]!r} {write.key[:100]!r}: {fault}")


def _fault(write: Write) -> str | None:
    if not (0 < len(write.partition.encode()) <= MAX_PARTITION_BYTES and 0 < len(write.key.encode()) <= MAX_KEY_BYTES):
        return "its key is empty or too long"
    if isinstance(write, Delete):
        return None
    if taken := TAKEN & write.data.keys():
        return f"the name {min(taken)!r} is taken"
    try:
        text = json.dumps(write.data, allow_nan=False, ensure_ascii=False, separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        return f"it is not JSON ({error})"
    return f"it is over the limit of {MAX_ITEM_BYTES:,} bytes" if len(text) > MAX_ITEM_BYTES else None


def revision_of(item: Item | None) -> str | None:
    """The `expect` of a write that may be made only if the item is still as it was read."""
    return item.revision if item else ABSENT


def new_revision() -> str:
    return os.urandom(8).hex()


@contextmanager
def reading(partition: str) -> Iterator[None]:
    """Raise DamagedTableError if an item is not of the shape that the block reads."""
    try:
        yield
    except (ValueError, TypeError, KeyError) as error:
        raise DamagedTableError(f"an item of the table's {partition} is corrupt") from error
