"""Opens the blobs at a location. Only that kind of store is imported."""

from __future__ import annotations

import os

from gpuradar.errors import InputError
from gpuradar.lean import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuradar.store.blobs import BlobReader, Blobs


def open_reader(store: str | os.PathLike[str]) -> BlobReader:
    """The reader of a folder, `s3://bucket[/prefix]` or an HTTPS URL."""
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
