"""One file of offers, and the record of it that a manifest holds."""

import hashlib
import zlib
from collections.abc import Callable, Sequence, Sized
from typing import TypedDict, TypeVar

from gpuradar.catalog import rows
from gpuradar.catalog.errors import CatalogError
from gpuradar.offers.offer import Offer, cheapest_first
from gpuradar.store.blobs import BlobReader, Blobs

KINDS = ("gpu", "cpu")
MAX_PLAIN_BYTES = 2**30

Rows = TypeVar("Rows", bound=Sized)


class File(TypedDict):
    path: str
    sha256: str  # of the bytes as stored
    rows: int


def kind_of(offer: Offer) -> str:
    return "gpu" if offer.has_accelerator else "cpu"


def pack(offers: Sequence[Offer]) -> bytes:
    """The file of these offers. Equal offers make equal bytes."""
    import gzip  # readers do without it, and start sooner

    return gzip.compress(rows.encode(sorted(offers, key=cheapest_first)).encode(), compresslevel=6, mtime=0)


def is_file_of(file: File, offers: Sequence[Offer]) -> bool:
    return len(offers) == file["rows"] and hashlib.sha256(pack(offers)).hexdigest() == file["sha256"]


def write_file(blobs: Blobs, path: str, offers: Sequence[Offer], unless: File | None = None) -> File:
    """Write the offers and return the file's record. If `unless` already holds these very bytes, only return it."""
    sha256 = hashlib.sha256(data := pack(offers)).hexdigest()
    if unless and unless["sha256"] == sha256:
        return unless
    blobs.put(path, data)
    return File(path=path, sha256=sha256, rows=len(offers))


def read_file(blobs: BlobReader, file: File | None) -> list[Offer]:
    """All the rows that the record promises, or a CatalogError. A provider with none of a kind has no file."""
    if file is None:
        return []
    return unpack(fetch(blobs, file), file, blobs.location, rows.decode)


def fetch(blobs: BlobReader, file: File) -> bytes:
    """The file as stored, verified by its checksum."""
    where = f"{blobs.location}/{file['path']}"
    data = blobs.get(file["path"])
    if data is None:
        raise CatalogError(f"{where} is missing")
    if hashlib.sha256(data).hexdigest() != file["sha256"]:
        raise CatalogError(f"{where} is corrupt: its SHA-256 checksum is not the recorded one")
    return data


def unpack(data: bytes, file: File, location: str, decode: Callable[[str], Rows]) -> Rows:
    where, stream = f"{location}/{file['path']}", zlib.decompressobj(wbits=31)
    try:
        text = stream.decompress(data, MAX_PLAIN_BYTES).decode()
        if not stream.eof:
            raise ValueError("it is cut short, or too large")
        offers = decode(text)
    except (ValueError, zlib.error) as error:
        raise CatalogError(f"{where} is corrupt: {error}") from error
    if len(offers) != file["rows"]:
        raise CatalogError(f"{where} is corrupt: it has {len(offers)} rows, not {file['rows']}")
    return offers
