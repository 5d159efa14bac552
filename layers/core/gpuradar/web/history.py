"""Ninety days of closing prices: for each cloud, market and model, the lowest in force as the UTC day ended.

A day's figure depends on one version alone. So moving it forward by a version reads nothing, and rebuilding it reads
one version a day, however many there are, and gives the same figures.
"""

from __future__ import annotations

from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, timedelta
from typing import TypedDict

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import File, read_file
from gpuradar.catalog.manifest import Manifest, decode_index, decode_manifest
from gpuradar.store.blobs import BlobReader
from gpuradar.web.offer_rows import READERS, Lows, gpu_files, lows_of

DAYS = 90


class History(TypedDict):
    version: str  # the newest that it has taken in
    end: str  # the last day
    series: dict[str, list[float | None]]  # keyed as Lows; DAYS prices each
    pending: list[str]  # days whose closing version has yet to be read


def advance(old: History | None, manifest: Manifest, lows: Lows, today: date) -> History:
    """Take in the latest version, whose lows are given. Days that other versions may have closed become pending."""
    published = _day_of(manifest["version"])
    end = max(today, published, date.fromisoformat(old["end"]) if old else today)
    days = _window(end)
    series: dict[str, list[float | None]] = {}
    pending = days
    if old:
        shift = min(DAYS, (end - date.fromisoformat(old["end"])).days)
        series = {key: prices[shift:] + prices[-1:] * shift for key, prices in old["series"].items()}
        missed = old["version"] not in (manifest["version"], manifest["previous"])
        since = _day_of(old["version"]) if missed else date.max
        pending = [day for day in days if day >= since or str(day) in old["pending"]]
    pending = [day for day in pending if day < published]
    if manifest["previous"] is None:
        pending = []
    closes: dict[date, Lows] = {day: {} for day in pending} | {day: lows for day in days if day >= published}
    return History(
        version=manifest["version"], end=str(end), series=_with(series, days, closes), pending=list(map(str, pending))
    )


def fill(history: History, blobs: BlobReader, latest: Manifest, limit: int, *, private: bool) -> History:
    """Settle the newest pending days, reading `limit` versions at most. What the store has lost stays a gap."""
    pending = list(map(date.fromisoformat, history["pending"]))
    if not pending:
        return history
    closing = _closing_versions(blobs, latest, pending)
    versions = sorted(set(closing.values()))[-limit:]

    def files_of(version: str) -> dict[str, File]:
        with suppress(CatalogError):
            if data := blobs.get(key := layout.manifest_key(version)):
                return gpu_files(decode_manifest(data, key), private=private)
        return {}

    def lows_in(found: tuple[str, File]) -> Lows:
        with suppress(CatalogError):
            return lows_of(found[0], read_file(blobs, found[1]))
        return {}

    with ThreadPoolExecutor(READERS) as pool:
        files = dict(zip(versions, pool.map(files_of, versions), strict=True))
        distinct = {file["path"]: (name, file) for listed in files.values() for name, file in listed.items()}
        lows = dict(zip(distinct, pool.map(lows_in, distinct.values()), strict=True))
    closes = {
        day: {key: price for file in files[version].values() for key, price in lows[file["path"]].items()}
        for day, version in closing.items()
        if version in files
    }
    return History(
        version=history["version"],
        end=history["end"],
        series=_with(history["series"], _window(date.fromisoformat(history["end"])), closes),
        pending=[str(day) for day in closing if day not in closes],
    )


def _closing_versions(blobs: BlobReader, latest: Manifest, days: list[date]) -> dict[date, str]:
    """The last version published by the end of each day, for the days that have one."""
    versions: list[str] = []
    for month in sorted(latest["months"], reverse=True):
        if month > f"{days[-1]:%Y-%m}":
            continue
        with suppress(CatalogError):
            if data := blobs.get(key := layout.index_key(month)):
                versions = sorted(entry["version"] for entry in decode_index(data, key)) + versions
        if month < f"{days[0]:%Y-%m}" or (versions and _day_of(versions[0]) <= days[0]):
            break
    places = {day: bisect_left(versions, f"{day + timedelta(days=1):%Y%m%d}") for day in days}
    return {day: versions[place - 1] for day, place in places.items() if place}


def _with(
    series: dict[str, list[float | None]], days: list[date], closes: dict[date, Lows]
) -> dict[str, list[float | None]]:
    changed = {}
    for key in sorted(set(series).union(*closes.values())):
        before = zip(days, series.get(key) or [None] * DAYS, strict=True)
        prices = [closes[day].get(key) if day in closes else price for day, price in before]
        if any(prices):
            changed[key] = prices
    return changed


def _window(end: date) -> list[date]:
    return [end - timedelta(days=ago) for ago in reversed(range(DAYS))]


def _day_of(version: str) -> date:
    return layout.time_of(version).date()
