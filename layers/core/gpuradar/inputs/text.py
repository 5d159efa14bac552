"""Turns a user's file into text, whatever saved it."""

import gzip
import io
import os
import zlib
from codecs import BOM_UTF8, getincrementaldecoder
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from charset_normalizer import from_bytes

from gpuradar.errors import InputError

LIMIT = 2**20  # for a file that is held whole
PIECE = 2**16
SAMPLE = 16 * 2**20  # about the most bytes that the library is shown, since it decodes them whole in each encoding
# Ranked, since nearly any bytes make some text in the last three. Between equals, the library chooses.
ENCODINGS = {"utf_32": 0, "utf_16": 0, "ascii": 1, "utf_8": 1, "cp1252": 2, "utf_16_le": 3, "utf_16_be": 3}
UNMARKED = ("utf_16_le", "utf_16_be")  # possible only with zero bytes, which every space, digit and line end brings


class TextFile:
    """The text in a file that may be gzipped, to be read in pieces as often as needed. Lines end with "\\n"."""

    def __init__(self, file: IO[bytes], name: str, limit: int = LIMIT) -> None:
        """Checks the whole file. `limit` is in bytes, both before and after decompression."""
        self.name, self._file = name, file
        if file.seek(0, os.SEEK_END) > limit:
            raise InputError(
                f"{name} is over the limit of {limit:,} bytes. Check that it is the right file, or split it."
            )
        sample = self._sample(limit)
        possible = [encoding for encoding in ENCODINGS if b"\0" in sample or encoding not in UNMARKED]
        self._is_marked = sample.startswith(BOM_UTF8)
        if self._is_marked:  # or one stray byte would turn the mark, and every accent, into other letters
            possible = ["utf_8"]
        # The default threshold suits prose: it takes rows of punctuation, or a rare name, for a wrong encoding.
        found = from_bytes(sample, cp_isolation=possible, threshold=3.5, steps=1, preemptive_behaviour=False)
        otherwise = "utf_8" if self._is_marked else "cp1252"
        self._encoding = min((match.encoding for match in found), key=ENCODINGS.__getitem__, default=otherwise)
        self._start, self._end = self._bounds()

    def pieces(self) -> Iterator[str]:
        """The text, from its start. Several of these may be read in turns."""
        at = 0
        for piece in self._decoded():
            if wanted := piece[max(self._start - at, 0) : max(self._end - at, 0)]:
                yield wanted
            at += len(piece)

    def _blocks(self) -> Iterator[bytes]:
        self._file.seek(0)
        is_gzip = self._file.read(2) == b"\x1f\x8b"
        self._file.seek(0)
        plain = gzip.GzipFile(fileobj=self._file, mode="rb") if is_gzip else self._file
        try:
            while block := plain.read(PIECE):
                place = self._file.tell()
                yield block
                self._file.seek(place)  # another reader may have moved it
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError(
                f"{self.name} is a gzip file that is cut short or damaged. Copy or download it again."
            ) from None
        except OSError as error:
            raise _unreadable(self.name, error) from None

    def _sample(self, limit: int) -> bytes:
        """The file's start, and its later blocks that are not plain ASCII. Refuses a file that is over the limit."""
        sample, size, is_full = bytearray(), 0, False
        for block in self._blocks():
            if (size := size + len(block)) > limit:
                raise InputError(f"{self.name} unpacks to over the limit of {limit:,} bytes. Split it.")
            if not is_full and (size <= LIMIT or not block.isascii()):
                sample += block
                is_full = len(sample) >= (SAMPLE if block[-2:].isascii() else 2 * SAMPLE)  # not in mid-character
        return bytes(sample)

    def _decoded(self) -> Iterator[str]:
        # Other code pages use the five bytes that Windows-1252 lacks, and often only in a comment.
        errors = "replace" if self._encoding == "cp1252" else "strict"
        decoder = io.IncrementalNewlineDecoder(getincrementaldecoder(self._encoding)(errors), translate=True)
        try:
            yield from filter(None, map(decoder.decode, self._blocks()))
            yield from filter(None, [decoder.decode(b"", final=True)])
        except UnicodeError as error:
            if self._is_marked and isinstance(error, UnicodeDecodeError):
                before = error.object[: error.start].rpartition(b"\n")[2][-30:].decode("utf-8-sig", "ignore")
                place = f" after {before!r}" if before else ""
                raise InputError(
                    f"{self.name} starts with UTF-8's byte-order mark, but the byte 0x{error.object[error.start]:X}"
                    f"{place} is not UTF-8. Type that character again, and save the file as UTF-8."
                ) from None
            raise self._not_text() from None

    def _bounds(self) -> tuple[int, int]:
        """Where the text starts and ends: after byte-order marks, before DOS's Ctrl-Z, and inside a Markdown fence."""
        start = size = 0
        head = tail = ""
        first_break, fence = -1, None
        for piece in self._decoded():
            if "\0" in piece:
                raise self._not_text()
            if not head:
                head = piece.lstrip("\ufeff")[:3]
                start += len(piece) - len(piece.lstrip("\ufeff"))
            if first_break < 0 and "\n" in piece:
                first_break = size + piece.index("\n")
            size += len(piece)
            if head == "```" and piece.removesuffix("\x1a").strip():
                filled = (tail + piece).removesuffix("\x1a").rstrip()
                fence = size - len(tail + piece) + len(filled) - 3 if filled.endswith("\n```") else None
            tail = (tail + piece[-4:])[-4:]
        # The fence's first line stays, empty, so that lines keep their numbers.
        return (first_break, fence) if fence else (start, size - tail.endswith("\x1a"))

    def _not_text(self) -> InputError:
        return InputError(
            f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252. "
            "Save a workbook as CSV, unpack an archive, and save anything else as plain text in UTF-8."
        )


@contextmanager
def open_text(path: str | os.PathLike[str], limit: int) -> Iterator[TextFile]:
    name = os.fspath(path)
    with ExitStack() as stack:
        try:
            file: IO[bytes] = stack.enter_context(Path(os.path.expanduser(name)).open("rb"))  # noqa: PTH111 (Path's raises for an unknown user)
            if not os.fstat(file.fileno()).st_size or not file.seekable():  # a pipe can be read only once
                pipe, file = file, stack.enter_context(SpooledTemporaryFile(SAMPLE))
                while file.tell() <= limit and (block := pipe.read(PIECE)):
                    file.write(block)
        except FileNotFoundError:
            raise InputError(f"{name}: there is no such file. Check the path.") from None
        except (OSError, ValueError) as error:
            if isinstance(error, OSError) and os.path.isdir(name or "."):  # noqa: PTH112 (Path's raises on a long name)
                raise InputError(f"{name} is a folder. Name a file in it.") from None
            raise _unreadable(name, error) from None
        yield TextFile(file, name, limit)


def read_text(path: str | os.PathLike[str], limit: int = LIMIT) -> str:
    """The whole text of a small file."""
    with open_text(path, limit) as text:
        return "".join(text.pieces())


def decode(data: bytes, name: str, limit: int = LIMIT) -> str:
    """The whole text in a small file's bytes."""
    return "".join(TextFile(io.BytesIO(data), name, limit).pieces())


def weight(text: str) -> int:
    """The most bytes that the text's characters take in memory, where one wide character widens them all."""
    return len(text) if text.isascii() else 4 * len(text)


def _unreadable(name: str, error: Exception) -> InputError:
    return InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.")
