"""CloudRift: one reply lists each type of host, the sizes cut from it, and their free nodes per data centre."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, NonNegativeInt

from gpuradar.offers.collection import UNKNOWN_REGION, Collection, Reading
from gpuradar.offers.names import Card, identify
from gpuradar.offers.offer import Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import advising
from gpuradar.providers.replies import read_rows, value_at

NAME = "cloudrift"
URL = "https://api.cloudrift.ai/api/v1/instance-types/list"
KEY = "CLOUDRIFT_API_KEY"
QUERY = {"version": "2025-03-21", "data": {"selector": {"ByServiceAndLocation": {"services": ["vm"]}}}}
GIB, GB = 2**30, 10**9

_COUNT_IN_NAME = re.compile(r"\.([1-9]\d?)$")  # rtx49-7c-kn.2
_SLICE_MEMORY = re.compile(r"(\d{1,3})gb")


class _DataCentre(BaseModel):
    name: str


class _Type(BaseModel):
    name: str | None = None
    brand_short: str | None = None
    datacenters: list[_DataCentre] = []
    variants: list[Any]


class _Variant(BaseModel):
    name: str
    cost_per_hour: Decimal  # cents, with fractions
    cpu_count: int | None = None
    logical_cpu_count: int | None = None
    dram: int | None = None  # bytes, as are the next two
    disk: int | None = None
    vram: int = 0  # of one GPU
    gpu_count: NonNegativeInt | None = None
    mig_profile: str | None = None
    nodes_per_dc: dict[str, int] = {}
    available_nodes_per_dc: dict[str, NonNegativeInt] | None = None


def collect(context: Context) -> Collection:
    key = context.secret(KEY)
    with advising({401: f"{'check' if key else 'set'} {KEY}"}):
        reply = context.http.post(URL, QUERY, {"X-API-Key": key} if key else None)
    return Collection.whole(read_rows(value_at(reply, "data", "instance_types"), _Type, _read_host))


def _read_host(host: _Type) -> Reading:
    return read_rows(host.variants, _Variant, lambda variant: _offers(host, variant))


def _offers(host: _Type, variant: _Variant) -> Iterator[Offer]:
    machine, free = _machine(host, variant), variant.available_nodes_per_dc
    centres = {*variant.nodes_per_dc, *(free or ())} or {centre.name for centre in host.datacenters}
    for centre in sorted(centres) or [UNKNOWN_REGION]:
        if free is None:
            yield machine._replace(region=centre)
        else:
            yield machine._replace(region=centre, availability="available" if free.get(centre) else "unavailable")


def _machine(host: _Type, variant: _Variant) -> Offer:
    offer = Offer(
        NAME,
        variant.name,
        "",
        variant.cost_per_hour / 100,
        cpu=variant.logical_cpu_count or variant.cpu_count,
        memory=round(variant.dram / GIB, 2) if variant.dram else None,
        disk_size=round(variant.disk / GB) if variant.disk else None,
    )
    brand, memory = host.brand_short or host.name or variant.name, round(variant.vram / GIB)
    if variant.mig_profile:
        return offer._replace(**_slice(brand, variant.mig_profile, memory).fields(variant.gpu_count or 1))
    card = identify(brand, memory)
    if variant.gpu_count or (variant.gpu_count is None and (variant.vram or card.known)):
        named = _COUNT_IN_NAME.search(variant.name)
        return offer._replace(**card.fields(variant.gpu_count or (int(named[1]) if named else None)))
    return offer


def _slice(brand: str, profile: str, memory: int) -> Card:
    """A MIG slice. `memory` may be the slice's or the card's, and counts as the card's only if it is the larger."""
    own = _SLICE_MEMORY.search(profile.lower())
    size = f" {memory}GB" if own and memory > int(own[1]) else ""
    return identify(f"{brand}{size} MIG {profile}")
