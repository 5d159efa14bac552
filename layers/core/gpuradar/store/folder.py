"""Blobs as files."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from gpuradar.errors import explaining
from gpuradar.store.errors import ConflictError, StoreError
from gpuradar.store.unpacking import check_stored

if TYPE_CHECKING:
    from pathlib import Path


class FolderBlobs:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.location = os.fspath(folder)
        self._root = os.path.expanduser(self.location)

    @property
    def root(self) -> Path:
        from pathlib import Path

        return Path(self._root)

    def get(self, key: str) -> bytes | None:
        with self._file(key, "read") as path:
            try:
                with open(path, "rb") as file:
                    check_stored(os.fstat(file.fileno()).st_size, path)
                    return file.read()
            except FileNotFoundError:
                return None

    def put(self, key: str, data: bytes, *, mutable: bool = False) -> None:
        from gpuradar.drafts import Draft  # readers do without it

        with self._file(key, "write") as path:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            with Draft(path) as draft:
                draft.write(data, sync=True)
                draft.commit()

    def get_tagged(self, key: str) -> tuple[bytes, str] | tuple[None, None]:
        data = self.get(key)
        return (None, None) if data is None else (data, hashlib.sha256(data).hexdigest())

    def swap(self, key: str, data: bytes, tag: str | None) -> None:
        from filelock import FileLock

        with self._file(".lock", "lock") as lock, FileLock(lock, timeout=60):
            if self.get_tagged(key)[1] != tag:
                raise ConflictError(f"{key} was changed by another run")
            self.put(key, data)

    def copy(self, source: str, key: str) -> bool:
        with self._file(source, "read") as original, self._file(key, "write") as path, suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.link(original, path)
            return True
        # The key is taken, the source is missing or the file system has no hard links.
        if (data := self.get(source)) is not None and data != self.get(key):
            self.put(key, data)
        return data is not None

    def list(self, prefix: str, after: str = "") -> Iterator[tuple[str, datetime]]:
        folder = prefix[: prefix.rfind("/") + 1]
        with self._file(folder, "list") as path:
            try:
                with os.scandir(path or ".") as entries:
                    found = {folder + e.name + "/" * e.is_dir(follow_symlinks=False): e for e in entries}
            except (FileNotFoundError, NotADirectoryError):
                return
            for key in sorted(key for key in found if key.startswith(prefix) and _is_inside(key)):
                if key.endswith("/"):
                    if key > after or after.startswith(key):
                        yield from self.list(key, after)
                elif key > after and found[key].is_file():
                    with suppress(FileNotFoundError):  # deleted meanwhile
                        yield key, datetime.fromtimestamp(found[key].stat().st_mtime, UTC)

    def delete(self, key: str, *, prune: bool = False) -> None:
        with self._file(key, "delete") as path:
            with suppress(FileNotFoundError):
                os.remove(path)
            if prune:
                with suppress(OSError):
                    os.rmdir(os.path.dirname(path))

    @contextmanager
    def _file(self, key: str, action: str) -> Iterator[str]:
        # Keys come from manifests, which may be someone else's.
        if not _is_inside(key):
            raise StoreError(f"{key!r} is not a path inside the store")
        path = os.path.join(self._root, key)
        with explaining(f"{action} {path}", StoreError):
            yield path


def _is_inside(key: str) -> bool:
    return not (key.startswith("/") or ".." in key.split("/") or any(char in key for char in "\\:\0"))
