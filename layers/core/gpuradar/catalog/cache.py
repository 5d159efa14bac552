"""A bounded folder of copies. Whatever is wrong with it, a read is right or a miss, and a write never fails."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress

from gpuradar.drafts import Draft

MAX_BYTES = 512 * 2**20
_BLOCK = 4096  # what even the smallest file takes
_SEAL = hashlib.sha256().digest_size
_OURS = re.compile(r"[0-9a-f]{64}\.gpuradar")  # the folder may be the user's own, so only these are ever deleted


def default_folder() -> str | None:
    """The cache's folder, or None where it is switched off or there is no home."""
    chosen, shared = os.environ.get("GPURADAR_CACHE", "").strip(), os.environ.get("XDG_CACHE_HOME", "")
    if chosen.lower() == "off":
        return None
    folder = os.path.expanduser(chosen or os.path.join(shared if os.path.isabs(shared) else "~/.cache", "gpuradar"))
    try:
        return None if folder.startswith("~") else os.path.abspath(folder)
    except OSError:
        return None


class Cache:
    def __init__(self, folder: str | os.PathLike[str], limit: int = MAX_BYTES) -> None:
        self._folder, self._limit = folder, limit
        self._room = 0  # what may be written before the folder is measured again

    def get(self, name: str) -> bytes | None:
        path = self._path(name)
        try:
            with open(path, "rb") as file:
                stored = file.read()
        except OSError:
            return None
        data = stored[_SEAL:]
        if stored[:_SEAL] != _seal(name, data):
            return None
        with suppress(OSError):
            os.utime(path)  # the least recently used go first
        return data

    def put(self, name: str, data: bytes) -> None:
        path = self._path(name)
        if len(data) + _BLOCK > self._limit:
            return
        with suppress(OSError):
            os.makedirs(self._folder, mode=0o700, exist_ok=True)  # it may hold a private provider's rows
            # Named like ours, so that an abandoned draft is trimmed.
            with Draft(path, prefix=os.path.basename(path)) as draft:
                draft.write(_seal(name, data) + data, private=True)
                draft.commit()
            self._room -= len(data) + _BLOCK
            if self._room < 0:
                self._trim()

    def _trim(self) -> None:
        files = []
        for name in filter(_OURS.match, os.listdir(self._folder)):
            with suppress(OSError):  # another process may be trimming too
                found = os.stat(path := os.path.join(self._folder, name))
                files.append((found.st_mtime_ns, found.st_size + _BLOCK, path))
        total = sum(size for _, size, _ in files)
        goal = self._limit * 9 // 10 if total > self._limit else total
        for _, size, path in sorted(files):
            if total <= goal:
                break
            with suppress(OSError):
                os.remove(path)
            total -= size
        self._room = min(self._limit - total, self._limit // 10)

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, f"{_seal(name, b'').hex()}.gpuradar")


def _seal(name: str, data: bytes) -> bytes:
    digest = hashlib.sha256(name.encode(errors="replace"))
    digest.update(data)
    return digest.digest()
