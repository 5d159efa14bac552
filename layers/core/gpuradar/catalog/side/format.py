"""Terms and interruption rates as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial
from typing import Any

from gpuradar.catalog import files, layout
from gpuradar.catalog.manifest import SideFile
from gpuradar.catalog.rows import cell
from gpuradar.catalog.source import Source
from gpuradar.offers.interruption import Interruption
from gpuradar.terms.term import Term

SideRow = Term | Interruption


def _amount(text: str) -> Decimal:
    if not (amount := Decimal(text)).is_finite():
        raise ValueError(f"{text} is no amount")
    return amount


def _limit(text: str) -> int | None:
    return int(text) if text else None


_MACHINE = {"provider": str, "instance_name": str, "region": str}
# Listed here, so that a change to a class cannot alter the format. New columns go at the end: Athena reads by position.
COLUMNS: dict[str, dict[str, Callable[[str], Any]]] = {
    layout.TERMS: {
        **_MACHINE,
        "variant": str,
        "purchase": str,
        "plan": str,
        "hours": int,
        "hourly": _amount,
        "upfront": _amount,
        "least_hours": _limit,
        "most_hours": _limit,
    },
    layout.INTERRUPTIONS: {**_MACHINE, "band": str},
}
_CLASSES: dict[str, Callable[..., Any]] = {layout.TERMS: Term, layout.INTERRUPTIONS: Interruption}


def encode(kind: str, rows: Iterable[SideRow]) -> str:
    """Equal rows make equal text, in whatever order they come."""
    text, names = io.StringIO(), COLUMNS[kind]
    lines = sorted({tuple(cell(getattr(row, name)) for name in names) for row in rows})
    csv.writer(text, lineterminator="\n").writerows([tuple(names), *lines])
    return text.getvalue()


def decode(kind: str, pieces: Iterable[str]) -> list[Any]:
    """The rows. Unknown columns are ignored. Raises ValueError if a row is wrong."""
    try:
        records = csv.DictReader(io.StringIO("".join(pieces), newline=""), strict=True)
        return [_CLASSES[kind](**{name: read(row[name]) for name, read in COLUMNS[kind].items()}) for row in records]
    except (csv.Error, KeyError, TypeError, ArithmeticError) as error:
        raise ValueError(f"a row cannot be read ({type(error).__name__}: {error})") from None


def read(source: Source, kind: str, file: SideFile) -> list[Any]:
    """All the rows that the record promises, or a CatalogError."""
    return files.unpack(source.fetch(file), file, source.location, partial(decode, kind))


def part_of(row: SideRow) -> tuple[str, str]:
    """The region and the purchase, which are what fails, and ages, together."""
    return row.region, row.purchase if isinstance(row, Term) else "spot"


def date_of(file: SideFile, row: SideRow) -> str:
    return (file.get("carried") or {}).get(" ".join(part_of(row)), file["as_of"])
