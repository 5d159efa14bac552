"""The page's chart: for each cloud, market and model, the best price in force as each of 90 UTC days ended."""

from __future__ import annotations

from contextlib import suppress
from datetime import date, timedelta
from typing import NotRequired, TypedDict

from gpuradar.catalog import layout
from gpuradar.catalog.backfill.joined import Backfills
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.manifest import Manifest
from gpuradar.catalog.series.reader import Series
from gpuradar.catalog.series.updates import Scope
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import with_times
from gpuradar.offers.offer import Offer
from gpuradar.web.offer_rows import Lows, lows_of
from gpuradar.web.trails import Trails

DAYS = 90


class Closes(TypedDict):
    version: str  # the newest that it has taken in
    end: str  # the last day
    series: dict[str, list[float | None]]  # keyed as Lows; DAYS prices each
    pending: list[str]  # days that the first release had yet to read. It needs the key, and this one leaves it empty
    backfill: NotRequired[int]  # how much of it the days hold
    trails: NotRequired[Trails]  # here, since the first release refuses a summary with another key at its top


def advance(old: Closes | None, source: Source, latest: Manifest, lows: Lows, today: date, *, private: bool) -> Closes:
    """Take in the latest version, whose lows are given. The past is read only for days that `old` may have missed."""
    published = _day_of(latest["version"])
    end = max(today, published, date.fromisoformat(old["end"]) if old else today)
    days, since, kept = _window(end), date.min, {}
    if old:
        shift = min(DAYS, (end - date.fromisoformat(old["end"])).days)
        kept = {key: prices[shift:] + prices[-1:] * shift for key, prices in old["series"].items()}
        since = date.max if old["version"] in (latest["version"], latest["previous"]) else _day_of(old["version"])
    pending = old["pending"] if old else []
    missed = [day for day in days if (day >= since or str(day) in pending) and day < published and latest["previous"]]
    backfill = Backfills.read(source)
    extent = backfill.extent(None)
    if backfill and extent != (old.get("backfill") if old else 0):
        until = max(one.until for one in backfill).date()
        missed = sorted({*missed, *(day for day in days if day < min(until, published))})
    closes = _read(source, latest, missed, private) | {day: lows for day in days if day >= published}
    series = {}
    for key in sorted(set(kept).union(*closes.values())):
        before = zip(days, kept.get(key) or [None] * DAYS, strict=True)
        if any(prices := [closes[day].get(key) if day in closes else price for day, price in before]):
            series[key] = prices
    new = Closes(version=latest["version"], end=str(end), series=series, pending=[])
    if extent:
        new["backfill"] = extent
    return new


def _read(source: Source, latest: Manifest, days: list[date], private: bool) -> dict[date, Lows]:
    """Each day's lows in its last version. What the store has lost stays a gap."""
    closing: dict[date, str] = {}
    with suppress(CatalogError):
        versions = ((time.date(), entry["version"]) for time, entry in with_times(source, latest))
        published, version = date.max, ""
        for day in reversed(days):
            while published > day:
                published, version = next(versions, (date.min, ""))
            closing |= {day: version} if version else {}
    lows, offers = {}, dict[str, Offer | None]()
    for update in Series(source).replay(sorted(set(closing.values())), Scope(private=private, forgiving=True)):
        offers |= update.offers(offers)
        lows[update.version] = {} if update.lost else lows_of(filter(None, offers.values()))
    return {day: lows[closing[day]] if day in closing else {} for day in days}


def _window(end: date) -> list[date]:
    return [end - timedelta(days=ago) for ago in reversed(range(DAYS))]


def _day_of(version: str) -> date:
    return layout.time_of(version).date()
