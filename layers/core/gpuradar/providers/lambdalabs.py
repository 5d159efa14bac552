"""Lambda: one reply lists every type, with its price and the regions that have capacity now.

A sold-out type names no region, so the regions in which each type has had stock are kept in the memo. A type that has
had none is listed in a placeholder region.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, Field

from gpuradar.offers.collection import UNKNOWN_REGION, Collection
from gpuradar.offers.machine_names import gpus_in
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Offer
from gpuradar.offers.regions import in_scope
from gpuradar.providers.context import Context
from gpuradar.providers.errors import advising
from gpuradar.providers.registry import PROVIDERS
from gpuradar.providers.replies import read_rows, value_at

NAME = "lambdalabs"
URL = "https://cloud.lambda.ai/api/v1/instance-types"
GB_PER_GIB = 2**30 / 10**9

_CARD_MEMORY = re.compile(r"\((\d+) GB\b")


class _Specs(BaseModel):
    gpus: int | None = Field(None, ge=0)
    vcpus: int | None = None
    memory_gib: int | None = None
    storage_gib: int | None = None


class _Type(BaseModel):
    name: str
    description: str | None = None
    gpu_description: str | None = None
    price_cents_per_hour: Decimal
    specs: _Specs


class _Region(BaseModel):
    name: str = Field(min_length=1)


class _Row(BaseModel):
    instance_type: _Type
    regions_with_capacity_available: list[_Region]


def collect(context: Context) -> Collection:
    variable, headers = context.bearer(*PROVIDERS[NAME].keys)
    with advising({401: f"check {variable}", 403: "check that the account is active and has a payment method"}):
        rows = value_at(context.http.get(URL, headers=headers), "data", kind=dict[str, Any])
    seen: dict[str, list[str]] = context.memo()  # by type, the regions that have had it

    def offers_of(row: _Row) -> Iterator[Offer]:
        sold_out = _machine(row.instance_type)
        name, in_stock = sold_out.instance_name, {region.name for region in row.regions_with_capacity_available}
        seen[name] = sorted(in_stock.union(seen.get(name, ())))
        regions = list(filter(context.wants, seen[name]))
        for region in regions:
            yield sold_out._replace(region=region, availability="available" if region in in_stock else "unavailable")
        if not regions:
            yield sold_out

    reading = read_rows(rows.values(), _Row, offers_of)
    reading.memo = seen
    collection = Collection.whole(reading)
    known = {region for regions in seen.values() for region in regions}
    if never := [name for name in context.regions or () if not any(in_scope(region, [name]) for region in known)]:
        collection.warnings.append(f"no stock seen yet in {', '.join(never)}: sold out, or not a region of Lambda's")
    return collection


def _machine(listed: _Type) -> Offer:
    specs = listed.specs
    offer = Offer(
        NAME,
        listed.name,
        UNKNOWN_REGION,
        listed.price_cents_per_hour / 100,
        cpu=specs.vcpus,
        memory=specs.memory_gib,
        disk_size=None if specs.storage_gib is None else round(specs.storage_gib * GB_PER_GIB),
        availability="unavailable",
    )
    named = gpus_in(listed.name)
    if not specs.gpus and not named.is_clear:
        return offer
    text = listed.gpu_description or listed.description or listed.name
    memory = _CARD_MEMORY.search(text)
    card = identify(text, int(memory[1]) if memory else None)
    if named.card and text in (listed.name, "N/A"):
        card = named.card
    return offer._replace(cpu_arch=card.host_arch, **card.fields(specs.gpus or named.gpu_count))
