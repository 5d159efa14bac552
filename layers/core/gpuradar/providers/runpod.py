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
from itertools import chain, product
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter

from gpuradar.offers.collection import UNKNOWN_REGION, Collection, Reading
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Availability, Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, StatusError, advising
from gpuradar.providers.plans import UNIT_HOURS, believable, left_out, on_demand
from gpuradar.providers.replies import envelope, read_rows, readable, value_at
from gpuradar.providers.side import SideReading
from gpuradar.terms.term import MONTH_HOURS, YEAR_HOURS, Term

NAME = "runpod"
URL = "https://api.runpod.io/v2/catalog/gpus"
VARIABLE = "RUNPOD_API_KEY"
TIERS = ("secure", "community")
COUNTS = (1, 2, 4, 8)
UNSET_PRICE = Decimal("0.5")  # what RunPod shows until a type is given a price
GRAPHQL = "https://api.runpod.io/graphql"
PLAN_HOURS = {
    "oneWeekPrice": UNIT_HOURS["week"],
    "oneMonthPrice": MONTH_HOURS,
    "threeMonthPrice": 3 * MONTH_HOURS,
    "sixMonthPrice": 6 * MONTH_HOURS,
    "oneYearPrice": YEAR_HOURS,
}

_PLAN_PRICE: TypeAdapter[Decimal | None] = TypeAdapter(Decimal | None)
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


class _GpuType(BaseModel):
    id: str


class _Outcome(BaseModel):
    errors: list[Any] | None = None


class _UnknownFieldError(ProviderError):
    """GraphQL refused the query, as it does when one field is not in its schema."""


def collect(context: Context) -> Collection:
    return _read(context, ((question, _rows(context, question)) for question in product(TIERS, COUNTS)))


def glance(context: Context) -> Collection:
    """Only the tiers and counts that are watched, all at once."""
    watched = {(offer.variant, offer.instance_name.partition("x ")[0]) for offer in context.watched}
    questions = [(tier, count) for tier, count in product(TIERS, COUNTS) if (tier, str(count)) in watched]
    with ThreadPoolExecutor(len(TIERS) * len(COUNTS)) as pool:
        return _read(context, zip(questions, pool.map(partial(_rows, context), questions), strict=True))


def terms(context: Context) -> SideReading[Term]:
    """Savings plans: prepaid, in the secure tier, and priced for one GPU. Only the GraphQL API has them."""
    pods: dict[str, list[Offer]] = defaultdict(list)  # by GPU type
    for offer in on_demand(context.previous):
        if offer.variant == "secure":
            pods[offer.instance_name.partition("x ")[2]].append(offer)
    if not pods:
        return SideReading()
    try:
        rows = _plan_rows(context, PLAN_HOURS)
    except _UnknownFieldError:  # the one field that few clients ask for
        rows = _plan_rows(context, [field for field in PLAN_HOURS if field != "oneYearPrice"])
    found, faults = readable(rows, lambda row: list(_plans_of(row, pods)))
    return SideReading(
        list(chain(*found)), warnings=left_out("GPU types' savings plans", sum(map(bool, found)), faults)
    )


def _plan_rows(context: Context, fields: Iterable[str]) -> list[Any]:
    try:
        reply = context.http.post(GRAPHQL, {"query": f"query {{ gpuTypes {{ id {' '.join(fields)} }} }}"})
    except StatusError as error:
        raise (_UnknownFieldError(str(error)) if error.status == 400 else error) from None
    if envelope(_Outcome, reply).errors:  # a field that failed is null, which would read as not sold
        raise _UnknownFieldError(f"{reply.where} answered with an error")
    rows: list[Any] = value_at(reply, "data", "gpuTypes", kind=Annotated[list[Any], Field(min_length=1)])
    return rows


def _plans_of(row: Any, pods: Mapping[str, list[Offer]]) -> Iterator[Term]:
    for offer in pods.get(_GpuType.model_validate(row).id, ()):
        count = int(offer.instance_name.partition("x ")[0])
        for field, hours in PLAN_HOURS.items():
            if price := _PLAN_PRICE.validate_python(row.get(field)):
                hourly = believable(price * count, offer.price)
                term = Term(NAME, offer.instance_name, offer.region, "savings-plan", hours, hourly)
                yield term._replace(variant=offer.variant, upfront=hourly * hours)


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
