"""The uptime: when the store was seen running. Whatever deletes counts time by it, so that no wrong clock can.

A wrong clock and a long pause look alike: a gap. A gap counts as one day, and what follows it only once it has lasted.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel, ValidationError

from gpuradar.clock import SKEW, is_future
from gpuradar.state.marks import UPTIME
from gpuradar.store.errors import ConflictError
from gpuradar.store.table import Item, Put, Table, revision_of

LONGEST_PAUSE = timedelta(days=2, hours=2)  # between two runs; a longer one is a gap
GAP_COUNTS = timedelta(days=1)
TRIAL = timedelta(days=7)  # of uptime after a gap, before any of it counts
NOTED_EVERY = timedelta(hours=1)
MOST_SPANS = 1000
NEVER = datetime(1900, 1, 1, tzinfo=UTC)

Span = tuple[datetime, datetime]


class Uptime(BaseModel):
    first: datetime  # the clock's first reading
    last: datetime  # its most recent one, other than of a clock that was behind
    spans: list[Span] = []  # in the order of their times, whenever they were seen

    def seeing(self, now: datetime) -> "Uptime":
        """The uptime with this reading."""
        spans: list[Span] = []
        for start, end in sorted([*self.spans, (now, now)]):
            if spans and start - spans[-1][1] <= LONGEST_PAUSE:
                spans[-1] = spans[-1][0], max(end, spans[-1][1])
            else:
                spans.append((start, end))
        seen = Uptime(first=self.first, last=self.last, spans=spans[-MOST_SPANS:])
        seen.last = seen.believed(now)
        return seen

    def believed(self, now: datetime) -> datetime:
        """The time to go by: `now`, or the last good reading if the store has seen enough to tell that it is behind."""
        start, end = next((span for span in self.spans if span[0] - SKEW <= now <= span[1] + LONGEST_PAUSE), (now, now))
        was_lived_through = end - now > LONGEST_PAUSE
        since_first = sum((stop - begin for begin, stop in self.spans if stop >= self.first), timedelta())
        is_outweighed = end < self.first and max(end, now) - start < since_first
        return max(now, self.last) if was_lived_through or is_outweighed else now

    def ago(self, period: timedelta, now: datetime) -> datetime:
        """The latest time since which the store has surely seen this period pass, or NEVER."""
        time, lacking = self._back(period, now)
        return NEVER if lacking else time

    def passed(self, life: timedelta, now: datetime) -> datetime:
        """The time that has surely come, for what is kept this long: `now`, less the gaps within such a life."""
        time, lacking = self._back(life, now)
        return min(now, time + (life - lacking))

    def _back(self, period: timedelta, now: datetime) -> tuple[datetime, timedelta]:
        """The time this much uptime ago. If there is less, its start and how much is lacking."""
        if self.believed(now) != now:
            return NEVER, period
        spans = [(start, min(end, now)) for start, end in self.seeing(now).spans if start <= now]
        on_trial, seen = 0, timedelta()
        for start, end in reversed(spans[1:]):
            if (seen := seen + end - start) >= TRIAL or start <= self.first <= end:
                break
            on_trial, seen = on_trial + 1, seen + GAP_COUNTS
        for start, end in reversed(spans[: len(spans) - on_trial]):
            if period <= end - start:
                return end - max(period, timedelta()), timedelta()
            period -= end - start + GAP_COUNTS
        return spans[0][0], period + GAP_COUNTS


def read_uptime(table: Table, now: datetime) -> Uptime:
    return _uptime(table.get(*UPTIME)) or Uptime(first=now, last=now)


def note_uptime(table: Table, now: datetime, earlier: Callable[[], Iterable[datetime]]) -> Uptime:
    """The uptime with this reading, which is stored once an hour. A new one starts with the `earlier` readings."""
    if uptime := _uptime(item := table.get(*UPTIME)):
        if any(start <= now < end + NOTED_EVERY for start, end in uptime.spans) and not is_future(uptime.last, now):
            return uptime
    else:
        first, *later = *earlier(), now
        uptime = Uptime(first=first, last=first, spans=[(first, first)])
        for reading in {f"{reading:%F %H}": reading for reading in later}.values():
            uptime = uptime.seeing(reading)
    uptime = uptime.seeing(now)
    with suppress(ConflictError):  # another run has just noted much the same
        table.commit(Put(*UPTIME, uptime.model_dump(mode="json"), revision_of(item)))
    return uptime


def _uptime(item: Item | None) -> Uptime | None:
    with suppress(ValidationError):  # a damaged one starts anew
        return Uptime.model_validate(item.data) if item else None
    return None
