"""Turns a machine type into the shapes that can be bought, each with its bill of parts. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, Field

from gpuradar.offers.names import identify
from gpuradar.offers.offer import Offer
from gpuradar.providers.gcp.rates import GB_PER_GIB
from gpuradar.providers.gcp.tables import Family, GpuMachine, attachments, family_of, gpu_machines

Market = TypeVar("Market")  # whether it is spot, or a plan

NAME = "gcp"
GIB_PER_DISK = 375
# High-CPU N1s take cards too, but have under 1 GiB for each vCPU and would add half as many rows again.
CARD_HOSTS = ("n1-standard-", "n1-highmem-")
NO_DISKS = "-nolssd"  # the machine of the name before it, without its local SSDs

_WITH_DISKS = re.compile(r"-(?:standard|high)?lssd\b")
_MICRO = Decimal("0.000001")
_ACCELERATOR_NAME = re.compile(r"a\d|g[2-9]|ct\d|.*[gt]pu")


class _Deprecation(BaseModel, frozen=True):
    state: str = "ACTIVE"


class _Listed(BaseModel, frozen=True):
    name: str = Field(min_length=1)
    deprecated: _Deprecation | None = None

    @property
    def retired(self) -> bool:
        return self.deprecated is not None and self.deprecated.state != "ACTIVE"


class AcceleratorType(_Listed, frozen=True):
    most: int | None = Field(default=None, alias="maximumCardsPerInstance")


class _Cards(BaseModel, frozen=True):
    kind: str = Field(alias="guestAcceleratorType", min_length=1)
    count: int = Field(alias="guestAcceleratorCount", gt=0)


class _Disks(BaseModel, frozen=True):
    count: int = Field(default=0, alias="partitionCount", ge=0)


class MachineType(_Listed, frozen=True):
    cpu: int = Field(alias="guestCpus", gt=0, lt=10**6)
    memory_mb: int = Field(alias="memoryMb", gt=0, lt=10**10)
    accelerators: tuple[_Cards, ...] = ()
    disks: _Disks | None = Field(default=None, alias="bundledLocalSsds")

    @property
    def memory(self) -> Decimal:
        """GiB as billed: an n1-highcpu-2 reports 1,843 MiB and bills 1.8."""
        return round(Decimal(self.memory_mb) / 1024, 2)

    @property
    def has_accelerator(self) -> bool:
        return bool(self.accelerators or _ACCELERATOR_NAME.match(self.name))


class Shape(NamedTuple):
    offer: Offer  # with no place, market or price yet
    parts: Mapping[str, Decimal]  # how many of each it bills
    on_demand: bool = True

    def price(self, rates: Mapping[tuple[str, str, Market], Decimal], region: str, market: Market) -> Decimal | None:
        """The hourly price, or None if any part has no rate there: the sum of the others would be too low."""
        try:
            total = sum((rates[part, region, market] * amount for part, amount in self.parts.items()), Decimal())
        except KeyError:
            return None
        return total.quantize(_MICRO)


def shape_of(machine: MachineType) -> Shape | None:
    """The machine as it comes. None if how it is billed is not known."""
    base = machine.name.removesuffix(NO_DISKS)
    family = family_of(base)
    if family is None:
        return None
    gpus = gpu_machines().get(base)
    if gpus and base != machine.name:
        gpus = gpus._replace(ssd=0)
    ssd = gpus.ssd if gpus else GIB_PER_DISK * (machine.disks.count if machine.disks else 0)
    if gpus is None and machine.has_accelerator:
        if len(machine.accelerators) != 1:
            return None
        (cards,) = machine.accelerators
        gpus = GpuMachine(cards.kind, Decimal(cards.count), ssd)
    parts = _parts(machine, family, gpus, ssd)
    if parts is None:
        return None
    disk = round(ssd * GB_PER_GIB) or None
    offer = Offer(
        NAME, machine.name, "", Decimal(), cpu=machine.cpu, memory=float(machine.memory), cpu_arch=family.arch
    )._replace(disk_size=disk)
    if gpus is None:
        return Shape(offer, parts)
    return Shape(offer._replace(**identify(gpus.accelerator).fields(float(gpus.cards))), parts, gpus.on_demand)


def _parts(machine: MachineType, family: Family, gpus: GpuMachine | None, ssd: int) -> dict[str, Decimal] | None:
    if gpus and gpus.all_in:
        return {gpus.all_in: Decimal(gpus.all_in_count)}
    if not family.sku:
        return {machine.name: Decimal(1)}
    parts = {f"{family.sku} core": family.billed_cores or Decimal(machine.cpu), f"{family.sku} ram": machine.memory}
    if gpus:
        parts[gpus.accelerator] = gpus.cards
    if ssd and family.ssd:
        parts[family.ssd] = Decimal(ssd)
    elif ssd or _WITH_DISKS.search(machine.name):  # it bills disks, at a rate or of a size that is not known
        return None
    return parts


def with_cards(machine: MachineType, host: Shape) -> Iterator[tuple[str, int, Shape]]:
    """Each accelerator and count that may be attached to the machine, with the shape that they make."""
    if not machine.name.startswith(CARD_HOSTS):
        return
    for accelerator, cards, max_cpu, max_memory in attachments():
        if cards <= machine.cpu <= max_cpu and machine.memory <= max_memory:
            offer = host.offer._replace(variant=f"{cards}x-{accelerator}", **identify(accelerator).fields(cards))
            yield accelerator, cards, Shape(offer, {**host.parts, accelerator: Decimal(cards)})
