"""Latitude.sh: one list of bare-metal GPU plans and one of virtual machines, with each country's price and sites."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field, NonNegativeInt

from gpuradar.offers.collection import UNKNOWN_REGION, Collection, Reading
from gpuradar.offers.names import count_in, identify, stated
from gpuradar.offers.offer import Availability, Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, StatusError, advising
from gpuradar.providers.plans import believable, left_out, on_demand
from gpuradar.providers.registry import PROVIDERS
from gpuradar.providers.replies import read_rows, readable, value_at
from gpuradar.providers.side import SideReading
from gpuradar.terms.term import MONTH_HOURS, YEAR_HOURS, Term

NAME = "latitude"
API = "https://api.latitude.sh"
API_VERSION = "2023-06-01"
VIRTUAL = "vm"  # the variant

_BOARD = re.compile(r"\bHGX ")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?(T?)", re.IGNORECASE)
_NAMED_CARDS = {"rtx6kpro": "RTX PRO 6000"}


def _at(*paths: str) -> Any:
    """The first of these dotted paths that the row has."""
    return Field(None, validation_alias=AliasChoices(*(AliasPath(*path.split(".")) for path in paths)))


class _Gpu(BaseModel):
    type: str | None = None
    count: NonNegativeInt | None = None
    vram_per_gpu: float | str | None = None


class _Drives(BaseModel):
    count: int | None = None
    size: str | None = None


class _Region(BaseModel):
    sold: list[str] | None = _at("locations.available", "available")
    in_stock: list[str] | None = _at("locations.in_stock")
    stock_level: str | None = None
    hour: Decimal | None = _at("pricing.USD.hour")
    month: Decimal | None = _at("pricing.USD.month")  # the period's total, as is the year's
    year: Decimal | None = _at("pricing.USD.year")

    @property
    def sites(self) -> list[str]:
        return sorted({*(self.sold or ()), *(self.in_stock or ())}) or [UNKNOWN_REGION]

    def availability(self, site: str) -> Availability:
        if self.in_stock is not None:
            return "available" if site in self.in_stock else "unavailable"
        if self.stock_level == "unavailable":
            return "unavailable"
        return "available" if self.stock_level and len(self.sites) == 1 else "unknown"  # the level is the country's


class _Plan(BaseModel):
    """A server or a virtual machine, whose `gpu` is only a name."""

    slug: str = Field(validation_alias=AliasChoices(AliasPath("attributes", "slug"), AliasPath("attributes", "name")))
    regions: list[_Region] = Field(validation_alias=AliasPath("attributes", "regions"))
    cores: float | None = _at("attributes.specs.cpu.cores", "attributes.specs.vcpus")
    sockets: int | None = _at("attributes.specs.cpu.count")
    memory: float | None = _at("attributes.specs.memory.total", "attributes.specs.memory")
    drives: list[_Drives] | None = _at("attributes.specs.drives")
    gpu: _Gpu | str | None = _at("attributes.specs.gpu")
    vram: float | str | None = _at("attributes.specs.vram_per_gpu")


def collect(context: Context) -> Collection:
    reading, warnings = read_rows(_servers(context), _Plan, lambda plan: _offers(plan, "")), []
    if not reading.offers:
        return Collection.whole(reading)  # for the gate to refuse, which it would not beside virtual machines
    try:
        virtual = read_rows(_virtual_machines(context), _Plan, lambda plan: _offers(plan, VIRTUAL))
    except ProviderError as error:
        virtual = Reading([o._replace(availability="unknown") for o in context.previous if o.variant == VIRTUAL])
        warnings.append(f"virtual machines keep their last prices: {error}")
    if virtual.unreadable:  # their format is the less certain, and must not cost the servers
        warnings.append(f"{len(virtual.unreadable)} virtual machine plans cannot be read ({virtual.unreadable[0]})")
    servers = {offer.instance_name for offer in reading.offers}
    reading.offers += [o for o in virtual.offers if o.has_accelerator and o.instance_name not in servers]
    if uncounted := sorted({offer.instance_name for offer in reading.offers if offer.gpu_count is None}):
        warnings.append(f"no GPU count is given for {', '.join(uncounted)}")
    return Collection.whole(reading, *warnings)


def terms(context: Context) -> SideReading[Term]:
    """Monthly and yearly billing."""
    stored = {(offer.instance_name, offer.region): offer for offer in on_demand(context.previous)}
    if not stored:
        return SideReading()

    def terms_of(row: Any) -> Iterator[Term]:
        plan = _Plan.model_validate(row)
        for region in plan.regions:
            periods = (("monthly", MONTH_HOURS, region.month), ("yearly", YEAR_HOURS, region.year))
            for offer in filter(None, (stored.get((plan.slug, site)) for site in region.sites)):
                for name, hours, total in periods:
                    if total:
                        hourly = believable(total / hours, offer.price)
                        yield Term(NAME, plan.slug, offer.region, "reserved", hours, hourly, name, offer.variant)

    has_virtual = any(offer.variant for offer in stored.values())
    rows = _servers(context) + (_virtual_machines(context) if has_virtual else [])
    found, faults = readable(rows, lambda row: list(terms_of(row)))
    return SideReading(list(chain(*found)), warnings=left_out("plans' terms", len(found), faults))


def _servers(context: Context) -> list[Any]:
    return _list(context, "plans", {"filter[gpu]": "true"})


def _virtual_machines(context: Context) -> list[Any]:
    try:
        return _list(context, "plans/virtual_machines", {})
    except StatusError as error:
        if error.status != 404:
            raise
        return []


def _list(context: Context, path: str, query: dict[str, str]) -> list[Any]:
    variable, headers = context.bearer(*PROVIDERS[NAME].keys)
    with advising(dict.fromkeys((401, 403), f"check {variable}")):
        reply = context.http.get(f"{API}/{path}", query, headers | {"API-Version": API_VERSION})
    rows: list[Any] = value_at(reply, "data")
    return rows


def _offers(plan: _Plan, variant: str) -> Iterator[Offer]:
    machine = Offer(
        NAME,
        plan.slug,
        UNKNOWN_REGION,
        Decimal(0),
        variant=variant,
        cpu=plan.cores and plan.cores * (plan.sockets or 1),
        memory=plan.memory,
        disk_size=sum((_gigabytes(drive.size) or 0) * (drive.count or 1) for drive in plan.drives or ()) or None,
    )
    gpu = plan.gpu if isinstance(plan.gpu, _Gpu) else _Gpu(type=plan.gpu, vram_per_gpu=plan.vram)
    named = (_NAMED_CARDS.get(word, word) for word in re.split("[-.]", plan.slug)[1:])
    text = gpu.type or next(filter(stated, named), None) or (plan.slug if gpu.count else None)
    if text:
        card = identify(_BOARD.sub("", text), _gigabytes(gpu.vram_per_gpu))
        machine = machine._replace(cpu_arch=card.host_arch, **card.fields(gpu.count or count_in(text)))
    for region in plan.regions:
        if region.hour:  # a country without an hourly price sells it only by the month, or not at all
            for site in region.sites:
                yield machine._replace(region=site, price=region.hour, availability=region.availability(site))


def _gigabytes(size: float | str | None) -> float | None:
    """The GB in 48, `48 Gb` or `3.8 TB`."""
    found = _SIZE.match(str(size))
    return float(found[1]) * (1000 if found[2] else 1) if found else None
