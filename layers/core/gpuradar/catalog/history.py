"""The cheapest matching offer, version by version."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from math import inf
from typing import NamedTuple

from gpuradar.catalog import layout
from gpuradar.catalog.series.updates import PRICE_BOUNDS, Listing, Quote, Update
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer, cheapest_first, unit_price


class Point(NamedTuple):
    """The cheapest offer from `time` until the next point."""

    time: datetime
    version: str
    offer: Offer | None  # None while nothing matches

    @property
    def price(self) -> Decimal | None:
        """USD per GPU and hour, or for the whole machine if it has no GPU."""
        return unit_price(self.offer) if self.offer else None


class History(NamedTuple):
    points: list[Point]  # oldest first; a point for each change of the cheapest offer or its price
    until: datetime

    @property
    def low(self) -> Point | None:
        return min(self._priced(), key=lambda point: point.price or 0, default=None)

    @property
    def high(self) -> Point | None:
        return max(self._priced(), key=lambda point: point.price or 0, default=None)

    @property
    def current(self) -> Point | None:
        """The last point, or None if nothing matches at the end."""
        return self.points[-1] if self.points and self.points[-1].offer else None

    @property
    def cheaper_share(self) -> float | None:
        """The share of the time with any offer during which the price was below the current one."""
        now = self.current.price if self.current else None
        lengths = [(point.price, end - point.time) for point, end in self.spans() if point.price]
        total = sum((length for _, length in lengths), timedelta())
        if now is None or not total:
            return None
        return sum((length for price, length in lengths if price < now), timedelta()) / total

    def spans(self) -> list[tuple[Point, datetime]]:
        """Each point, and when it ended."""
        ends = [*(point.time for point in self.points[1:]), self.until]
        return list(zip(self.points, ends, strict=False))

    def _priced(self) -> Iterator[Point]:
        return (point for point in self.points if point.offer)


def trace(
    updates: Iterable[Update], times: Mapping[str, datetime], wanted: Filter, since: datetime | None
) -> list[Point]:
    """A point for each change of the cheapest wanted offer. `times` has each version's time."""
    points: list[Point] = []
    for version, offer in _cheapest(updates, wanted):
        if not (points or offer) and layout.is_backfilled(version):  # it knows too little to say that there was none
            continue
        time = times[version]
        point = Point(max(time, since or time), version, offer)
        if not points or (offer is not points[-1].offer and _news(points[-1]) != _news(point)):
            points.append(point)
    return points


def _cheapest(updates: Iterable[Update], wanted: Filter) -> Iterator[tuple[str, Offer | None]]:
    """Each version's cheapest offer. Floats find those that may be it, and only they are compared exactly."""
    at_any_price = wanted.without(*PRICE_BOUNDS)
    is_bounded = at_any_price.tests.keys() != wanted.tests.keys()

    @lru_cache(maxsize=2**16)
    def cards(listing: Listing) -> float:
        return (listing.offer.gpu_count or 1) if at_any_price(listing.offer) else 0

    rows: dict[str, Quote] = {}
    prices: dict[str, float] = {}  # per GPU, of the offers that match
    near, finalists, best = inf, list[str](), None
    for update in updates:
        if update.whole:
            rows, prices = {}, {}
        rows |= update.rows
        is_open = update.whole or not update.rows.keys().isdisjoint(finalists)  # most versions leave the best alone
        for key, (listing, price) in update.rows.items():
            if price and (count := cards(listing)) and (not is_bounded or wanted(listing.at(price))):
                prices[key] = each = float(price) / count
                is_open = is_open or each <= near
            else:
                prices.pop(key, None)
        if is_open:
            near = min(prices.values(), default=inf) * (1 + 1e-6)
            finalists = [key for key, each in prices.items() if each <= near]
            offers = [listing.at(price) for listing, price in map(rows.__getitem__, finalists) if price]
            best = min(offers, key=lambda offer: (unit_price(offer), cheapest_first(offer)), default=None)
        yield update.version, best


def _news(point: Point) -> object:
    return point.offer and (point.price, point.offer.identity)
