"""RunPod: its REST v2 catalog, asked once for each cloud tier and GPU count, since stock differs by both.

A reply names only the data centres that have stock, and sometimes none. So an offer stays in the data centres where
it has been seen, and what cannot be placed is listed in a placeholder region.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial
from itertools import product
from typing import Any

from pydantic import BaseModel, Field

from gpuradar.offers.collection import UNKNOWN_REGION, Collection, Reading
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Availability, Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, advising
from gpuradar.providers.replies import read_rows, value_at

NAME = "runpod"
URL = "https://api.runpod.io/v2/catalog/gpus"
VARIABLE = "RUNPOD_API_KEY"
TIERS = ("secure", "community")
COUNTS = (1, 2, 4, 8)
UNSET_PRICE = Decimal("0.5")  # what RunPod shows until a type is given a price

_STOCK: dict[str | None, Availability] = {
    "NONE": "unavailable",
    "LOW": "available",
    "MEDIUM": "available",
    "HIGH": "available",
}
_ADVICE = {401: f"check {VARIABLE}", 403: f"check that {VARIABLE} may read the catalog"}

_Question = tuple[str, int]  # a tier and a GPU count
_Listed = Mapping[tuple[str, str], Mapping[str, Offer]]  # by instance name and tier, then by region


class _Prices(BaseModel):
    secure: Decimal | None = None  # for one GPU
    community: Decimal | None = None


class _Ceilings(BaseModel):
    secure: int
    community: int


class _DataCentre(BaseModel):
    id: str = Field(min_length=1)
    availability: str | None = None


class _Row(BaseModel):
    id: str = Field(min_length=1)
    memory: float | None = None
    secure: bool
    community: bool
    price: _Prices
    largest: _Ceilings | int = Field(alias="maxCount")  # the largest pod, which says nothing of stock
    availability: str | None = None
    centres: list[_DataCentre] | None = Field(None, alias="dataCenters")


def collect(context: Context) -> Collection:
    return _read(context, ((question, _rows(context, question)) for question in product(TIERS, COUNTS)))


def glance(context: Context) -> Collection:
    """Only the tiers and counts that are watched, all at once."""
    watched = {(offer.variant, offer.instance_name.partition("x ")[0]) for offer in context.watched}
    questions = [(tier, count) for tier, count in product(TIERS, COUNTS) if (tier, str(count)) in watched]
    with ThreadPoolExecutor(len(TIERS) * len(COUNTS)) as pool:
        return _read(context, zip(questions, pool.map(partial(_rows, context), questions), strict=True))


def _rows(context: Context, question: _Question) -> list[Any]:
    (tier, count), (_, headers) = question, context.bearer(VARIABLE)
    query = {"include": "AVAILABILITY", "product": "POD", "cloud": tier.upper(), "count": count}
    with advising(_ADVICE):
        rows: list[Any] = value_at(context.http.get(URL, query, headers), "gpus")
    return rows


def _read(context: Context, replies: Iterable[tuple[_Question, list[Any]]]) -> Collection:
    listed: dict[tuple[str, str], dict[str, Offer]] = defaultdict(dict)
    for offer in context.previous:
        listed[offer.instance_name, offer.variant][offer.region] = offer
    reading = Reading()
    for (tier, count), rows in replies:
        part = read_rows(rows, _Row, partial(_offers_of, tier, count, listed))
        had_offers = any(sold_in == tier and name.startswith(f"{count}x ") for name, sold_in in listed)
        if len(part.unreadable) == len(rows) and (rows or had_offers):  # the other replies would hide it from the gate
            why = f" that can be read ({part.unreadable[0]})" if rows else ""
            raise ProviderError(f"the reply for {count}x pods in the {tier} cloud lists no GPU type{why}")
        reading.add(part)
    return Collection.whole(reading)


def _offers_of(tier: str, count: int, listed: _Listed, row: _Row) -> Iterator[Offer]:
    price: Decimal | None = getattr(row.price, tier)
    if row.id == "unknown" or not getattr(row, tier):  # a tier that does not sell the type still shows a price
        return
    card = identify(row.id, row.memory)
    if card.share < 1 and count > 1:  # eight slices would pass for a whole card
        return
    name, overall = f"{count}x {row.id}", _STOCK.get(row.availability, "unknown")
    before = listed.get((name, tier), {})
    fits = count <= (row.largest if isinstance(row.largest, int) else getattr(row.largest, tier))
    if not (fits or before):
        return
    if not price:
        if overall == "available":
            raise ValueError("a GPU type in stock with no price")
        return
    offer = Offer(NAME, name, UNKNOWN_REGION, price * count, variant=tier, **card.fields(count))
    has_sold = overall == "available" or any(old.price == offer.price for old in before.values())
    if row.price.secure == row.price.community == UNSET_PRICE and not has_sold:
        return
    stock = _by_region(overall, row.centres or [], before) if fits else _by_region("unavailable", [], before)
    for region, availability in stock.items():
        yield offer._replace(region=region, availability=availability)


def _by_region(
    overall: Availability, centres: list[_DataCentre], before: Mapping[str, Offer]
) -> dict[str, Availability]:
    named = {centre.id: _STOCK.get(centre.availability, "unknown") for centre in centres}
    if overall == "unavailable":  # RunPod may say both, and then neither can be believed
        named = {region: "unknown" if stock == "available" else stock for region, stock in named.items()}
    placed = "available" in named.values()
    unnamed: Availability = "unavailable" if placed or overall == "unavailable" else "unknown"
    stock = dict.fromkeys(before.keys() - {UNKNOWN_REGION}, unnamed) | named

    if not stock or (overall == "available" and not placed):
        stock[UNKNOWN_REGION] = overall
    elif UNKNOWN_REGION in before and before[UNKNOWN_REGION].availability != "unavailable":
        # Leaving now would read as a sell-out, so it waits for a real one.
        stock[UNKNOWN_REGION] = "unavailable" if overall == "unavailable" else "unknown"
    return stock
