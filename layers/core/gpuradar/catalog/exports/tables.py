"""Offers and their history as plain CSV and JSON."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from gpuradar.catalog import rows
from gpuradar.clock import stamp
from gpuradar.offers.offer import Offer

if TYPE_CHECKING:
    from gpuradar.catalog.history import History

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_text(cell: str) -> str:
    """The cell, escaped so that no spreadsheet runs it. None of our numbers is negative, so none is changed."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell


def table(header: Sequence[str], lines: Iterable[Iterable[str]]) -> bytes:
    """CSV with no byte-order mark, which gpuhunt would take for part of a column's name, and lose every row."""
    return b"".join(table_parts(header, lines))


def table_parts(header: Sequence[str], lines: Iterable[Iterable[str]]) -> Iterator[bytes]:
    """The same as `table`, a few rows at a time."""
    rest = (map(as_text, line) for line in lines)
    batch: list[Iterable[str]] = [header]
    while batch:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(batch)
        yield text.getvalue().encode()
        batch = list(islice(rest, rows.BATCH))


def to_csv(offers: Iterable[Offer]) -> bytes:
    return table(rows.COLUMNS, map(rows.cells, offers))


def history_to_csv(history: History) -> bytes:
    """A row for each cheapest offer, with the times between which it was. A gap has no offer's cells."""
    gap = [""] * len(rows.COLUMNS)
    lines = (
        (stamp(point.time), stamp(end), point.version, *(rows.cells(point.offer) if point.offer else gap))
        for point, end in history.spans()
    )
    return table(("time", "until", "version", *rows.COLUMNS), lines)


def to_json(offers: Iterable[Offer]) -> bytes:
    return (json.dumps([offer.to_json() for offer in offers]) + "\n").encode()
