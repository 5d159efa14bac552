"""What `zones` asks of EC2: spot prices by zone, and the specs of types that our table lacks."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field

from gpuradar.offers.collection import Reading
from gpuradar.offers.offer import Offer
from gpuradar.providers.aws.descriptions import read_description
from gpuradar.providers.aws.instance_types import InstanceType
from gpuradar.providers.aws.signed import Signed
from gpuradar.providers.aws.specs import priced
from gpuradar.providers.replies import readable

LINUX = "Linux/UNIX"
_FILTER_VALUES = 150  # EC2 takes 200 in a request
_API_REGION = re.compile(r"[a-z]+(-[a-z]+)+-\d+")
_REGIONAL_ZONE = re.compile(r"[a-z0-9]+-az\d+")  # not usw2-lax1-az1: a local zone is listed as a place of its own

Changes = list[tuple[datetime, Decimal]]


class _SpotPrice(BaseModel):
    name: str = Field(alias="InstanceType")
    zone: str = Field(alias="AvailabilityZoneId")  # zone names differ from one account to the next
    price: Decimal = Field(alias="SpotPrice")
    since: AwareDatetime = Field(alias="Timestamp")
    product: str = Field(LINUX, alias="ProductDescription")


def has_api(place: str) -> bool:
    """Whether the place has an EC2 endpoint. Local and Wavelength zones, such as us-east-1-atl-1, have none."""
    return _API_REGION.fullmatch(place) is not None


def zonal_spot(signed: Signed, region: str, accelerated: Collection[str], now: datetime) -> Reading:
    """The price in force in each zone, for the types named."""
    asked = {"ProductDescriptions": [LINUX], "StartTime": now}  # the last change before that time is returned too
    history = _by_type(signed, region, "describe_spot_price_history", "SpotPriceHistory", accelerated, **asked)
    rows, unreadable = readable(history, _SpotPrice.model_validate)
    newest: dict[tuple[str, str], Offer] = {}
    for row in sorted(rows, key=lambda row: (row.since, row.price)):
        if row.name in accelerated and row.product.startswith(LINUX) and _REGIONAL_ZONE.fullmatch(row.zone):
            offer = priced(row.name, region, row.price, "accelerated", spot=True)
            newest[row.name, row.zone] = offer._replace(zone=row.zone)
    return Reading(list(newest.values()), unreadable)


def spot_history(signed: Signed, region: str, name: str, start: datetime, end: datetime) -> dict[str, Changes]:
    """By zone id, one type's changes in that period, in no order, and the last before it. Bad rows are left out."""
    asked = {"ProductDescriptions": [LINUX], "StartTime": start, "EndTime": end}
    history = _by_type(signed, region, "describe_spot_price_history", "SpotPriceHistory", [name], **asked)
    changes = defaultdict(list)
    for row in readable(history, _SpotPrice.model_validate)[0]:
        if row.name == name and row.product.startswith(LINUX):
            changes[row.zone].append((row.since, row.price))
    return changes


def describe_types(signed: Signed, region: str, names: Collection[str]) -> list[InstanceType]:
    items = _by_type(signed, region, "describe_instance_types", "InstanceTypes", names)
    return [read_description(item) for item in items if item.get("InstanceType") in names]


def _by_type(
    signed: Signed, region: str, operation: str, key: str, names: Collection[str], **arguments: Any
) -> Iterator[Any]:
    # A filter, because the InstanceTypes argument fails the whole call for one type that the region lacks.
    ordered = sorted(names)
    for start in range(0, len(ordered), _FILTER_VALUES):
        filters = [{"Name": "instance-type", "Values": ordered[start : start + _FILTER_VALUES]}]
        yield from signed.items("ec2", region, operation, key, Filters=filters, **arguments)
