"""The table in a SQLite file."""

from __future__ import annotations

import json
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any

from gpuradar.store.errors import ConflictError, DamagedTableError, StoreError
from gpuradar.store.table import ANY, Item, Put, Write, check, new_revision, revision_of

_SCHEMA = """
CREATE TABLE IF NOT EXISTS items (
    pk TEXT NOT NULL, sk TEXT NOT NULL, data TEXT NOT NULL, rev TEXT NOT NULL, ttl REAL, PRIMARY KEY (pk, sk)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS expiry ON items (ttl) WHERE ttl IS NOT NULL;
"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)  # the last: no such table or column


class SqliteTable:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._using():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            self._db.executescript(_SCHEMA)

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def get(self, partition: str, key: str) -> Item | None:
        return next(iter(self._select("sk = ?", partition, key, 1)), None)

    def query(self, partition: str, after: str = "", limit: int | None = None) -> list[Item]:
        return self._select("sk > ?", partition, after, -1 if limit is None else limit)

    def commit(self, *writes: Write) -> str:
        check(writes, transaction=True)
        return self._write(writes)

    def write_many(self, writes: Sequence[Write]) -> None:
        check(writes, transaction=False)
        if writes:
            self._write(writes)

    def sweep(self, until: float | None = None) -> None:
        """Delete the items that expired before this time, or by now, as DynamoDB does by itself."""
        with self._using():
            self._db.execute("DELETE FROM items WHERE ttl < ?", (time.time() if until is None else until,))

    def renew(self, before: float, until: float) -> None:
        """Give the items that expire before one time another."""
        with self._using():
            self._db.execute("UPDATE items SET ttl = ? WHERE ttl < ?", (until, before))

    def insert(self, rows: Iterable[Sequence[Any]]) -> None:
        """Add rows of another such file, as they are."""
        with self._using(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.executemany("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?)", rows)

    def _select(self, condition: str, partition: str, key: str, limit: int) -> list[Item]:
        sql = f"SELECT sk, data, rev FROM items WHERE pk = ? AND {condition} ORDER BY sk LIMIT ?"
        with self._using():
            rows = self._db.execute(sql, (partition, key, limit)).fetchall()
        if not all(items := list(map(_item, rows))):
            raise DamagedTableError(f"{self.path} is corrupt: an item of {partition} is no JSON object")
        return [item for item in items if item]

    def _write(self, writes: Sequence[Write]) -> str:
        revision = new_revision()
        with self._using(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for write in writes:
                if write.expect != ANY and write.expect != revision_of(self.get(write.partition, write.key)):
                    raise ConflictError(f"{write.partition} {write.key} was changed by another run")
                if isinstance(write, Put):
                    row = (write.partition, write.key, json.dumps(write.data), revision, write.expires)
                    self._db.execute("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?)", row)
                else:
                    self._db.execute("DELETE FROM items WHERE pk = ? AND sk = ?", (write.partition, write.key))
        return revision

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            if _is_damage(error):
                raise DamagedTableError(f"cannot use {self.path}: {error}") from error
            raise StoreError(f"cannot use {self.path}: {error}") from error


def is_intact(path: Path) -> bool:
    """Whether this file is a sound table. It is only read."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=60)) as db:
            is_sound = db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            return is_sound and all(map(_item, db.execute("SELECT sk, data, rev FROM items")))
    except (sqlite3.Error, UnicodeError) as error:
        if _is_damage(error):
            return False
        raise StoreError(f"cannot use {path}: {error}") from error


def salvage(path: Path, into: SqliteTable, partitions: Sequence[str]) -> int:
    """Copy the items that a corrupt file still gives, and return their number.

    A scan ends at the first bad page, so the file is scanned from both ends, and each of `partitions` by itself.
    """
    wheres = [("", ()), *(("WHERE pk = ?", (partition,)) for partition in partitions)]
    rows = {}
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
        db.execute("PRAGMA writable_schema = ON")  # or a file that is shorter than its header says is refused whole
        for (where, values), way in product(wheres, ("ASC", "DESC")):
            with suppress(sqlite3.Error, UnicodeError):
                scan = f"SELECT pk, sk, data, rev, ttl FROM items {where} ORDER BY pk {way}, sk {way}"
                for row in db.execute(scan, values):
                    if all(isinstance(cell, str) for cell in row[:4]) and _item(row[1:4]):
                        rows[row[:2]] = row
    into.insert(rows.values())
    return len(rows)


def _item(row: Sequence[Any]) -> Item | None:
    key, text, revision = row
    try:
        return Item(key, data, revision) if isinstance(data := json.loads(text), dict) else None
    except (ValueError, TypeError):
        return None


def _is_damage(error: Exception) -> bool:
    """Whether the fault is in the file's contents, and not a lock, a permission or a full disk."""
    if isinstance(error, sqlite3.OperationalError) and not hasattr(error, "sqlite_errorcode"):
        return True  # text that is no UTF-8
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, UnicodeError) or code in _DAMAGE
