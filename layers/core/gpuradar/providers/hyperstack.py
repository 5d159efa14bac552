"""Hyperstack: the flavors of each region, a price book with one rate for each GPU model, and stock by GPU count."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, Field, NonNegativeInt, RootModel

from gpuradar.offers.collection import Collection, Reading
from gpuradar.offers.machine_names import gpus_in
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Availability, Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, advising
from gpuradar.providers.registry import PROVIDERS
from gpuradar.providers.replies import envelope, read_rows, readable, value_at

NAME = "hyperstack"
API = "https://infrahub-api.nexgencloud.com/v1"

_COUNT = re.compile(r"(?<=[A-Z0-9e])x(\d{1,2})(?:-|$)")  # n3-H100x8-NVLink, n3-H100-SXM5x8
_NETWORK = re.compile(r"-IB(?=-|$)")  # the same card, on InfiniBand
_MARKS = re.compile(r"-(sxm|nvlink|spot|ib)(?![a-wyz])")  # what tells the prices of one card apart
_Rows = Annotated[list[Any], Field(min_length=1)]


class _Group(BaseModel):
    gpu: str | None = None
    region_name: str | None = None
    flavors: list[Any]


class _Flavor(BaseModel):
    name: str
    region_name: str | None = None
    gpu: str | None = None
    gpu_count: NonNegativeInt | None = None
    cpu: float | None = None
    ram: float | None = None
    disk: float | None = None
    ephemeral: float | None = None
    stock_available: bool | None = None


class _Rate(BaseModel):
    name: str
    value: Decimal | None = None  # after the account's discount
    original_value: Decimal | None = None
    discount_applied: bool | None = None

    @property
    def listed(self) -> Decimal | None:
        return self.original_value or (None if self.discount_applied else self.value)


class _Model(BaseModel):
    model: str
    configurations: dict[str, int | str | None]  # machines free, by `8x`


class _RegionStock(BaseModel):
    region: str
    models: list[Any]


Stock = Mapping[tuple[str, str], _Model]  # by region and model


def collect(context: Context) -> Collection:
    variable, _ = context.bearer(*PROVIDERS[NAME].keys)
    headers = {"api_key": context.secret(variable)}
    with advising(dict.fromkeys((401, 403), f"check {variable}")):
        groups = value_at(context.http.get(f"{API}/core/flavors", headers=headers), "data")
        book = envelope(RootModel[_Rows], context.http.get(f"{API}/pricebook", headers=headers)).root
    rates = {rate.name: rate.listed for rate in readable(book, _Rate.model_validate)[0]}
    stock, warnings = _read_stock(context, headers)
    unpriced: set[str] = set()

    def offers_of(flavor: _Flavor, group: _Group) -> Iterator[Offer]:
        model, named = flavor.gpu or group.gpu, _COUNT.search(flavor.name)
        count = flavor.gpu_count or (int(named[1]) if named else 0)
        if not count:
            if model and flavor.gpu_count is None:
                raise ValueError("a GPU flavor with no count")
            return
        model = model or _named_model(flavor.name, rates)
        if not model or not (rate := rates.get(model)):
            unpriced.add(model or flavor.name)
            return
        region, card = flavor.region_name or group.region_name or "", identify(_NETWORK.sub("", model))
        yield Offer(
            NAME,
            flavor.name,
            region,
            rate * count,
            spot=model.lower().endswith("-spot"),
            cpu=flavor.cpu,
            memory=flavor.ram,
            cpu_arch=card.host_arch,
            disk_size=(flavor.disk or 0) + (flavor.ephemeral or 0) or None,
            availability="unknown" if stock is None else _availability(stock.get((region, model)), count, flavor),
            **card.fields(count),
        )

    def read_group(group: _Group) -> Reading:
        return read_rows(group.flavors, _Flavor, lambda flavor: offers_of(flavor, group))

    reading = read_rows(groups, _Group, read_group)
    if unpriced:
        warnings.append(f"left out, as the price book has no list price for them: {', '.join(sorted(unpriced))}")
    return Collection.whole(reading, *warnings)


def _named_model(flavor: str, models: Iterable[str]) -> str | None:
    """The price book's entry for the card in a flavor's name, if just one has that card and the name's other words."""
    card, words = gpus_in(flavor).card, set(_MARKS.findall(flavor.lower()))
    found = [
        model
        for model in models
        if card and identify(_NETWORK.sub("", model)).name == card.name and set(_MARKS.findall(model.lower())) == words
    ]
    return found[0] if len(found) == 1 else None


def _read_stock(context: Context, headers: Mapping[str, str]) -> tuple[Stock | None, list[str]]:
    """The stock, or None and a warning."""
    try:
        rows = value_at(context.http.get(f"{API}/core/stocks", headers=headers), "stocks", kind=list[_RegionStock])
    except ProviderError as error:
        return None, [f"stock is unknown: {error}"]
    listed = [(row.region, model) for row in rows for model in row.models]
    models, faults = readable(listed, lambda pair: (pair[0], _Model.model_validate(pair[1])))
    warnings = [f"{len(faults)} of {len(listed)} rows of stock cannot be read ({faults[0]})"] if faults else []
    return {(region, model.model): model for region, model in models}, warnings


def _availability(model: _Model | None, count: int, flavor: _Flavor) -> Availability:
    """By the machines of that size that are free: a model with ten cards free may be sold only in eights."""
    free = model.configurations.get(f"{count}x") if model else None
    has_stock = flavor.stock_available if free is None else bool(re.search("[1-9]", str(free)))  # 3, or "10+"
    return "unknown" if has_stock is None else "available" if has_stock else "unavailable"
