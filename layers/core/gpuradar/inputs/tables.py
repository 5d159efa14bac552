"""Reads CSV as people and spreadsheets save it."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import islice
from operator import eq
from typing import Any, NamedTuple, TypeVar

from gpuradar.errors import InputError
from gpuradar.inputs import values
from gpuradar.inputs.dates import DateOrder, date_order
from gpuradar.inputs.header import HeaderRow, column_key, find_header
from gpuradar.inputs.spelling import did_you_mean, fold, narrow, quoted
from gpuradar.inputs.text import TextFile

MAX_LINES = 2_500_000
LONGEST_ROW = 2**20  # characters

Value = TypeVar("Value")
Word = TypeVar("Word", bound=str)

_KEPT_CELLS = 100_000
_LONGEST_KEPT = 100
_NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
_INVISIBLE = "\ufeff\u200b \t\n\xa0\u202f"


class CsvFile:
    """A CSV file, whose rows are read as they are asked for.

    How a column writes numbers and dates is settled from all of its cells, in a pass of its own when a cell needs it.
    """

    def __init__(self, text: TextFile, required: Sequence[str], optional: Sequence[str] = ()) -> None:
        self.name, self._text = text.name, text
        if sum(piece.count("\n") for piece in text.pieces()) > MAX_LINES:
            raise InputError(f"{self.name} is over the limit of {MAX_LINES:,} lines. Split it.")
        self._header = find_header(lines(text), self.name, required, optional)
        self.columns = {column: index for index, column in enumerate(self._header.positions)}
        self._marks: dict[str, set[values.DecimalMark]] = {}
        self._orders: dict[str, DateOrder | None] = {}
        self.parsed: dict[tuple[object, str, str], Any] = {}  # cells repeat a great deal

    def rows(self) -> Iterator[Row]:
        return (Row(self, line, cells) for line, cells in _records(self._text, self._header))

    def decimal_mark(self, column: str, cell: str) -> values.DecimalMark | None:
        """The column's decimal mark, for a cell such as `1,234` that could be read either way."""
        if not (digits := values.either_way(cell)):
            return None
        if column not in self._marks:
            proved = lru_cache(_KEPT_CELLS)(values.decimal_mark)
            self._marks[column] = {mark for row in self.rows() if (mark := proved(row.cell(column)[:_LONGEST_KEPT]))}
        marks = self._marks[column]
        if len(marks) == 1:
            return next(iter(marks))
        if "." in digits and (marks or self._header.delimiter == ";"):  # semicolons go with decimal commas
            raise InputError(f"{quoted(cell)} is ambiguous. Write {digits.replace('.', '')} or {digits}0.")
        return None

    def date_order(self, column: str) -> DateOrder | None:
        if column not in self._orders:
            proofs: dict[DateOrder, Row] = {}
            for row in self.rows():
                if order := date_order(row.cell(column)):
                    proofs.setdefault(order, row)
            if len(proofs) > 1:
                first, second = proofs.values()
                mixed = f"{quoted(second.cell(column))} and {quoted(first.cell(column))} on line {first.line}"
                raise second.error(column, f"{mixed} put day and month in different orders. Write YYYY-MM-DD.")
            self._orders[column] = next(iter(proofs), None)
        return self._orders[column]


class Row(NamedTuple):
    """One row of a CSV file. Its typed readers refuse an empty cell: ask `has` first where one is allowed."""

    file: CsvFile
    line: int
    cells: list[str]

    def cell(self, column: str) -> str:
        """The cell as written, or "" if the file has no such column."""
        index = self.file.columns.get(column)
        return "" if index is None else self.cells[index]

    def has(self, column: str) -> bool:
        """Whether the cell holds a value, rather than nothing, `N/A` or the like."""
        return self.cell(column).lower() not in _NO_VALUE

    def text(self, column: str) -> str:
        return self._read(column, str, _plain_text)

    def boolean(self, column: str) -> bool:
        return self._read(column, bool, values.boolean)

    def amount(self, column: str, read: Callable[[object, values.DecimalMark | None], Value]) -> Value:
        """The cell as `read`, such as `values.money`, reads it with the column's decimal mark."""
        return self._read(column, read, lambda cell: read(cell, self.file.decimal_mark(column, cell)))

    def moment(self, column: str) -> datetime:
        order = None if self.cell(column)[:4].isdigit() else self.file.date_order(column)  # a year comes first
        return self._read(column, datetime, lambda cell: values.moment(cell, order=order))

    def choice(self, column: str, words: tuple[Word, ...]) -> Word:
        return self._read(column, words, lambda cell: _choice(cell, words))

    def error(self, column: str, message: str) -> InputError:
        return InputError(f"{self.file.name}:{self.line}: {column}: {message}")

    def _read(self, column: str, kind: object, read: Callable[[str], Value]) -> Value:
        cell = self.cell(column)
        value: Value | None = self.file.parsed.get((kind, column, cell))
        if value is None:
            if not cell:
                raise self.error(column, "the cell is empty. Fill it in, or remove the row.")
            try:
                value = read(cell)
            except InputError as error:
                raise self.error(column, str(error)) from None
            if len(self.file.parsed) >= _KEPT_CELLS:
                self.file.parsed.clear()
            if len(cell) <= _LONGEST_KEPT:
                self.file.parsed[kind, column, cell] = value
        return value


