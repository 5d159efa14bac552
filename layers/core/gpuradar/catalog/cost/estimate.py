"""Gathers the ways to buy a job's machines from one version of a catalog."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from gpuradar.catalog.cost import gaps
from gpuradar.catalog.cost.account import Account
from gpuradar.catalog.cost.text import assumptions
from gpuradar.catalog.series.updates import PRICE_BOUNDS
from gpuradar.clock import stamp, utcnow
from gpuradar.errors import InputError
from gpuradar.inputs import jobs
from gpuradar.inputs.spelling import did_you_mean, fold, quoted
from gpuradar.offers import words
from gpuradar.offers.filters import ON_PLACE, Filter, Filters
from gpuradar.offers.offer import Offer
from gpuradar.providers.registry import PROVIDERS
from gpuradar.terms.capacity import Block, place_of
from gpuradar.terms.discounts import Discounts
from gpuradar.terms.job import DAY_HOURS, Job, machines_for
from gpuradar.terms.option import Option
from gpuradar.terms.pricing import Pricing
from gpuradar.terms.ranking import lowest_total
from gpuradar.terms.term import Purchase, Term

if TYPE_CHECKING:
    from gpuradar.catalog.reader import Catalog
    from gpuradar.catalog.source import Source

PURCHASES: tuple[str, ...] = get_args(Purchase)

_OF_AN_OPTION = (*PRICE_BOUNDS, "availability")  # these filters hold for an option's own price and stock
_PLACE = (*ON_PLACE, "zone")


class Estimate(NamedTuple):
    job: Job
    filters: Filters  # those of its words, and the others
    options: list[Option]  # lowest total first
    notes: list[str]  # what was left out, and what is not known
    version: str
    nothing_matches: bool  # no offer passes the filters, so that it is they that need explaining

    def to_json(self) -> dict[str, object]:
        job = self.job
        times = {name: float(getattr(job, name)) for name in ("hours", "hours_per_day", "used_hours")}
        return {
            "job": {"gpus": job.gpus, **times, "start": job.start and stamp(job.start)},
            "version": self.version,
            "options": [option.to_json() for option in self.options],
            "assumptions": list(assumptions(job, self.options)),
            "notes": self.notes,
        }


def job_of(catalog: Catalog, request: jobs.Request, given: Filters, now: datetime) -> tuple[Job, Filters]:
    """The job that was asked about, and its filters: those among its words, and the given ones."""

    def read(text: str) -> Filters:
        try:
            return words.parse(text, PROVIDERS)
        except words.WordError:
            return words.parse(text, PROVIDERS, catalog.names())

    try:
        gpus, said = jobs.gpus(request.words, read)
        filters = words.combine(said, _as_lists(given, like=said))
    except ValueError as error:
        raise InputError(str(error)) from None
    per_day = DAY_HOURS if request.hours_per_day is None else jobs.hours_per_day(request.hours_per_day)
    start = None if request.start is None else jobs.start(request.start, now)
    return Job(gpus, jobs.length(request.length), per_day, start), filters


def purchases(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """The ways to buy that are named, or all."""
    names = {fold(name) + plural: name for name in PURCHASES for plural in ("", "s")}
    named = [given] if isinstance(given, str) else list(given or PURCHASES)
    if wrong := [word for word in named if fold(word) not in names]:
        hint = did_you_mean(wrong[0], PURCHASES) or f" Choose from: {', '.join(PURCHASES)}."
        raise InputError(f"{quoted(wrong[0])} is no way to buy.{hint}")
    return tuple(names[fold(word)] for word in named)


def moment_of(catalog: Catalog) -> datetime:
    """Now, or the moment that a pinned catalog stands at."""
    return min(catalog.as_of or utcnow(), utcnow())


class Gathering:
    """One job's search of one catalog."""

    def __init__(self, catalog: Catalog, source: Source, job: Job, discounts: Discounts, now: datetime) -> None:
        self._catalog, self._job, self._discounts, self._now = catalog, job, discounts, now
        self._account = Account(source, catalog.as_of, now)
        self._unfit: list[tuple[Term, str]] = []
        self._misfits: list[tuple[Block, str]] = []

    def estimate(self, filters: Filters, ways: Iterable[str] = PURCHASES) -> Estimate:
        given: dict[str, Any] = {name: value for name, value in filters.items() if value is not None}
        own = {name: given.pop(name) for name in _OF_AN_OPTION if name in given}
        spot = True if "max_interruption" in given else given.get("spot")
        listed = self._select(given) if spot else self._with_stand_ins(given)
        offers = [offer for offer in listed if machines_for(self._job, offer.gpu_count)]
        blocks = [] if spot else list(self._in_blocks(offers, given))
        booked = set(map(_booking, blocks))
        priced = (option for offer in offers for option in self._options(offer))
        found = [*blocks, *(o for o in priced if o.purchase != "capacity-block" or _booking(o) not in booked)]

        within, ways = Filter(**own), set(ways)
        options = sorted((o for o in found if o.purchase in ways and within(_as_bought(o))), key=lowest_total)
        notes = [
            *([] if options else gaps.none_left(listed, found, own, ways)),
            *gaps.left_out(self._unfit, self._misfits if "capacity-block" in ways else [], ways),
            *gaps.no_blocks(self._account.refusals(offers) if "capacity-block" in ways and not spot else []),
            *gaps.unknown(self._catalog, offers, options, ways, self._now),
            *gaps.capped(options),
            *gaps.not_collected(self._catalog, Filter(**given)),
        ]
        return Estimate(self._job, filters, options, notes, self._catalog.version, not (listed or found))

    def _select(self, filters: Mapping[str, Any]) -> list[Offer]:
        found = self._catalog.select(Filter(**{"min_gpu_count": 1e-6, **filters}))
        return [offer for offer in found if offer.has_accelerator]

    def _with_stand_ins(self, filters: Mapping[str, Any]) -> list[Offer]:
        """The offers, and one with no price for each machine that has terms and is not sold on demand."""
        found = self._select({**filters, "spot": None})
        sold = {place_of(offer) for offer in found if not offer.spot}
        others = (_unpriced(offer) for offer in found if place_of(offer) not in sold)
        wanted = Filter(spot=filters.get("spot")).select(found)
        return wanted + [offer for offer in others if self._catalog.side.terms_of(offer)]

    def _pricing(self, offer: Offer) -> Pricing:
        return Pricing(self._job, offer, self._catalog.side.terms_of(offer), self._discounts)

    def _options(self, offer: Offer) -> Iterator[Option]:
        side, pricing, checked_at = self._catalog.side, self._pricing(offer), self._catalog.checked_at(offer)
        band = side.interruption_of(offer)
        self._unfit += pricing.unfit(self._now)
        for option in pricing.options(self._now):
            as_of = side.date_of(option.under) if option.under and option.purchase != "on-demand" else checked_at
            yield self._account.added_to(option._replace(as_of=as_of, interruption=band.band if band else None))

    def _in_blocks(self, offers: list[Offer], filters: Mapping[str, Any]) -> Iterator[Option]:
        if not (blocks := self._account.blocks):
            return
        on_demand = {place_of(offer): offer for offer in offers if not offer.spot}
        # Some machines are sold in a region only as blocks. Then any other offer tells what hardware they have.
        anywhere = self._select({name: value for name, value in filters.items() if name not in (*_PLACE, "spot")})
        types = {
            (offer.provider, offer.instance_name, offer.variant): offer
            for offer in anywhere
            if machines_for(self._job, offer.gpu_count)
        }
        is_there = Filter(**{name: value for name, value in filters.items() if name in _PLACE})
        for block in blocks:
            if like := types.get((block.provider, block.instance_name, block.variant)):
                unlisted = _unpriced(like._replace(region=block.region))
                offer = on_demand.get(place_of(block), unlisted)._replace(zone=block.zone)
                if not is_there(offer):
                    continue
                if why := (pricing := self._pricing(offer)).misfit(block, self._now):
                    self._misfits.append((block, why))
                else:
                    yield self._account.added_to(pricing.in_block(block))


def _as_lists(given: Mapping[str, Any], like: Mapping[str, Any]) -> Any:
    """The filters, with a list wherever `like` has one, so that the two can be joined."""
    names = [name for name, value in given.items() if value is not None and isinstance(like.get(name), list)]
    return {**given, **{name: [given[name]] if isinstance(given[name], str) else list(given[name]) for name in names}}


def _booking(option: Option) -> object:
    """A slot that was found stands for the calendar's price only if it is of the same size."""
    return place_of(option.offer), option.machines, option.hours


def _unpriced(offer: Offer) -> Offer:
    return offer._replace(spot=False, price=Decimal(0), availability="unknown")


def _as_bought(option: Option) -> Offer:
    return option.offer._replace(price=option.hourly, availability=option.availability)
