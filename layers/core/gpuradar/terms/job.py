"""A job, and the arithmetic of what one machine costs for it. Nothing here rounds but `cents`."""

from __future__ import annotations

from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from math import ceil
from typing import NamedTuple

from gpuradar.terms import sustained
from gpuradar.terms.term import Term
from gpuradar.wording import counted

DAY_HOURS = Decimal(24)
CALENDAR, CALENDAR_MACHINES, CALENDAR_AHEAD = "calendar", 80, timedelta(days=60)  # GCP's calendar mode


class Job(NamedTuple):
    """So many whole GPUs for so long."""

    gpus: int
    hours: Decimal  # from its start to its end
    hours_per_day: Decimal = DAY_HOURS
    start: datetime | None = None  # the earliest; None for as soon as possible

    @property
    def used_hours(self) -> Decimal:
        """The hours in which it runs: its share of each day, and all of a job that fits into one day's."""
        return max(self.hours * self.hours_per_day / DAY_HOURS, min(self.hours, self.hours_per_day))


def machines_for(job: Job, cards: float | None) -> int | None:
    """How many machines with this many cards it takes, or None if they are slices or of unknown number."""
    return ceil(job.gpus / cards) if cards and cards % 1 == 0 else None


def broken_limit(job: Job, term: Term, machines: int, now: datetime) -> str | None:
    """The limit of a term that the job does not fit, or None if it fits them all."""
    is_stopped_daily = term.purchase == "flex-start" and job.hours_per_day < DAY_HOURS
    if term.most_hours and (job.hours_per_day if is_stopped_daily else job.hours) > term.most_hours:
        return f"it runs for at most {_days(term.most_hours)}"
    if term.plan == CALENDAR and machines > CALENDAR_MACHINES:
        return f"it holds at most {CALENDAR_MACHINES} machines"
    if term.plan == CALENDAR and job.start and job.start - now > CALENDAR_AHEAD:
        return f"it starts at most {CALENDAR_AHEAD.days} days ahead"
    return None


def paid_hours(job: Job, term: Term | None) -> Decimal:
    """The hours that are paid for: whole terms of a commitment, all of a block, and otherwise those used."""
    if term and term.hours:
        return Decimal(ceil(job.hours / term.hours) * term.hours)
    if term and term.purchase == "capacity-block":
        return max(ceil(job.hours / DAY_HOURS) * DAY_HOURS, Decimal(term.least_hours or 0))  # it is booked by the day
    return job.used_hours


def by_the_hour(job: Job, hourly: Decimal, *, is_sustained: bool) -> Decimal:
    """One machine's cost without any plan."""
    return sustained.sustained_cost(hourly, job.used_hours, job.hours) if is_sustained else hourly * job.used_hours


def break_even(committed: Decimal, on_demand: Decimal, hours: Decimal, *, is_sustained: bool) -> Decimal | None:
    """The share of `hours` above which a committed hourly price beats on-demand, or None if it never does."""

    def wins(use: Decimal) -> bool:
        return committed * hours < by_the_hour(Job(1, hours, use * DAY_HOURS), on_demand, is_sustained=is_sustained)

    if not wins(Decimal(1)):
        return None
    if not is_sustained:
        return committed / on_demand
    low, high = Decimal(0), Decimal(1)
    while high - low > Decimal("1e-7"):
        low, high = (low, middle) if wins(middle := (low + high) / 2) else (middle, high)
    return high


def settled(amount: Decimal) -> Decimal:
    """The amount without the noise that a third of an hour leaves in its last digits, which would round a half down."""
    return Context(prec=22).plus(amount)


def cents(amount: Decimal) -> Decimal:
    return settled(amount).quantize(Decimal("0.01"), ROUND_HALF_UP)


def _days(hours: int) -> str:
    return counted(hours, "hour") if hours % 24 else counted(hours // 24, "day")