def lines(text: TextFile) -> Iterator[str]:
    """The lines, without their ends. One that is over a row's limit is cut short, but still over it."""
    unfinished = ""
    for piece in text.pieces():
        first, *others = piece.split("\n")
        if len(unfinished) <= LONGEST_ROW:
            unfinished += first
        if others:
            yield unfinished
            unfinished = others.pop()
            yield from others
    yield unfinished


def _records(text: TextFile, header: HeaderRow) -> Iterator[tuple[int, list[str]]]:
    """Each data row's first line, and its cells in the wanted columns."""
    name, length = text.name, 0
    padding = re.compile(f'" +(?={re.escape(header.delimiter)}|$)')  # after a quoted cell

    def body() -> Iterator[str]:
        nonlocal length
        for line in islice(lines(text), header.line, None):
            if (length := length + len(line)) > LONGEST_ROW:
                problem = f"this row is over the limit of {LONGEST_ROW:,} characters"
                raise InputError(f"{name}:{following}: {problem}. Check its quotes and line breaks.")
            yield (padding.sub('"', line) if '" ' in line else line) + "\n"

    reader = csv.reader(body(), delimiter=header.delimiter, skipinitialspace=True, strict=True)
    indexes = list(header.positions.values())
    titles = [column_key(header.cells[index]) for index in indexes]
    width = max(index for index, cell in enumerate(header.cells, 1) if cell.strip())
    following = header.line + 1
    try:
        for record in reader:
            line, following, length = following, header.line + reader.line_num + 1, 0
            filled = next((cell for cell in filter(None, record) if cell.strip(_INVISIBLE)), "")
            if not filled or (filled.startswith("#") and len(record) < width):
                continue
            if len(record) > width and _spills(record, header, width):
                raise InputError(
                    f"{name}:{line}: this row has {len(record)} cells, but the header has {width}. "
                    f"Put quotes around a value that contains {header.delimiter!r}."
                )
            record += [""] * (width - len(record))
            cells = [record[index].strip(_INVISIBLE) for index in indexes]
            # Joined files repeat their header. Most rows start with a date, which tells them from it far sooner.
            if cells[0][:1].isdigit() or not all(map(eq, map(column_key, cells), titles)):
                yield line, cells
    except csv.Error:
        problem = f"a quote is stray or not closed, or a cell is over {csv.field_size_limit():,} characters"
        raise InputError(f"{name}:{following}: {problem}. Check the quotes in this row.") from None


def _spills(record: list[str], header: HeaderRow, width: int) -> bool:
    """Whether a row's extra cells come from a split value, like the `47` of `13,47`, rather than from a note."""
    beyond = bool("".join(record[len(header.cells) :]).strip())
    return beyond or (header.delimiter == "," and record[width][:1].isdigit())


def _plain_text(cell: str) -> str:
    if "\n" in cell:
        raise InputError(f"{quoted(cell)} runs over several lines. Check the quotes in this row.")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", cell):
        raise InputError(f"{quoted(cell)} has a control character. Remove it.")
    return narrow(cell)


def _choice(cell: str, words: tuple[Word, ...]) -> Word:
    for word in words:
        if fold(word) == fold(cell):
            return word
    raise InputError(f"{quoted(cell)} is not one of {', '.join(words)}.{did_you_mean(cell, words)}")
