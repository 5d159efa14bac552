"""Whether a machine can run a model, and how the workers lie on its GPUs."""

from __future__ import annotations

import math
from decimal import Decimal
from functools import cache
from typing import Literal, NamedTuple

from gpuradar.offers import accelerators
from gpuradar.offers.offer import Offer
from gpuradar.sizing.model import Model
from gpuradar.sizing.quantities import GIB, Dtype, table
from gpuradar.sizing.workload import Need, Workload, need, stage
from gpuradar.terms.discounts import your_prices

Obstacle = Literal["not_a_gpu", "unknown_specs", "too_small", "too_old", "sold_out", "over_budget"]

_MOST_GPUS = 1024  # for one worker
_MOST_MACHINES = 512


class Placement(NamedTuple):
    offer: Offer
    gpus_per_worker: float  # a fraction on part of a card, and 0 in the CPU mode
    gpus_used: float
    need: Need  # of all the workers
    capacity: float  # bytes, of the GPUs that are used
    load: float  # the share of the fullest GPU that is needed, headroom included
    your_price: Decimal | None = None  # set if there are any discounts; the offer keeps its list price
    machines: int = 1  # joined by the offer's fabric; the GPUs, need and capacity are those of them all

    @property
    def paid(self) -> Offer:
        return self.offer if self.your_price is None else self.offer._replace(price=self.your_price)

    @property
    def hourly(self) -> Decimal:
        """What all the machines cost, as paid."""
        return self.paid.price * self.machines

    @property
    def fits(self) -> bool:
        return self.load <= 1

    def to_json(self) -> dict[str, object]:
        yours = {} if self.your_price is None else your_prices(self.paid)
        joined = {"machines": self.machines, "hourly": float(self.hourly)} if self.machines > 1 else {}
        return self.offer.to_json() | {
            **yours,
            **joined,
            "gpus_per_worker": self.gpus_per_worker,
            "gpus_used": self.gpus_used,
            "needs": self.need.to_json(),
            "capacity": round(self.capacity / GIB, 4),
        }


class Placer:
    def __init__(self, model: Model, workload: Workload, *, named_cards: bool = False) -> None:
        """`named_cards` says that the user chose the accelerators, so that those which are not GPUs count too."""
        self._model, self._workload, self._named_cards = model, workload, named_cards
        self._need = cache(lambda gpus: need(model, workload, gpus))
        self._across = cache(self._fewest_machines)

    def place(self, offer: Offer) -> Placement | Obstacle:
        """The layout on the fewest GPUs that fits or, failing that, the one that comes nearest."""
        if self._workload.cpu:
            if not offer.memory:
                return "unknown_specs"
            needed = self._need(1).times(self._workload.workers)
            return Placement(offer, 0, 0, needed, offer.memory * GIB, needed.total / (offer.memory * GIB))
        kind = _kind(offer.gpu_name or "")
        if kind == "other" or (kind == "npu" and not self._named_cards):
            return "not_a_gpu"
        if not offer.gpu_count or not offer.gpu_memory or (kind is None and not self._named_cards):
            return "unknown_specs"
        share, cards = min(offer.gpu_count, 1), max(int(offer.gpu_count), 1)
        splits = filter(self._can_split, range(1, min(cards, _MOST_GPUS) + 1))
        layouts = [self._lay_out(offer, gpus, cards, share, offer.gpu_memory * share * GIB) for gpus in splits]
        return next((each for each in layouts if each.fits), None) or min(layouts, key=lambda each: each.load)

    def join(self, placed: Placement) -> Placement | None:
        """The fewest machines like one that is too small that hold the model over their fabric, if any do."""
        offer = placed.offer
        if not (offer.fabric and offer.gpu_memory and offer.gpu_count and offer.gpu_count >= 1):
            return None
        if not (found := self._across(min(int(offer.gpu_count), _MOST_GPUS), offer.gpu_memory * GIB)):
            return None
        return Placement(offer, *found[1:], placed.your_price, found[0])

    def _fewest_machines(self, cards: int, card_bytes: float) -> tuple[int, int, int, Need, float, float] | None:
        """The machines, then a placement's fields. Inference gives each machine whole layers; training shards all."""
        model, work = self._model, self._workload
        layers, inference = model.architecture.layers, work.task == "inference"
        gpus = max(filter(self._can_split, range(1, cards + 1)))
        groups = min(cards // gpus, work.workers)
        for machines in range(2, (min(layers, _MOST_MACHINES) if inference else _MOST_MACHINES) + 1):
            if inference:
                whole = stage(model, work, gpus, 1 / machines).times(machines)
                fullest = stage(model, work, gpus, math.ceil(layers / machines) / layers).total / gpus
            else:
                whole = self._need(gpus * machines)
                fullest = whole.total / gpus / machines
            if (load := math.ceil(work.workers / groups) * fullest / card_bytes) <= 1:
                used = groups * gpus * machines
                return machines, gpus * machines, used, whole.times(work.workers), used * card_bytes, load
        return None

    def _can_split(self, gpus: int) -> bool:
        return self._workload.task != "inference" or self._model.architecture.splits_over(gpus)

    def _lay_out(self, offer: Offer, gpus: int, cards: int, share: float, card_bytes: float) -> Placement:
        workers, one = self._workload.workers, self._need(gpus)
        groups = min(cards // gpus, workers)
        load = math.ceil(workers / groups) * one.total / gpus / card_bytes
        used = groups * gpus
        return Placement(offer, gpus * share, used * share, one.times(workers), used * card_bytes, load)


def runs(offer: Offer, dtype: Dtype | None) -> bool:
    """Whether the card is new enough for the dtype. One of which we know nothing is not ruled out."""
    if dtype is None or offer.gpu_name is None:
        return True
    known = accelerators.model(offer.gpu_name)
    if known and known.compute_capability:
        return known.compute_capability >= dtype.compute_capability
    row = _cards().get(offer.gpu_name.lower())
    return row is None or dtype.name in row["dtypes"].split()


def is_weight_only(offer: Offer, dtype: Dtype) -> bool:
    """Whether the card holds weights of this dtype without being able to compute in it."""
    known = accelerators.model(offer.gpu_name or "")
    return bool(known and known.compute_capability and known.compute_capability < dtype.native)


@cache
def _cards() -> dict[str, dict[str, str]]:
    return {row["name"].lower(): row for row in table("cards.csv")}


def _kind(name: str) -> str | None:
    if row := _cards().get(name.lower()):
        return row["kind"]
    known = accelerators.model(name)
    return "gpu" if known and known.vendor == "nvidia" else None
