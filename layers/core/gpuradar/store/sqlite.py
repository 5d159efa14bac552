"""The table in a SQLite file."""

from __future__ import annotations

import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gpuradar.store.errors import ConflictError, StoreError
from gpuradar.store.table import ANY, Item, Put, Write, check, new_revision, revision_of

_SCHEMA = """
CREATE TABLE IF NOT EXISTS items (
    pk TEXT NOT NULL, sk TEXT NOT NULL, data TEXT NOT NULL, rev TEXT NOT NULL, ttl REAL, PRIMARY KEY (pk, sk)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS expiry ON items (ttl) WHERE ttl IS NOT NULL;
"""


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

    def _select(self, condition: str, partition: str, key: str, limit: int) -> list[Item]:
        sql = f"SELECT sk, data, rev FROM items WHERE pk = ? AND {condition} ORDER BY sk LIMIT ?"
        with self._using():
            rows = self._db.execute(sql, (partition, key, limit)).fetchall()
        return [Item(sk, json.loads(data), rev) for sk, data, rev in rows]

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
            raise StoreError(f"cannot use {self.path}: {error}") from error
