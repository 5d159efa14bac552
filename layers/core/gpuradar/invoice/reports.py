"""Writes an invoice's files: each one whole, and never over a different one unless told to."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import zip_longest
from pathlib import Path

from gpuradar.catalog.exports.tables import as_text
from gpuradar.clock import utcnow
from gpuradar.drafts import Draft
from gpuradar.errors import InputError, explaining
from gpuradar.invoice import tables
from gpuradar.invoice.comparison import Comparison
from gpuradar.invoice.model import Invoice


def write_reports(
    invoice: Invoice,
    folder: str | os.PathLike[str],
    comparison: Sequence[Comparison] | None = None,
    *,
    overwrite: bool = False,
    now: datetime | None = None,
) -> list[Path]:
    """Write three files a month, and a fourth with a comparison. One that already says the same is left alone."""
    root = Path(os.path.expanduser(folder))  # noqa: PTH111 (Path's raises for an unknown user)
    reports = {root / name: rows for name, rows in _reports(invoice, comparison, (now or utcnow()).astimezone(UTC))}
    with explaining(f"write the invoice in {root}"), ExitStack() as stack:
        if root.exists() and not root.is_dir():
            raise InputError(f"{root} is a file. Name a folder for the invoice.")
        root.mkdir(parents=True, exist_ok=True)
        drafts = {path: stack.enter_context(Draft(path)) for path in reports}
        for path, rows in reports.items():
            with drafts[path].open("w", sync=True, encoding="utf-8", errors="backslashreplace", newline="") as file:
                csv.writer(file).writerows(map(as_text, row) for row in rows)
        changed = [path for path in reports if not (path.exists() and _same(path, Path(drafts[path].path)))]
        if not overwrite and (taken := [path.name for path in changed if path.exists()]):
            raise InputError(
                f"{root} already has a different {', '.join(map(repr, taken))}. Nothing was written. "
                "Choose another folder, or replace them with --force."
            )
        for path in changed:
            drafts[path].commit()
    return list(reports)


def _reports(
    invoice: Invoice, comparison: Sequence[Comparison] | None, now: datetime
) -> Iterator[tuple[str, tables.Rows]]:
    for month in invoice.months:
        name, cluster = month.name, invoice.cluster
        yield f"NERC OpenShift {name}.csv", tables.invoice_rows(month.lines, month, cluster, now)
        yield f"NERC OpenShift Classes {name}.csv", tables.invoice_rows(month.class_lines, month, cluster, now)
        yield f"Pod NERC OpenShift {name}.csv", tables.pod_rows(month)
        if comparison is not None:
            yield f"Cloud Comparison {name}.csv", tables.comparison_rows([r for r in comparison if r.month == name])


def _same(old: Path, new: Path) -> bool:
    try:
        return all(before == after for before, after in zip_longest(_content(old), _content(new)))
    except csv.Error:
        return False


def _content(path: Path) -> Iterator[list[str]]:
    """The rows, less the time at which they were made."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        rows = csv.reader(file)
        yield (header := next(rows, []))
        dated = header[-1:] == [tables.GENERATED_AT]
        yield from (row[:-1] if dated else row for row in rows)
