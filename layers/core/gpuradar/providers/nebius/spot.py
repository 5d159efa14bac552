"""Nebius's public spot prices, and their last 30 days. Each is for one GPU, with its share of the host."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal

from pydantic import AwareDatetime, Field

from gpuradar.offers.collection import Reading
from gpuradar.offers.offer import Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.http import Http
from gpuradar.providers.nebius.api import Message, listed
from gpuradar.providers.nebius.machines import Resources, machine, presets
from gpuradar.providers.replies import read_rows, readable

PRICES = "/billing/v1alpha1/spot-price"


class _Unit(Message):
    currency: str = Field(pattern="(?i)^usd$")
    unit_title: str = Field(pattern="(?i)^GPU hour$")


class _Price(_Unit):
    value: Decimal


class _Instance(Message):
    platform: str = Field(min_length=1)


class _Sku(Message):
    region: str
    compute_instance: _Instance


class _Current(_Sku):
    price: _Price


class _Point(Message):
    timestamp: AwareDatetime  # the end of an hour, at which `value` was in force
    value: Decimal | None = None


class _Series(_Sku, _Unit):
    points: tuple[_Point, ...] = ()


def read(http: Http) -> tuple[Reading, list[str]]:
    """The spot offers, and warnings."""

    def offers_of(row: _Current) -> Iterator[Offer]:
        return (offer._replace(price=row.price.value * gpus) for offer, gpus in _machines(row))

    reading = read_rows(listed(http, PRICES, {}), _Current, offers_of)
    unsized = sorted({offer.instance_name for offer in reading.offers if offer.cpu is None})
    return reading, [f"the sizes of {name} are not known, so its spot price is listed for one GPU" for name in unsized]


def past(context: Context, start: datetime, end: datetime) -> dict[str, list[tuple[datetime, Decimal]]]:
    """Each spot offer's price hour by hour, by its key."""
    asked = {
        "filters.startTime": f"{start.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "filters.endTime": f"{end.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "aggregation.granularity": "GRANULARITY_HOUR_1",
        "aggregation.method": "METHOD_LAST_PRICE",
    }
    rows, faults = readable(listed(context.http, f"{PRICES}/list-series", asked), _Series.model_validate)
    if not rows:
        raise ProviderError(f"no series of spot prices could be read ({faults[0]})")
    prices: dict[str, list[tuple[datetime, Decimal]]] = defaultdict(list)
    for row in rows:
        for offer, gpus in _machines(row):
            prices[offer.key] += [(point.timestamp, point.value * gpus) for point in row.points if point.value]
    return prices


def _machines(sku: _Sku) -> Iterator[tuple[Offer, int]]:
    """Each size of the platform, and its GPUs."""
    platform = sku.compute_instance.platform
    for preset in presets().get(platform, [""]):
        offer = machine(platform, preset, sku.region, Resources() if preset else Resources(gpuCount=1))
        yield offer._replace(spot=True), int(offer.gpu_count or 1)
