"""A simulated day as Markdown tables, with the total on the last line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import timedelta

from benchmarks.cost.day import DAY, STANDING, TICKS, Day
from benchmarks.cost.meter import PRICES, Counts, dollars, monthly
from gpuradar.wording import span

INTERVALS = [timedelta(minutes=minutes) for minutes in (5, 15, 30, 60, 120, 360, 1440)]


def report(day: Day) -> Iterator[str]:
    yield from _table(
        ("Function", "MB", "Calls a day", "Cold", "CPU, s", "Starting, s", "Waiting, s", "GB-seconds"),
        (
            (name, *(f"{n:,.0f}" for n in (day.functions.memory(name), *usage.values())))
            for name, usage in sorted(day.functions.usage.items())
        ),
    )
    yield from _table(("Part", "Offers", "Every", "USD", *(f"At {span(i)}" for i in INTERVALS)), _parts(day))
    month = monthly(day.meter.total())
    yield from _table(("Item", "In the month", "USD"), _items(month))
    yield f"Alerts sent in the day: {len(day.slack.slack)}"
    yield f"Total for the twelfth month: ${dollars(month):.2f}"


def _parts(day: Day) -> Iterator[tuple[str, ...]]:
    """Other intervals scale what was counted."""
    for name, every in {**day.every, TICKS: day.tick}.items():
        cost = dollars(monthly(day.meter.accounts[name]))
        runs = DAY // day.tick if name == TICKS else day.collections[name]
        offers = "" if name == TICKS else f"{len(day.clouds[name].offers):,}"
        others = (f"{cost / runs * (DAY / interval):.2f}" if runs else "" for interval in INTERVALS)
        yield name, offers, span(every), f"{cost:.2f}", *others
    yield STANDING, "", "", f"{dollars(monthly(day.meter.accounts[STANDING])):.2f}", *[""] * len(INTERVALS)


def _items(month: Counts) -> Iterator[tuple[str, ...]]:
    for name, amount in month.items():
        if amount:
            shown = f"{amount:,.2f}" if name.endswith("_gb") else f"{amount:,.0f}"
            yield PRICES[name]["title"], shown, f"{dollars({name: amount}):.2f}"


def _table(header: tuple[str, ...], body: Iterable[tuple[str, ...]]) -> Iterator[str]:
    rows = [header, *body]
    first, *widths = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, ("-" * first, *("-" * (width - 1) + ":" for width in widths)))
    for name, *cells in rows:
        yield f"| {' | '.join([name.ljust(first), *map(str.rjust, cells, widths)])} |"
    yield ""
