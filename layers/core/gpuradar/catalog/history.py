"""The cheapest matching offer, version by version."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from gpuradar.catalog import layout
from gpuradar.catalog.files import File
from gpuradar.catalog.manifest import IndexEntry, Manifest
from gpuradar.catalog.source import Source
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer, cheapest_first, unit_price

THREADS = 8
BATCH = 64  # versions in memory at once


class Point(NamedTuple):
    """In force from `time` until the next point."""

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
        """None if nothing matches at the end."""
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


def worth_reading(
    newest_first: Iterable[IndexEntry],
    since: datetime | None,
    matters: Callable[[str, str], bool],
    every: timedelta | None,
) -> list[str]:
    """The version in force at the start, and the later ones that changed a file that matters. Oldest first."""
    entries = []
    for entry in newest_first:
        entries.append(entry)
        if since and layout.time_of(entry["version"]) <= since:
            break
    if not entries:
        return []
    first = entries.pop()["version"]
    later = [
        entry["version"]
        for entry in reversed(entries)
        if any(matters(provider, kind) for provider, kinds in entry["changed"].items() for kind in kinds)
    ]
    if every:
        later = list(
            {layout.time_of(version).timestamp() // every.total_seconds(): version for version in later}.values()
        )
    return [first, *later]


def trace(
    source: Source,
    versions: list[str],
    files_of: Callable[[Manifest], list[File]],
    wanted: Filter,
    since: datetime | None,
    progress: Callable[[int, int], object] | None,
) -> list[Point]:
    points: list[Point] = []
    best: dict[str, Offer | None] = {}  # by checksum, so that each file is read once
    with ThreadPoolExecutor(THREADS) as pool:
        each = pool.map if source.is_remote else map
        for start in range(0, len(versions), BATCH):
            batch = versions[start : start + BATCH]
            listed = list(each(lambda version: files_of(source.manifest(version)), batch))
            unread = {file["sha256"]: file for files in listed for file in files if file["sha256"] not in best}
            found = each(lambda file: _cheapest(source.offer_file(file).select(wanted)), unread.values())
            best.update(zip(unread, found, strict=True))
            for version, files in zip(batch, listed, strict=True):
                time = layout.time_of(version)
                point = Point(max(time, since or time), version, _cheapest(best[file["sha256"]] for file in files))
                if not points or _news(points[-1]) != _news(point):
                    points.append(point)
            if progress:
                progress(start + len(batch), len(versions))
    return points


def _cheapest(offers: Iterable[Offer | None]) -> Offer | None:
    return min(filter(None, offers), key=lambda offer: (unit_price(offer), cheapest_first(offer)), default=None)


def _news(point: Point) -> object:
    return point.offer and (point.price, point.offer.identity)
