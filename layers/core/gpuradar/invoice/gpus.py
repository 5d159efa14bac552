"""Which service unit a GPU is billed in: NERC's mapping, and the user's additions to it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Annotated, NamedTuple, TypeVar

from pydantic import BaseModel, PlainValidator, StringConstraints

from gpuradar.errors import InputError
from gpuradar.inputs.spelling import fold, quoted
from gpuradar.inputs.values import number, percent
from gpuradar.invoice import nerc, resources
from gpuradar.invoice.rates import Rates
from gpuradar.invoice.usage import GpuRequest
from gpuradar.offers.names import identify, stated

_Name = Annotated[str, StringConstraints(min_length=1)]
NodeMap = dict[str, _Name]  # node: product label
Value = TypeVar("Value")

# The resources of HAMi and Volcano, whose amounts are for each GPU. Other schedulers' units differ by cluster.
_CORES_PERCENT = ("gpucores", "vgpu cores")
_MEMORY_PERCENT = ("gpumem percentage", "vgpu memory percentage")
_MEMORY_MIB = ("gpumem", "vgpu memory")
_OTHER_MAKER = re.compile(r"\b(amd|intel|habana|huawei|amazon|google|cambricon|hygon)[._]")


class BilledGpu(NamedTuple):
    """The product behind one requested GPU, and the service unit that bills it."""

    product: str
    unit: str
    share: Fraction = Fraction(1)  # of one of the unit's GPUs
    cards: Fraction | None = Fraction(1)  # of a physical card; None for a slice of unstated size
    is_shared: bool = False  # by time or by a scheduler's limits, and not by MIG


def _slice(value: object) -> Fraction | str:
    """A fraction of the card, or the name of a unit of its own."""
    if isinstance(value, str) and value[:1].isalpha():
        return value
    return _part(value, ", or name a service unit")


def _part(value: object, alternative: str = "") -> Fraction:
    if isinstance(value, str) and (parts := re.fullmatch(r"(\d{1,6}) ?/ ?([1-9]\d{0,5})", value)):
        share = Fraction(int(parts[1]), int(parts[2]))
    else:
        share = Fraction(percent(value) if str(value).endswith("%") else number(value))
    if not 0 < share <= 1:
        raise InputError(f"{quoted(value)} is not a part of one card. Write it like 1/7{alternative}.")
    return share


class GpuTypes(BaseModel, extra="forbid", arbitrary_types_allowed=True):
    products: dict[str, _Name] = {}  # product label: unit
    resources: dict[str, _Name] = {}  # a VM's resource: product label
    mig: dict[str, dict[str, Annotated[Fraction | str, PlainValidator(_slice)]]] = {}  # product label: profile: size
    shared: dict[str, Annotated[Fraction, PlainValidator(lambda value: _part(value))]] = {}  # product or resource: part
    not_gpus: list[_Name] = []  # resources

    def kind_of(self, resource: str) -> str:
        """What a resource is: by the user's word, or else by its name."""
        if _find(dict.fromkeys(self.not_gpus, True), resource):
            return resources.OTHER
        if _find(nerc.RESOURCES | self.resources, resource):
            return resources.GPU
        return resources.kind_of(resource)

    def hardware(self, request: GpuRequest, parts: Sequence[GpuRequest], rates: Rates) -> BilledGpu:
        """What one of the requested GPUs is. `parts` are the pod's requests for a part of each."""
        resource = request.resource
        if passed_through := _find(nerc.RESOURCES | self.resources, resource):
            product, is_whole = passed_through, True
        else:
            # NVIDIA's `mixed` strategy puts a slice's profile in the resource, and `single` in the product.
            product, _, profile = request.product.partition("-MIG-")
            if profile := resources.words(resource).partition("mig ")[2] or profile:
                return self._mig(product, profile, rates)
            if _OTHER_MAKER.search(resource.lower()) and identify(product).vendor == "nvidia":
                return BilledGpu(product, nerc.UNKNOWN_GPU, cards=None)  # the label is that of the node's other cards
            is_whole = not resource or resources.is_whole_card(resource)
        card = re.sub(r"(?i)[-_ ]shared$", "", product)
        share = _find(self.shared, product) or _find(self.shared, resource)
        if share or parts:
            return self._shared(card, _share(parts, card) or share, rates)
        unit = self._unit(product, rates) if is_whole else None
        if not unit and (card != product or resources.is_shared(resource)):
            return self._shared(product, None, rates)
        return BilledGpu(product, unit or nerc.UNKNOWN_GPU, cards=Fraction(1) if is_whole else None)

    def _shared(self, product: str, share: Fraction | None, rates: Rates) -> BilledGpu:
        if share and (unit := self._unit(product, rates)):
            return BilledGpu(product, unit, share, share, is_shared=True)
        return BilledGpu(product, nerc.UNKNOWN_GPU, cards=share, is_shared=True)

    def _mig(self, product: str, profile: str, rates: Rates) -> BilledGpu:
        sizes = {
            _key(name).rpartition("mig")[2]: size
            for card, profiles in self.mig.items()
            for name, size in profiles.items()
            if fold(card) == fold(product)
        }
        size = sizes.get(_key(profile))
        if isinstance(size, str):
            return BilledGpu(product, size, cards=None)
        if size and (unit := self._unit(product, rates)):
            return BilledGpu(product, unit, size, size)
        return BilledGpu(product, nerc.UNKNOWN_MIG, cards=size)

    def _unit(self, product: str, rates: Rates) -> str | None:
        products = nerc.PRODUCTS | self.products
        if unit := _find(products, product):
            return unit
        # `NVIDIA-H200` finds `GPUH200` by itself, but an 80 GB A100 must not take the 40 GB card's unit.
        card = None if "shared" in product.lower() else stated(product)
        if card and (unit := f"GPU{card.name}") not in products.values() and rates.mentions(unit):
            return unit
        return None


def _share(parts: Sequence[GpuRequest], product: str) -> Fraction | None:
    """The larger of a pod's parts of a card's cores and of its memory, or None if that cannot be told."""
    cores, memory = [], []
    for part in parts:
        name, amount = resources.words(part.resource), Fraction(part.amount)
        if name in _CORES_PERCENT:
            cores.append(amount / 100)
        elif name in _MEMORY_PERCENT:
            memory.append(amount / 100)
        elif name in _MEMORY_MIB and (gigabytes := identify(product).memory):
            memory.append(amount / Fraction(gigabytes * 1024))
        else:
            return None
    # With no limit on memory, HAMi gives the pod all of it. A pod's containers add up, so a sum may be over 100%.
    return min(max(cores + (memory or [Fraction(1)])), Fraction(1)) if parts else None


def _key(name: str) -> str:
    """A name in the form that kube-state-metrics' spelling, `nvidia_com_gpu`, has too."""
    return re.sub(r"[./+]", "", fold(name))


def _find(mapping: Mapping[str, Value], name: str) -> Value | None:
    return {_key(key): value for key, value in mapping.items()}.get(_key(name))
