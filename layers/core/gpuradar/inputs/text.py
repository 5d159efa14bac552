"""Turns a user's file into text, whatever saved it."""

from __future__ import annotations

import gzip
import io
import os
import zlib
from pathlib import Path

from charset_normalizer import from_bytes

from gpuradar.errors import InputError

LIMIT = 256 * 2**20
# Ranked, since nearly any bytes make some text in the last three. Between equals, the library chooses.
ENCODINGS = {"utf_32": 0, "utf_16": 0, "ascii": 1, "utf_8": 1, "cp1252": 2, "utf_16_le": 3, "utf_16_be": 3}


def read_text(path: str | os.PathLike[str], limit: int = LIMIT) -> str:
    """The file's text, with "\\n" between lines. `limit` is in bytes, both before and after decompression."""
    name = os.fspath(path)
    try:
        with Path(os.path.expanduser(name)).open("rb") as file:  # noqa: PTH111 (Path's raises for an unknown user)
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"{name}: there is no such file. Check the path.") from None
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) and os.path.isdir(name or "."):  # noqa: PTH112 (Path's raises on a long name)
            raise InputError(f"{name} is a folder. Name a file in it.") from None
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    return decode(data, name, limit)


def decode(data: bytes, name: str, limit: int = LIMIT) -> str:
    """The text in a file's bytes, which may be gzipped."""
    if len(data) > limit:
        raise InputError(f"{name} is over the limit of {limit:,} bytes. Check that it is the right file, or split it.")
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data, name, limit)
    # The default threshold suits prose: it takes rows of punctuation, or a rare name, for a wrong encoding.
    found = from_bytes(data, cp_isolation=list(ENCODINGS), threshold=3.5, steps=1, preemptive_behaviour=False)
    if not found or "\0" in (text := str(min(found, key=lambda match: ENCODINGS[match.encoding]))):
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. "
            "Save a workbook as CSV, unpack an archive, and save anything else as plain text in UTF-8."
        )
    # DOS tools end a file with Ctrl-Z.
    return _unfenced(text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n"))


def _unfenced(text: str) -> str:
    """The text less the Markdown fence that a chat or a README puts around it. Lines keep their numbers."""
    if text.startswith("```") and (whole := text.rstrip()).endswith("\n```"):
        return whole[whole.index("\n") : -3]
    return text


def _gunzip(data: bytes, name: str, limit: int) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            plain = file.read(limit + 1)
    except (EOFError, OSError, zlib.error):
        raise InputError(f"{name} is a gzip file that is cut short or damaged. Copy or download it again.") from None
    if len(plain) > limit:
        raise InputError(f"{name} unpacks to over the limit of {limit:,} bytes. Split it.")
    return plain
