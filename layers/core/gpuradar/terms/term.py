"""A way to buy a machine other than by the hour."""

from __future__ import annotations

from decimal import Decimal
from typing import Literal, NamedTuple

Purchase = Literal["on-demand", "spot", "reserved", "savings-plan", "committed", "capacity-block", "flex-start"]

MONTH_HOURS = 730
YEAR_HOURS = 12 * MONTH_HOURS


class Term(NamedTuple):
    """One machine's price under one plan.

    It belongs to the on-demand offers of that machine, region and variant, or to the spot offers of a machine that is
    not sold on demand, such as GCP's A3 Ultra.
    """

    provider: str
    instance_name: str
    region: str
    purchase: Purchase
    hours: int  # that are paid for, used or not; 0 where only the hours used are
    hourly: Decimal  # USD, with any upfront payment spread over `hours`
    plan: str = ""  # the cloud's own name for it: standard, convertible, compute, calendar, sustained-use
    variant: str = ""
    upfront: Decimal = Decimal(0)  # the part of the whole that is paid at the start
    least_hours: int | None = None  # of one job
    most_hours: int | None = None
