"""Verda: one public reply prices every type by location and market. Client credentials add each market's stock.

A location that only the stock names has the type's headline price, and is kept in the memo so that it can sell out.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, Field, NonNegativeInt, RootModel

from gpuradar.offers.collection import UNKNOWN_REGION, Collection
from gpuradar.offers.machine_names import gpus_in
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Availability, Offer
from gpuradar.providers.context import Context, bearer_header
from gpuradar.providers.errors import ProviderError, StatusError, advising
from gpuradar.providers.exchange import Rate, usd_rate
from gpuradar.providers.plans import believable, left_out, on_demand, period_hours
from gpuradar.providers.replies import envelope, read_rows, readable, value_at
from gpuradar.providers.side import SideReading
from gpuradar.terms.term import Term

NAME = "verda"
API = "https://api.verda.com/v1"
PERIODS = f"{API}/long-term/periods/instances"
CLIENT_ID, CLIENT_SECRET = "VERDA_CLIENT_ID", "VERDA_CLIENT_SECRET"

_CONFIDENTIAL = re.compile(r" CC\b")  # a mode of the same card, which the type's name keeps apart


class _InStock(BaseModel):
    location_code: str = Field(min_length=1)
    availabilities: list[str]


class _StockReply(RootModel[list[_InStock]]):
    root: list[_InStock] = Field(min_length=1)  # a sold-out location is still listed


class _Prices(BaseModel):
    price_per_hour: Decimal | None
    spot_price: Decimal | None = None


class _LocalPrices(_Prices):
    location_code: str


class _Cpu(BaseModel):
    number_of_cores: int | None = None


class _Gpu(BaseModel):
    number_of_gpus: NonNegativeInt | None = None
    description: str | None = None


class _Gigabytes(BaseModel):
    size_in_gigabytes: float | None = None


class _Type(_Prices):
    instance_type: str
    name: str | None = None
    model: str | None = None
    currency: str = Field("usd", pattern="(?i)^(usd|eur)$")
    location_prices: list[_LocalPrices] | None = None
    cpu: _Cpu = _Cpu()
    memory: _Gigabytes = _Gigabytes()
    storage: _Gigabytes | None = None
    gpu: _Gpu | None = None
    gpu_memory: _Gigabytes | None = None  # of all cards


class _Period(BaseModel):
    is_enabled: bool
    unit_name: str
    unit_value: Decimal
    discount_percentage: Decimal


Stock = Mapping[str, set[str]]  # by type, the locations that have it now


def collect(context: Context) -> Collection:
    rows = envelope(RootModel[list[Any]], context.http.get(f"{API}/instance-types", {"currency": "usd"})).root
    stock, warnings = _read_stock(context)
    seen: dict[str, list[str]] = context.memo()  # by type
    rates: dict[str, Rate] = {}

    def offers_of(row: _Type) -> Iterator[Offer]:
        name = row.instance_type
        if row.currency not in rates:
            rates[row.currency] = usd_rate(context, row.currency)
        priced: dict[str, _Prices] = {local.location_code: local for local in row.location_prices or ()}
        stocked = set(seen.pop(name, ())).union(*(market.get(name, ()) for market in stock.values()))
        if unpriced := sorted(stocked - priced.keys()):
            seen[name] = unpriced
        priced |= dict.fromkeys(unpriced, row)
        return map(rates[row.currency].convert, _offers(row, priced or {UNKNOWN_REGION: row}, stock))

    reading = read_rows(rows, _Type, offers_of)
    reading.memo = seen
    warnings += [warning for rate in rates.values() for warning in rate.warnings]
    return Collection.whole(reading, *warnings)


def terms(context: Context) -> SideReading[Term]:
    """Long-term contracts: one discount for each period, off the on-demand price of every type."""
    offers = on_demand(context.previous)
    if not offers:
        return SideReading()
    try:
        reply = context.http.get(PERIODS)
    except StatusError as error:  # only other clients say that it needs no token
        if error.status != 401 or not context.secret(CLIENT_SECRET):
            raise
        reply = context.http.get(PERIODS, headers=bearer_header(_log_in(context)))
    periods, faults = readable(envelope(RootModel[list[Any]], reply).root, _period)
    shares = dict(sorted(filter(None, periods)))  # of two for one length, the dearer
    rows = [
        Term(NAME, offer.instance_name, offer.region, "reserved", hours, offer.price * share, "long-term")
        for offer in offers
        for hours, share in shares.items()
    ]
    return SideReading(rows, warnings=left_out("long-term periods", len(shares), faults))


def _period(row: Any) -> tuple[int, Decimal] | None:
    """Its hours and the share of the on-demand price that is paid, or None if it is not sold."""
    if isinstance(row, dict) and row.get("is_enabled") is False:
        return None
    period = _Period.model_validate(row)
    share = believable(1 - period.discount_percentage / 100, Decimal(1))
    return (period_hours(period.unit_value, period.unit_name), share) if period.is_enabled else None


def _read_stock(context: Context) -> tuple[dict[bool, Stock], list[str]]:
    """The stock of each market that answered, keyed by whether it is spot, and a warning for each that did not."""
    if not any(context.secrets.get(name) for name in (CLIENT_ID, CLIENT_SECRET)):
        return {}, []
    try:
        headers = bearer_header(_log_in(context))
    except ProviderError as error:
        return {}, [f"stock is unknown: {error}"]
    stock: dict[bool, Stock] = {}
    warnings = []
    for spot, market in ((False, "on-demand"), (True, "spot")):
        try:
            reply = context.http.get(f"{API}/instance-availability", {"is_spot": str(spot).lower()}, headers)
            stock[spot] = _by_type(envelope(_StockReply, reply).root)
        except ProviderError as error:
            warnings.append(f"{market} stock is unknown: {error}")
    return stock, warnings


def _log_in(context: Context) -> str:
    given = {name: context.secret(name) for name in (CLIENT_ID, CLIENT_SECRET)}
    if missing := [name for name, value in given.items() if not value]:
        raise ProviderError(f"set {' and '.join(missing)} too")
    grant = {"grant_type": "client_credentials", "client_id": given[CLIENT_ID], "client_secret": given[CLIENT_SECRET]}
    with advising(dict.fromkeys((400, 401, 403), f"check {CLIENT_ID} and {CLIENT_SECRET}")):
        reply = context.http.post(f"{API}/oauth2/token", grant)
    return str(value_at(reply, "access_token", kind=Annotated[str, Field(min_length=1)]))


def _by_type(locations: list[_InStock]) -> Stock:
    stock: dict[str, set[str]] = {}
    for location in locations:
        for name in location.availabilities:
            stock.setdefault(name, set()).add(location.location_code)
    return stock


def _offers(row: _Type, locations: Mapping[str, _Prices], stock: Mapping[bool, Stock]) -> Iterator[Offer]:
    machine = _machine(row)
    for location, prices in locations.items():
        # A spot price of 0 means no spot market, while an on-demand one is left for the gate to count.
        for spot, price in ((False, prices.price_per_hour), (True, prices.spot_price or None)):
            if price is not None:
                availability = _availability(stock.get(spot), row.instance_type, location)
                yield machine._replace(region=location, spot=spot, price=price, availability=availability)


def _availability(stock: Stock | None, name: str, location: str) -> Availability:
    if stock is None:
        return "unknown"
    return "available" if location in stock.get(name, ()) else "unavailable"


def _machine(row: _Type) -> Offer:
    offer = Offer(
        NAME,
        row.instance_type,
        UNKNOWN_REGION,
        Decimal(0),
        cpu=row.cpu.number_of_cores,
        memory=row.memory.size_in_gigabytes,
        disk_size=(row.storage or _Gigabytes()).size_in_gigabytes or None,
    )
    gpu, named = row.gpu or _Gpu(), gpus_in(row.instance_type)
    count, total = gpu.number_of_gpus or named.gpu_count, (row.gpu_memory or _Gigabytes()).size_in_gigabytes or 0
    if not (gpu.number_of_gpus or total or named.is_clear):
        return offer
    text = row.name or gpu.description or row.model or (named.card.name if named.card else row.instance_type)
    card = identify(_CONFIDENTIAL.sub("", text), total / count if count else None)
    return offer._replace(cpu_arch=card.host_arch, **card.fields(count))
