"""TensorDock: one reply of its v2 API lists each location's GPUs, with separate rates for cores, memory and disk.

A machine is built to order, so each is priced at one reference shape. What is rented out drops from the reply; the
memo holds since when, so that it can stay a while as sold out.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from gpuradar.clock import stamp
from gpuradar.offers.collection import UNKNOWN_REGION, Collection, Reading
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, advising
from gpuradar.providers.replies import read_rows, value_at

NAME = "tensordock"
URL = "https://dashboard.tensordock.com/api/v2/locations"
VARIABLE = "TENSORDOCK_API_KEY"
COUNTS = (1, 2, 4, 8)
VCPUS_PER_GPU = 4
RAM_GB_PER_GPU = 16
DISK_GB = 100  # the least that TensorDock sells
SOLD_OUT_STAYS = timedelta(days=7)


class _Location(BaseModel):
    id: str = Field(min_length=1)
    country: str | None = None
    stateprovince: str | None = None
    city: str | None = None
    gpus: list[Any]

    @property
    def region(self) -> str:
        words = re.findall(r"\w+", " ".join(filter(None, (self.country, self.stateprovince, self.city))))
        return "-".join(words).lower() or UNKNOWN_REGION


class _Resources(BaseModel):
    max_vcpus: float
    max_ram_gb: float
    max_storage_gb: float


class _Rates(BaseModel):
    per_vcpu_hr: Decimal = Field(ge=0)
    per_gb_ram_hr: Decimal = Field(ge=0)
    per_gb_storage_hr: Decimal = Field(ge=0)


class _Gpu(BaseModel):
    slug: str = Field(alias="v0Name", min_length=1)
    max_count: int = Field(ge=0)
    price_per_hr: Decimal = Field(gt=0)  # of one bare card; the host's share would hide a zero from the gate
    resources: _Resources
    pricing: _Rates


def collect(context: Context) -> Collection:
    _, headers = context.bearer(VARIABLE)
    with advising(dict.fromkeys((401, 403), f"check that {VARIABLE} is a token for the v2 API")):
        rows = value_at(context.http.get(URL, headers=headers), "data", "locations")
    listed = {offer.key for offer in context.previous}

    def read_location(location: _Location) -> Reading:
        return read_rows(location.gpus, _Gpu, partial(_offers_of, location, listed))

    reading = read_rows(rows, _Location, read_location)
    if not reading.offers:
        if reading.unreadable:
            raise ProviderError(f"no GPU in the reply can be read ({reading.unreadable[0]})")
        raise ProviderError(f"the reply lists no GPU; check {VARIABLE}, and that the account has funds")
    _keep_rented_out(context, reading)
    return Collection.whole(reading)


def _offers_of(location: _Location, listed: Container[str], gpu: _Gpu) -> Iterator[Offer]:
    card, free, rates = identify(gpu.slug), gpu.resources, gpu.pricing
    for count in COUNTS:
        cpu, memory = count * VCPUS_PER_GPU, count * RAM_GB_PER_GPU
        host = cpu * rates.per_vcpu_hr + memory * rates.per_gb_ram_hr + DISK_GB * rates.per_gb_storage_hr
        has_room = cpu <= free.max_vcpus and memory <= free.max_ram_gb and free.max_storage_gb >= DISK_GB
        offer = Offer(
            NAME,
            f"{count}x {gpu.slug}",
            location.region,
            count * gpu.price_per_hr + host,
            variant=location.id,  # one city may have several hosts, each with its own prices
            cpu=cpu,
            memory=memory,
            disk_size=DISK_GB,
            availability="available" if has_room and count <= gpu.max_count else "unavailable",
            **card.fields(count),
        )
        if count <= max(gpu.max_count, 1) or offer.key in listed:
            yield offer


def _keep_rented_out(context: Context, reading: Reading) -> None:
    """Add the earlier offers that the reply lacks, or the gate would report a sold-out model as no longer listed."""
    present, missed = {offer.key for offer in reading.offers}, context.memo()
    for offer in (offer for offer in context.previous if offer.key not in present):
        since = missed.get(offer.key)
        if offer.availability != "unavailable":
            # It takes two misses, and a row that could not be read may have been this one.
            sold_out = since and not reading.unreadable
            reading.offers.append(offer._replace(availability="unavailable" if sold_out else "unknown"))
        elif not since or since > stamp(context.now - SOLD_OUT_STAYS):
            reading.offers.append(offer)
        reading.memo[offer.key] = min(since or stamp(context.now), stamp(context.now))
