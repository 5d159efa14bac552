"""Prime Intellect, a reseller. It lists only what can be had now, so an offer that leaves is kept as sold out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from pydantic import AliasPath, BaseModel, ConfigDict, Field, NonNegativeInt
from pydantic.alias_generators import to_camel

from gpuradar.offers.collection import UNKNOWN_REGION, Collection, Reading
from gpuradar.offers.names import Card, count_in, identify
from gpuradar.offers.offer import RESOLD, Availability, Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, advising
from gpuradar.providers.registry import PROVIDERS
from gpuradar.providers.replies import envelope, read_rows

NAME = "primeintellect"
API = "https://api.primeintellect.ai/api/v1/availability"
MULTI_NODE = " multi-node"
MOST_PAGES = 50
KEPT_FOR = {"unavailable": timedelta(days=30), "unknown": timedelta(days=1)}  # once it is no longer listed

_STOCK: dict[str, Availability] = {
    **dict.fromkeys(("high", "medium", "low", "available"), "available"),
    "unavailable": "unavailable",
}
_FORMS = {"sxm": "SXM", "pci": "PCIe"}


class _Camel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Page(_Camel):
    items: list[Any]
    total_count: int


class _Prices(_Camel):
    on_demand: Decimal | None = None
    community_price: Decimal | None = None
    currency: str | None = Field(None, pattern="(?i)^usd$")


class _Item(_Camel):
    cloud_id: str = Field(min_length=1)
    provider: str | None = None
    gpu_type: str | None = None
    socket: str | None = None
    gpu_count: NonNegativeInt | None = None
    data_center: str | None = None
    country: str | None = None
    stock_status: str | None = None
    security: str | None = None
    is_spot: bool | None = None
    prices: _Prices
    cpu: float | None = Field(None, validation_alias=AliasPath("vcpu", "defaultCount"))
    ram: float | None = Field(None, validation_alias=AliasPath("memory", "defaultCount"))
    disk_size: float | None = Field(None, validation_alias=AliasPath("disk", "defaultCount"))


def collect(context: Context) -> Collection:
    variable, headers = context.bearer(*PROVIDERS[NAME].keys)
    with advising(dict.fromkeys((401, 403), f"check {variable}, and that it may read availability")):
        reading, warnings = _read(context, "gpus", "", headers)
    if not reading.offers:  # not a reply in which everything has sold out
        return Collection.whole(reading)
    is_whole = {False: not (warnings or reading.unreadable), True: False}  # by whether it is multi-node
    try:
        clusters, short = _read(context, "multi-node", MULTI_NODE, headers)
        is_whole[True] = not (short or clusters.unreadable)
        reading.add(clusters)
        warnings += short
    except ProviderError as error:
        warnings.append(f"the multi-node offers could not be read: {error}")

    collection = Collection.whole(reading, *warnings)
    now, gone_at, listed = context.now.timestamp(), context.memo(), {offer.key for offer in reading.offers}
    for offer in (offer for offer in context.previous if offer.key not in listed):
        is_out = offer.availability == "unavailable" or is_whole[offer.instance_name.endswith(MULTI_NODE)]
        stock: Availability = "unavailable" if is_out else "unknown"
        since = min(gone_at.get(offer.key, now), now)
        if now - since < KEPT_FOR[stock].total_seconds():
            reading.memo[offer.key] = since
            reading.offers.append(offer._replace(availability=stock))
        else:
            collection.quiet.add(offer.key)
    return collection


def _read(context: Context, path: str, suffix: str, headers: Mapping[str, str]) -> tuple[Reading, list[str]]:
    """One list's offers, and a warning if it ended early."""
    rows: list[Any] = []
    last, warnings = None, []
    for reply in context.http.pages(f"{API}/{path}", {"page_size": 100}, headers, most=MOST_PAGES):
        page = envelope(_Page, reply)
        if page.items in ([], last) and len(rows) < page.total_count:
            warnings.append(f"{reply.where} ended after {len(rows)} of {page.total_count} rows")
            break
        rows += (last := page.items)
        if len(rows) >= page.total_count:
            break
    return read_rows(rows, _Item, partial(_offers, suffix)), warnings


def _offers(suffix: str, item: _Item) -> Iterator[Offer]:
    price = item.prices.community_price or item.prices.on_demand
    if price is None:
        raise ValueError("an offer with no price")
    tier = " community" if item.security == "community_cloud" else ""
    offer = Offer(
        NAME,
        f"{item.cloud_id}{tier}{suffix}",
        _region(item),
        round(price, 6),  # it is sent as a sum of floats
        spot=bool(item.is_spot),
        variant=RESOLD + (item.provider or "unknown"),
        cpu=item.cpu or None,
        memory=item.ram or None,
        disk_size=item.disk_size or None,
        availability=_STOCK.get((item.stock_status or "").lower(), "unknown"),
    )
    if (item.gpu_type or "").upper().startswith("CPU"):
        yield offer
        return
    if not (count := item.gpu_count or count_in(item.cloud_id)):
        raise ValueError("a GPU offer with no count")
    card = _card(item)
    name = f"{item.cloud_id} x{count:g}{tier}{suffix}"  # one id may be sold with several counts
    yield offer._replace(instance_name=name, cpu_arch=card.host_arch, **card.fields(count))


def _card(item: _Item) -> Card:
    """The cloud's own id may tell an `H100 NVL` from the `H100_80GB` that it is filed under."""
    named, card = identify(item.cloud_id), identify(item.gpu_type or item.cloud_id)
    if named.known and named.name != card.name and named.name.startswith(card.name):
        card = named
    return card._replace(form=_FORMS.get((item.socket or "")[:3].lower(), card.form))


def _region(item: _Item) -> str:
    """The data centre, led by its country, since each cloud has its own way to name one."""
    country, site = (item.country or "").upper(), item.data_center or ""
    if not re.fullmatch("[A-Z]{2}", country):
        return f"{UNKNOWN_REGION}-{site}" if site else UNKNOWN_REGION
    return site if site.upper().startswith(f"{country}-") else f"{country}-{site}".rstrip("-")
