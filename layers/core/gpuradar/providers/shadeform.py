"""Shadeform, a reseller: one reply lists the machines of a dozen clouds, with their stock by region and market."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal

from pydantic import BaseModel, Field, NonNegativeInt

from gpuradar.offers.collection import UNKNOWN_REGION, Collection
from gpuradar.offers.names import Card, identify, stated
from gpuradar.offers.offer import RESOLD, Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import advising
from gpuradar.providers.replies import read_rows, value_at
from gpuradar.wording import first_few

NAME = "shadeform"
URL = "https://api.shadeform.ai/v1/instances/types"
KEY = "SHADEFORM_API_KEY"
LEAST_SPOT_SHARE = Decimal("0.05")  # of the on-demand price

_TYPE = re.compile(r"(.+?)(?:x(\d{1,2}))?")  # A100_sxm4_80Gx8
_FORMS = {"sxm": "SXM", "pci": "PCIe"}


class _Configuration(BaseModel):
    num_gpus: NonNegativeInt | None = None
    gpu_type: str | None = None
    vram_per_gpu_in_gb: float | None = None
    interconnect: str | None = None
    vcpus: int | None = None
    memory_in_gb: float | None = None
    storage_in_gb: float | None = None


class _Stock(BaseModel):
    region: str = Field(min_length=1)
    available: bool
    rental_type: str | None = None
    hourly_price: Decimal | str | None = None  # a spot entry's, in dollars


class _Type(BaseModel):
    cloud: str = Field(min_length=1)
    shade_instance_type: str = Field(min_length=1)
    hourly_price: int  # cents
    configuration: _Configuration | None = None
    availability: list[_Stock] | None


def collect(context: Context) -> Collection:
    key = context.secret(KEY)
    with advising(dict.fromkeys((401, 403), f"{'check' if key else 'set'} {KEY}")):
        reply = context.http.get(URL, headers={"X-API-KEY": key} if key else None)
    doubted: set[str] = set()

    def offers_of(row: _Type) -> Iterator[Offer]:
        machine = _machine(row)
        if not row.availability:
            yield machine
        for stock in row.availability or ():
            offer = machine._replace(
                region=stock.region, availability="available" if stock.available else "unavailable"
            )
            if stock.rental_type in (None, "", "on_demand"):
                yield offer
            elif stock.rental_type == "spot" and (price := _spot_price(stock)):
                if LEAST_SPOT_SHARE * machine.price <= price <= machine.price:
                    yield offer._replace(spot=True, price=price)
                else:
                    doubted.add(f"{row.cloud} {row.shade_instance_type}")

    collection = Collection.whole(read_rows(value_at(reply, "instance_types"), _Type, offers_of))
    if doubted:
        names = first_few(sorted(doubted), 5)
        collection.warnings.append(f"spot prices that are not 5% to 100% of the on-demand one are left out: {names}")
    return collection


def _spot_price(stock: _Stock) -> Decimal:
    """0 where there is none, and below 0 where it is no number."""
    try:
        price = Decimal(stock.hourly_price or 0)
    except ArithmeticError:
        return Decimal(-1)
    return price if price.is_finite() else Decimal(-1)


def _machine(row: _Type) -> Offer:
    given = row.configuration or _Configuration()
    offer = Offer(
        NAME,
        row.shade_instance_type,
        UNKNOWN_REGION,
        Decimal(row.hourly_price) / 100,
        variant=RESOLD + row.cloud,
        cpu=given.vcpus or None,
        memory=given.memory_in_gb or None,
        disk_size=given.storage_in_gb or None,
        availability="unavailable",
    )
    named = _TYPE.fullmatch(row.shade_instance_type)
    text, count = named.groups("1") if named else (row.shade_instance_type, "1")
    card = _card(text, given)
    if not card.known and not given.num_gpus and (given.num_gpus == 0 or card.name.lower().startswith("cpu")):
        return offer
    return offer._replace(cpu_arch=card.host_arch, **card.fields(given.num_gpus or int(count)))


def _card(named: str, given: _Configuration) -> Card:
    """The type's name may say more than `gpu_type`, as `H100_nvl` does, or add a word, as `A6000_plus` does."""
    words = named.split("_")
    starts = ("_".join(words[:length]) for length in range(len(words), 0, -1))
    by_name, typed = next(filter(stated, starts), None), given.gpu_type or ""
    card = identify(by_name or named, given.vram_per_gpu_in_gb)
    if typed and not (by_name and card.name.startswith(identify(typed).name)):
        card = identify(typed, given.vram_per_gpu_in_gb)
    memory = card.memory or identify(typed or named).memory
    return card._replace(memory=memory, form=card.form or _FORMS.get((given.interconnect or "")[:3].lower()))
