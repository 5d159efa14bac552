"""Unpacks a store's gzip and JSON within limits, since a few damaged or foreign bytes can stand for gigabytes."""

import json
import zlib
from typing import Any

from gpuradar.store.errors import StoreError

MAX_BYTES = 256 * 2**20  # of a blob, as stored and as unpacked
MAX_PARSED_BYTES = 768 * 2**20

_ALWAYS_FITS = 2**20
_PARSED_BYTES = {b"{": 200, b"[": 90, b":": 100, b",": 60}  # about the most that Python takes for what each begins


class TooLargeError(ValueError):
    """Stored data is over a limit. The message follows the name of the blob."""

    def __init__(self, limit: str) -> None:
        super().__init__(
            f"is over the limit of {limit}. If it is damaged, restore or delete it; if not, collect fewer regions"
        )


def check_stored(size: int, where: str) -> None:
    """Refuse a blob before it is read."""
    if size > MAX_BYTES:
        raise StoreError(f"{where} {TooLargeError(f'{MAX_BYTES:,} bytes')}")


def gunzip(data: bytes) -> bytes:
    """The unpacked bytes. Raises ValueError if they are damaged or too many."""
    stream = zlib.decompressobj(wbits=31)
    try:
        plain = stream.decompress(data, MAX_BYTES + 1)
    except zlib.error as error:
        raise ValueError(str(error)) from error
    if len(plain) > MAX_BYTES:
        raise TooLargeError(f"{MAX_BYTES:,} bytes unpacked")
    if not stream.eof or stream.unused_data.strip(b"\0"):
        raise ValueError("it is cut short, or has bytes after its end")
    return plain


def load_json(data: bytes) -> Any:
    """The parsed document. Raises ValueError if it is no JSON, or would take too much memory."""
    if len(data) > _ALWAYS_FITS and _parsed_bytes(data) > MAX_PARSED_BYTES:
        raise TooLargeError(f"{MAX_PARSED_BYTES:,} bytes of memory for its JSON")
    try:
        return json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _parsed_bytes(data: bytes) -> int:
    # The bytes, their text and its strings are held together, and one wide character makes a text four times as large.
    copies = 3 if data.isascii() and b"\\ud" not in data and b"\\uD" not in data else 10
    return copies * len(data) + sum(size * data.count(mark) for mark, size in _PARSED_BYTES.items())
