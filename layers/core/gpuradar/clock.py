"""Times, as stored and shown, and deadlines."""

from __future__ import annotations

import time
from datetime import UTC, datetime, timedelta

SKEW = timedelta(minutes=10)  # by which two right clocks, or the start and the end of a step, may differ
EARLIEST = datetime(2024, 1, 1, tzinfo=UTC)  # gpuradar is younger, so a clock that reads less is wrong


def utcnow() -> datetime:
    return datetime.now(UTC)


def is_future(moment: datetime, now: datetime) -> bool:
    """Whether a stored time has yet to come, so that the clock which gave it may have been ahead."""
    return now >= EARLIEST and moment - now > SKEW


def stamp(moment: datetime) -> str:
    """The stored form of a time. It sorts as text, and `datetime.fromisoformat` reads it."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Deadline:
    """A point on the monotonic clock by which work has to stop."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def passed(self) -> bool:
        return self.remaining() == 0
