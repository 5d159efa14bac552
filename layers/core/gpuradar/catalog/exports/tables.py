"""Offers as plain CSV and JSON."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Sequence

from gpuradar.catalog import rows
from gpuradar.offers.offer import Offer

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_text(cell: str) -> str:
    """The cell, escaped so that no spreadsheet runs it. None of our numbers is negative, so none is changed."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell


def table(header: Sequence[str], lines: Iterable[Iterable[str]]) -> bytes:
    """CSV with no byte-order mark, which gpuhunt would take for part of a column's name, and lose every row."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(as_text, line) for line in lines)
    return text.getvalue().encode()


def to_csv(offers: Iterable[Offer]) -> bytes:
    return table(rows.COLUMNS, map(rows.cells, offers))


def to_json(offers: Iterable[Offer]) -> bytes:
    return (json.dumps([offer.to_json() for offer in offers]) + "\n").encode()
