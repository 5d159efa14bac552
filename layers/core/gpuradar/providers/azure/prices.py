"""Picks each size's Linux prices from a region's Retail Prices rows."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field

from gpuradar.offers.collection import Reading
from gpuradar.offers.offer import Offer
from gpuradar.providers.azure import sizes
from gpuradar.providers.replies import readable

# Linux products often do not say Linux, so the others are named.
_OTHER_PRODUCT = re.compile(r"windows|\bwin\s*$|cloud ?services|dedicated ?host", re.IGNORECASE)
_OTHER_SKU = re.compile(r"low priority|type ?\d", re.IGNORECASE)  # Dsv3_Type4 is a dedicated host
_HOURLY = ("1 Hour", "1/Hour")
_MINUTE = timedelta(minutes=1)


class PriceRow(BaseModel):
    size: str | None = Field(alias="armSkuName")
    sku: str = Field(alias="skuName")
    product: str = Field(alias="productName")
    region: str = Field(alias="armRegionName")
    kind: str = Field(alias="type")
    price: Decimal = Field(alias="retailPrice")
    unit: str = Field(alias="unitOfMeasure")
    currency: str = Field(default="USD", alias="currencyCode")
    tier: Decimal = Field(default=Decimal(0), alias="tierMinimumUnits")
    start: AwareDatetime = Field(alias="effectiveStartDate")
    end: AwareDatetime | None = Field(default=None, alias="effectiveEndDate")


def read(rows: Iterable[Any], region: str, now: datetime) -> Reading:
    """One offer for each size and market."""
    current, unreadable = readable(rows, lambda raw: _current_linux_price(raw, region, now))
    best: dict[tuple[str, bool], tuple[bool, bool, datetime, Decimal]] = {}
    nameless = 0
    for row in filter(None, current):
        stated = sizes.name_from_arm(row.size or "")
        name = stated or sizes.name_from_sku(row.sku, row.product)
        if name is None:  # nobody could order it
            nameless += 1
            continue
        # Of rows that tie, the dearer: a price that is wrongly low wins every query and fires alerts.
        rank = (row.price > 0, stated is not None, row.start, row.price)
        key = (name, is_spot(row))
        best[key] = max(rank, best.get(key, rank))
    if nameless > len(best):  # a few are usual; this many means that the format has changed
        unreadable += ["armSkuName: no size is named"] * nameless
    offers = [
        Offer("azure", name, region, price, spot, **sizes.specs(name)) for (name, spot), (*_, price) in best.items()
    ]
    return Reading(offers, unreadable)


def is_spot(row: PriceRow) -> bool:
    return row.sku.rstrip().lower().endswith(" spot")


def is_linux_machine(row: PriceRow, kind: str = "Consumption") -> bool:
    if row.kind != kind or row.tier:
        return False
    return not (_OTHER_PRODUCT.search(row.product) or _OTHER_SKU.search(f"{row.sku} {row.size}"))


def is_current(row: PriceRow, now: datetime) -> bool:
    # Azure keeps listing a price for weeks after it has expired. An end names the last minute in force, 23:59.
    return row.start <= now and (row.end is None or now - _MINUTE < row.end)


def _current_linux_price(raw: Any, region: str, now: datetime) -> PriceRow | None:
    """The row, or None if it prices another product or another time."""
    row = PriceRow.model_validate(raw)
    if not (is_linux_machine(row) and is_current(row, now)):
        return None
    if row.region.lower() != region:
        raise ValueError("armRegionName: not the region that was asked for")
    if row.unit not in _HOURLY:
        raise ValueError("unitOfMeasure: not an hour")
    if row.currency != "USD":
        raise ValueError("currencyCode: not USD")
    return row
