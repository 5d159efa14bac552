"""The keyless feeds behind AWS's pricing pages. They are undocumented, so every shape is checked."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from decimal import Decimal
from functools import partial
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from pydantic import AliasPath, BaseModel, Field, RootModel

from gpuradar.offers.collection import Reading
from gpuradar.offers.offer import Offer
from gpuradar.providers.aws.instance_types import whole
from gpuradar.providers.aws.specs import priced
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.http import Http
from gpuradar.providers.replies import envelope, read_rows

ON_DEMAND = "https://b0.p.awsstatic.com/pricing/2.0/meteredUnitMaps/ec2/USD/current/ec2-ondemand-without-sec-sel"
LOCATIONS = "https://b0.p.awsstatic.com/locations/1.0/aws/current/locations.json"
SPOT = "https://website.spot.ec2.aws.a2z.com/spot.json"

_QUANTITY = re.compile(r"(\d+(?:\.\d+)?)(?: GiB)?")


class _Published(BaseModel):
    published: str = Field(validation_alias=AliasPath("manifest", "hawkFilePublicationDate"))
    currency: Literal["USD"] = Field("USD", validation_alias=AliasPath("manifest", "currencyCode"))


class _Metadata(_Published):
    locations: list[str] = Field(validation_alias=AliasPath("regionAttributes", "Location"))


class _Location(BaseModel):
    code: str


class _OnDemandFeed(_Published):
    regions: dict[str, dict[str, Any]]


class _OnDemandRow(BaseModel):
    name: str = Field(alias="Instance Type")
    price: Decimal
    category: str = Field("", alias="Instance Family")
    cpu: str = Field("", alias="vCPU")
    memory: str = Field("", alias="Memory")


class Index(NamedTuple):
    """Which places have an on-demand feed, and when those were published."""

    published: str
    locations: dict[str, str]  # names, by region code
    unplaced: list[str]  # names that the location map lacks


def fetch_index(http: Http) -> Index:
    metadata = envelope(_Metadata, http.get(f"{ON_DEMAND}/metadata.json"))
    places = envelope(RootModel[dict[str, _Location]], http.get(LOCATIONS)).root
    locations = {places[name].code: name for name in metadata.locations if name in places}
    if not locations:
        raise ProviderError("the on-demand feed lists no location that has a region code")
    return Index(metadata.published, locations, [name for name in metadata.locations if name not in places])


def fetch_on_demand(http: Http, region: str, location: str) -> tuple[Reading, str]:
    """The prices, and the feed's own publication date: a cache may serve a feed that is older than the index."""
    feed = envelope(_OnDemandFeed, http.get(f"{ON_DEMAND}/{quote(location, safe='()')}/Linux/index.json"))
    if location not in feed.regions:
        raise ProviderError(f"the on-demand feed for {region} does not hold that region")

    def offers_of(row: _OnDemandRow) -> Iterator[Offer]:
        offer = priced(row.name, region, row.price, row.category)
        yield offer._replace(cpu=quantity(row.cpu), memory=quantity(row.memory))

    return read_rows(feed.regions[location].values(), _OnDemandRow, offers_of), feed.published


def quantity(text: str) -> float | None:
    """The number in "96" or "1,152 GiB"."""
    found = _QUANTITY.fullmatch(text.replace(",", ""))
    return whole(float(found[1])) if found else None


class _SpotCategory(BaseModel):
    type: str = ""
    sizes: list[Any]


class _SpotRegion(BaseModel):
    region: str
    categories: list[_SpotCategory] = Field(alias="instanceTypes")


class _SpotFeed(BaseModel):
    rate: Literal["perhr"] = Field("perhr", validation_alias=AliasPath("config", "rate"))
    regions: list[_SpotRegion] = Field(validation_alias=AliasPath("config", "regions"))


class _SpotColumn(BaseModel):
    name: str
    prices: dict[str, Any]


class _SpotRow(BaseModel):
    size: str
    columns: list[_SpotColumn] = Field(alias="valueColumns")


def fetch_spot(http: Http, only: Container[str] | None = None) -> dict[str, Reading]:
    """Each region's price, which is that of its cheapest zone. `only` names the types to read."""
    readings: dict[str, Reading] = {}
    for listed in envelope(_SpotFeed, http.get(SPOT)).regions:
        reading = readings.setdefault(listed.region, Reading())
        for category in listed.categories:
            rows = category.sizes if only is None else [r for r in category.sizes if _name_of(r) in only]
            reading.add(read_rows(rows, _SpotRow, partial(_spot_offers, listed.region, category.type)))
    if not any(reading.offers for reading in readings.values()):
        raise ProviderError("the spot feed holds no Linux price")
    return readings


def _name_of(row: Any) -> str:
    return str(row.get("size")) if isinstance(row, dict) else ""


def _spot_offers(region: str, category: str, row: _SpotRow) -> Iterator[Offer]:
    text = next((str(column.prices.get("USD")) for column in row.columns if column.name == "linux"), "")
    if text.startswith("N/A"):
        return
    try:
        price = Decimal(text)
    except ArithmeticError:
        raise ValueError("a spot row without a readable Linux price in USD") from None
    if not price.is_finite():
        raise ValueError("a spot price that is not a number")
    yield priced(row.size, region, price, category, spot=True)
