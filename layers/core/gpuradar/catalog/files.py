"""One file of offers, and the record of it that a manifest holds."""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import TypedDict, TypeVar

from gpuradar.catalog import rows
from gpuradar.catalog.errors import CatalogError
from gpuradar.offers.offer import Offer, cheapest_first
from gpuradar.store.blobs import BlobReader, Blobs
from gpuradar.store.unpacking import MAX_BYTES, TooLargeError

KINDS = ("gpu", "cpu")

_PACKED_PIECE, _PLAIN_PIECE = 2**16, 2**20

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
    try:  # or the last good file would give way to one that nobody can read
        _check_size(int.from_bytes(data[-4:], "little"), len(offers))  # gzip ends with the unpacked size
    except TooLargeError as error:
        raise CatalogError(f"{blobs.location}/{path} {error}") from None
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


def unpack(data: bytes, file: File, location: str, decode: Callable[[Iterable[str]], Rows]) -> Rows:
    where = f"{location}/{file['path']}"
    try:
        _check_size(0, file["rows"])
        offers = decode(_Pieces(data))
    except TooLargeError as error:
        raise CatalogError(f"{where} {error}") from None
    except (ValueError, zlib.error) as error:
        raise CatalogError(f"{where} is corrupt: {error!s:.200}") from error
    if len(offers) != file["rows"]:
        raise CatalogError(f"{where} is corrupt: it has {len(offers)} rows, not {file['rows']}")
    return offers


class _Pieces:
    """A gzipped file's text, in pieces that end with a line. It can be read more than once."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def __iter__(self) -> Iterator[str]:
        unfinished, size, lines = b"", 0, -1  # less the header
        for block in self._blocks():
            whole, line_break, unfinished = (unfinished + block).rpartition(b"\n")
            text = (whole + line_break).decode()
            size, lines = size + len(block), lines + block.count(b"\n")
            if not text.isascii():  # one wide character can make its line four times as large
                size += 3 * sum(len(line) for line in whole.split(b"\n") if not line.isascii())
            _check_size(size, lines)
            if len(unfinished) > rows.LONGEST_ROW:
                raise rows.row_too_long()
            if text:
                yield text
        if unfinished:
            yield unfinished.decode()

    def _blocks(self) -> Iterator[bytes]:
        stream = zlib.decompressobj(wbits=31)
        for start in range(0, len(self._data), _PACKED_PIECE):
            packed = self._data[start : start + _PACKED_PIECE]
            while block := stream.decompress(packed, _PLAIN_PIECE):
                yield block
                packed = stream.unconsumed_tail
            if stream.eof:
                return
        raise ValueError("it is cut short")


def _check_size(size: int, offers: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"{MAX_BYTES:,} bytes unpacked")
    rows.check_count(offers)
