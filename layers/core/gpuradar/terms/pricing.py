"""The options that one offer, with its terms and blocks, gives a job."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from math import ceil

from gpuradar.offers.offer import Offer
from gpuradar.terms import sustained
from gpuradar.terms.capacity import Block
from gpuradar.terms.discounts import NO_DISCOUNTS, Discounts
from gpuradar.terms.job import Job, break_even, broken_limit, by_the_hour, machines_for, paid_hours
from gpuradar.terms.option import Option
from gpuradar.terms.term import Purchase, Term


class Pricing:
    """An offer of whole cards and its terms, priced for one job. One with a price of 0 is not sold by the hour."""

    def __init__(self, job: Job, offer: Offer, terms: Sequence[Term] = (), discounts: Discounts = NO_DISCOUNTS) -> None:
        self._job, self._offer, self._discounts = job, offer, discounts
        self._terms = [term for term in terms if term.plan != sustained.PLAN]
        self._sustained = next((term for term in terms if term.plan == sustained.PLAN), None)
        self._is_sustained = self._sustained is not None
        self._machines = machines_for(job, offer.gpu_count) or 0

    def options(self, now: datetime) -> list[Option]:
        """By the hour, and under each term whose limits the job fits."""
        job, offer, machines = self._job, self._offer, self._machines
        cost = machines * by_the_hour(job, offer.price, is_sustained=self._is_sustained)
        hourly = self._option("spot" if offer.spot else "on-demand", machines, job.used_hours, cost)
        planned = [self._under(term) for term in self._terms if not broken_limit(job, term, machines, now)]
        return [hourly._replace(under=self._sustained), *planned] if offer.price else planned

    def unfit(self, now: datetime) -> list[tuple[Term, str]]:
        """The terms that `options` leaves out, and why."""
        return [(term, why) for term in self._terms if (why := broken_limit(self._job, term, self._machines, now))]

    def misfit(self, block: Block, now: datetime) -> str | None:
        """Why a block will not do, or None if it will. One that begins early is paid for, but used from the start."""
        if block.start < now:
            return "its start has passed"
        if block.machines < self._machines:
            return "it has too few machines"
        if block.hours < self._job.hours:
            return "it is shorter than the job"
        if self._job.start and block.end - self._job.start < timedelta(hours=float(self._job.hours)):
            return "it ends too early"
        return None if block.total or self._calendar else "its price is not known"

    def in_block(self, block: Block) -> Option:
        """For a block that is no misfit."""
        term = self._calendar
        cost = block.total or block.machines * block.hours * (term.hourly if term else 0)
        option = self._option("capacity-block", block.machines, block.hours, cost)
        return self._binding(option)._replace(
            under=None if block.total else term,
            list_upfront=block.total or Decimal(0),
            block=block,
            as_of=block.read_at,
        )

    @property
    def _calendar(self) -> Term | None:
        return next((term for term in self._terms if term.purchase == "capacity-block"), None)

    def _under(self, term: Term) -> Option:
        machines, hours = self._machines, paid_hours(self._job, term)
        option = self._option(term.purchase, machines, hours, machines * hours * term.hourly)
        upfront = machines * term.upfront * (ceil(hours / term.hours) if term.hours else 1)
        option = option._replace(under=term, list_upfront=upfront)
        return self._binding(option) if option.is_binding else option

    def _binding(self, option: Option) -> Option:
        """The option with its break-even use. A machine that is not sold on demand has none."""
        if not self._offer.price:
            return option
        on_demand = self._offer.price * (1 - self._discounts.share(self._offer))
        hourly = option.hourly * option.machines / self._machines
        return option._replace(break_even=break_even(hourly, on_demand, option.hours, is_sustained=self._is_sustained))

    def _option(self, purchase: Purchase, machines: int, hours: Decimal, cost: Decimal) -> Option:
        spare = machines * int(self._offer.gpu_count or 0) - self._job.gpus
        return Option(self._offer, purchase, machines, spare, hours, cost, self._discounts.share(self._offer, purchase))
