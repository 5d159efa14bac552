"""OVHcloud: one public order catalog prices everything that it sells. Its GPU plans seldom name a region."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import Annotated, Any, NamedTuple

from pydantic import AliasPath, BaseModel, Field, NonNegativeInt

from gpuradar.offers.collection import UNKNOWN_REGION, Collection
from gpuradar.offers.names import identify, stated
from gpuradar.offers.offer import Offer
from gpuradar.providers.context import Context
from gpuradar.providers.exchange import usd_rate
from gpuradar.providers.plans import believable, left_out, on_demand
from gpuradar.providers.replies import envelope, read_rows, readable
from gpuradar.providers.side import SideReading
from gpuradar.terms.term import MONTH_HOURS, Term

NAME = "ovhcloud"
URL = "https://api.ovh.com/1.0/order/catalog/public/cloud"
PRICE_UNIT = Decimal("1e-8")
HOURLY, MONTHLY = "consumption", "monthly.postpaid"  # how a plan's code ends; its `intervalUnit` is unreliable

# By the first word of a plan's name: the card, its GB, and what the name's number grows by with each card.
_FAMILIES = {
    "a10": ("A10", 24, 45),
    "a100": ("A100", 80, 180),
    "h100": ("H100", 80, 380),
    "h200": ("H200", 141, 240),
    "l4": ("L4", 24, 90),
    "l40s": ("L40S", 48, 90),
    "rtx5000": ("RTX5000", 16, 28),
    "t1": ("V100", 16, 45),
    "t2": ("V100S", 32, 45),
}
_PLAN_NAME = re.compile(r"([a-z0-9]+)(?:-le)?-(\d+)")


def _blob(*path: str) -> Any:
    return Field(None, validation_alias=AliasPath("blobs", *path))


class _Disk(BaseModel):
    capacity: float | None = None
    number: int | None = None


class _Setting(BaseModel):
    name: str
    values: list[str] | None = None


class _Plan(BaseModel):
    code: str = Field(alias="planCode")
    price: Decimal = Field(validation_alias=AliasPath("pricings", 0, "price"))
    configurations: list[_Setting] | None = None
    tags: list[str] | None = _blob("tags")
    system: str | None = _blob("technical", "os", "family")
    cores: float | None = _blob("technical", "cpu", "cores")
    memory: float | None = _blob("technical", "memory", "size")
    disks: list[_Disk] | None = _blob("technical", "storage", "disks")
    gpu: str | None = _blob("technical", "gpu", "model")
    gpus: NonNegativeInt | None = _blob("technical", "gpu", "number")
    gpu_memory: float | None = _blob("technical", "gpu", "memory", "size")  # of one card

    @property
    def name(self) -> str:
        return self.code.partition(".")[0]

    @property
    def is_sold(self) -> bool:
        tags = self.tags or ()  # plans that have long been on sale have both tags
        return (self.system or "").lower() != "windows" and ("active" in tags or "coming_soon" not in tags)


class _Heading(BaseModel):
    """As much of a row as says whether it is a GPU machine's."""

    code: str = Field(alias="planCode")
    brick: Any = _blob("commercial", "brick")
    gpu: Any = _blob("technical", "gpu")


class _Reply(BaseModel):
    currency: str = Field(validation_alias=AliasPath("locale", "currencyCode"), pattern="^[A-Za-z]{3}$")
    addons: Annotated[list[Any], Field(min_length=1)]


class _Book(NamedTuple):
    currency: str
    plans: dict[str, list[Any]]  # the GPU machines' rows, by how their code ends
    unreadable: list[str]


def collect(context: Context) -> Collection:
    book = context.scratch[NAME] = _read_book(context)
    rate = usd_rate(context, book.currency)
    reading = read_rows(book.plans[HOURLY], _Plan, lambda plan: map(rate.convert, _offers(plan)))
    names = {offer.instance_name for offer in reading.offers}
    twins = {name for name in names if "-le-" in name and name.replace("-le-", "-") in names}
    reading.offers = [offer for offer in reading.offers if offer.instance_name not in twins]
    reading.unreadable += book.unreadable
    uncounted = sorted({offer.instance_name for offer in reading.offers if offer.gpu_count is None})
    warnings = [f"no GPU count is given for {', '.join(uncounted)}"] if uncounted else []
    return Collection.whole(reading, *rate.warnings, *warnings)


def terms(context: Context) -> SideReading[Term]:
    """Monthly billing: a month's total, converted at the rate that the hourly price was."""
    offers = on_demand(context.previous)
    if not offers:
        return SideReading()

    def terms_of(row: Any) -> list[Term]:
        plan = _Plan.model_validate(row)
        hourly = plan.price * PRICE_UNIT / MONTH_HOURS
        usd = [(o, hourly * o.price / o.billed_price) for o in offers if o.instance_name == plan.name and plan.is_sold]
        return [
            Term(NAME, plan.name, o.region, "reserved", MONTH_HOURS, believable(p, o.price), "monthly") for o, p in usd
        ]

    book: _Book = context.scratch.get(NAME) or _read_book(context)
    found, faults = readable(book.plans[MONTHLY], terms_of)
    return SideReading(list(chain(*found)), warnings=left_out("monthly plans", len(found), faults))


def _read_book(context: Context) -> _Book:
    reply = envelope(_Reply, context.http.get(URL, {"ovhSubsidiary": "FR"}))
    rows, unreadable = readable(reply.addons, lambda row: (_Heading.model_validate(row), row))
    plans: dict[str, list[Any]] = {HOURLY: [], MONTHLY: []}
    for heading, row in rows:
        name, _, period = heading.code.partition(".")
        has_gpus = heading.brick == "gpu" or (not heading.brick and (heading.gpu or _family(name)))
        if has_gpus and period in plans and not name.startswith(("win-", "ai-")):  # `ai-` is priced by the minute
            plans[period].append(row)
    return _Book(reply.currency, plans, unreadable)


def _family(name: str) -> tuple[str, int | None, int | None] | None:
    """The card, its GB and the count that a plan's name stands for."""
    found = _PLAN_NAME.fullmatch(name)
    if not found:
        return None
    if found[1] not in _FAMILIES:
        return (found[1], None, None) if stated(found[1]) else None
    card, memory, step = _FAMILIES[found[1]]
    count, rest = divmod(int(found[2]), step)
    return card, memory, None if rest or not count else count


def _offers(plan: _Plan) -> Iterator[Offer]:
    if not plan.is_sold:
        return
    card, memory, count = _family(plan.name) or (plan.name.partition("-")[0], None, None)
    # A model that we cannot read may still name the family's card, as `Ampere A10` does.
    is_reworded = plan.gpu and not stated(plan.gpu) and card.lower() in plan.gpu.lower().split() and stated(card)
    found = identify(card if is_reworded else plan.gpu or card, plan.gpu_memory or memory)
    regions = [region for one in plan.configurations or () if one.name == "region" for region in one.values or ()]
    for region in regions or [UNKNOWN_REGION]:
        yield Offer(
            NAME,
            plan.name,
            region,
            plan.price * PRICE_UNIT,
            cpu=plan.cores,
            memory=plan.memory,
            cpu_arch=found.host_arch,
            disk_size=sum((disk.capacity or 0) * (disk.number or 1) for disk in plan.disks or ()) or None,
            **found.fields(plan.gpus or count),
        )
