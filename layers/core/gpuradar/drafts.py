"""Writes a file whole or not at all: under another name first, which is then renamed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, Self


class Draft:
    """A file beside `target` that takes its place on `commit`, and is otherwise removed at the end of the `with`."""

    def __init__(self, target: str | os.PathLike[str], *, prefix: str = "") -> None:
        self.target = target
        self.path = os.path.join(os.path.dirname(target), f"{prefix}.{os.urandom(8).hex()}.tmp")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(FileNotFoundError):
            os.remove(self.path)

    @contextmanager
    def open(self, mode: str = "wb", *, sync: bool = False, private: bool = False, **text: Any) -> Iterator[IO[Any]]:
        """The file to write. With `sync` it is on the disk afterwards; with `private` only its owner may read it."""
        permissions = 0o600 if private else 0o666
        with open(self.path, mode, opener=lambda path, flags: os.open(path, flags, permissions), **text) as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())

    def write(self, data: bytes, *, sync: bool = False, private: bool = False) -> None:
        with self.open(sync=sync, private=private) as file:
            file.write(data)

    def commit(self) -> None:
        os.replace(self.path, self.target)
