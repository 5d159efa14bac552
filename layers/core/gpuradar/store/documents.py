"""Immutable JSON blobs, for state that is too large for an item. An item points at the current one."""

from __future__ import annotations

import gzip
import json
import os
from typing import Any

from gpuradar.store.blobs import BlobReader, Blobs
from gpuradar.store.errors import StoreError
from gpuradar.store.unpacking import TooLargeError, gunzip, load_json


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
    try:
        if (document := load_json(gunzip(data))) is not None:
            return document
    except TooLargeError as error:
        raise StoreError(f"{blobs.location}/{key} {error}") from None
    except ValueError:
        pass
    raise StoreError(f"{blobs.location}/{key} is corrupt")


def unpack(data: bytes | None) -> Any:
    """The document, or None if it is missing, corrupt or too large."""
    try:
        return load_json(gunzip(data or b""))
    except ValueError:
        return None
