"""Lists a store's versions, and finds the one that was in force at a time."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta

from gpuradar.catalog import layout
from gpuradar.catalog.dating import Dated, dated
from gpuradar.catalog.errors import CatalogError, NewerFormatError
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


def newest_first(source: Source, latest: Manifest) -> Iterator[IndexEntry]:
    """Every version. Months are read as they are reached."""
    return _in_months(source, latest, sorted(latest["months"]))


def with_times(source: Source, latest: Manifest, until: datetime | None = None) -> Iterator[Dated]:
    """All that the series can replay up to `until`, newest first: the published versions, and then the backfill's."""
    from gpuradar.catalog.backfill.joined import Backfills  # a plain query does without it

    found, source.backfill = _published(source, latest, until), Backfills.read(source)
    return _up_to(source.backfill.among(found) if source.backfill else found, until)


def published(source: Source, latest: Manifest, until: datetime | None = None) -> Iterator[Dated]:
    """The versions published up to `until`, newest first, each with its time."""
    return _up_to(_published(source, latest, until), until)


def _up_to(found: Iterable[Dated], until: datetime | None) -> Iterator[Dated]:
    return ((when, entry) for when, entry in found if until is None or when <= until)


def _published(source: Source, latest: Manifest, until: datetime | None) -> Iterator[Dated]:
    """The published versions, less the months that are surely after `until`."""
    months = sorted(latest["months"])
    # A version is listed under its id's month, which is a later one while the ids are ahead of the clock.
    if until and not layout.is_restated(latest["version"]):
        months = months[: bisect_right(months, f"{until:%Y-%m}") + 1]
    return dated(_in_months(source, latest, months), max(utcnow(), layout.time_of(latest["version"])))


def worth_reading(
    newest_first: Iterable[Dated],
    since: datetime | None,
    matters: Callable[[str, str], bool],
    every: timedelta | None,
) -> dict[str, datetime]:
    """The version in force at the start and the later ones that changed a file that matters, with their times."""
    found = []
    for when, entry in newest_first:
        found.append((when, entry))
        if since and when <= since:
            break
    if not found:
        return {}
    first = found.pop()
    later = [
        (when, entry)
        for when, entry in reversed(found)
        if any(matters(provider, kind) for provider, kinds in entry["changed"].items() for kind in kinds)
    ]
    if every:
        later = list({when.timestamp() // every.total_seconds(): (when, entry) for when, entry in later}.values())
    return {entry["version"]: when for when, entry in (first, *later)}


def in_force(source: Source, moment: datetime) -> Manifest:
    """The version in force at that time or, with a warning, the one before it if that is lost."""
    latest = source.latest()
    if layout.time_of(latest["version"]) <= moment and not layout.is_restated(latest["version"]):
        return latest
    for _, entry in published(source, latest, moment):
        if manifest := intact(source, entry["version"]):
            return manifest
    first, _ = [*published(source, latest)][-1]
    raise CatalogError(f"{source.location} has no version as old as {stamp(moment)}: its first is of {stamp(first)}")


def _in_months(source: Source, latest: Manifest, months: list[str]) -> Iterator[IndexEntry]:
    for month in reversed(months):
        yield from reversed(_month(source, latest, month))


def intact(source: Source, version: str) -> Manifest | None:
    """A listed version's manifest, or None and a warning if it is lost."""
    try:
        return source.manifest(version)
    except NewerFormatError:
        raise
    except CatalogError:
        source.warn(f"version {version} is left out, as its manifest is missing or corrupt: see `gpuradar repair`")
        return None


def _month(source: Source, latest: Manifest, month: str) -> list[IndexEntry]:
    """A month's versions. What its index lacks is found by following `previous`."""
    # The index is written after `latest`, and a CDN keeps each for its own minute, so either may be ahead.
    known = [entry for entry in _indexed(source, month) if entry["version"] <= latest["version"]]
    is_current = month == layout.month_of(latest["version"])
    if known and not is_current:
        return known
    try:
        manifest = latest
        if not is_current:
            following = min(later for later in [*latest["months"], layout.month_of(latest["version"])] if later > month)
            manifest = source.manifest(_month(source, latest, following)[0]["version"])
        last = known[-1]["version"] if known else ""
        unlisted = [index_entry(manifest)] if is_current and manifest["version"] > last else []
        while (previous := manifest["previous"]) and last < previous < manifest["version"]:
            if layout.month_of(previous) != month:
                break
            unlisted.append(index_entry(manifest := source.manifest(previous)))
    except NewerFormatError:
        raise
    except (CatalogError, IndexError):
        where = f"{source.location}/{layout.index_key(month)}"
        raise CatalogError(f"{where} is missing or corrupt: `gpuradar repair` rebuilds it") from None
    return known + unlisted[::-1]


def _indexed(source: Source, month: str) -> list[IndexEntry]:
    try:
        return source.document(layout.index_key(month), decode_index) or []
    except NewerFormatError:
        raise
    except CatalogError:
        return []
