"""A bounded folder of copies. Whatever is wrong with it, a read is right or a miss, and a write never fails."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from gpuradar.drafts import Draft

MAX_BYTES = 512 * 2**20
_BLOCK = 4096  # what even the smallest file takes
_SEAL = hashlib.sha256().digest_size
_OURS = re.compile(r"[0-9a-f]{64}\.gpuradar")  # the folder may be the user's own, so only these are ever deleted


def default_folder() -> Path | None:
    """None where the cache is switched off, or there is no home."""
    chosen, shared = os.environ.get("GPURADAR_CACHE", "").strip(), os.environ.get("XDG_CACHE_HOME", "")
    if chosen.lower() == "off":
        return None
    try:
        if chosen:
            return Path(chosen).expanduser().absolute()
        return (Path(shared) if Path(shared).is_absolute() else Path.home() / ".cache") / "gpuradar"
    except (RuntimeError, OSError):
        return None


class Cache:
    def __init__(self, folder: Path, limit: int = MAX_BYTES) -> None:
        self._folder, self._limit = folder, limit
        self._room = 0  # what may be written before the folder is measured again

    def get(self, name: str) -> bytes | None:
        path = self._path(name)
        try:
            stored = path.read_bytes()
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
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it may hold a private provider's rows
            with Draft(path, prefix=path.name) as draft:  # named like ours, so that an abandoned one is trimmed
                draft.write(_seal(name, data) + data, private=True)
                draft.commit()
            self._room -= len(data) + _BLOCK
            if self._room < 0:
                self._trim()

    def _trim(self) -> None:
        files = []
        for path in (path for path in self._folder.iterdir() if _OURS.match(path.name)):
            with suppress(OSError):  # another process may be trimming too
                found = path.stat()
                files.append((found.st_mtime_ns, found.st_size + _BLOCK, path))
        total = sum(size for _, size, _ in files)
        goal = self._limit * 9 // 10 if total > self._limit else total
        for _, size, path in sorted(files):
            if total <= goal:
                break
            with suppress(OSError):
                path.unlink()
            total -= size
        self._room = min(self._limit - total, self._limit // 10)

    def _path(self, name: str) -> Path:
        return self._folder / f"{hashlib.sha256(name.encode(errors='replace')).hexdigest()}.gpuradar"


def _seal(name: str, data: bytes) -> bytes:
    digest = hashlib.sha256(name.encode(errors="replace"))
    digest.update(data)
    return digest.digest()
