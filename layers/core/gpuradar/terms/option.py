"""One way to buy the machines of a job."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from operator import attrgetter
from typing import NamedTuple

from gpuradar.clock import stamp
from gpuradar.offers.offer import Availability, Offer
from gpuradar.terms.capacity import Block, BlockQuota, Quota, Score
from gpuradar.terms.job import cents, settled
from gpuradar.terms.term import MONTH_HOURS, YEAR_HOURS, Purchase, Term

UNITS = {"y": YEAR_HOURS, "mo": MONTH_HOURS, "w": 168, "d": 24}


class PriceRange(NamedTuple):
    """The lowest and highest list price of a spot offer from `since` on."""

    low: Decimal
    high: Decimal
    since: datetime


class Option(NamedTuple):
    """A machine type in one place, bought in one way. Money is in USD."""

    offer: Offer  # as the catalog lists it; with a price of 0 where the machine is not sold on demand
    purchase: Purchase
    machines: int
    spare_gpus: int  # paid for, and not needed
    hours: Decimal  # that are paid for
    list_cost: Decimal  # of all the machines, before the discount and unrounded
    discount: Decimal = Decimal(0)  # the share that is taken off
    under: Term | None = None  # the term that sets its price
    list_upfront: Decimal = Decimal(0)
    break_even: Decimal | None = None  # the share of `hours` above which it beats on-demand; None if it never does
    block: Block | None = None
    score: Score | None = None
    quota: Quota | BlockQuota | None = None
    is_withheld: bool = False  # the cloud does not offer the machine to this account there
    interruption: str | None = None  # the cloud's own band
    price_range: PriceRange | None = None
    as_of: datetime | None = None  # when its price was read

    @property
    def provider(self) -> str:
        return self.offer.provider

    @property
    def instance_name(self) -> str:
        return self.offer.instance_name

    @property
    def region(self) -> str:
        return self.offer.region

    @property
    def plan(self) -> str:
        """The cloud's own name for it: standard, compute, calendar, sustained-use."""
        return self.under.plan if self.under else ""

    @property
    def term_hours(self) -> int:
        """The length of one term of a commitment, or 0."""
        return self.under.hours if self.under else 0

    @property
    def term(self) -> str | None:
        """1y, 3y, 6mo."""
        return length(self.term_hours) if self.term_hours else None

    @property
    def terms(self) -> int | None:
        """How many terms, one after the other, the job takes."""
        return int(self.hours / self.term_hours) if self.term_hours else None

    @property
    def total(self) -> Decimal:
        """All that would be paid, to the cent."""
        return self._paid(self.list_cost)

    @property
    def list_hourly(self) -> Decimal:
        return settled(self.list_cost / (self.machines * self.hours))

    @property
    def hourly(self) -> Decimal:
        """What one machine costs for each hour that is paid for."""
        return self.list_hourly * (1 - self.discount)

    @property
    def price_per_gpu(self) -> Decimal:
        return self.hourly / int(self.offer.gpu_count or 1)

    @property
    def upfront(self) -> Decimal:
        """The part of the total that is paid at the start of a term or block."""
        return self._paid(self.list_upfront)

    @property
    def total_range(self) -> tuple[Decimal, Decimal] | None:
        """The total at the lowest and at the highest price of `price_range`."""
        if self.price_range is None:
            return None
        hours = self.machines * self.hours
        return self._paid(self.price_range.low * hours), self._paid(self.price_range.high * hours)

    @property
    def is_binding(self) -> bool:
        """Whether it is paid for even while it is idle."""
        return bool(self.term_hours) or self.purchase == "capacity-block"

    @property
    def availability(self) -> Availability:
        """As an offer's. A block that is for sale is available, and on-demand stock says nothing of a queue's."""
        if self.is_withheld:
            return "unavailable"
        if self.purchase in ("capacity-block", "flex-start"):
            return "available" if self.block else "unknown"
        return self.offer.availability

    @property
    def is_joined(self) -> bool:
        """Whether all its GPUs are in one machine, or in machines with a fabric."""
        return self.machines == 1 or self.offer.fabric is not None

    @property
    def is_over_quota(self) -> bool:
        return self.quota is not None and self.quota.machines < self.machines

    def to_json(self) -> dict[str, object]:
        """The keys of `gpuradar cost --json`, which are also the columns of its CSV."""
        return {name: float(value) if isinstance(value, Decimal) else value for name, value in self.fields().items()}

    def fields(self) -> dict[str, object]:
        """The same as `to_json`, with money as exact decimals."""
        return {name: _cell(read(self)) for name, read in COLUMNS.items()}

    def _paid(self, listed: Decimal) -> Decimal:
        return cents(listed * (1 - self.discount))


def length(hours: Decimal | int) -> str:
    """Hours in the largest unit that divides them: 1y, 6mo, 3w, 10d, 36h."""
    unit, size = next(((unit, size) for unit, size in UNITS.items() if hours % size == 0), ("h", 1))
    return f"{round(Decimal(hours) / size, 2).normalize():f}{unit}"


def _cell(value: object) -> object:
    return stamp(value) if isinstance(value, datetime) else round(value, 10) if isinstance(value, Decimal) else value


def _same(names: str, of: str = "") -> dict[str, Callable[[Option], object]]:
    return {name: attrgetter(of + name) for name in names.split()}


# New ones go at the end, since a spreadsheet may read the CSV by position.
COLUMNS: dict[str, Callable[[Option], object]] = {
    **_same("provider instance_name region zone variant", "offer."),
    **_same("purchase term terms"),
    "plan": lambda option: option.plan or None,
    **_same("machines hourly total price_per_gpu hours upfront discount list_hourly"),
    "list_total": lambda option: cents(option.list_cost),
    "break_even": lambda option: option.break_even and round(option.break_even, 4),
    **_same("gpu_name gpu_count gpu_memory gpu_form fabric fabric_gbit_s country", "offer."),
    **_same("spare_gpus availability interruption"),
    "score": lambda option: option.score and option.score.text,
    "score_level": lambda option: option.score and option.score.level,
    "score_machines": lambda option: option.score and option.score.machines,
    "quota_machines": lambda option: option.quota and option.quota.machines,
    "start": lambda option: option.block and option.block.start,
    "end": lambda option: option.block and option.block.end,
    "total_low": lambda option: option.total_range and option.total_range[0],
    "total_high": lambda option: option.total_range and option.total_range[1],
    "range_since": lambda option: option.price_range and option.price_range.since,
    "checked_at": attrgetter("as_of"),
}
