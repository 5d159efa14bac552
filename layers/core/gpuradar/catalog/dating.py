"""Gives versions times that are in order, even where a wrong clock made some of them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from gpuradar.catalog import layout
from gpuradar.catalog.manifest import IndexEntry
from gpuradar.clock import SKEW, is_future, utcnow

Dated = tuple[datetime, IndexEntry]

RESTATE_AFTER = timedelta(days=1)


def is_misdated(latest: str, now: datetime) -> bool:
    """Whether the latest version's time may be a wrong clock's, so that it needs a successor even with no news."""
    time = layout.time_of(latest)
    return is_future(time, now) or (layout.is_restated(latest) and now - time > RESTATE_AFTER)


def times_of(oldest_first: Sequence[IndexEntry], now: datetime | None = None) -> list[datetime]:
    return [time for time, _ in dated(reversed(oldest_first), now)][::-1]


def dated(newest_first: Iterable[IndexEntry], now: datetime | None = None) -> Iterator[Dated]:
    """Each version with its time. It reads ahead only where the clock went back, and as far as it went."""
    tangled: list[Dated] = []
    ceiling = lowest = later = None
    for entry in newest_first:
        time = layout.time_of(entry["version"])
        ceiling = ceiling or max(time, now or utcnow())
        if layout.is_restated(entry["version"]) or (lowest and time > lowest):
            tangled.append((time, entry))
            lowest = min(time, lowest or time)
            continue
        if tangled:
            yield from _in_order(tangled, ceiling, later)
            tangled, lowest = [], None
        yield time, entry
        ceiling = later = time
    if tangled and ceiling:
        yield from _in_order(tangled, ceiling, later)


def _in_order(newest_first: list[Dated], ceiling: datetime, later: datetime | None) -> Iterator[Dated]:
    """The most versions that agree on the time keep theirs. Each of the rest gets that of the next one that does."""
    ages = {n: ceiling - time for n, (time, _) in enumerate(newest_first) if time - ceiling <= SKEW}
    agreeing = _longest_rise(ages)
    later = later or newest_first[min(agreeing)][0]  # with no next one, the last that does
    for n, (time, entry) in enumerate(newest_first):
        later = min(later, time) if n in agreeing else later
        yield later, entry


def _longest_rise(values: dict[int, timedelta]) -> set[int]:
    """The keys of a longest subsequence that never falls."""
    ends: list[int] = []  # of the best one of each length
    before: dict[int, int | None] = {}
    for key, value in values.items():
        length = bisect_right(ends, value, key=values.__getitem__)
        before[key] = ends[length - 1] if length else None
        ends[length : length + 1] = [key]
    found, last = set(), ends[-1] if ends else None
    while last is not None:
        found.add(last)
        last = before[last]
    return found
