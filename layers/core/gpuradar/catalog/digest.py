"""What a period did to the matching offers: best prices, moves, stock and failing clouds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from gpuradar.catalog import layout
from gpuradar.catalog.diff import Changed
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.manifest import decode, is_time
from gpuradar.catalog.series.reader import Series
from gpuradar.catalog.series.updates import Scope, Update
from gpuradar.catalog.side.reader import SideFiles
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import with_times, worth_reading
from gpuradar.offers.best import best_deal, cheapest_per, sets_best_price
from gpuradar.offers.filters import ON_PLACE, Filter
from gpuradar.offers.offer import Offer, unit_price
from gpuradar.terms.discounts import NO_DISCOUNTS, Discounts

MOST_WALKED = 50  # versions that the series lacks. Only stock that came and went between the others is missed.

_CEILINGS = ("max_price", "max_price_per_gpu")
_CHANGING = (*_CEILINGS, "min_price", "min_price_per_gpu", "availability", "max_interruption")

Model = tuple[str, float, bool]  # the card's name and memory, and whether it is spot


class Best(NamedTuple):
    """A model's lowest price per GPU at each end of the period. None where none could be had."""

    before: Offer | None
    after: Offer | None
    offers: int  # that count towards it now

    @property
    def offer(self) -> Offer:
        offer = self.after or self.before
        assert offer is not None
        return offer

    @property
    def change(self) -> Decimal | None:
        return unit_price(self.after) / unit_price(self.before) - 1 if self.before and self.after else None


class Failing(NamedTuple):
    provider: str
    failures: int  # in a row; 0 if only some regions fail
    last_success: datetime | None
    regions: list[str]


@dataclass
class Summary:
    """Earlier prices are at today's exchange rates, so that a change holds no move of a currency.

    The offers are as paid, at both ends under today's `discounts`.
    """

    since: datetime  # later than was asked for, if the catalog is younger
    until: datetime
    best: list[Best] = field(default_factory=list)  # by model
    moves: list[Changed] = field(default_factory=list)  # the largest first
    came: list[Offer] = field(default_factory=list)  # into stock; these three are cheapest first
    left: list[Offer] = field(default_factory=list)
    passed: list[Offer] = field(default_factory=list)  # in stock at some time, and at neither end
    failing: list[Failing] = field(default_factory=list)
    discounts: Discounts = NO_DISCOUNTS


def summarize(
    source: Source, wanted: Filter, since: datetime, now: datetime, discounts: Discounts = NO_DISCOUNTS
) -> Summary:
    """The period from `since` to the latest version. A cloud that was first read in it counts from that reading."""
    latest = source.latest()
    wanted = wanted.with_bands(SideFiles(source, latest["providers"]).interruption_of)
    series, watched = Series(source), wanted.without(*_CHANGING)
    listed = with_times(source, latest)
    times = worth_reading(listed, since, lambda name, kind: kind == "gpu" and wanted.covers(name), None)
    first, *later = times
    versions = [first, *filter(series.segment_of, later[:-MOST_WALKED]), *later[-MOST_WALKED:]]
    ends = _Ends(watched)
    for update in series.replay(versions, Scope(watched, wanted.models, details=True)):
        ends.take(update)
    before, after, first_seen, stocked = ({key: discounts.paid(o) for key, o in side.items()} for side in ends.result())

    at_any_stock = wanted.without("availability")
    pairs = (Changed(first_seen[key], offer) for key, offer in after.items() if offer.availability != "unavailable")
    moves = [pair for pair in pairs if pair.before.price != pair.after.price and any(map(wanted, pair))]
    was, now_is = ({key for key, offer in side.items() if _in_stock(offer)} for side in (before, after))
    # Stock that is no longer known, or was not known before, has neither left nor come.
    news = {key for key in stocked if all(_is_known(side.get(key)) for side in (before, after))}
    came, left, passed = (
        sorted(filter(at_any_stock, (stocked[key] for key in keys)), key=best_deal)
        for keys in ((news & now_is) - was, (news & was) - now_is, news - was - now_is)
    )
    return Summary(
        since=min(max(since, times[first]), now),
        until=now,
        best=_best(before.values(), after.values(), wanted),
        moves=sorted(moves, key=lambda pair: (-abs(pair.price_change), best_deal(pair.after))),
        came=came,
        left=left,
        passed=passed,
        failing=failing(source, wanted),
        discounts=discounts,
    )


