"""Immutable JSON blobs, for state that is too large for an item. An item points at the current one."""

from __future__ import annotations

import gzip
import json
import os
import zlib
from typing import Any

from gpuradar.store.blobs import BlobReader, Blobs
from gpuradar.store.errors import StoreError


class MissingDocumentError(StoreError):
    """A document is not there. Another run may have replaced it since its pointer was read."""


def save(blobs: Blobs, folder: str, document: object) -> str:
    key = f"{folder}/{os.urandom(12).hex()}.json.gz"
    blobs.put(key, gzip.compress(json.dumps(document, separators=(",", ":")).encode(), compresslevel=6, mtime=0))
    return key


def load(blobs: BlobReader, key: str) -> Any:
    data = blobs.get(key)
    if data is None:
        raise MissingDocumentError(f"{blobs.location}/{key} is missing")
    if (document := unpack(data)) is None:
        raise StoreError(f"{blobs.location}/{key} is corrupt")
    return document


def unpack(data: bytes | None) -> Any:
    """The document, or None if it is missing or corrupt."""
    try:
        return json.loads(gzip.decompress(data or b""))
    except (OSError, EOFError, ValueError, RecursionError, zlib.error):
        return None
