"""Lists a store's versions, and finds the one that was in force at a time."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.manifest import IndexEntry, Manifest, decode_index, index_entry
from gpuradar.catalog.source import Source
from gpuradar.clock import stamp, utcnow
from gpuradar.errors import InputError
from gpuradar.inputs import dates, values

_AGE = re.compile(r"((?:[\d.]+ ?(?:[smhdw]|(?:sec|second|min|minute|hour|day|week)s?) ?)+)(?:ago)?")
_HAS_CLOCK = re.compile(r"\d:\d|\dt\d|\d ?[ap]\.?m|^\d{9,}|^[\d-]{8,10} \d{4}")
_DAYS_AGO = {"today": "0", "yesterday": "1d"}


def moment_of(when: object, *, end_of_day: bool = True) -> datetime:
    """A time in UTC. A bare day stands for its end, unless the start of a period is wanted."""
    now = utcnow()
    if isinstance(when, str):
        text = " ".join(when.lower().split()).removeprefix("as of ")
        if text in ("now", "latest"):
            return now
        if len(text) < 50 and (age := _AGE.fullmatch(text)):
            return now - values.duration(age[1].strip())
        if layout.is_version(when):
            return layout.time_of(when)
        if re.fullmatch(r"\d{8}t\d{6}(\.\d+)?z?", text):  # an id without its ending
            found = dates.moment(text.upper())
            return found if "." in text else found.replace(microsecond=999999)
        try:
            found = now - values.duration(_DAYS_AGO[text]) if text in _DAYS_AGO else dates.moment(text, now)
        except InputError as error:
            raise InputError(f"{error} A version's id, or an age such as 7d, also works.") from None
        if _HAS_CLOCK.search(text):
            return found
    elif isinstance(when, date):
        found = dates.moment(when)
        if isinstance(when, datetime):
            return found
    else:
        raise InputError(f"a version is given by its id, a datetime, a date or text, not by {when!r}")
    return datetime.combine(found.date(), time.max if end_of_day else time.min, found.tzinfo)


def period_of(every: timedelta | str) -> timedelta:
    period = every if isinstance(every, timedelta) else values.duration(every)
    if period <= timedelta(0):
        raise InputError("`every` has to be above 0, like 1d. Leave it out to read every version.")
    return period


def newest_first(source: Source, latest: Manifest, until: datetime | None = None) -> Iterator[IndexEntry]:
    """Months are read as they are reached. `until` leaves out the versions published after it."""
    months = [month for month in sorted(latest["months"]) if until is None or month <= f"{until:%Y-%m}"]
    for month in reversed(months):
        for entry in reversed(_month(source, latest, month)):
            if until is None or layout.time_of(entry["version"]) <= until:
                yield entry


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


def in_force(source: Source, moment: datetime) -> Manifest:
    latest = source.latest()
    if layout.time_of(latest["version"]) <= moment:
        return latest
    if entry := next(newest_first(source, latest, moment), None):
        return source.manifest(entry["version"])
    first = layout.time_of([*newest_first(source, latest)][-1]["version"])
    raise CatalogError(f"{source.location} has no version as old as {stamp(moment)}: its first is of {stamp(first)}")


def _month(source: Source, latest: Manifest, month: str) -> list[IndexEntry]:
    key = layout.index_key(month)
    listed = source.document(key, decode_index)
    if month != layout.month_of(latest["version"]):
        if not listed:
            raise CatalogError(f"{source.location}/{key} is missing or empty")
        return listed
    # The index is written after `latest`, and a CDN keeps each for its own minute, so either may be ahead.
    known = [entry for entry in listed or () if entry["version"] <= latest["version"]]
    last, manifest = known[-1]["version"] if known else "", latest
    unlisted = []
    while manifest["version"] > last:
        unlisted.append(index_entry(manifest))
        previous = manifest["previous"]
        if not previous or not last < previous < manifest["version"] or layout.month_of(previous) != month:
            break
        manifest = source.manifest(previous)
    return known + unlisted[::-1]
