"""Reserved instances and Savings Plans, from the keyless feeds: one for each plan, length, payment and region."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import product
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from gpuradar.offers.collection import EVERYWHERE
from gpuradar.providers.aws import ec2, feeds
from gpuradar.providers.context import Context, failure_of
from gpuradar.providers.errors import ProviderError, StatusError
from gpuradar.providers.http import Http
from gpuradar.providers.replies import envelope, readable, value_at
from gpuradar.providers.side import SideReading
from gpuradar.terms.term import YEAR_HOURS, Purchase, Term

ROOT = "https://b0.p.awsstatic.com/pricing/2.0/meteredUnitMaps"
BY_FAMILY = "ec2-instance"
PLANS: dict[str, tuple[Purchase, str]] = {
    "standard": ("reserved", f"{ROOT}/ec2/USD/current/ec2-reservedinstance"),
    "convertible": ("reserved", f"{ROOT}/ec2/USD/current/ec2-reservedinstance-convertible"),
    "compute": ("savings-plan", f"{ROOT}/computesavingsplan/USD/current/compute-savings-plan-ec2"),
    BY_FAMILY: ("savings-plan", f"{ROOT}/computesavingsplan/USD/current/instance-savings-plan-ec2"),
}
YEARS = (1, 3)
NO_UPFRONT, ALL_UPFRONT = PAYMENTS = ("No Upfront", "All Upfront")  # Partial Upfront lies between them
WORKERS = 8


class Feed(NamedTuple):
    plan: str
    years: int
    payment: str
    region: str
    location: str
    family: str = ""

    @property
    def purchase(self) -> Purchase:
        return PLANS[self.plan][0]

    @property
    def url(self) -> str:
        parts = filter(None, (f"{self.years} year", self.payment, self.family, self.location))
        return "/".join((PLANS[self.plan][1], *(quote(part, safe="()") for part in parts), "Linux/Shared/index.json"))


class _Document(BaseModel):
    currency: Literal["USD"] = Field("USD", validation_alias=AliasPath("manifest", "currencyCode"))
    regions: dict[str, dict[str, Any]]


class _Row(BaseModel):
    price: Decimal = Field(ge=0)
    upfront: Decimal | None = Field(None, alias="riupfront:PricePerUnit", ge=0)
    length: str = Field("", alias="LeaseContractLength")
    payment: str = Field("", alias="PurchaseOption")
    tenancy: str = Field("Shared", validation_alias=AliasChoices("Tenancy", "ec2:Tenancy"))
    software: str = Field("NA", validation_alias=AliasChoices("Pre Installed S/W", "ec2:PreInstalledSW"))


def read(context: Context) -> SideReading[Term]:
    machines: dict[str, set[str]] = defaultdict(set)
    for offer in context.previous:
        if not offer.spot:
            machines[offer.region].add(offer.instance_name)
    reading = SideReading[Term](feed_of=_feed_of)
    wanted = list(_feeds(context.http, machines, reading))
    found = set()
    with ThreadPoolExecutor(WORKERS) as pool:
        for feed, future in [(f, pool.submit(fetch, context.http, f, machines[f.region])) for f in wanted]:
            try:
                if (result := future.result()) is None:
                    continue
                reading.rows += result[0]
                if result[1]:
                    raise ProviderError(f"the {feed.plan} feed has a row that cannot be read ({result[1][0]})")
            except Exception as error:
                reading.failures.setdefault((feed.region, feed.purchase), failure_of(error).reason)
            found.add(feed.purchase)
    # Every region sells both, though a local zone may not.
    for purchase in sorted({feed.purchase for feed in wanted if ec2.has_api(feed.region)} - found):
        reading.failures[EVERYWHERE, purchase] = "every feed is missing or refused"
    return reading


def fetch(http: Http, feed: Feed, names: Container[str]) -> tuple[list[Term], list[str]] | None:
    """The terms of these types and the fault of each unreadable row, or None for a combination that is not sold."""
    try:
        reply = http.get(feed.url)
    except StatusError as error:
        if error.status in (403, 404):
            return None
        raise
    if b"<Code>NoSuchKey</Code>" in reply.body[:200]:
        return None
    if (rows := envelope(_Document, reply).regions.get(feed.location)) is None:
        raise ProviderError(f"the {feed.plan} feed for {feed.region} does not hold that region")
    named = [(_name_of(row), row) for row in rows.values()]
    if named and not any(name for name, _ in named):
        raise ProviderError(f"the {feed.plan} feed for {feed.region} names no instance type")
    terms, faults = readable((pair for pair in named if pair[0] in names), lambda pair: _term(feed, *pair))
    return [term for term in terms if term], faults


def _feeds(http: Http, machines: Mapping[str, set[str]], reading: SideReading[Term]) -> Iterator[Feed]:
    """Those to ask for, No Upfront first in case time runs out."""
    if not machines:
        return
    locations = feeds.fetch_index(http).locations
    try:
        reply = http.get(f"{PLANS[BY_FAMILY][1]}/metadata.json")
        families = value_at(reply, "valueAttributes", "InstanceFamily", kind=list[str])
    except ProviderError as error:
        reading.failures[EVERYWHERE, "savings-plan"], families = str(error), []
    for payment, region, plan, years in product(PAYMENTS, sorted(machines.keys() & locations), PLANS, YEARS):
        ours = set(map(_family, machines[region]))
        for family in [name for name in families if name.lower() in ours] if plan == BY_FAMILY else [""]:
            yield Feed(plan, years, payment, region, locations[region], family)


def _term(feed: Feed, name: str, listed: Any) -> Term | None:
    row, hours = _Row.model_validate(listed), feed.years * YEAR_HOURS
    if (row.tenancy, row.software) != ("Shared", "NA"):
        return None
    if row.payment not in ("", feed.payment) or row.length[:1] not in ("", str(feed.years)):
        return None
    if feed.purchase == "savings-plan":  # its price already includes the upfront
        hourly, upfront = row.price, row.price * hours if feed.payment == ALL_UPFRONT else Decimal(0)
    elif row.upfront is None and feed.payment != NO_UPFRONT:
        raise ValueError("no upfront price")
    else:
        upfront = row.upfront or Decimal(0)
        hourly = row.price + upfront / hours
    return Term("aws", name, feed.region, feed.purchase, hours, hourly, feed.plan, upfront=upfront)


def _name_of(row: Any) -> str:
    return str(row.get("Instance Type") or row.get("ec2:InstanceType") or "") if isinstance(row, dict) else ""


def _family(name: str) -> str:
    return name.partition(".")[0]


def _feed_of(term: Term) -> Hashable:
    family = _family(term.instance_name) if term.plan == BY_FAMILY else ""
    return term.region, term.plan, term.hours, bool(term.upfront), family