def best_now(offers: Iterable[Offer]) -> list[Best]:
    """Each model's best price, with no past."""
    return _best((), offers, Filter())


def failing(source: Source, wanted: Filter) -> list[Failing]:
    """The clouds whose last reading failed, wholly or in a region that matters. None if the status is lost."""
    found = []
    with suppress(CatalogError, KeyError, TypeError, AttributeError):
        for name, status in sorted((source.document(layout.STATUS, decode) or {})["providers"].items()):
            regions = [region for region, health in status["regions"].items() if health["failures"]]
            regions = [] if status["failures"] else list(_matching(wanted, name, regions))
            if wanted.covers(name) and (status["failures"] or regions):
                seen = datetime.fromisoformat(status["last_success"]) if is_time(status["last_success"]) else None
                found.append(Failing(name, int(status["failures"]), seen, regions))
    return found


class _Ends:
    """Follows the updates, and keeps the offers at each end of the period."""

    def __init__(self, watched: Filter) -> None:
        self._watched = watched
        self._providers: dict[str, bool] = {}  # whether each that has been met is still there
        self._collected: set[str] = set()
        self._before: dict[str, Offer] = {}
        self._after: dict[str, Offer] = {}
        self._first: dict[str, Offer] = {}  # each offer as it was first seen
        self._stocked: dict[str, Offer] = {}  # each offer as it last was in stock

    def take(self, update: Update) -> None:
        met = set(self._collected)
        # A backfill has only spot prices, so the first collection still brings the others' baseline.
        self._collected |= {name for name, at in update.collections.items() if at and not layout.is_backfilled(at)}
        if update.whole:
            self._providers = dict.fromkeys(self._providers, False)
        self._providers |= {name: bool(version) for name, version in update.collections.items()}
        for key, offer in update.offers(self._after).items():
            if not (offer and offer.has_accelerator and self._watched(offer)):
                self._after.pop(key, None)
                continue
            self._after[key] = offer
            first = self._first.setdefault(key, offer)
            if _hardware(first) != _hardware(offer):  # our reading of it changed, so its past says nothing
                self._first[key] = offer
                self._before |= {key: offer} if key in self._before else {}
            if offer.provider not in met:
                self._before.setdefault(key, offer)
            if _in_stock(offer):
                self._stocked[key] = offer

    def result(self) -> Iterator[dict[str, Offer]]:
        """The offers before and after, and each as first seen and as last in stock. A cloud that left has none."""
        converted = {offer.currency: offer for offer in self._after.values() if offer.native_price}

        def today(key: str, offer: Offer) -> Offer:
            like = self._after.get(key) or converted.get(offer.currency)
            if not (offer.native_price and like and like.native_price):
                return offer
            return offer._replace(price=offer.native_price * like.price / like.native_price)

        for side in (self._before, self._after, self._first, self._stocked):
            yield {key: today(key, offer) for key, offer in side.items() if self._providers.get(offer.provider, True)}


def _best(before: Iterable[Offer], after: Iterable[Offer], wanted: Filter) -> list[Best]:
    earlier = sorted(filter(sets_best_price, before), key=best_deal)
    counting = sorted(filter(sets_best_price, wanted.select(after)), key=best_deal)
    # A price that has come down under a limit has a change to show.
    old, new = cheapest_per(wanted.without(*_CEILINGS).select(earlier), _model), cheapest_per(counting, _model)
    counts = Counter(map(_model, counting))
    models = new.keys() | {model for model, offer in old.items() if wanted(offer)}
    return [Best(old.get(model), new.get(model), counts[model]) for model in sorted(models)]


def _matching(wanted: Filter, provider: str, regions: list[str]) -> Iterator[str]:
    tests = [test for name, test in wanted.tests.items() if name in ON_PLACE]
    return (name for name in sorted(regions) if all(test(Offer(provider, "", name, Decimal(1))) for test in tests))


def _model(offer: Offer) -> Model:
    return offer.gpu_name or "", offer.gpu_memory or 0, offer.spot


def _hardware(offer: Offer) -> object:
    return offer.gpu_name, offer.gpu_memory, offer.gpu_count, offer.currency


def _in_stock(offer: Offer) -> bool:
    return offer.availability == "available"


def _is_known(offer: Offer | None) -> bool:
    return offer is None or offer.availability != "unknown"
