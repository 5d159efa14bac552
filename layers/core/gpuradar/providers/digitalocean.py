"""DigitalOcean: one paged list of sizes, each with its price and the regions in which it can be created now.

A sold-out size names no region, so the memo keeps the regions that each size has been listed in.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, Field

from gpuradar.offers.collection import UNKNOWN_REGION, Collection
from gpuradar.offers.machine_names import gpus_in
from gpuradar.offers.names import GpuFields, identify
from gpuradar.offers.offer import Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, advising
from gpuradar.providers.registry import PROVIDERS
from gpuradar.providers.replies import check_total, envelope, read_rows

NAME = "digitalocean"
URL = "https://api.digitalocean.com/v2/sizes"
PAGE_SIZE = 200
MOST_PAGES = 100

_GPU_SLUG = re.compile(r"gpu-([a-z0-9]+)x\d+\b")  # gpu-h100x8-640gb
_FORMS = {"H100": "SXM"}  # which no reply states: every size is cut from an HGX board
_GIB_PER_UNIT = {"mib": 1 / 1024, "gib": 1, "gb": 1, "tib": 1024}


class _Pages(BaseModel):
    next: str | None = None


class _Links(BaseModel):
    pages: _Pages = _Pages()


class _Meta(BaseModel):
    total: int = 0


class _Page(BaseModel):
    sizes: list[Any]
    links: _Links = _Links()
    meta: _Meta = _Meta()


class _Amount(BaseModel):
    amount: float = 0
    unit: str = ""

    @property
    def gib(self) -> float:
        """The amount in GiB, or 0 in a unit that we do not know."""
        return self.amount * _GIB_PER_UNIT.get(self.unit.lower(), 0)


class _Gpu(BaseModel):
    count: int | None = Field(None, ge=0)
    model: str | None = None
    vram: _Amount | None = None  # of all the cards together


class _Disk(BaseModel):
    type: str = ""
    size: _Amount = _Amount()


class _Size(BaseModel):
    slug: str
    price_hourly: Decimal
    available: bool
    regions: list[str] | None
    vcpus: int | None = None
    memory: int | None = None  # MiB
    disk: int | None = None  # the boot disk
    disk_info: list[_Disk] | None = None
    gpu_info: _Gpu | None = None


def collect(context: Context) -> Collection:
    seen: dict[str, list[str]] = context.memo()

    def offers_of(size: _Size) -> Iterator[Offer]:
        machine, listed = _machine(size), set(size.regions or ())
        seen[size.slug] = sorted(listed.union(seen.get(size.slug, ())))
        for region in seen[size.slug] or [UNKNOWN_REGION]:
            in_stock = size.available and region in listed
            yield machine._replace(region=region, availability="available" if in_stock else "unavailable")

    reading = read_rows(_sizes(context), _Size, offers_of)
    reading.memo = seen
    return Collection.whole(reading)


def _sizes(context: Context) -> list[Any]:
    variable, headers = context.bearer(*PROVIDERS[NAME].keys)
    advice = {401: f"check {variable}", 403: f"{variable} needs the scopes sizes:read and regions:read"}
    rows: list[Any] = []
    with advising(advice):
        for number, reply in enumerate(context.http.pages(URL, {"per_page": PAGE_SIZE}, headers, most=MOST_PAGES), 1):
            page = envelope(_Page, reply)
            if page.sizes and rows[-len(page.sizes) :] == page.sizes:
                raise ProviderError(f"{reply.where} gave the same rows again as page {number}")
            rows += page.sizes
            if not page.links.pages.next:
                break
    check_total(reply, len(rows), page.meta.total)
    return rows


def _machine(size: _Size) -> Offer:
    words = size.slug.split("-")
    scratch = sum(disk.size.gib for disk in size.disk_info or () if disk.type == "scratch")
    offer = Offer(
        NAME,
        size.slug,
        UNKNOWN_REGION,
        # Prices have been through a 32-bit float, which holds 7 digits: 0.00744 comes as 0.00743999984115362.
        Decimal(f"{size.price_hourly:.7g}").normalize() + 0,
        spot="spot" in words,
        variant="contracted" if "contracted" in words else "",
        cpu=size.vcpus,
        memory=size.memory / 1024 if size.memory else None,
        disk_size=None if size.disk is None else size.disk + scratch,
    )
    gpu = size.gpu_info or _Gpu()
    return offer._replace(**_cards(size.slug, gpu)) if gpu.count or gpu.model or words[0] == "gpu" else offer


def _cards(slug: str, gpu: _Gpu) -> GpuFields:
    """A size's GPU fields, from its optional `gpu_info` and, for what that lacks, from its slug."""
    named, spelt = gpus_in(slug), _GPU_SLUG.match(slug)
    count = gpu.count or named.gpu_count
    memory = gpu.vram.gib / count if gpu.vram and count else None
    card = identify(gpu.model, memory) if gpu.model else named.card or identify(spelt[1] if spelt else slug, memory)
    return card._replace(form=card.form or _FORMS.get(card.name)).fields(count)
