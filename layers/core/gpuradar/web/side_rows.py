"""One provider's terms and interruption bands, in the compact form that the page holds. They are list prices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypedDict

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.manifest import Entry, side_files
from gpuradar.catalog.rows import cell
from gpuradar.catalog.side import format
from gpuradar.catalog.source import Source
from gpuradar.terms.term import Term


class SideRows(TypedDict):
    sha256: str  # of the file that it was made from
    plans: list[list[Any]]  # of terms: purchase, plan, hours, least hours, most hours
    # Instance name, region, and then a band, or a variant and its terms as "plan:hourly:upfront plan:hourly:upfront".
    rows: list[list[str]]


def read_side(source: Source, entry: Entry, known: Mapping[str, SideRows]) -> dict[str, SideRows]:
    """The rows by kind. Only files that `known` was not made from are read, and a damaged one is left out."""
    found = {}
    for kind, file in side_files(entry).items():
        if kind in known and known[kind]["sha256"] == file["sha256"]:
            found[kind] = known[kind]
        elif kind in layout.SIDE_KINDS:
            try:
                rows = format.read(source, kind, file)
            except CatalogError:
                continue
            if kind == layout.TERMS:
                found[kind] = _terms(file["sha256"], rows)
            else:
                bands = [[row.instance_name, row.region, row.band] for row in rows]
                found[kind] = SideRows(sha256=file["sha256"], plans=[], rows=bands)
    return found


def _terms(sha256: str, terms: list[Term]) -> SideRows:
    plans: dict[tuple[Any, ...], int] = {}
    by_machine = defaultdict(list)
    for term in terms:
        plan = plans.setdefault((term.purchase, term.plan, term.hours, term.least_hours, term.most_hours), len(plans))
        by_machine[term.instance_name, term.region, term.variant].append(
            f"{plan}:{cell(term.hourly)}:{cell(term.upfront)}"
        )
    rows = [[*machine, " ".join(prices)] for machine, prices in by_machine.items()]
    return SideRows(sha256=sha256, plans=list(map(list, plans)), rows=rows)
