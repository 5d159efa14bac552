"""Finds a CSV file's header, and with it the delimiter."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import chain, islice
from typing import NamedTuple

from gpuradar.errors import InputError
from gpuradar.inputs.spelling import fold, nearest, quoted

MAX_TITLE_LINES = 100
MAX_HEADER_CHARACTERS = 20_000

_DELIMITERS = ",;\t|"
_SEP = re.compile(r'"?sep=(.)', re.I)
# Only units that change nothing: `price (EUR)` must not pass for `price`.
_UNIT = re.compile(r"[(\[](usd|\$|(usd|\$)/h(r|our)?|utc|gi?b)[)\]]$")


class HeaderRow(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    positions: dict[str, int]  # of the wanted columns that the file has


def column_key(cell: str) -> str:
    return _UNIT.sub("", fold(cell).strip("#*:\ufeff"))


def find_header(text: Iterator[str], name: str, required: Sequence[str], optional: Sequence[str]) -> HeaderRow:
    """The first line that has the most of the required columns. The lines above it are a title."""
    lines = [line[:MAX_HEADER_CHARACTERS] for line in islice(text, MAX_TITLE_LINES)] or [""]
    declared = _SEP.match(lines[0])
    needed = {fold(column) for column in required}
    best, most = None, 0
    for number, line in enumerate(lines, 1):
        for delimiter in declared[1] if declared and declared[1] not in '" ' else _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if (count := len(needed.intersection(map(column_key, cells)))) > most:
                best, most = HeaderRow(number, delimiter, cells, {}), count
        if most == len(needed):
            break
    if best is None:
        problem = "has no header row" if any(map(str.strip, chain(lines, text))) else "is empty"
        raise InputError(f"{name} {problem}. It has to start with the columns {', '.join(required)}.")
    return best._replace(positions=_positions(best, f"{name}:{best.line}", required, optional))


def _positions(header: HeaderRow, place: str, required: Sequence[str], optional: Sequence[str]) -> dict[str, int]:
    columns = {fold(column): column for column in (*required, *optional)}
    positions: dict[str, int] = {}
    others = []
    for index, cell in enumerate(header.cells):
        column = columns.get(column_key(cell))
        if column is None:
            others.append(cell.strip())
        elif positions.setdefault(column, index) != index:
            raise InputError(f"{place}: two columns are named {column!r}. Keep one.")
    faults = []
    for column in required:
        if column not in positions:
            near = nearest(column, others)
            fix = f"Rename {quoted(near)} if that is it." if near else "Add it."
            faults.append(f"{place}: the column {column!r} is missing. {fix}")
    # Other columns are ignored, so a slip in an optional column's name would drop its values unnoticed.
    absent = {fold(column): column for column in optional if column not in positions}
    for cell in others:
        for key in get_close_matches(column_key(cell), absent, n=1, cutoff=0.9):
            faults.append(f"{place}: the column {quoted(cell)} is not known. Rename it {absent[key]!r}, or remove it.")
    if faults:
        raise InputError("\n".join(faults))
    return positions
