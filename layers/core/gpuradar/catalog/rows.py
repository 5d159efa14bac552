"""Offers as CSV."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

from gpuradar.offers.offer import Offer
from gpuradar.store.unpacking import TooLargeError

Row = TypeVar("Row")

MAX_ROWS = 2_500_000
MAX_COLUMNS = 200
LONGEST_ROW = 2**16
BATCH = 2048  # rows that are turned into columns at once: a whole file's cells take several times its offers' memory
_KEPT_CELLS = 2**16


def _optional(read: Callable[[str], Any]) -> Callable[[str], Any]:
    return lru_cache(maxsize=1024)(lambda cell: read(cell) if cell else None)


def _number(cell: str) -> float:
    return int(cell) if cell.isdigit() else float(cell)


# Listed here, so that a change to Offer cannot alter the format. New columns go at the end: Athena reads by position.
_READERS: dict[str, Callable[[str], Any] | None] = {
    "provider": str,
    "instance_name": str,
    "region": str,
    "zone": str,
    "spot": {"true": True, "false": False}.__getitem__,
    "variant": str,
    "price": Decimal,
    "price_per_gpu": None,  # derived
    "cpu": _optional(_number),
    "memory": _optional(_number),
    "cpu_arch": _optional(str),
    "disk_size": _optional(_number),
    "gpu_count": _optional(_number),
    "gpu_name": _optional(str),
    "gpu_memory": _optional(_number),
    "gpu_vendor": _optional(str),
    "gpu_form": _optional(str),
    "availability": str,
    "currency": _optional(str),
    "native_price": _optional(Decimal),
}
COLUMNS = tuple(_READERS)


def cell(value: object) -> str:
    """A value as a CSV cell. Each has one spelling, so that equal offers make equal files."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def cells(offer: Offer) -> list[str]:
    return [cell(_per_gpu(offer) if name == "price_per_gpu" else getattr(offer, name)) for name in COLUMNS]


def _per_gpu(offer: Offer) -> Decimal | None:
    per_gpu = offer.price_per_gpu
    return None if per_gpu is None else round(per_gpu, 9)


def encode(offers: Iterable[Offer]) -> str:
    import csv  # a query does without it, and starts sooner

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    repeated: Callable[[Any], str] = lru_cache(maxsize=None, typed=True)(cell)
    spell = {name: cell if "price" in name else repeated for name in COLUMNS}
    for batch in _batches(iter(offers)):
        columns: dict[str, Iterable[Any]] = dict(zip(Offer._fields, zip(*batch, strict=True), strict=True))
        columns["price_per_gpu"] = map(_per_gpu, batch)
        writer.writerows(zip(*(map(spell[name], columns[name]) for name in COLUMNS), strict=True))
    return text.getvalue()


def decode_cells(names: Iterable[str], row: Iterable[str]) -> tuple[Any, ...]:
    """The values of the named columns' cells."""
    return tuple([(_READERS[name] or str)(text) for name, text in zip(names, row, strict=True)])


def decode(text: str | Iterable[str]) -> list[Offer]:
    """The offers in a CSV text, or in its pieces. Unknown columns are ignored. Raises ValueError if a row is wrong."""
    import csv

    lines = _records([text] if isinstance(text, str) else text)
    offers: list[Offer] = []
    try:
        header = next(lines, [])
        position = {name: index for index, name in enumerate(header)}
        # Most cells repeat, so each distinct one is converted, and kept in memory, once.
        readers = [(position[name], lru_cache(_KEPT_CELLS)(_READERS[name] or str)) for name in Offer._fields]
        for batch in _batches(lines):
            columns = list(zip(header, *batch, strict=True))
            offers += map(Offer._make, zip(*(map(read, columns[index][1:]) for index, read in readers), strict=True))
            check_count(len(offers))
    except (csv.Error, KeyError, ArithmeticError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error
    return offers


def check_count(offers: int) -> None:
    if offers > MAX_ROWS:
        raise TooLargeError(f"{MAX_ROWS:,} rows")


def row_too_long() -> TooLargeError:
    return TooLargeError(f"{LONGEST_ROW:,} characters or {MAX_COLUMNS} cells in a row")


def _records(pieces: Iterable[str]) -> Iterator[list[str]]:
    import csv

    length = 0

    def lines() -> Iterator[str]:
        nonlocal length
        for piece in pieces:
            # Not StringIO, which takes four bytes for each character.
            for line in io.TextIOWrapper(io.BytesIO(piece.encode()), "utf-8", newline=""):
                if (length := length + len(line)) > LONGEST_ROW:
                    raise row_too_long()
                yield line

    for record in csv.reader(lines()):
        if len(record) > MAX_COLUMNS:
            raise row_too_long()
        length = 0
        yield record


def _batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    while batch := list(islice(rows, BATCH)):
        yield batch
