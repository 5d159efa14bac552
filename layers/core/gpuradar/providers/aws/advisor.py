"""The Spot Instance Advisor: the share of spot machines that AWS took back in the trailing month."""

from __future__ import annotations

from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from pydantic import BaseModel

from gpuradar.offers.interruption import Interruption
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.replies import envelope
from gpuradar.providers.side import SideReading

URL = "https://spot-bid-advisor.s3.amazonaws.com/spot-advisor-data.json"
BANDS = ("<5%", "5-10%", "10-15%", "15-20%", ">20%")


class _Range(BaseModel):
    index: int
    label: str  # `max` disagrees with it


class _Feed(BaseModel):
    ranges: list[_Range]
    spot_advisor: dict[str, dict[str, dict[str, Any]]]  # by region, system and type


def read(context: Context) -> SideReading[Interruption]:
    reply = context.http.get(URL)
    feed = envelope(_Feed, reply)
    if not any(systems.get("Linux") for systems in feed.spot_advisor.values()):
        raise ProviderError(f"{reply.where} holds no Linux rate")
    labels = {known.index: known.label for known in feed.ranges if known.label in BANDS}
    reading = SideReading[Interruption](as_of=_date(reply.headers.get("Last-Modified", "")))
    for name, region in sorted({(offer.instance_name, offer.region) for offer in context.previous}):
        if (row := feed.spot_advisor.get(region, {}).get("Linux", {}).get(name)) is None:
            continue
        if isinstance(row, dict) and type(index := row.get("r")) is int and index in labels:
            reading.rows.append(Interruption("aws", name, region, labels[index]))
        else:
            reading.failures[region, "spot"] = f"the Spot Advisor gives {name} no known band"
    return reading


def _date(header: str) -> datetime | None:
    """The feed holds no date, and has gone months without a change."""
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(header)
        return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
    return None
