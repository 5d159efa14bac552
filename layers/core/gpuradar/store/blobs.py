"""Named bytes. Keys are paths with forward slashes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from datetime import datetime
from typing import Protocol

from gpuradar.errors import InputError


class BlobReader(Protocol):
    location: str

    def get(self, key: str) -> bytes | None:
        """The key's bytes, or None if there is no such key."""


class Blobs(BlobReader, Protocol):
    def put(self, key: str, data: bytes, *, mutable: bool = False) -> None:
        """Write all of it or nothing. `mutable` tells caches that the key will be written again."""

    def get_tagged(self, key: str) -> tuple[bytes, str] | tuple[None, None]:
        """The data, and the tag that `swap` takes."""

    def swap(self, key: str, data: bytes, tag: str | None) -> None:
        """Write only if the key still has this tag (None: is still absent), or raise ConflictError."""

    def copy(self, source: str, key: str) -> bool:
        """Give an immutable blob a second key without reading it. False if there is no such source."""

    def list(self, prefix: str, after: str = "") -> Iterator[tuple[str, datetime]]:
        """The keys that start with `prefix` and sort after `after`, in order, each with the time of its writing.

        They are read as they are reached. The time is by the store's clock, and a copy may have its source's.
        """

    def delete(self, key: str, *, prune: bool = False) -> None:
        """Delete the key, if it is there. `prune` also removes its folder, if that is left empty."""


def open_reader(store: str | os.PathLike[str]) -> BlobReader:
    """A folder, `s3://bucket[/prefix]` or an HTTPS URL."""
    location = os.fspath(store)
    if location.startswith(("https://", "http://")):
        from gpuradar.store.https import HttpsBlobs

        return HttpsBlobs(location)
    return open_blobs(location)


def open_blobs(store: str | os.PathLike[str]) -> Blobs:
    location = os.fspath(store)
    if location.startswith("s3://"):
        from gpuradar.store.s3 import S3Blobs

        return S3Blobs(location)
    if "://" in location:
        raise InputError(f"{location} cannot be this store: use a folder, s3://bucket or, only to read, an HTTPS URL")
    from gpuradar.store.folder import FolderBlobs

    return FolderBlobs(location)
