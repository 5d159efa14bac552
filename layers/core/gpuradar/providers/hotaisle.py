"""Hot Aisle: one reply lists the virtual machines that are free now. One that has left it is sold out."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, Field, NonNegativeInt, RootModel

from gpuradar.offers.collection import Collection
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Availability, Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, advising
from gpuradar.providers.replies import envelope, read_rows

NAME = "hotaisle"
API = "https://admin.hotaisle.app/api"
KEY, TEAM = "HOTAISLE_API_KEY", "HOTAISLE_TEAM_HANDLE"
REGION = "us-michigan-1"  # its one data centre, by gpuhunt's name


class _Gpus(BaseModel):
    count: NonNegativeInt
    model: str | None = None


class _Specs(BaseModel):
    cpu_cores: int
    ram_capacity: int  # bytes, as is the disk
    disk_capacity: int | None = None
    gpus: list[_Gpus] | None = None


class _Row(BaseModel):
    quantity: int = Field(alias="Quantity")
    cents: Decimal | None = Field(None, alias="OnDemandPrice")
    specs: _Specs | None = Field(None, alias="Specs")


def collect(context: Context) -> Collection:
    rows = _read_rows(context)
    unpriced: set[str] = set()

    def offers_of(row: _Row) -> Iterator[Offer]:
        if machine := _machine(row):
            if row.cents is None:
                unpriced.add(machine.instance_name)
            else:
                yield machine._replace(price=row.cents / 100)

    reading = read_rows(rows, _Row, offers_of)
    if reading.unreadable and not reading.offers:
        raise ProviderError(f"no row can be read ({reading.unreadable[0]})")
    # Hosts with different processors may list one shape twice.
    best_last = sorted(reading.offers, key=lambda offer: (offer.availability == "available", -offer.price))
    listed = {offer.instance_name: offer for offer in best_last}
    for offer in context.previous:
        may_be_listed = reading.unreadable or offer.instance_name in unpriced
        stock: Availability = "unknown" if may_be_listed else "unavailable"
        listed.setdefault(offer.instance_name, offer._replace(availability=stock))
    if not rows and not listed:
        raise ProviderError("every machine is sold out, and Hot Aisle gives a price only for one that is free")
    reading.offers = list(listed.values())
    return Collection.whole(reading, *([f"no price is given for {', '.join(sorted(unpriced))}"] if unpriced else []))


def _read_rows(context: Context) -> list[Any]:
    if missing := [name for name in (KEY, TEAM) if not context.secret(name)]:
        raise ProviderError(f"no credentials: set {' and '.join(missing)}")
    url = f"{API}/teams/{quote(context.secret(TEAM), safe='')}/virtual_machines/available/"
    with advising({401: f"check {KEY}", 403: f"check that {KEY} belongs to the team in {TEAM}", 404: f"check {TEAM}"}):
        reply = context.http.get(url, headers={"Authorization": f"Token {context.secret(KEY).removeprefix('Token ')}"})
    return envelope(RootModel[list[Any] | None], reply).root or []  # Go writes an empty list as null


def _machine(row: _Row) -> Offer | None:
    """The GPU machine, with no price. It has no id, so its sizes name it."""
    specs = row.specs
    gpus = [gpu for gpu in specs.gpus or () if gpu.count] if specs else []
    if not specs or not gpus:
        return None
    model, *others = {gpu.model for gpu in gpus}
    if not model or others:
        raise ValueError("a machine whose GPUs have no model, or more than one")
    count, card = sum(gpu.count for gpu in gpus), identify(model)
    memory, disk = specs.ram_capacity / 2**30, round((specs.disk_capacity or 0) / 10**9)
    return Offer(
        NAME,
        f"{count}x{model}-{specs.cpu_cores}c-{memory:.0f}gb" + (f"-{disk}d" if disk else ""),
        REGION,
        Decimal(0),
        cpu=specs.cpu_cores,
        memory=memory,
        cpu_arch=card.host_arch,
        disk_size=disk or None,
        availability="available" if row.quantity > 0 else "unavailable",
        **card.fields(count),
    )
