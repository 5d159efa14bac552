"""Which service unit a GPU is billed in: NERC's mapping, and the user's additions to it."""

from __future__ import annotations

import re
from fractions import Fraction
from typing import Annotated, NamedTuple

from pydantic import BaseModel, PlainValidator, StringConstraints

from gpuradar.errors import InputError
from gpuradar.inputs.spelling import fold, quoted
from gpuradar.inputs.values import number, percent
from gpuradar.invoice import nerc
from gpuradar.invoice.rates import Rates
from gpuradar.invoice.usage import GpuRequest
from gpuradar.offers.names import stated

_Name = Annotated[str, StringConstraints(min_length=1)]
NodeMap = dict[str, _Name]  # node: product label


class BilledGpu(NamedTuple):
    """The product behind one requested GPU, and the service unit that bills it."""

    product: str
    unit: str
    share: Fraction = Fraction(1)  # of one of the unit's GPUs
    cards: Fraction | None = Fraction(1)  # of a physical card; None for a slice of unstated size


def _slice(value: object) -> Fraction | str:
    """A fraction of the card, or the name of a unit of its own."""
    if isinstance(value, str) and value[:1].isalpha():
        return value
    if isinstance(value, str) and (parts := re.fullmatch(r"(\d{1,6}) ?/ ?([1-9]\d{0,5})", value)):
        share = Fraction(int(parts[1]), int(parts[2]))
    else:
        share = Fraction(percent(value) if str(value).endswith("%") else number(value))
    if not 0 < share <= 1:
        raise InputError(f"{quoted(value)} is not a part of one card. Write it like 1/7, or name a service unit.")
    return share


class GpuTypes(BaseModel, extra="forbid", arbitrary_types_allowed=True):
    products: dict[str, _Name] = {}  # product label: unit
    resources: dict[str, _Name] = {}  # a VM's resource: product label
    mig: dict[str, dict[str, Annotated[Fraction | str, PlainValidator(_slice)]]] = {}  # product label: profile: size

    def hardware(self, request: GpuRequest, rates: Rates) -> BilledGpu:
        # NVIDIA's `mixed` strategy puts a slice's profile in the resource, and `single` in the product.
        product, _, profile = request.product.partition("-MIG-")
        profile = request.resource.partition("/mig-")[2] or profile
        if passed_through := _find(nerc.RESOURCES | self.resources, request.resource):
            product = passed_through
        elif profile:
            return self._mig(product, profile, rates)
        elif request.resource and not request.resource.endswith("/gpu"):
            return BilledGpu(product, nerc.UNKNOWN_GPU, cards=None)
        return BilledGpu(product, self._unit(product, rates) or nerc.UNKNOWN_GPU)

    def _mig(self, product: str, profile: str, rates: Rates) -> BilledGpu:
        sizes = {
            fold(name).rpartition("mig")[2]: size
            for card, profiles in self.mig.items()
            for name, size in profiles.items()
            if fold(card) == fold(product)
        }
        size = sizes.get(fold(profile))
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


def _find(mapping: dict[str, str], name: str) -> str | None:
    return {fold(key): value for key, value in mapping.items()}.get(fold(name))
