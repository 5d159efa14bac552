"""gpuradar versions"""

import sys
from typing import Annotated

import typer

from gpuradar import wording
from gpuradar.catalog.dating import times_of
from gpuradar.cli.filter_options import open_catalog
from gpuradar.cli.options import JsonOption, StackOption, StoreOption
from gpuradar.cli.output import note, print_json, print_table
from gpuradar.cli.query import TABLE_ROWS


def versions(
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="Only the last so many.")] = None,
    every: Annotated[bool, typer.Option("--all", help=f"Every version in the table, not {TABLE_ROWS}.")] = False,
    store: StoreOption = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
) -> None:
    found = open_catalog(store, stack).versions()
    shown = list(zip(found, times_of(found), strict=True))[
        -(limit or (len(found) if every or as_json else TABLE_ROWS)) :
    ]
    if as_json:
        print_json([{**entry, "published_at": time} for entry, time in shown])
    else:
        rows = ((e["version"], wording.moment(time), f"{e['rows']:,}", ", ".join(e["changed"])) for e, time in shown)
        print_table(("VERSION", "PUBLISHED", "OFFERS", "CHANGED"), rows, ("OFFERS",), ("CHANGED",))
    sys.stdout.flush()
    if not as_json and len(shown) < len(found):
        note(f"The last {len(shown):,} of {len(found):,} versions. --all shows the rest.")
