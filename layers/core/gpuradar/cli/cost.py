"""gpuradar cost"""

from __future__ import annotations

import sys
from datetime import datetime
from typing import Annotated

import typer

from gpuradar import wording
from gpuradar.catalog import rows
from gpuradar.catalog.cost import text
from gpuradar.catalog.cost.estimate import PURCHASES, Estimate, moment_of
from gpuradar.catalog.exports.tables import table_parts
from gpuradar.catalog.reader import Catalog
from gpuradar.catalog.region_notes import region_notes
from gpuradar.cli.discounts import open_discounts
from gpuradar.cli.filter_options import VersionOption, open_catalog, with_filters
from gpuradar.cli.options import ConfigOption, JsonOption, StackOption, StoreOption, refuse_both, split
from gpuradar.cli.output import console, note, print_json, print_table, say
from gpuradar.cli.query import why_empty
from gpuradar.inputs import jobs
from gpuradar.offers.filters import Filter, Filters
from gpuradar.terms import ranking
from gpuradar.terms.option import COLUMNS, Option

TABLE_ROWS = 15

_RIGHT = ("TOTAL", "$/GPU/H", "AGE")
_FIRST_LINE = ("TOTAL", "$/GPU/H", "PURCHASE", "AGE")  # in a narrow terminal, with those of _WHERE that fit
_WHERE = ("PROVIDER", "INSTANCE", "PLACE")


@with_filters()
def cost(
    filters: Filters,
    words: Annotated[
        list[str] | None,
        typer.Argument(help="The GPUs in all, and any filter words: 64xH100 us not:azure.", show_default=False),
    ] = None,
    length: Annotated[
        str | None, typer.Option("--for", help="How long: 36h, 21d, 3w, 6mo, 1y.", metavar="TIME")
    ] = None,
    start: Annotated[str | None, typer.Option(help="The earliest day, which picks the blocks.", metavar="DAY")] = None,
    hours_per_day: Annotated[
        str | None, typer.Option(help="For part-time use.", show_default="24", metavar="N")
    ] = None,
    purchase: Annotated[list[str] | None, typer.Option(help=f"Only these: {', '.join(PURCHASES)}.")] = None,
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="At most this many options.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every option in the table, not the best of each kind.")] = False,
    version: VersionOption = None,
    store: StoreOption = None,
    stack: StackOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every option as CSV.")] = False,
) -> None:
    refuse_both(as_json, as_csv)
    catalog = open_catalog(store, stack, version)
    job, ways = jobs.purchases(" ".join(words or ()))
    found = catalog.cost(
        job,
        length,
        start=start,
        hours_per_day=hours_per_day,
        purchase=[*(split(purchase) or ()), *ways],
        discounts=open_discounts(store, stack, config),
        ranges=False,
        **filters,
    )
    heading = text.heading(found.job, found.filters)
    if as_json or as_csv:
        note(f"{heading}.")
        _print_all(found._replace(options=catalog.with_ranges(found.options[:limit])), as_json)
    elif found.options:
        say(heading, "bold")
        _print_table(catalog, found, limit, every)
    else:
        note(f"{heading}.")
    sys.stdout.flush()  # here, a closed pipe ends the command quietly; at exit it would not
    if not found.options and found.nothing_matches:
        note(why_empty(catalog, found.filters))
    for line in region_notes(lambda given: catalog.select(Filter(**given)), found.filters):
        note(f"Note that {line}.")
    for line in found.notes:
        note(line)


def _print_all(found: Estimate, as_json: bool) -> None:
    if as_json:
        print_json(found.to_json())
    else:
        sys.stdout.flush()
        lines = (map(rows.cell, option.fields().values()) for option in found.options)
        sys.stdout.buffer.writelines(table_parts(list(COLUMNS), lines))
        for line in text.assumptions(found.job, found.options):
            note(line)


def _print_table(catalog: Catalog, found: Estimate, limit: int | None, every: bool) -> None:
    options, now = found.options, moment_of(catalog)
    chosen = ranking.shortlist(options, limit or (len(options) if every else TABLE_ROWS), fill=bool(limit))
    shown, hidden = catalog.with_ranges(chosen), ranking.other_places(options, chosen)
    lines = [_cells(option, hidden.pop(ranking.kind(option), 0), now) for option in shown]
    header = [title for title in lines[0] if any(line[title] for line in lines)]
    if sys.stdout.isatty() and _width(header, lines) > console().width:
        _print_folded(shown, header, lines, now)
    else:
        print_table(header, ([line[title] or "-" for title in header] for line in lines), _RIGHT)
    rest = " The best of each way to buy is shown, and +N counts its other places. --all shows the rest."
    count = f"{len(shown):,} of {wording.counted(len(options), 'option')}, version {found.version}."
    say("\n" + count + (rest if len(shown) < len(options) else ""))
    for line in (*text.order(shown), *text.assumptions(found.job, shown)):
        say(line)


def _print_folded(shown: list[Option], header: list[str], lines: list[dict[str, str]], now: datetime) -> None:
    """The price and the place in columns, as far as they fit, and under them the rest in words."""
    moved: list[str] = []
    kept = [title for title in header if title in (*_FIRST_LINE, *_WHERE)]
    for title in reversed(_WHERE):
        if _width(kept, lines) > console().width:
            kept.remove(title)
            moved.insert(0, title)

    def row(option: Option, line: dict[str, str]) -> list[str]:
        machines = f"{wording.counted(option.machines, 'machine')} of {line['EACH HAS']}"
        rest = (" ".join(line[title] for title in moved), machines, *text.details(option, now))
        return [*(line[title] for title in kept), "; ".join(filter(None, rest))]

    print_table([*kept, ""], map(row, shown, lines), _RIGHT, below=[""])


def _width(header: list[str], lines: list[dict[str, str]]) -> int:
    return sum(max(len(title), *(len(line[title]) for line in lines)) + 2 for title in header) - 2


def _cells(option: Option, elsewhere: int, now: datetime) -> dict[str, str]:
    offer, spare = option.offer, f" ({wording.counted(option.spare_gpus, 'GPU')} spare)" if option.spare_gpus else ""
    return {
        "TOTAL": text.dollars(option.total),
        "$/GPU/H": wording.money(option.price_per_gpu),
        "PURCHASE": text.way(option),
        "PROVIDER": offer.provider,
        "INSTANCE": wording.instance(offer),
        "PLACE": wording.place(offer) + (f" +{elsewhere}" if elsewhere else ""),
        "MACHINES": f"{option.machines}{spare}",
        "EACH HAS": wording.hardware(offer),
        "NETWORK": text.network(option),
        "WINS ABOVE": text.wins(option),
        "STOCK": text.stock(option),
        "INTERRUPTED": option.interruption or "",
        "90-DAY RANGE": text.spread(option, now),
        "AGE": wording.span(now - option.as_of) if option.as_of else "",
    }
