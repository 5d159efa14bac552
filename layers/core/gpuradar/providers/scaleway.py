"""Scaleway: each zone has two paged lists, one of types with prices in euros and one of their stock.

The gate judges regions, so a region's zones are read together and fail together.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, Field

from gpuradar.offers.collection import Collection, Reading
from gpuradar.offers.machine_names import gpus_in
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Availability, Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, StatusError
from gpuradar.providers.exchange import Rate, usd_rate
from gpuradar.providers.replies import check_total, read_rows, readable, value_at

NAME = "scaleway"
URL = "https://api.scaleway.com/instance/v1/zones/{zone}/products/servers"
# The API does not list its zones. These are the Instance API's in scaleway-sdk-go.
ZONES = {
    "fr-par": ("fr-par-1", "fr-par-2", "fr-par-3"),
    "it-mil": ("it-mil-1",),
    "nl-ams": ("nl-ams-1", "nl-ams-2", "nl-ams-3"),
    "pl-waw": ("pl-waw-1", "pl-waw-2", "pl-waw-3"),
}
PAGE_SIZE = 100
MOST_PAGES = 50
GIB = 2**30

_STOCK: dict[str, Availability] = {"available": "available", "scarce": "available", "shortage": "unavailable"}
_ARCHES = {"x86_64": "x86", "arm64": "arm", "arm": "arm"}


class _Gpu(BaseModel):
    gpu_name: str | None = None
    gpu_memory: int | None = None  # bytes, of one card


class _Type(BaseModel):
    name: str
    hourly_price: Decimal
    gpu: int | None = Field(None, ge=0)
    gpu_info: _Gpu | None = None
    mig_profile: str | None = None
    arch: str | None = None
    ncpus: int | None = None
    ram: int | None = None  # bytes
    scratch_storage_max_size: int | None = None  # bytes
    end_of_service: bool = False


class _Stock(BaseModel):
    name: str
    availability: str


def collect(context: Context) -> Collection:
    warnings = [
        f"{zone} is a zone: write its region, {region}, under `regions`"
        for region, zones in ZONES.items()
        for zone in zones
        if context.wants(zone) and not context.wants(region)
    ]
    if warnings and not any(map(context.wants, ZONES)):
        raise ProviderError(warnings[0])
    rate = usd_rate(context, "EUR")
    collection = context.sweep(ZONES, lambda region: _read_region(context, region, rate, warnings))
    collection.warnings += [*rate.warnings, *sorted(set(warnings))]
    return collection


def glance(context: Context) -> Collection:
    """The watched offers with their stock now, from the stock lists of their zones alone."""
    zones = {offer.zone for offer in context.watched}
    with ThreadPoolExecutor(len(zones)) as pool:
        lists = {zone: pool.submit(_rows, context, f"{URL.format(zone=zone)}/availability") for zone in zones}
    stock = {
        (zone, row.name): _STOCK.get(row.availability, "unknown")
        for zone, rows in lists.items()
        for row in readable(rows.result(), _Stock.model_validate)[0]
    }
    return Collection.of(
        offer
        if offer.key in context.memos.get(offer.region, {}).get("retired", ())
        else offer._replace(availability=stock.get((offer.zone, offer.instance_name), "unknown"))
        for offer in context.watched
    )


def _read_region(context: Context, region: str, rate: Rate, warnings: list[str]) -> Reading:
    had_offers = {offer.zone for offer in context.previous}
    reading, errors = Reading(), []
    for zone in ZONES[region]:
        try:
            part = _read_zone(context, region, zone, warnings)
        except ProviderError as error:
            if zone in had_offers:
                raise
            if not (isinstance(error, StatusError) and error.status == 404):
                errors.append(error)
            continue
        if zone in had_offers and not part.offers:
            why = f"no readable row ({part.unreadable[0]})" if part.unreadable else "an empty reply"
            raise ProviderError(f"{zone} had offers, and now gives {why}")
        reading.offers += map(rate.convert, part.offers)
        reading.unreadable += part.unreadable
        for key in part.memo.get("retired", ()):
            reading.memo.setdefault("retired", []).append(key)
    if errors and not reading.offers:
        raise errors[0]
    # A zone that has never worked must not keep its neighbours out of the catalog.
    warnings += [f"a zone that has had no offers yet is left out: {error}" for error in errors]
    return reading


def _read_zone(context: Context, region: str, zone: str, warnings: list[str]) -> Reading:
    url = URL.format(zone=zone)
    types = _rows(context, url)
    if not types:
        return Reading()
    try:
        levels, unreadable = readable(_rows(context, f"{url}/availability"), _Stock.model_validate)
    except StatusError as error:
        # Nothing promises that stock stays open to all. A failure that may pass keeps the last good offers instead.
        had_stock = any(offer.zone == zone and offer.availability == "available" for offer in context.previous)
        if error.status not in (401, 403, 404) or (error.status == 404 and had_stock):
            raise
        warnings.append(f"stock is unknown: {error}")
        levels, unreadable = [], []
    else:
        if not levels:
            raise ProviderError(f"the stock list of {zone} is empty or cannot be read")
    for word in (row.availability for row in levels if row.availability not in _STOCK):
        warnings.append(f"{zone} gives a stock level that is not known: {word!r:.40}")
    stock = {row.name: _STOCK.get(row.availability, "unknown") for row in levels}
    reading = read_rows(types, _Type, lambda row: [_offer(row, region, zone, stock.get(row.name, "unknown"))])
    reading.unreadable += unreadable
    retired = {row["name"] for row in types if isinstance(row, dict) and row.get("end_of_service")}
    reading.memo["retired"] = [o.key for o in reading.offers if o.has_accelerator and o.instance_name in retired]
    return reading


def _rows(context: Context, url: str) -> list[Any]:
    """Every page's rows, each with the name that it is listed under."""
    rows: dict[str, Any] = {}
    for reply in context.http.pages(url, {"per_page": PAGE_SIZE}, most=MOST_PAGES):
        before = len(rows)
        rows |= value_at(reply, "servers", kind=dict[str, Any])
        stated = reply.headers.get("X-Total-Count", "")
        total = int(stated) if stated.isdecimal() else None
        if len(rows) == before or (total is not None and len(rows) >= total):
            break
    check_total(reply, len(rows), total or 0)
    return [row | {"name": name} if isinstance(row, dict) else row for name, row in rows.items()]


def _offer(row: _Type, region: str, zone: str, stock: Availability) -> Offer:
    """The offer, still priced in euros."""
    offer = Offer(
        NAME,
        row.name,
        region,
        row.hourly_price,
        zone=zone,
        cpu=row.ncpus,
        memory=row.ram / GIB if row.ram else None,
        cpu_arch=_ARCHES.get(row.arch or ""),
        disk_size=row.scratch_storage_max_size / 10**9 if row.scratch_storage_max_size else None,
        # The stock list goes on calling a retired type available.
        availability="unavailable" if row.end_of_service else stock,
    )
    gpu = row.gpu_info or _Gpu()
    named = gpus_in(row.name)
    if not (row.gpu or gpu.gpu_name or named.is_clear):
        return offer
    name = gpu.gpu_name or (named.card.name if named.card else row.name)
    card = identify(
        f"{name} MIG {row.mig_profile}" if row.mig_profile else name, gpu.gpu_memory / GIB if gpu.gpu_memory else None
    )
    return offer._replace(**card.fields(row.gpu or named.gpu_count))
