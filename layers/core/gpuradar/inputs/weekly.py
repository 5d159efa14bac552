"""Reads time zones, and times of the week as people write them: `mon 09:00`, `weekdays 9am`, `22:00-07:00`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import time
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from gpuradar.errors import InputError
from gpuradar.inputs.spelling import did_you_mean, fold, narrow, quoted

DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
EVERY_DAY = frozenset(range(7))

_LONGEST = 300
_SETS = {"daily": EVERY_DAY, "weekdays": frozenset(range(5)), "weekends": frozenset({5, 6})}
_DAYS = {
    **{form: {day} for day, name in enumerate(DAY_NAMES) for form in (name[:2], name[:3], name[:4], name)},
    "thur": {3},
    "workday": _SETS["weekdays"],
    "day": EVERY_DAY,
    "everyday": EVERY_DAY,
    **{name.removesuffix("s"): days for name, days in _SETS.items()},
}
_FILLERS = re.compile(r"\b(?:every|each|on|at|from|weekly|all day|o'clock)\b|@")
_DASH = re.compile(r"\s*(?:[-\u2010-\u2015\u2212~\u301c]+|\.\.|\b(?:to|until|till|through|thru)\b)\s*")
_AND = re.compile(r"[,;&+/\u3001]|\band\b")
_CLOCK = r"(?:\d[\d:.h]*(?: ?[ap]\.?m\b\.?)?|noon|midnight)"
_TOKEN = re.compile(rf"(?P<clock>{_CLOCK}(?:-{_CLOCK})?)|\S+")
_TIME = re.compile(r"(\d\d?)(?:h|[:.h]?(\d\d)(?::00)?)?(?: ?([ap])\.?m\.?)?")
_WITHOUT_SUMMER_TIME = {"EST": "America/New_York", "MST": "America/Denver"}


class Slot(NamedTuple):
    """A time on some days of the week."""

    days: frozenset[int]  # Monday is 0
    start: time
    end: time | None = None  # of a stretch of hours; on the next day, unless it is after `start`

    def __str__(self) -> str:
        listed = " ".join(DAY_NAMES[day][:3] for day in sorted(self.days))
        days = next((name for name, days in _SETS.items() if days == self.days), listed)
        if self.end is None:
            return f"{days} {self.start:%H:%M}"
        if self.start == self.end:
            return days
        return f"{days} {self.start:%H:%M}-{self.end:%H:%M}".removeprefix("daily ")


class _Part(NamedTuple):
    """What stands between two commas."""

    days: frozenset[int]
    clocks: list[str]


def moments(value: object) -> tuple[Slot, ...]:
    """The slots of `mon 09:00`, `mon, thu 9am`, `daily 09:00 and 17:00` or `mon 09:00, fri 16:00`."""
    example = "Write it like mon 09:00, weekdays 9am or daily 17:30."
    groups = [_Part(frozenset(), [])]
    for part in (part for text in _texts(value, example) for part in _parts(text, example)):
        if part.days and groups[-1].days and groups[-1].clocks:
            groups.append(_Part(frozenset(), []))
        groups[-1] = _Part(groups[-1].days | part.days, groups[-1].clocks + part.clocks)
    if len(groups) == 2 and not groups[1].clocks:  # 09:00 on mon and thu
        groups = [_Part(groups[0].days | groups[1].days, groups[0].clocks)]
    if not all(group.clocks for group in groups):
        raise InputError(f"{quoted(value)} has no time of day. {example}")
    if any("-" in clock for group in groups for clock in group.clocks):
        raise InputError(f"{quoted(value)} is a stretch of hours, not one time. {example}")
    return _once(Slot(days or EVERY_DAY, _time(clock, example)) for days, clocks in groups for clock in clocks)


def stretches(value: object) -> tuple[Slot, ...]:
    """The slots of `22:00-07:00`, `mon-fri 6pm-9am`, `weekends`, or several. The days are those on which one starts."""
    example = "Write it like 22:00-07:00, or [22:00-07:00, weekends]."
    found = []
    for text in _texts(value, example):
        parts = _parts(text, example)
        if any(not one.clocks and following.days and following.clocks for one, following in pairwise(parts)):
            raise InputError(
                f"{quoted(text)} is ambiguous: the hours may be for all of its days, or for the last. "
                "Write days that share hours without commas, like sat sun 10:00-12:00, and whole days last."
            )
        for days, clocks in parts:
            found += [_stretch(days or EVERY_DAY, clock, example) for clock in clocks] or [Slot(days, time(), time())]
    return _once(found)


def zone_name(value: object) -> str:
    """The IANA name for `Europe/Berlin`, `europe/berlin` or `Berlin`."""
    text, example = narrow(str(value)).strip(), "Write a name like Europe/Berlin, America/New_York or UTC."
    if better := _WITHOUT_SUMMER_TIME.get(text.upper()):
        raise InputError(f"{quoted(text)} has no daylight saving. Write a place, like {better}.")
    if re.fullmatch(r"UTC|[A-Z][a-z]+/[A-Z][a-z]+", text):  # without listing every zone, which is slow
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(text).key
    names = sorted(available_timezones() - {"localtime", "Factory"})
    by_city = {name.rpartition("/")[2]: name for name in names if not name.startswith("Etc/")}
    known = {fold(city): name for city, name in by_city.items()} | {fold(name): name for name in names}
    if text in names or (fold(text) in known and not re.search(r"\d", text)):
        return text if text in names else known[fold(text)]
    hint = did_you_mean(text, names) if "/" in text else ""
    raise InputError(f"{quoted(text)} is not a time zone.{hint or ' ' + example}")


def _texts(value: object, example: str) -> list[str]:
    items = value if isinstance(value, list | tuple) else [value]
    if not items or any(item is None or isinstance(item, bool | dict | list) for item in items):
        raise InputError(f"this takes days and times. {example}")
    if sum(len(str(item)) for item in items) > _LONGEST:
        raise InputError(f"this is too long. The limit is {_LONGEST} characters.")
    return list(map(str, items))


def _parts(text: str, example: str) -> list[_Part]:
    plain = _DASH.sub("-", _FILLERS.sub(" ", " ".join(narrow(text).lower().split())))
    parts = []
    for piece in filter(str.strip, _AND.split(plain)):
        tokens = list(_TOKEN.finditer(piece))
        days = [_days(token[0], example) for token in tokens if not token["clock"]]
        if len(days) > 1 and EVERY_DAY in days:  # every day mon-fri
            days.remove(EVERY_DAY)
        if re.search(r"dc+d+c|cd+c+d", "".join("c" if token["clock"] else "d" for token in tokens)):
            raise InputError(f"{quoted(text)} is ambiguous. Put a comma before each new day.")
        parts.append(_Part(frozenset().union(*days), [token[0] for token in tokens if token["clock"]]))
    if not parts:
        raise InputError(f"{quoted(text)} names no day or time. {example}")
    return parts


def _days(word: str, example: str) -> frozenset[int]:
    names = [name.strip(".:") for name in word.split("-")]
    found = [days for name in names if (days := _DAYS.get(name) or _DAYS.get(name.removesuffix("s")))]
    if len(found) == len(names) == 1:
        return frozenset(found[0])
    if len(found) == len(names) == 2 and all(len(days) == 1 for days in found):
        first, last = map(min, found)
        return frozenset((first + step) % 7 for step in range((last - first) % 7 + 1))
    hint = did_you_mean(word, [*DAY_NAMES, *_SETS])
    zone = " The time zone goes in `timezone`." if re.fullmatch(r"[a-z]{1,3}t|utc|z|europe|america|asia", word) else ""
    raise InputError(f"{quoted(word)} is not a day or a time.{zone or hint or ' ' + example}")


def _stretch(days: frozenset[int], clock: str, example: str) -> Slot:
    first, dash, last = clock.partition("-")
    if not dash:
        raise InputError(f"{quoted(clock)} needs a start and an end. {example}")
    start, end = _time(first, example), _time(last, example)
    has_half = [bool(re.search(r"[ap]\.?m", side)) for side in (first, last)]
    if has_half[0] != has_half[1] and re.match(r"([1-9]|1[0-2])(\D|$)", last if has_half[0] else first):
        raise InputError(f"{quoted(clock)} is ambiguous. Put am or pm on both times, or on neither.")
    if start == end and (start != time() or first == last):
        raise InputError(f"{quoted(clock)} starts and ends at the same time. {example}")
    return Slot(days, start, end)


def _time(text: str, example: str) -> time:
    found = _TIME.fullmatch({"noon": "12", "midnight": "0"}.get(text, text.rstrip(".")))
    if found:
        hour, minute, half = int(found[1]), int(found[2] or 0), found[3]
        if minute < 60 and (1 <= hour <= 12 if half else (hour, minute) <= (24, 0)):
            return time(hour % 12 + 12 * (half == "p") if half else hour % 24, minute)
    raise InputError(f"{quoted(text)} is not a time of day. {example}")


def _once(slots: Iterable[Slot]) -> tuple[Slot, ...]:
    return tuple(dict.fromkeys(slots))
