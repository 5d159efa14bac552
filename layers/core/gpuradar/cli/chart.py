"""A price over time, drawn in characters."""

from datetime import datetime
from decimal import Decimal

from gpuradar import wording
from gpuradar.catalog.history import History

HEIGHT = 10
NARROWEST = 34  # room for both dates


def draw(history: History, width: int, *, plain: bool = False) -> list[str]:
    """The chart's lines. A column spans its period's lowest to highest price, and is empty if nothing was on offer."""
    prices = [point.price for point in history.points if point.price]
    low, high = min(prices), max(prices)
    top = HEIGHT - 1 if high > low else 0
    labels = {row: wording.money(low + (high - low) * row / (top or 1)) for row in (0, top // 3, 2 * top // 3, top)}
    margin = max(map(len, labels.values()))
    columns = max(NARROWEST, width - margin - 2)
    start, end = history.points[0].time, history.until

    def row_of(price: Decimal) -> int:
        return round((price - low) / (high - low) * top) if top else 0

    def column_of(time: datetime) -> int:
        return min(columns - 1, int((time - start) / (end - start) * columns)) if end > start else 0

    reached: list[set[int]] = [set() for _ in range(columns)]
    for point, until in history.spans():
        for column in range(column_of(point.time), column_of(until) + 1) if point.price else ():
            reached[column].add(row_of(point.price or low))

    mark, tick, side, corner, floor = "#+|+-" if plain else "█┤│└─"
    lines = [
        f"{labels.get(row, ''):>{margin}} {tick if row in labels else side}"
        + "".join(mark if rows and min(rows) <= row <= max(rows) else " " for rows in reached).rstrip()
        for row in range(top, -1, -1)
    ]
    first, last = f"{start:%Y-%m-%d %H:%M}", f"{end:%Y-%m-%d %H:%M}"
    return [*lines, f"{'':{margin}} {corner}{floor * columns}", f"{'':{margin}}  {first}{last:>{columns - len(first)}}"]
