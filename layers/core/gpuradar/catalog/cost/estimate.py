"""Gathers the ways to buy a job's machines from one version of a catalog."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from gpuradar.catalog.capacity import read_facts
from gpuradar.catalog.cost import gaps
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
from gpuradar.terms.capacity import Block, Fact, Quota, Score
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
        self._facts: dict[tuple[str, str, str], list[Fact]] = defaultdict(list)
        for fact in read_facts(source):
            if catalog.as_of is None or fact.read_at <= catalog.as_of:
                self._facts[_machine(fact)].append(fact)
        self._unfit: list[tuple[Term, str]] = []
        self._misfits: list[tuple[Block, str]] = []

    def estimate(self, filters: Filters, ways: Iterable[str] = PURCHASES) -> Estimate:
        given: dict[str, Any] = {name: value for name, value in filters.items() if value is not None}
        own = {name: given.pop(name) for name in _OF_AN_OPTION if name in given}
        spot = True if "max_interruption" in given else given.get("spot")
        listed = self._select(given) if spot else self._with_stand_ins(given)
        offers = [offer for offer in listed if machines_for(self._job, offer.gpu_count)]
        blocks = [] if spot else list(self._in_blocks(offers, given))
        booked = {_machine(option) for option in blocks}
        priced = (option for offer in offers for option in self._options(offer))
        found = [*blocks, *(o for o in priced if o.purchase != "capacity-block" or _machine(o) not in booked)]

        within, ways = Filter(**own), set(ways)
        options = sorted((o for o in found if o.purchase in ways and within(_as_bought(o))), key=lowest_total)
        notes = [
            *([] if options else gaps.none_left(listed, found, own, ways)),
            *gaps.left_out(self._unfit, self._misfits if "capacity-block" in ways else [], ways),
            *gaps.unknown(self._catalog, offers, options, ways, self._now),
            *gaps.not_collected(self._catalog, Filter(**given)),
        ]
        return Estimate(self._job, filters, options, notes, self._catalog.version, not (listed or found))

    def _select(self, filters: Mapping[str, Any]) -> list[Offer]:
        found = self._catalog.select(Filter(**{"min_gpu_count": 1e-6, **filters}))
        return [offer for offer in found if offer.has_accelerator]

    def _with_stand_ins(self, filters: Mapping[str, Any]) -> list[Offer]:
        """The offers, and one with no price for each machine that has terms and is not sold on demand."""
        found = self._select({**filters, "spot": None})
        sold = {(_machine(offer), offer.variant) for offer in found if not offer.spot}
        others = (_unpriced(offer) for offer in found if (_machine(offer), offer.variant) not in sold)
        wanted = Filter(spot=filters.get("spot")).select(found)
        return wanted + [offer for offer in others if self._catalog.side.terms_of(offer)]

    def _pricing(self, offer: Offer) -> Pricing:
        return Pricing(self._job, offer, self._catalog.side.terms_of(offer), self._discounts)

    def _options(self, offer: Offer) -> Iterator[Option]:
        side, facts = self._catalog.side, self._facts.get(_machine(offer), [])
        pricing, band, checked_at = self._pricing(offer), side.interruption_of(offer), self._catalog.checked_at(offer)
        self._unfit += pricing.unfit(self._now)
        quota = next((fact for fact in facts if isinstance(fact, Quota) and fact.spot == offer.spot), None)
        for option in pricing.options(self._now):
            yield option._replace(
                as_of=side.date_of(option.under) if option.under and option.purchase != "on-demand" else checked_at,
                interruption=band.band if band else None,
                score=_score(facts, option) if offer.spot else None,
                quota=None if option.purchase in ("capacity-block", "flex-start") else quota,  # they have their own
            )

    def _in_blocks(self, offers: list[Offer], filters: Mapping[str, Any]) -> Iterator[Option]:
        blocks = [fact for facts in self._facts.values() for fact in facts if isinstance(fact, Block)]
        if not blocks:
            return
        on_demand = {_machine(offer): offer for offer in offers if not offer.spot}
        # Some machines are sold in a region only as blocks. Then any other offer tells what hardware they have.
        anywhere = self._select({name: value for name, value in filters.items() if name not in (*_PLACE, "spot")})
        types = {_machine(offer)[:2]: offer for offer in anywhere if machines_for(self._job, offer.gpu_count)}
        is_there = Filter(**{name: value for name, value in filters.items() if name in _PLACE})
        for block in blocks:
            if like := types.get(_machine(block)[:2]):
                unlisted = _unpriced(like._replace(region=block.region))
                offer = on_demand.get(_machine(block), unlisted)._replace(zone=block.zone)
                if not is_there(offer):
                    continue
                if why := (pricing := self._pricing(offer)).misfit(block, self._now):
                    self._misfits.append((block, why))
                else:
                    yield pricing.in_block(block)


def _as_lists(given: Mapping[str, Any], like: Mapping[str, Any]) -> Any:
    """The filters, with a list wherever `like` has one, so that the two can be joined."""
    names = [name for name, value in given.items() if value is not None and isinstance(like.get(name), list)]
    return {**given, **{name: [given[name]] if isinstance(given[name], str) else list(given[name]) for name in names}}


def _machine(thing: Offer | Option | Fact) -> tuple[str, str, str]:
    return thing.provider, thing.instance_name, thing.region


def _unpriced(offer: Offer) -> Offer:
    return offer._replace(spot=False, price=Decimal(0), availability="unknown")


def _as_bought(option: Option) -> Offer:
    return option.offer._replace(price=option.hourly, availability=option.availability)


def _score(facts: list[Fact], option: Option) -> Score | None:
    """The score for the nearest number of machines that is enough, or else for the most."""
    zone = option.offer.zone
    scores = (fact for fact in facts if isinstance(fact, Score) and (not zone or fact.zone in ("", zone)))
    return min(scores, key=lambda s: (s.machines < option.machines, abs(s.machines - option.machines)), default=None)
