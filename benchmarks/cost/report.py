"""A simulated day as Markdown tables, with the total on the last line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from benchmarks.cost.day import STANDING, TICKS, Day
from benchmarks.cost.meter import PRICES, Counts, dollars, monthly
from gpuradar.wording import span


def report(day: Day) -> Iterator[str]:
    yield from _table(
        ("Function", "MB", "Calls a day", "Cold", "CPU, s", "Starting, s", "Waiting, s", "GB-seconds"),
        (
            (name, *(f"{n:,.0f}" for n in (day.functions.memory(name), *usage.values())))
            for name, usage in sorted(day.functions.usage.items())
        ),
    )
    yield from _table(("Part", "Offers", "Every", "Collections a day", "USD"), _parts(day))
    month = monthly(day.meter.total())
    yield from _table(("Item", "In the month", "USD"), _items(month))
    yield f"Executions in the day: {day.executions['tick']} for what was due, {day.executions['news']} for news"
    yield f"Alerts sent in the day: {len(day.slack.slack)}"
    yield f"Total for the twelfth month: ${dollars(month):.2f}"


def _parts(day: Day) -> Iterator[tuple[str, ...]]:
    for name, every in day.every.items():
        cost, offers = dollars(monthly(day.meter.accounts[name])), len(day.clouds[name].offers)
        yield name, f"{offers:,}", span(every), str(day.collections[name]), f"{cost:.2f}"
    yield TICKS, "", span(day.pace), "", f"{dollars(monthly(day.meter.accounts[TICKS])):.2f}"
    yield STANDING, "", "", "", f"{dollars(monthly(day.meter.accounts[STANDING])):.2f}"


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
