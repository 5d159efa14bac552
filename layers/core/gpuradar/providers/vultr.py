"""Vultr: two paged lists give the plans and the bare metal, and one request for each region gives its stock.

A GPU plan's locations come and go with its stock, so those that it has had are kept in the memo.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, Field

from gpuradar.offers.accelerators import GRACE_CHIPS
from gpuradar.offers.collection import UNKNOWN_REGION, Collection, Reading
from gpuradar.offers.machine_names import gpus_in
from gpuradar.offers.names import GpuFields, identify
from gpuradar.offers.offer import Availability, Offer
from gpuradar.providers.context import Context, bearer_header
from gpuradar.providers.errors import ProviderError, StatusError
from gpuradar.providers.replies import envelope, read_rows, readable

NAME = "vultr"
API = "https://api.vultr.com/v2"
GLANCE_WORKERS = 8
KEY = "VULTR_API_KEY"
METAL = "vbm"
MOST_PAGES = 50

_GPU_MACHINE = re.compile(r"vcg-(.+?(?=-\d+c\b)|[^-]+)(?:.*?-(\d{1,5})vram\b)?")
_GPU_METAL = re.compile(r"vbm-\d+c-\d+gb-(?:(\d+)-)?(.+?)-gpu\b")
_COUNT = r"^\d{1,3}(/[1-9]\d{0,2}|\.\d{1,9})?$"


class _Page(BaseModel):
    rows: list[Any] = Field(validation_alias=AliasChoices("plans", "plans_metal"))
    cursor: str | None = Field(None, validation_alias=AliasPath("meta", "links", "next"))


class _Available(BaseModel):
    available_plans: list[str] = Field(min_length=1)  # a region always has some; an empty list is a silent refusal


class _Cost(BaseModel):
    hourly_cost: Decimal | None = None
    hourly_cost_preemptible: Decimal | None = None


class _Plan(_Cost):
    id: str
    type: str = ""
    locations: list[str]
    location_cost: Annotated[dict[str, _Cost], BeforeValidator(lambda costs: costs or {})] = {}
    deploy_ondemand: bool = True
    deploy_preemptible: bool = False
    vcpu_count: int | None = Field(None, validation_alias=AliasChoices("vcpu_count", "cpu_threads"))
    cpu_vendor: str | None = Field(None, validation_alias=AliasChoices("cpu_vendor", "cpu_manufacturer"))
    ram: int | None = None  # MiB
    disk: int | None = None  # GB of each
    disk_count: int = 1
    storage_type: str | None = None
    gpu_type: str | None = None
    gpu_vram_gb: float | None = Field(None, allow_inf_nan=False)  # of all cards, or of the slice
    gpu_count: Annotated[str, Field(pattern=_COUNT), BeforeValidator(lambda count: str(count or 0))] = "0"

    @property
    def family(self) -> str:
        return METAL if _is_metal(self.id) else self.type


class _KnownPlan(BaseModel):
    gpu: str
    count: int


class _Hardware(BaseModel):
    card_memory: dict[str, int]
    forms: dict[str, str]
    plans: dict[str, _KnownPlan]


_HARDWARE = _Hardware.model_validate_json(files("gpuradar.providers").joinpath("vultr_hardware.json").read_bytes())


@dataclass
class _RegionalStock:
    plans: dict[str, set[str]] = field(default_factory=dict)  # by region, for those that answered
    families: set[str] = field(default_factory=set)  # those that the answers are known to cover

    def of(self, plan: _Plan, region: str) -> Availability:
        if plan.id in self.plans.get(region, ()):
            return "available"
        answered = region in self.plans or (region == UNKNOWN_REGION and self.plans)
        return "unavailable" if answered and plan.family in self.families else "unknown"


def collect(context: Context) -> Collection:
    rows, left_out = list(_list(context, "plans", {"type": "all"})), []
    try:
        rows += list(_list(context, "plans-metal", {}))
    except StatusError as error:
        if error.status != 404 or any(_is_metal(offer.instance_name) for offer in context.previous):
            raise
        left_out.append(f"bare metal is left out: {error}")
    seen: dict[str, list[str]] = context.memo()  # by GPU plan, the regions that have had it
    listed = read_rows(rows, _Plan, lambda plan: _offers(plan, _RegionalStock(), seen))  # before the stock is known
    _check_both_lists(listed, context.previous)
    stock, warnings = _read_stock(context, readable(rows, _Plan.model_validate)[0], listed.offers)
    reading = read_rows(rows, _Plan, lambda plan: _offers(plan, stock, seen))
    reading.memo = seen
    return Collection.whole(reading, *left_out, *warnings)


def glance(context: Context) -> Collection:
    """The watched offers with their stock now, from the stock lists of their regions alone."""

    def read(region: str) -> Reading:
        plans = _available(context, region)
        return Reading([_restocked(offer, plans) for offer in context.watched if offer.region == region])

    return context.sweep({offer.region for offer in context.watched} - {UNKNOWN_REGION}, read, GLANCE_WORKERS)


def _restocked(offer: Offer, plans: set[str]) -> Offer:
    if offer.instance_name in plans:
        return offer._replace(availability="available")
    return offer._replace(availability="unavailable") if offer.availability == "available" else offer


def _available(context: Context, region: str) -> set[str]:
    url, headers = f"{API}/regions/{quote(region, safe='')}/availability", bearer_header(context.secret(KEY))
    return set(envelope(_Available, context.http.get(url, {"type": "all"}, headers)).available_plans)


def _list(context: Context, path: str, query: Mapping[str, str]) -> Iterator[Any]:
    cursor = None
    for _ in range(MOST_PAGES):
        page = envelope(_Page, context.http.get(f"{API}/{path}", {**query, "per_page": 500, "cursor": cursor}))
        yield from page.rows
        if not (cursor := page.cursor):
            return
    raise ProviderError(f"Vultr's list of {path} does not end after {MOST_PAGES} pages")


def _check_both_lists(reading: Reading, previous: Sequence[Offer]) -> None:
    """Raise if either list has lost all its offers. The gate sees one list, and would take that for a small loss."""
    for metal in {_is_metal(o.instance_name) for o in previous} - {_is_metal(o.instance_name) for o in reading.offers}:
        cause = next(iter(reading.unreadable), "it was empty")
        raise ProviderError(f"the list of {'bare metal' if metal else 'plans'} no longer gives any offer ({cause})")


def _read_stock(context: Context, plans: list[_Plan], offers: list[Offer]) -> tuple[_RegionalStock, list[str]]:
    key = context.secret(KEY)
    # An account can have GPUs in regions that the public list does not name, so a key makes each worth a request.
    regions = {offer.region for offer in offers if key or offer.has_accelerator} - {UNKNOWN_REGION}
    due, stock, reason = sorted(filter(context.wants, regions)), _RegionalStock(), ""
    for region in due:
        try:
            stock.plans[region] = _available(context, region)
        except ProviderError as error:
            reason = reason or str(error)
            if key and not stock.plans and isinstance(error, StatusError) and error.status in (401, 403):
                reason = f"{error}; check {KEY} and the addresses that may use it"
                break
    # Without a key Vultr may leave a whole family out, so only one that it names somewhere can count as sold out.
    named = set().union(*stock.plans.values())
    stock.families = {plan.family for plan in plans if key or plan.id in named}
    missed = [region for region in due if region not in stock.plans]
    return stock, [f"stock is unknown in {', '.join(missed)}: {reason}"] if missed else []


def _offers(plan: _Plan, stock: _RegionalStock, seen: dict[str, list[str]]) -> Iterator[Offer]:
    if plan.id.endswith("-free"):
        return
    machine = _machine(plan)
    regions = set(filter(None, plan.locations)) | {region for region, ids in stock.plans.items() if plan.id in ids}
    if machine.has_accelerator:
        regions.update(seen.get(plan.id, ()))
        # A region's own cost leaves with it, and the general one in its place would look like a price drop.
        seen[plan.id] = sorted(regions - plan.location_cost.keys())
        regions = regions or {UNKNOWN_REGION}
    markets = [spot for spot, sold in ((False, plan.deploy_ondemand), (True, plan.deploy_preemptible)) if sold]
    for region in sorted(regions):
        for spot in markets:
            price = _price(plan, region, spot=spot)
            yield machine._replace(region=region, spot=spot, price=price, availability=stock.of(plan, region))


def _price(plan: _Plan, region: str, *, spot: bool) -> Decimal:
    for cost in (plan.location_cost.get(region, plan), plan):
        if (price := cost.hourly_cost_preemptible if spot else cost.hourly_cost) is not None:
            return price
    raise ValueError("a plan with no hourly cost")


def _machine(plan: _Plan) -> Offer:
    offer = Offer(
        NAME,
        plan.id,
        UNKNOWN_REGION,
        Decimal(0),
        cpu=plan.vcpu_count,
        memory=plan.ram / 1024 if plan.ram else None,
        cpu_arch="x86" if (plan.cpu_vendor or "").lower() in ("intel", "amd") else None,
        disk_size=plan.disk * plan.disk_count if plan.disk and plan.storage_type != "block_storage" else None,
    )
    if gpus := _gpus(plan):
        offer = offer._replace(**gpus)
    return offer._replace(cpu_arch="arm") if offer.gpu_name in GRACE_CHIPS else offer


def _gpus(plan: _Plan) -> GpuFields | None:
    """A plan's GPU fields, or None if it has no GPU. What the plan does not state is read from its id."""
    name, count, total = plan.gpu_type, Fraction(plan.gpu_count), plan.gpu_vram_gb
    if known := next((facts for stem, facts in _HARDWARE.plans.items() if f"{plan.id}-".startswith(f"{stem}-")), None):
        name, count = name or known.gpu, count or Fraction(known.count)
    if metal := _GPU_METAL.match(plan.id):
        name, count = name or metal[2], count or Fraction(metal[1] or 1)
    elif machine := _GPU_MACHINE.match(plan.id):
        name, total = name or machine[1], int(machine[2] or 0) or total
    if not (name or count or total or plan.type in ("vcg", "vdm") or gpus_in(plan.id).is_clear):
        return None
    name = name or (named.name if (named := gpus_in(plan.id).card) else plan.id)
    card = identify(name)
    each = _HARDWARE.card_memory.get(card.name, card.memory)
    if total and each and (total < each or (not count and total % each == 0)):
        count = Fraction(total) / Fraction(each)  # a slice, even if it is counted as one GPU
    card = identify(name, total / count if total and count else each)
    return card._replace(form=card.form or _HARDWARE.forms.get(card.name)).fields(float(count) or None)


def _is_metal(plan: str) -> bool:
    return plan.startswith(f"{METAL}-")
