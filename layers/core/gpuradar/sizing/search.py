"""The offers that a model fits on or, when there is none, why."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Literal, NamedTuple, Unpack

from gpuradar import wording
from gpuradar.catalog.reader import Catalog
from gpuradar.errors import InputError
from gpuradar.inputs import values
from gpuradar.offers.filters import Filter, Filters
from gpuradar.offers.offer import Offer, cheapest_first
from gpuradar.sizing.model import Model
from gpuradar.sizing.placement import Obstacle, Placement, Placer, is_weight_only, runs
from gpuradar.sizing.quantities import gib
from gpuradar.sizing.workload import Need, Workload, need
from gpuradar.terms.discounts import NO_DISCOUNTS, Discounts

Reason = Literal["budget", "stock", "dtype", "filters", "size", "catalog"]


class _Miss(NamedTuple):
    reason: Reason
    message: str
    nearest: Placement | None


@dataclass(frozen=True)
class Fit:
    model: Model
    workload: Workload
    offers: list[Placement]  # cheapest first
    left_out: dict[Obstacle, int]  # of the offers that pass the filters
    reason: Reason | None = None  # this and the next two are set only when there are no offers
    message: str | None = None
    nearest: Placement | None = None
    clusters: list[Placement] = field(default_factory=list)  # machines on a fabric, if no one holds it; cheapest first

    @property
    def best(self) -> Placement | None:
        return self.offers[0] if self.offers else self.nearest

    @property
    def need(self) -> Need:
        """The memory needed on the cheapest offer, or on the nearest. It grows a little with the number of GPUs."""
        return self.best.need if self.best else need(self.model, self.workload).times(self.workload.workers)

    @property
    def notes(self) -> list[str]:
        limit, notes = self.model.architecture.max_context, list(self.model.notes)
        if limit and self.workload.tokens(self.model) > limit:
            notes.append(f"The context is longer than the {limit:,} tokens that config.json allows.")
        best = self.clusters[0] if self.clusters else self.best
        once = need(self.model, self.workload).kv_cache * self.workload.workers
        if best and best.need.kv_cache > once * 1.01:
            notes.append(
                f"One copy of the KV cache is {gib(once)}. The sum has {gib(best.need.kv_cache)}, since GPUs "
                "each keep a copy of a head or a latent vector that they cannot divide."
            )
        dtype, shown = self.model.dtype, [each.offer for each in self.offers or self.clusters]
        if dtype and (older := sorted({each.gpu_name or "" for each in shown if is_weight_only(each, dtype)})):
            notes.append(
                f"On {wording.first_few(older, 6)}, {dtype.name} weights run through weight-only kernels, as in vLLM: "
                "the memory is as shown, but the arithmetic is in 16 bits, and not every server has them."
            )
        return notes

    def to_json(self, limit: int | None = None) -> dict[str, object]:
        document: dict[str, object] = {"offers": [each.to_json() for each in self.offers[:limit]]}
        if self.reason:
            nearest = self.nearest.to_json() if self.nearest else None
            document |= {"reason": self.reason, "message": self.message, "nearest": nearest}
            document["clusters"] = [each.to_json() for each in self.clusters[:limit]]
        return document | {
            "needs": self.need.to_json(),
            "model": self.model.to_json(),
            "workload": asdict(self.workload) | {"context": self.workload.tokens(self.model)},
            "left_out": self.left_out,
            "notes": self.notes,
        }


class _Sorting:
    """The offers that fit, and the others by their first obstacle."""

    def __init__(
        self, model: Model, workload: Workload, filters: Filters, offers: Iterable[Offer], discounts: Discounts
    ) -> None:
        """`offers` are as paid."""
        placer = Placer(model, workload, named_cards=bool(filters.get("gpu_name") or filters.get("gpu_vendor")))
        self._placer, self._dtype, self._any_stock = placer, model.dtype, bool(filters.get("availability"))
        self.fitting: list[Placement] = []
        self.refused: dict[Obstacle, list[Placement]] = defaultdict(list)
        self.counts: Counter[Obstacle] = Counter()
        for offer in sorted(offers, key=cheapest_first):
            if offer.has_accelerator == workload.cpu:
                continue
            placed = placer.place(discounts.listed(offer))
            if discounts and isinstance(placed, Placement):
                placed = placed._replace(your_price=offer.price)
            if not isinstance(placed, Placement):
                self.counts[placed] += 1
            elif not placed.fits:
                self._refuse("too_small", placed)
            elif not runs(offer, model.dtype):
                self._refuse("too_old", placed)
            elif self._sold_out(offer):
                self._refuse("sold_out", placed)
            else:
                self.fitting.append(placed)

    @cached_property
    def clusters(self) -> list[Placement]:
        """The offers that are too small alone but hold the model over their fabric, cheapest first."""
        usable = (p for p in self.refused["too_small"] if runs(p.offer, self._dtype) and not self._sold_out(p.offer))
        return sorted(filter(None, map(self._placer.join, usable)), key=lambda placed: placed.hourly)

    def _sold_out(self, offer: Offer) -> bool:
        return offer.availability == "unavailable" and not self._any_stock

    def _refuse(self, obstacle: Obstacle, placed: Placement) -> None:
        self.refused[obstacle].append(placed)
        self.counts[obstacle] += 1


def fit(
    catalog: Catalog,
    model: Model,
    workload: Workload | None = None,
    *,
    budget: Decimal | float | str | None = None,
    discounts: Discounts = NO_DISCOUNTS,
    **filters: Unpack[Filters],
) -> Fit:
    """The offers that the model fits on. `budget` is USD an hour a machine; the filters are `Catalog.query`'s.

    The order, the budget and limits on price go by what is paid after `discounts`.
    """
    workload = workload or Workload()
    need(model, workload)  # an impossible task is refused whatever the catalog holds
    limit = min((_budget(each) for each in (budget, filters.pop("max_price", None)) if each is not None), default=None)
    if workload.cpu and Filter(**filters).needs_accelerator:
        raise InputError("the CPU mode lists machines with no GPU, so it takes no filter on GPUs")
    paid = discounts.select(lambda asked: catalog.query(**asked), filters)
    found = _Sorting(model, workload, filters, paid, discounts)
    offers = [each for each in found.fitting if limit is None or each.paid.price <= limit]
    found.counts["over_budget"] = len(found.fitting) - len(offers)
    if offers:
        return Fit(model, workload, offers, dict(+found.counts))
    miss = _held_back(found, model, limit) or _blame(catalog, model, workload, filters, found, discounts)
    clusters = [each for each in found.clusters if limit is None or each.hourly <= limit]
    message = miss.message
    if found.clusters and miss.reason == "size":
        over = "" if clusters else " That is over the budget."
        message = f"No one machine has the size. It takes {_joined(found.clusters[0])}.{over}"
    elif clusters:
        message += f" Or it takes {_joined(clusters[0])}."
    return Fit(model, workload, [], dict(+found.counts), miss.reason, message, miss.nearest, clusters)


def _budget(value: object) -> Decimal:
    amount = values.money(value)
    if amount <= 0:
        raise InputError("the budget has to be above 0. Leave it out for no limit.")
    return amount


def _held_back(found: _Sorting, model: Model, limit: Decimal | None) -> _Miss | None:
    """Why offers with enough memory were left out: budget, stock or dtype. None if no offer has enough."""
    sold_out, too_old = found.refused["sold_out"], found.refused["too_old"]
    if found.fitting and limit:
        nearest = found.fitting[0]
        message = f"Nothing fits within the budget of {wording.money(limit)} an hour. The cheapest that fits is"
        also = f" {_named(sold_out[0])} is sold out." if sold_out and sold_out[0].paid.price <= limit else ""
        return _Miss("budget", f"{message} {_named(nearest)}.{also}", nearest)
    if sold_out:
        return _Miss("stock", f"Every offer that fits is sold out. The cheapest is {_named(sold_out[0])}.", sold_out[0])
    if too_old and model.dtype:
        message = f"The cards that have the memory cannot run {model.dtype.name}. With another --dtype, the nearest is"
        return _Miss("dtype", f"{message} {_named(too_old[0])}.", too_old[0])
    return None


def _blame(
    catalog: Catalog, model: Model, workload: Workload, filters: Filters, found: _Sorting, discounts: Discounts
) -> _Miss:
    """Why nothing fits: the filters, if the model fits without them, and otherwise its size."""
    tests = Filter(**filters).tests
    if not tests:
        return _too_large(found)
    anywhere = _Sorting(model, workload, {}, map(discounts.paid, catalog.query()), discounts)
    if not anywhere.fitting:
        miss = _held_back(anywhere, model, None) or _too_large(anywhere)
        if miss.reason == "size" and anywhere.clusters:
            outside = f"No one machine has the size. Without the filters, it takes {_joined(anywhere.clusters[0])}."
            return miss._replace(message=outside)
        return miss

    def failed(placed: Placement) -> list[str]:
        return [name for name, test in tests.items() if not test(placed.paid)]

    nearest = min(anywhere.fitting, key=lambda placed: len(failed(placed)))
    largest = _too_large(found).nearest
    why = f" has the size: the largest {_shortfall(largest)}" if largest else " can run the model"
    message = f"No offer that passes the filters{why}. Without {' and '.join(failed(nearest))}, the cheapest is"
    return _Miss("filters", f"{message} {_named(nearest)}.", nearest)


def _too_large(found: _Sorting) -> _Miss:
    if not found.refused["too_small"]:
        return _Miss("catalog", "The catalog has no machine of this kind whose memory is known.", None)
    nearest = min(found.refused["too_small"], key=lambda placed: placed.load)
    message = f"The size is too large for any one machine, at any price. The nearest is {_named(nearest)}, which"
    return _Miss("size", f"{message} {_shortfall(nearest)}.", nearest)


def _shortfall(placed: Placement) -> str:
    text = f"has {gib(placed.capacity)} of the {gib(placed.load * placed.capacity)} needed"
    if placed.gpus_used < (placed.offer.gpu_count or 0):
        text += f", on the {wording.gpu_count(placed.gpus_used)} of its GPUs that the model can be split over"
    return text


def _joined(placed: Placement) -> str:
    total = wording.money(placed.hourly)
    return f"{placed.machines} machines joined by {placed.offer.fabric}, {total} an hour in all: each {_named(placed)}"


def _named(placed: Placement) -> str:
    offer = placed.offer
    details = f"{wording.hardware(offer)}, {wording.place(offer)}, {offer.market}"
    price = f"{wording.money(placed.paid.price)} an hour"
    if placed.paid.price != offer.price:
        price = f"your price of {price} (list {wording.money(offer.price)})"
    return f"{offer.provider} {wording.instance(offer)} ({details}) at {price}"
