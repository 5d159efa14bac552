"""Linode: one paged list of plans with their prices, and one of stock by plan and region.

The stock list covers only GPU and premium plans. It is also where the names of the regions come from.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, Field

from gpuradar.offers.collection import UNKNOWN_REGION, Collection
from gpuradar.offers.machine_names import gpus_in
from gpuradar.offers.names import Card, identify
from gpuradar.offers.offer import Availability, Offer
from gpuradar.providers.context import Context, bearer_header
from gpuradar.providers.errors import ProviderError, StatusError, advising
from gpuradar.providers.replies import check_total, envelope, read_rows, readable

NAME = "linode"
API = "https://api.linode.com/v4"
TOKEN = "LINODE_TOKEN"
PAGE_SIZE = 500
MOST_PAGES = 200

# "Dedicated 32GB + RTX6000 GPU x1", "RTX4000 Ada x2 Medium"
_CARD_IN_LABEL = re.compile(r"(?:.* \+ )?(.+?)(?: GPU)? x\d+\b")


class _Page(BaseModel):
    data: list[Any]
    pages: int = 1
    results: int = 0


class _Price(BaseModel):
    hourly: Decimal | None


class _RegionPrice(_Price):
    id: str


class _Plan(BaseModel):
    id: str
    label: str | None = None
    kind: str | None = Field(None, alias="class")
    price: _Price
    region_prices: list[_RegionPrice] | None = None
    gpus: int | None = Field(None, ge=0)
    accelerated_devices: int | None = Field(None, ge=0)  # video cards, which `gpus` does not count
    vcpus: int | None = None
    memory: int | None = None  # MiB
    disk: int | None = None  # 1,024 to each GB that Linode advertises


class _Stock(BaseModel):
    region: str = Field(min_length=1)
    plan: str
    available: bool


def collect(context: Context) -> Collection:
    plans = _rows(context, "linode/types")
    stock: dict[str, dict[str, Availability]] = defaultdict(dict)  # by plan and region
    warnings = []
    try:
        levels, unreadable = readable(_rows(context, "regions/availability"), _Stock.model_validate)
    except StatusError as error:
        # Once the list has placed offers, going on without it would move them.
        if error.status not in (401, 403, 404) or any(offer.availability != "unknown" for offer in context.previous):
            raise
        unreadable, warnings = [], [f"stock and most regions are unknown: {error}"]
    else:
        if not levels:
            raise ProviderError("the stock list, which names the regions, is empty or cannot be read")
        for row in levels:
            stock[row.plan][row.region] = "available" if row.available else "unavailable"
    regions = {region for places in stock.values() for region in places} or {UNKNOWN_REGION}
    earlier = defaultdict(set)
    for offer in context.previous:
        earlier[offer.instance_name].add(offer.region)

    def offers_of(plan: _Plan) -> Iterator[Offer]:
        machine = _machine(plan)
        prices = {price.id: price.hourly for price in plan.region_prices or ()}
        if not machine.price and not any(prices.values()):
            raise ValueError("a plan with no price")
        # Few regions have any one accelerator, so naming them all would invent offers.
        assumed = (earlier[plan.id] or {UNKNOWN_REGION}) if machine.has_accelerator else regions | prices.keys()
        places: Mapping[str, Availability] = stock.get(plan.id) or dict.fromkeys(sorted(assumed), "unknown")
        for region, availability in places.items():
            if price := prices.get(region, machine.price):
                yield machine._replace(region=region, price=price, availability=availability)

    reading = read_rows(plans, _Plan, offers_of)
    reading.unreadable += unreadable
    return Collection.whole(reading, *warnings)


def glance(context: Context) -> Collection:
    """The watched plans wherever the stock list has them. One in a new region gets another region's price."""
    levels, _ = readable(_rows(context, "regions/availability"), _Stock.model_validate)
    plans = {offer.instance_name: offer for offer in context.watched}
    placed = {(offer.instance_name, offer.region): offer for offer in context.previous}
    return Collection.of(
        placed.get((row.plan, row.region), plans[row.plan])._replace(
            region=row.region, availability="available" if row.available else "unavailable"
        )
        for row in levels
        if row.plan in plans
    )


def _rows(context: Context, path: str) -> list[Any]:
    token = context.secret(TOKEN)
    pages = context.http.pages(f"{API}/{path}", {"page_size": PAGE_SIZE}, bearer_header(token), most=MOST_PAGES)
    rows: list[Any] = []
    with advising({401: f"{'check or unset' if token else 'set'} {TOKEN}"}):
        for number, reply in enumerate(pages, 1):
            page = envelope(_Page, reply)
            rows += page.data
            if number >= page.pages:
                break
    check_total(reply, len(rows), page.results)
    return rows


def _machine(plan: _Plan) -> Offer:
    offer = Offer(
        NAME,
        plan.id,
        UNKNOWN_REGION,
        plan.price.hourly or Decimal(0),
        cpu=plan.vcpus,
        memory=plan.memory / 1024 if plan.memory else None,
        disk_size=plan.disk / 1024 if plan.disk else None,
    )
    count = plan.gpus or plan.accelerated_devices
    if not count and plan.kind not in ("gpu", "accelerated") and not gpus_in(plan.id).is_clear:
        return offer
    return offer._replace(
        **_card(plan).fields(count or gpus_in(plan.label or "").gpu_count or gpus_in(plan.id).gpu_count)
    )


def _card(plan: _Plan) -> Card:
    named = _CARD_IN_LABEL.match(plan.label or "")
    by_label, by_id = identify(named[1] if named else plan.label or plan.id), identify(plan.id)
    # A label that names a card has the last word: an id may spell a new model like an old one.
    return by_id if by_id.known and not named else by_label
