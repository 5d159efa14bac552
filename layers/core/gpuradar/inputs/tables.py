"""Reads CSV as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from gpuradar.errors import InputError
from gpuradar.inputs import values
from gpuradar.inputs.dates import DateOrder, date_order
from gpuradar.inputs.header import HeaderRow, column_key, find_header
from gpuradar.inputs.spelling import did_you_mean, fold, narrow, quoted

MAX_LINES = 2_000_000

Value = TypeVar("Value")
Word = TypeVar("Word", bound=str)

_NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
_INVISIBLE = "\ufeff\u200b \t\n\xa0\u202f"


class CsvFile:
    """The rows of a CSV file. How a column writes numbers and dates is settled from all of its cells."""

    def __init__(self, text: str, name: str, required: Sequence[str], optional: Sequence[str] = ()) -> None:
        if text.count("\n") > MAX_LINES:
            raise InputError(f"{name} is over the limit of {MAX_LINES:,} lines. Split it.")
        self.name = name
        self._header = find_header(text, name, required, optional)
        self.columns = {column: index for index, column in enumerate(self._header.positions)}
        self.rows = [Row(self, line, cells) for line, cells in _records(text, name, self._header)]
        self._marks: dict[str, set[values.DecimalMark]] = {}
        self._orders: dict[str, DateOrder | None] = {}
        self.parsed: dict[tuple[object, str, str], Any] = {}  # cells repeat a great deal

    def decimal_mark(self, column: str, cell: str) -> values.DecimalMark | None:
        """The column's decimal mark, for a cell such as `1,234` that could be read either way."""
        if not (digits := values.either_way(cell)):
            return None
        if column not in self._marks:
            cells = {row.cell(column) for row in self.rows}
            self._marks[column] = {mark for each in cells if (mark := values.decimal_mark(each))}
        marks = self._marks[column]
        if len(marks) == 1:
            return next(iter(marks))
        if "." in digits and (marks or self._header.delimiter == ";"):  # semicolons go with decimal commas
            raise InputError(f"{quoted(cell)} is ambiguous. Write {digits.replace('.', '')} or {digits}0.")
        return None

    def date_order(self, column: str) -> DateOrder | None:
        if column not in self._orders:
            proofs = {order: row for row in reversed(self.rows) if (order := date_order(row.cell(column)))}
            if len(proofs) > 1:
                first, second = sorted(proofs.values(), key=lambda row: row.line)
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
        order = self.file.date_order(column)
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
                value = self.file.parsed[kind, column, cell] = read(cell)
            except InputError as error:
                raise self.error(column, str(error)) from None
        return value


def _records(text: str, name: str, header: HeaderRow) -> Iterator[tuple[int, list[str]]]:
    """Each data row's first line, and its cells in the wanted columns."""
    body = "".join(text.split("\n", header.line)[header.line :])
    body = re.sub(f'" +(?={re.escape(header.delimiter)}|$)', '"', body, flags=re.M)  # padding after a quoted cell
    reader = csv.reader(io.StringIO(body), delimiter=header.delimiter, skipinitialspace=True, strict=True)
    indexes = list(header.positions.values())
    titles = [column_key(header.cells[index]) for index in indexes]
    width = max(index for index, cell in enumerate(header.cells, 1) if cell.strip())
    following = header.line + 1
    try:
        for record in reader:
            line, following = following, header.line + reader.line_num + 1
            filled = [cell for cell in record if cell.strip(_INVISIBLE)]
            if not filled or (filled[0].startswith("#") and len(record) < width):
                continue
            if len(record) > width and _spills(record, header, width):
                raise InputError(
                    f"{name}:{line}: this row has {len(record)} cells, but the header has {width}. "
                    f"Put quotes around a value that contains {header.delimiter!r}."
                )
            record += [""] * (width - len(record))
            cells = [record[index].strip(_INVISIBLE) for index in indexes]
            if not all(column_key(cell) == title for cell, title in zip(cells, titles, strict=True)):  # joined files
                yield line, cells
    except csv.Error:
        problem = f"a quote is stray or not closed, or a cell is over {csv.field_size_limit():,} characters"
        raise InputError(f"{name}:{following}: {problem}. Check the quotes in this row.") from None


def _spills(record: list[str], header: HeaderRow, width: int) -> bool:
    """Whether a row's extra cells come from a split value, like the `47` of `13,47`, rather than from a note."""
    beyond = any(cell.strip() for cell in record[len(header.cells) :])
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
