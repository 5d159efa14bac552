"""Reduces the Cloud Billing catalog to hourly rates for the parts of a machine.

A description has to match one of a few forms in whole. Reserved, Calendar Mode and DWS SKUs are typed as on-demand
too, and new kinds keep coming, so a list of what to leave out would not hold.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from pydantic import AliasPath, BaseModel, Field

from gpuradar.providers.gcp.tables import irregular_parts

HOURS_PER_MONTH = 730
GB_PER_GIB = Decimal(2**30) / 10**9

# What turns a price per unit into one per hour, or per GiB and hour.
_PER_HOUR = {"h": Decimal(1)}
_PER_GIB = {
    "GiBy.h": Decimal(1),
    "GBy.h": GB_PER_GIB,
    "GiBy.mo": Decimal(1) / HOURS_PER_MONTH,
    "GBy.mo": GB_PER_GIB / HOURS_PER_MONTH,
}

_DESCRIPTION = re.compile(
    r"(?P<before>(?:spot )?preemptible )?(?P<what>.+?)(?P<after> attached to (?:spot )?preemptible vms)?"
    r"(?: (?:running )?in (?P<place>.+))?"
)
_NOT_A_PLACE = re.compile(r"\b(?:calendar|dws|reserved|year|years|attached|with|for)\b")
_HOST_PART = re.compile(r"([a-z]\d\w*?)(?: amd| arm| predefined| memory-optimized)? ?instance (core|ram|local ssd)")
_CARD = re.compile(r"(nvidia(?: [a-z0-9]+)+) gpu")


class _Tier(BaseModel):
    currency: str = Field(validation_alias=AliasPath("unitPrice", "currencyCode"))
    units: int = Field(0, validation_alias=AliasPath("unitPrice", "units"))
    nanos: int = Field(0, validation_alias=AliasPath("unitPrice", "nanos"))


class _Pricing(BaseModel):
    unit: str = Field(validation_alias=AliasPath("pricingExpression", "usageUnit"))
    tiers: list[_Tier] = Field([], validation_alias=AliasPath("pricingExpression", "tieredRates"))


class Sku(BaseModel):
    usage: str = Field(validation_alias=AliasPath("category", "usageType"))
    regions: list[str] = Field(alias="serviceRegions")
    pricing: list[_Pricing] = Field(alias="pricingInfo")

    @property
    def in_usd(self) -> bool:
        return all(tier.currency == "USD" for tier in self.pricing[0].tiers)

    def hourly(self, part: str) -> Decimal | None:
        """The rate for an hour of one core, GiB or card. None if it is 0, which never means free."""
        pricing = self.pricing[0]
        factor = (_PER_GIB if part.endswith(("ram", "ssd")) else _PER_HOUR).get(pricing.unit)
        if factor is None:
            raise ValueError("a SKU in an unknown unit")
        prices = (tier.units + Decimal(tier.nanos) / 10**9 for tier in pricing.tiers)
        return next((price * factor for price in prices if price > 0), None)  # a first tier may be a free allowance


def part_of(description: str) -> tuple[str, bool] | None:
    """The part that a SKU prices (`a2 core`, `a2 ram`, `nvidia-l4`, `local ssd`), and whether the words say spot."""
    found = _DESCRIPTION.fullmatch(" ".join(description.lower().split()))
    if not found or _NOT_A_PLACE.search(found["place"] or ""):
        return None
    part = part_named(found["what"])
    return (part, bool(found["before"] or found["after"])) if part else None


def part_named(what: str) -> str | None:
    """The part that a description in lower case stands for, once its market and place are taken off."""
    if what in irregular_parts():
        return irregular_parts()[what]
    if host := _HOST_PART.fullmatch(what):
        return f"{host[1]} {host[2]}"
    if card := _CARD.fullmatch(what):
        return card[1].replace(" ", "-")
    return None


@dataclass
class PartRates:
    """USD per hour for one core, GiB or card."""

    table: dict[tuple[str, str, bool], Decimal] = field(default_factory=dict)  # by part, region and spot
    foreign: int = 0  # SKUs that were not in USD

    def add(self, row: Any) -> bool:
        """Note a SKU's rate, and return whether it prices a part. Raises ValueError if it cannot be read."""
        description = row.get("description") if isinstance(row, dict) else None
        if not isinstance(description, str):
            raise ValueError("a SKU with no description")
        if not (found := part_of(description)):
            return False
        sku, (part, said_spot) = Sku.model_validate(row), found
        if sku.usage not in ("OnDemand", "Preemptible") or not sku.pricing:
            return False
        # Some spot SKUs are typed as on-demand.
        spot = said_spot or sku.usage == "Preemptible"
        rate = sku.hourly(part)
        if not sku.in_usd:
            self.foreign += 1
        elif rate:
            for region in sku.regions:
                # Of two SKUs for one part, the dearer: a price that is wrongly low wins every query.
                self.table[part, region, spot] = max(rate, self.table.get((part, region, spot), rate))
        return True
