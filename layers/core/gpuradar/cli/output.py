"""Printing. Results go to standard output and all else to standard error; no text is ever read as markup."""

from __future__ import annotations

import json
import os
import sys
import textwrap
from collections.abc import Container, Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

from gpuradar.clock import stamp, utcnow
from gpuradar.wording import clean, span

if TYPE_CHECKING:
    from rich.console import Console

FAILED, WRONG_INPUT, IN_PART, INTERRUPTED = 1, 2, 3, 130

_BATCH = 2000


def console(*, stderr: bool = False) -> Console:
    """The one rich console of standard output, or of standard error."""
    return _console(stderr)


@cache
def _console(stderr: bool) -> Console:
    from rich.console import Console  # slow to import, and plain text does without

    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr)


def note(text: str, style: str | None = None) -> None:
    _print(text, style, stderr=True)


def warn(text: str) -> None:
    note(f"warning: {text}", "yellow")


def complain(text: str) -> None:
    note(f"error: {text}", "red")


def say(text: str = "", style: str | None = None) -> None:
    _print(text, style, stderr=False)


def print_json(document: object) -> None:
    sys.stdout.write(json.dumps(document, default=_as_json, indent=2 if sys.stdout.isatty() else None) + "\n")


def print_json_list(items: Iterable[object]) -> None:
    """As `print_json`, for a list that may not fit in memory. If making it fails, nothing is printed."""
    indent, rest = 2 if sys.stdout.isatty() else None, iter(items)
    if len(batch := list(islice(rest, _BATCH))) < _BATCH:
        print_json(batch)
        return
    from tempfile import SpooledTemporaryFile  # slow to import, and a short list does without

    with SpooledTemporaryFile(16 * 2**20, "w+") as held:
        before = "["
        while batch:
            held.write(before + json.dumps(batch, default=_as_json, indent=indent)[1:-1].rstrip())
            before, batch = "," if indent else ", ", list(islice(rest, _BATCH))
        held.write("\n]\n" if indent else "]\n")
        held.seek(0)
        while text := held.read(2**16):
            sys.stdout.write(text)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], right: Container[str] = (), below: Sequence[str] = ()
) -> None:
    """Plain aligned columns, one line a row: nothing is cut, so names can be copied and searched for.

    In a terminal too narrow for that, the columns named in `below` move to a second line.
    """
    lines = [list(header), *([clean(cell) for cell in row] for row in rows)]
    text = _aligned(lines, right)
    if not (below and sys.stdout.isatty() and max(map(len, text)) > console().width):
        say(text[0], "bold")
        sys.stdout.write("".join(f"{line}\n" for line in text[1:]))
        return
    upper = _aligned(
        [[c for c, title in zip(line, header, strict=True) if title not in below] for line in lines], right
    )
    for number, (first, line) in enumerate(zip(upper, lines, strict=True)):
        say(first, None if number else "bold")
        second = ", ".join(filter(None, (line[header.index(title)] for title in below)))
        for part in textwrap.wrap(second, max(console().width - 2, 1), break_long_words=False, break_on_hyphens=False):
            say(f"  {part}", "dim" if number else "bold")


def _aligned(lines: list[list[str]], right: Container[str]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if title in right else str.ljust for title in lines[0]]
    return ["  ".join(pad(c, w) for c, w, pad in zip(line, widths, pads, strict=True)).rstrip() for line in lines]


def age(moment: datetime | None) -> str:
    return span(utcnow() - moment) if moment else "-"


def _print(text: str, style: str | None, *, stderr: bool) -> None:
    text = "".join(char if char.isprintable() or char == "\n" else " " for char in text)
    stream = sys.stderr if stderr else sys.stdout
    if stream is None or stream.isatty() or "FORCE_COLOR" in os.environ or "TTY_COMPATIBLE" in os.environ:
        console(stderr=stderr).print(text, style=style)
    else:
        print(f"{text}\n", end="", file=stream, flush=True)  # in one write, since threads print too


def _as_json(value: object) -> object:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime):
        return stamp(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")
