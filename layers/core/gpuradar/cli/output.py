"""Printing. Results go to standard output and all else to standard error; no text is ever read as markup."""

from __future__ import annotations

import json
import sys
import textwrap
from collections.abc import Container, Iterable, Sequence
from datetime import datetime
from decimal import Decimal

from rich.console import Console

from gpuradar.clock import stamp, utcnow
from gpuradar.wording import clean, span

FAILED, WRONG_INPUT, IN_PART, INTERRUPTED = 1, 2, 3, 130

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def note(text: str, style: str | None = None) -> None:
    err.print(_printable(text), style=style)


def warn(text: str) -> None:
    note(f"warning: {text}", "yellow")


def complain(text: str) -> None:
    note(f"error: {text}", "red")


def say(text: str = "", style: str | None = None) -> None:
    out.print(_printable(text), style=style)


def print_json(document: object) -> None:
    sys.stdout.write(json.dumps(document, default=_as_json, indent=2 if sys.stdout.isatty() else None) + "\n")


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], right: Container[str] = (), below: Sequence[str] = ()
) -> None:
    """Plain aligned columns, one line a row: nothing is cut, so names can be copied and searched for.

    In a terminal too narrow for that, the columns named in `below` move to a second line.
    """
    lines = [list(header), *([clean(cell) for cell in row] for row in rows)]
    text = _aligned(lines, right)
    if not (below and sys.stdout.isatty() and max(map(len, text)) > out.width):
        out.print(text[0], style="bold")
        sys.stdout.write("".join(f"{line}\n" for line in text[1:]))
        return
    upper = _aligned(
        [[c for c, title in zip(line, header, strict=True) if title not in below] for line in lines], right
    )
    for number, (first, line) in enumerate(zip(upper, lines, strict=True)):
        out.print(first, style=None if number else "bold")
        second = ", ".join(filter(None, (line[header.index(title)] for title in below)))
        for part in textwrap.wrap(second, max(out.width - 2, 1), break_long_words=False, break_on_hyphens=False):
            out.print(f"  {part}", style="dim" if number else "bold")


def _aligned(lines: list[list[str]], right: Container[str]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if title in right else str.ljust for title in lines[0]]
    return ["  ".join(pad(c, w) for c, w, pad in zip(line, widths, pads, strict=True)).rstrip() for line in lines]


def age(moment: datetime | None) -> str:
    return span(utcnow() - moment) if moment else "-"


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def _as_json(value: object) -> object:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime):
        return stamp(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")
