"""Times of the week on a wall clock: when a digest goes out, and the quiet hours.

A time comes when the clock first shows it or has passed it. So one that daylight saving skips comes at the skip, and
one that the clock shows twice comes once.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, Self

from pydantic_core import core_schema

from gpuradar.inputs import weekly
from gpuradar.inputs.weekly import Slot

_DAY = timedelta(days=1)
_REACH = 9  # days: a week, a night, and a change of the clock
_NONE = ("false", "off", "no", "none", "never", "[]")


@dataclass(frozen=True)
class _Slots:
    """A field of a pydantic model, which reads and writes it as text."""

    slots: tuple[Slot, ...]

    @classmethod
    def read(cls, value: object) -> Self:
        raise NotImplementedError

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            lambda value: value if isinstance(value, cls) else cls.read(value),
            serialization=core_schema.plain_serializer_function_ser_schema(str),
        )

    def __str__(self) -> str:
        return ", ".join(map(str, sorted(self.slots, key=lambda slot: slot.start == slot.end))) or "none"

    def _around(self, moment: datetime, zone: tzinfo, before: int, after: int) -> Iterator[tuple[date, Slot]]:
        today = moment.astimezone(zone).date()
        days = (today + step * _DAY for step in range(-before, after + 1))
        return ((day, slot) for day in days for slot in self.slots if day.weekday() in slot.days)


class Times(_Slots):
    @classmethod
    def read(cls, value: object) -> Self:
        return cls(weekly.moments(value))

    def latest(self, now: datetime, zone: tzinfo) -> datetime:
        """The last of these times that is not after `now`."""
        found = (_instant(day, slot.start, zone) for day, slot in self._around(now, zone, _REACH, 1))
        return max(moment for moment in found if moment <= now)

    def following(self, now: datetime, zone: tzinfo) -> datetime:
        found = (_instant(day, slot.start, zone) for day, slot in self._around(now, zone, 0, _REACH))
        return min(moment for moment in found if moment > now)


class QuietHours(_Slots):
    @classmethod
    def read(cls, value: object) -> Self:
        hours = cls(() if str(value).strip().lower() in _NONE else weekly.stretches(value))
        start = datetime(2024, 1, 1, tzinfo=UTC)
        if Quiet(hours, UTC).end(start) - start >= 7 * _DAY:
            raise ValueError("these hours cover the whole week, so nothing would ever be sent")
        return hours

    def stretches(self, moment: datetime, zone: tzinfo, days: int) -> list[tuple[datetime, datetime]]:
        """The start and end of each, in order, from the day before `moment` to `days` after it."""
        return sorted(
            (_instant(day, slot.start, zone), _instant(day + _DAY * (slot.end <= slot.start), slot.end, zone))
            for day, slot in self._around(moment, zone, 1, days)
            if slot.end is not None
        )


@dataclass(frozen=True)
class Quiet:
    """Quiet hours in a time zone."""

    hours: QuietHours
    zone: tzinfo

    def end(self, moment: datetime) -> datetime:
        """The first time from `moment` on that is not quiet."""
        for start, end in self.hours.stretches(moment, self.zone, _REACH):
            if start <= moment < end:
                moment = end
        return moment

    def within(self, since: datetime, until: datetime) -> timedelta:
        """How much of a period was quiet. Of a longer one, only the last 30 days count."""
        total, since = timedelta(), max(since, until - 30 * _DAY)
        for start, end in self.hours.stretches(since, self.zone, (until - since).days + 2):
            start, end = max(start, since), min(end, until)
            if start < end:
                total, since = total + (end - start), end
        return total


def _instant(day: date, clock: time, zone: tzinfo) -> datetime:
    wall = datetime.combine(day, clock)
    moment = min(wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    while moment.astimezone(zone).replace(tzinfo=None) < wall:  # only in a skipped hour
        moment += timedelta(minutes=1)
    return moment
