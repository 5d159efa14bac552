"""gpuradar history"""

import sys
from decimal import Decimal
from typing import Annotated

import typer
from rich.progress import Progress

from gpuradar import wording
from gpuradar.catalog.exports.tables import history_to_csv
from gpuradar.catalog.history import History, Point
from gpuradar.cli.chart import draw
from gpuradar.cli.filter_options import open_catalog, with_filters
from gpuradar.cli.options import JsonOption, StackOption, StoreOption, refuse_both
from gpuradar.cli.output import console, note, print_json, say
from gpuradar.cli.query import why_empty
from gpuradar.offers.filters import Filter, Filters

WIDEST = 110


@with_filters()
def history(
    filters: Filters,
    since: Annotated[str | None, typer.Option(help="An age (30d), a day or a time.", show_default="the start")] = None,
    until: Annotated[str | None, typer.Option(help="The same.", show_default="now")] = None,
    every: Annotated[str | None, typer.Option(help="Read one version in each such period (1d): quicker.")] = None,
    store: StoreOption = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print each change as a row of CSV.")] = False,
) -> None:
    refuse_both(as_json, as_csv)
    catalog, err = open_catalog(store, stack), console(stderr=True)
    bars = Progress(console=err, transient=True, redirect_stdout=False)
    task = bars.add_task("Reading versions", total=None)
    if err.is_terminal:
        bars.start()
    try:
        found = catalog.history(
            since,
            until,
            every=every,
            progress=lambda done, total: bars.update(task, completed=done, total=total),
            **filters,
        )
    finally:
        if err.is_terminal:
            bars.stop()

    if as_json:
        ends = {"low": _json(found.low), "high": _json(found.high), "current": _json(found.current)}
        points = list(map(_json, found.points))
        print_json({"until": found.until, **ends, "cheaper_share": found.cheaper_share, "points": points})
    elif as_csv:
        sys.stdout.buffer.write(history_to_csv(found))
    elif found.low and found.high:
        _print(found, found.low, found.high, "then" if until else "now")
    sys.stdout.flush()
    if not found.points:
        note("The catalog has no version in that period.")
    elif not found.low:
        listed = catalog.select(Filter(**filters))
        note("No GPU offer matched in that period." if listed else why_empty(catalog, filters))
    elif every:
        note(f"From one version in every {every}, so a shorter dip or peak may be missing.")


def _json(point: Point | None) -> dict[str, object] | None:
    if point is None:
        return None
    return {
        "time": point.time,
        "version": point.version,
        "price": point.price,
        "offer": point.offer and point.offer.to_json(),
    }


def _print(found: History, low: Point, high: Point, last: str) -> None:
    per_gpu = all(point.offer.price_per_gpu for point in found.points if point.offer)
    say(f"Lowest price, in USD per {'GPU and ' if per_gpu else ''}hour. Times are UTC.", "bold")
    say("\n".join(draw(found, min(console().width, WIDEST), plain=not console().encoding.startswith("utf"))) + "\n")
    for title, point in (("low", low), ("high", high), (last, found.current)):
        if point and point.offer and point.price:
            offer = point.offer
            where = f"{offer.provider} {wording.instance(offer)}, {wording.place(offer)}, {offer.market}"
            say(f"{title:<5}{wording.money(point.price):>9}  from {point.time:%Y-%m-%d %H:%M}  {where}")
    say(f"\n{_standing(found, low.price or Decimal(1), high.price or Decimal(1))}")


def _standing(found: History, low: Decimal, high: Decimal) -> str:
    price = found.current.price if found.current else None
    if price is None:
        return f"Nothing has matched since {wording.moment(found.points[-1].time)}."
    if low == high:
        return "The price has not changed."
    above, below = (
        f"{wording.percent(price / low - 1)} above the low",
        f"{wording.percent(1 - price / high)} below the high",
    )
    place = f"{'at its low' if price == low else above} and {'at its high' if price == high else below}"
    share = found.cheaper_share
    return f"The price is {place}." + (f" It was lower {wording.percent(Decimal(share))} of the time." if share else "")
