"""When each offer's price changed in the last 90 days, and each model's best price on each cloud and market.

A trail is text, "seconds:price seconds:price", with no price for a time at which there was none. Only the trails that
change are taken apart, here and in the browser.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypedDict

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.manifest import Manifest
from gpuradar.catalog.series.reader import Series
from gpuradar.catalog.series.updates import Scope
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import with_times
from gpuradar.offers.best import sets_best_price
from gpuradar.web.offer_rows import Lows, line_of, low_of

KEPT = timedelta(days=90)
IN_FULL = timedelta(days=7)  # before that, an offer keeps each day's last price
MOST_VERSIONS = 300  # of those that were missed; before them, each day's last is read
MOST_TEXT = {"offers": 1_500_000, "lows": 500_000}  # past it, the longest trails lose their oldest prices
_DAY = 86400

Prices = Mapping[str, float | None]


class Trails(TypedDict):
    version: str  # the newest that it has taken in
    backfill: int  # how much of it they hold
    offers: dict[str, str]  # by Offer.key
    lows: dict[str, str]  # keyed as Lows


def advance(
    old: Trails | None, source: Source, latest: Manifest, prices: Prices, lows: Lows, backfill: int, *, private: bool
) -> Trails:
    """Take in the latest version, whose prices and lows are given. The past is read only if `old` missed some."""
    if old and old["backfill"] != backfill:
        old = None
    if old and old["version"] == latest["version"]:
        return old
    now = layout.time_of(latest["version"])
    of_offers, of_lows = _Growing(old["offers"] if old else {}), _Growing(old["lows"] if old else {})
    if (old["version"] != latest["previous"]) if old else (latest["previous"] or backfill):
        with suppress(CatalogError):  # what the store has lost is left out
            missed = _missed(source, latest, old["version"] if old else None)
            for time, changed, best, is_whole in _replay(source, missed, private):
                of_offers.take(time, changed, is_whole=is_whole)
                of_lows.take(time, best, is_whole=is_whole)
    of_offers.take(now, prices, is_whole=True)
    of_lows.take(now, lows, is_whole=True)
    return Trails(
        version=latest["version"],
        backfill=backfill,
        offers=_within(of_offers.tidied(now, IN_FULL), MOST_TEXT["offers"]),
        lows=_within(of_lows.tidied(now, KEPT), MOST_TEXT["lows"]),
    )


class _Growing:
    """Trails to which prices are being added."""

    def __init__(self, trails: Mapping[str, str]) -> None:
        self._trails, self._changed = dict(trails), set[str]()

    def take(self, time: datetime, prices: Prices, *, is_whole: bool) -> None:
        """Add the prices that are new. If they are the whole catalog's, every other trail gets a gap."""
        seconds = int(time.timestamp())
        for key, price in (dict.fromkeys(self._trails) | dict(prices) if is_whole else prices).items():
            trail, text = self._trails.get(key, ""), repr(price) if price else ""
            if trail.rpartition(":")[2] != text:
                self._trails[key] = f"{trail} {seconds}:{text}".lstrip()
                self._changed.add(key)

    def tidied(self, now: datetime, in_full: timedelta) -> dict[str, str]:
        """The trails, less what is too old to keep."""
        end, oldest, recent = (int(time.timestamp()) for time in (now, now - KEPT, now - in_full))
        for key in self._changed:
            kept, following = list[str](), end
            for point in reversed(self._trails[key].split()):
                seconds, _, price = point.partition(":")
                time = min(int(seconds), following)  # a wrong clock's time is no later than the next
                if not kept or time >= recent or time // _DAY != following // _DAY:
                    kept.append(f"{time}:{price}")
                if (following := time) <= oldest:
                    break
            self._trails[key] = " ".join(reversed(kept))
        return {
            key: trail
            for key, trail in self._trails.items()
            if not trail.endswith(":") or int(trail.rpartition(" ")[2][:-1]) > oldest
        }


def _within(trails: dict[str, str], most: int) -> dict[str, str]:
    longest = max(map(len, trails.values()), default=0)
    while longest > 100 and sum(min(len(trail), longest) for trail in trails.values()) > most:
        longest = longest * 9 // 10
    return {key: t if len(t) <= longest else t[-longest:].partition(" ")[2] for key, t in trails.items()}


def _missed(source: Source, latest: Manifest, after: str | None) -> dict[str, datetime]:
    """The versions to read between `after` and the latest, with their times."""
    series, oldest, day = Series(source), layout.time_of(latest["version"]) - KEPT, None
    found: dict[str, datetime] = {}
    for time, entry in with_times(source, latest):
        if (version := entry["version"]) == after:
            break
        is_cheap = len(found) < MOST_VERSIONS and series.segment_of(version)
        if version != latest["version"] and (is_cheap or time.date() != day):
            found[version] = time
        day = time.date()
        if time <= oldest:
            break
    return found


def _replay(
    source: Source, versions: Mapping[str, datetime], private: bool
) -> Iterator[tuple[datetime, Prices, Prices, bool]]:
    """For each version: its time, the prices and the lows that it changed, and whether those are all that it has."""
    lines: dict[str, str] = {}  # by offer
    rivals: dict[str, dict[str, float]] = defaultdict(dict)  # by line and offer
    for update in Series(source).replay(sorted(versions), Scope(private=private, forgiving=True)):
        if update.whole:
            lines.clear()
            rivals.clear()
        touched = set()
        for key, (listing, price) in update.rows.items():
            if line := lines.pop(key, None):
                del rivals[line][key]
                touched.add(line)
            if price and sets_best_price(listing.offer):
                lines[key] = line = line_of(listing.offer)
                rivals[line][key] = low_of(listing.offer, float(price))
                touched.add(line)
        prices = {key: float(price) if price else None for key, (_, price) in update.rows.items()}
        lows = {line: min(rivals[line].values(), default=None) for line in touched}
        yield versions[update.version], prices, lows, update.whole
