"""gpuradar diff"""

import sys
from typing import Annotated

import typer

from gpuradar import wording
from gpuradar.catalog.diff import Changed, Diff
from gpuradar.cli.filter_options import open_catalog, with_filters
from gpuradar.cli.options import JsonOption, StackOption, StoreOption
from gpuradar.cli.output import note, print_json, print_table
from gpuradar.cli.query import OFFER_COLUMNS, TABLE_ROWS, WHERE, describe, per_gpu
from gpuradar.offers.filters import Filters
from gpuradar.wording import STOCK

_PRICE_FIELDS = ("price", "native_price")


@with_filters(words=False)
def diff(
    filters: Filters,
    old: Annotated[str | None, typer.Argument(help="A version's id or a time.", show_default="the one before")] = None,
    new: Annotated[str | None, typer.Argument(help="The same.", show_default="the latest")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="Rows of each kind in the table.")] = TABLE_ROWS,
    store: StoreOption = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
) -> None:
    found = open_catalog(store, stack, new).diff(old, **filters)
    if as_json:
        print_json(_document(found))
    elif found.added or found.removed or found.changed:
        _print_table(found, limit)
    sys.stdout.flush()
    if not as_json:
        counts = f"{len(found.changed):,} changed, {len(found.added):,} added, {len(found.removed):,} removed"
        note(
            f"{counts} "
            + (f"from {found.before} to {found.after}" if found.before else f"in the first version, {found.after}")
        )
        if max(len(found.changed), len(found.added), len(found.removed)) > limit:
            note(f"At most {limit:,} of each are shown, GPUs first. --limit shows more, and --json all.")


def _document(found: Diff) -> dict[str, object]:
    changed = [
        {"before": c.before.to_json(), "after": c.after.to_json(), "fields": c.fields, "price_change": c.price_change}
        for c in found.changed
    ]
    added, removed = ([offer.to_json() for offer in offers] for offers in (found.added, found.removed))
    return {"before": found.before, "after": found.after, "added": added, "removed": removed, "changed": changed}


def _print_table(found: Diff, limit: int) -> None:
    changed = sorted(found.changed, key=lambda change: not change.after.has_accelerator)[:limit]
    lines = [(change.after, _what(change)) for change in changed]
    for word, offers in (("added", found.added), ("removed", found.removed)):
        lines += [(offer, word) for offer in sorted(offers, key=lambda offer: not offer.has_accelerator)[:limit]]
    rows = ((*describe(offer), wording.money(offer.price), per_gpu(offer), what) for offer, what in lines)
    print_table((*OFFER_COLUMNS, "$/H", "$/GPU/H", "CHANGE"), rows, ("$/H", "$/GPU/H"), (*WHERE, "MARKET"))


def _what(change: Changed) -> str:
    before, after = change
    parts = []
    if share := change.price_change:
        cause = " (exchange rate)" if before.native_price and before.native_price == after.native_price else ""
        parts.append(
            f"{'up' if share > 0 else 'down'} {wording.percent(abs(share))} from {wording.money(before.price)}{cause}"
        )
    for field in change.fields:
        if field == "availability":
            parts.append(f"now {STOCK[after.availability]}" if after.availability in STOCK else "stock now unknown")
        elif not (share and field in _PRICE_FIELDS):
            old, new = (
                "unknown" if value is None else value for value in (getattr(before, field), getattr(after, field))
            )
            parts.append(f"{field} {old} to {new}")
    return ", ".join(parts)
