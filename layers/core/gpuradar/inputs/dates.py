"""Reads dates and times. It does without dateutil, since reading a catalog needs only the standard library."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Literal

from gpuradar.errors import InputError
from gpuradar.inputs.spelling import narrow, quoted

DateOrder = Literal["dmy", "mdy"]

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_ISO = re.compile(r"\d{4}-?\d\d-?\d\d([T ]\d\d:?\d\d(:?\d\d([.,]\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?")
_EPOCH = re.compile(r"(\d{9,10})(\.\d+)?|(\d{12,13})")
_CLOCK = re.compile(
    r"(?:,? at |,? |(?<=\d)t)(?P<hour>\d\d?)(?=:| ?[ap]\.?m)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>[a-z][a-z/_]*)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?)?$"
)
_YEAR_LAST = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")


def moment(value: object, now: datetime | None = None, order: DateOrder | None = None) -> datetime:
    """The time that a value names, in UTC. A value with no offset is taken as UTC.

    A date with no year needs `now`, and is the latest such day that is not after it. `order` settles `01/02/2024`.
    """
    try:
        if isinstance(value, datetime):
            found = value
        elif isinstance(value, date):
            found = datetime.combine(value, time())
        else:
            found = _parse(" ".join(narrow(str(value)).split()), now, order)
        return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
    except InputError:
        raise
    except (ValueError, OverflowError):
        shown = "this" if isinstance(value, dict | list) else quoted("" if value is None else value)
        raise InputError(f"{shown} is not a date or time. Write it like 2026-12-01 or 2026-12-01T14:30Z.") from None


def upcoming(value: object, now: datetime) -> datetime:
    """As `moment`, looking ahead: a day with no year, or a weekday, is the next such. `tomorrow` also works."""
    today = datetime.combine(now.astimezone(UTC), time(), UTC)
    word = " ".join(str(value).lower().split())
    ahead = {"now": 0, "today": 0, "tomorrow": 1}
    for days in range(1, 8):
        name = _WEEKDAY_NAMES[(today.weekday() + days) % 7]
        ahead |= dict.fromkeys((name, name[:3], f"next {name}"), days)
    if word in ahead:
        return today + timedelta(ahead[word])
    return moment(value, today + timedelta(364))


def date_order(text: str) -> DateOrder | None:
    """The order of day and month that a date such as `25/12/2024` proves, if it proves one."""
    found = _YEAR_LAST.match(_WEEKDAY.sub("", text.strip().lower()))
    if found is None:
        return None
    first, second = int(found[1]), int(found[3])
    return "dmy" if first > 12 >= second else "mdy" if second > 12 >= first else None


def _parse(text: str, now: datetime | None, order: DateOrder | None) -> datetime:
    if len(text) > 100:
        raise ValueError
    if epoch := _EPOCH.fullmatch(text):
        if epoch[3] and text.startswith(("19", "20")) and len(text) == 12:  # 202612011430 is not in 1976
            return datetime.fromisoformat(f"{text[:8]}T{text[8:]}")
        return datetime.fromtimestamp(int(text) / 1000 if epoch[3] else float(text), UTC)
    if _ISO.fullmatch(text):
        return datetime.fromisoformat(text)
    rest = _WEEKDAY.sub("", text.lower())
    clock = _CLOCK.search(rest)
    day = _day(rest[: clock.start()] if clock else rest, text, now, order)
    return datetime.combine(day, _time(clock, text) if clock else time())


def _time(clock: re.Match[str], text: str) -> time:
    if clock["zone"] not in (None, "z", "utc", "gmt"):
        raise InputError(f"{quoted(text)} has a time zone that is ambiguous. Write UTC or an offset like -05:00.")
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    offset = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
    micro = int((clock["fraction"] or "").ljust(6, "0")[:6])
    zone = timezone(-offset if clock["sign"] == "-" else offset)
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), micro, zone)


def _day(written: str, text: str, now: datetime | None, order: DateOrder | None) -> date:
    if found := _YEAR_LAST.fullmatch(written):
        first, second = int(found[1]), int(found[3])
        order = order or date_order(written) or ("dmy" if found[2] == "." else None)  # no country writes 12.25.2024
        if order is None and first != second and 0 < first <= 12 and 0 < second <= 12:
            raise InputError(f"{quoted(text)} is ambiguous: the day or the month may come first. Write YYYY-MM-DD.")
        return date(_year(found[4]), *((first, second) if order == "mdy" else (second, first)))
    words = re.split(r"[ ,/.-]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|\bof ", "", written).strip(" ,."))
    months = [_MONTHS[word] for word in words if word in _MONTHS]
    numbers = [word for word in words if word not in _MONTHS]
    if not all(word.isdigit() for word in numbers):
        raise ValueError
    match months, numbers:
        case [], [year, month, day] if len(year) == 4:
            return date(int(year), int(month), int(day))
        case [named], [year, day] if len(year) == 4:
            return date(int(year), named, int(day))
        case [named], [day, year] if len(year) in (2, 4):
            return date(_year(year), named, int(day))
        case [named], [day] if len(day) <= 2:
            if now is None:
                raise InputError(f"{quoted(text)} has no year. Write it like 2026-12-01.")
            return _latest(now.date(), named, int(day))
    raise ValueError


def _year(digits: str) -> int:
    return int(digits) + (2000 if len(digits) == 2 else 0)


def _latest(today: date, month: int, day: int) -> date:
    days = []
    for year in range(today.year - 8, today.year + 1):
        with suppress(ValueError):  # 29 February
            days.append(date(year, month, day))
    return max(each for each in days if each <= today)
