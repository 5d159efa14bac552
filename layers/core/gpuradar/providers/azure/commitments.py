"""Reservations and savings plans, from one sweep of Retail Prices each. A sweep covers every region."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, Field

from gpuradar.offers.collection import EVERYWHERE
from gpuradar.providers.azure import retail, sizes
from gpuradar.providers.azure.prices import PriceRow, is_current, is_linux_machine, is_spot
from gpuradar.providers.context import Context, failure_of
from gpuradar.providers.plans import believable, left_out, on_demand, period_hours
from gpuradar.providers.replies import readable
from gpuradar.providers.side import SideReading
from gpuradar.terms.term import Term

REGIONS_IN_A_FILTER = 8  # so that a URL stays short

_GPU_SIZES = "Standard_N"
# Five rows in six are of these kinds.
_NOT_OURS = (("skuName", "Spot"), ("skuName", "Low Priority"), ("productName", "Windows"))
_PLAIN_LINUX = " and ".join(f"contains({field}, {retail.quoted(word)}) eq false" for field, word in _NOT_OURS)
_TERM = re.compile(r"\s*(\d+) ?([a-z]+)\s*", re.IGNORECASE)
_PRECISION = Decimal("1e-10")  # times the hours of any term, it gives back the term's price to the cent

Listed = Mapping[tuple[str, str], Decimal]  # on-demand prices, by size and region


class _Reservation(PriceRow):
    term: str = Field(alias="reservationTerm")


class _Plan(BaseModel):
    term: str
    price: Decimal = Field(alias="retailPrice")


class _WithPlans(PriceRow):
    plans: list[_Plan] | None = Field(default=None, alias="savingsPlan")


Row = TypeVar("Row", bound=PriceRow)


class _Found(NamedTuple):
    size: str
    region: str
    row: Any


def terms(context: Context) -> SideReading[Term]:
    listed = {(offer.instance_name, offer.region): offer.price for offer in on_demand(context.previous)}
    reading: SideReading[Term] = SideReading()
    for purchase, add in (("reserved", _add_reservations), ("savings-plan", _add_savings_plans)) if listed else ():
        try:
            add(reading, context, listed)
        except Exception as error:
            reading.failures[EVERYWHERE, purchase] = failure_of(error).reason
    return reading


def _add_reservations(reading: SideReading[Term], context: Context, listed: Listed) -> None:
    def terms_of(size: str, region: str, row: _Reservation) -> list[Term]:
        hours = _hours(row.term)
        hourly = (row.price / hours).quantize(_PRECISION)  # the price is the whole term's, though its unit is "1 Hour"
        return [Term("azure", size, region, "reserved", hours, hourly)]

    rows = retail.rows(context.http, _condition(listed, {region for _, region in listed}), "Reservation")
    found, faults = _current(rows, "Reservation", _Reservation, context, listed)
    latest = _latest(found, lambda one: one.row.term)
    _add(reading, "reservations", latest, terms_of, listed, faults)


def _add_savings_plans(reading: SideReading[Term], context: Context, listed: Listed) -> None:
    def terms_of(size: str, region: str, row: _WithPlans) -> list[Term]:
        plans = sorted((_hours(plan.term), plan.price) for plan in row.plans or ())
        return [Term("azure", size, region, "savings-plan", *plan, "compute") for plan in dict(plans).items()]

    found: list[_Found] = []
    faults: list[str] = []
    missing = {region for _, region in listed}
    for _ in range(2):  # the preview leaves out some regions, and others the next time
        rows = retail.rows(context.http, f"{_condition(listed, missing)} and {_PLAIN_LINUX}", preview=True)
        more, faults = _current(rows, "Consumption", _WithPlans, context, listed)
        found += more
        missing -= {one.region for one in found}
        if not missing:
            break
    _add(reading, "savings plans", _latest(found, lambda one: ""), terms_of, listed, faults)
    for region in missing if found else [EVERYWHERE]:
        reading.failures[region, "savings-plan"] = f"{retail.HOST} gave no prices when asked for savings plans"


def _condition(listed: Listed, regions: Collection[str]) -> str:
    """The filter for the accelerator sizes. With many regions, asking for all of them takes the fewest requests."""
    others = sorted({size for size, _ in listed if not size.startswith(_GPU_SIZES)})
    named = f" or {retail.any_of('armSkuName', others)}" if others else ""
    where = f" and {retail.any_of('armRegionName', sorted(regions))}" if len(regions) <= REGIONS_IN_A_FILTER else ""
    return f"(contains(armSkuName, {retail.quoted(_GPU_SIZES)}){named}){where}"


def _current(
    rows: Iterable[Any], kind: str, shape: type[PriceRow], context: Context, listed: Listed
) -> tuple[list[_Found], list[str]]:
    """The rows of that price type that are in force for a listed Linux machine, and the faults of unreadable ones."""

    def read(raw: Any) -> _Found | None:
        row = PriceRow.model_validate(raw)
        size, region = sizes.name_from_arm(row.size or "") or "", row.region.lower()
        if (size, region) not in listed or is_spot(row) or not is_linux_machine(row, kind):
            return None
        if row.currency != "USD":
            raise ValueError("currencyCode: not USD")
        return _Found(size, region, shape.model_validate(raw)) if is_current(row, context.now) else None

    found, faults = readable(rows, read)
    return list(filter(None, found)), faults


def _latest(found: list[_Found], term_of: Callable[[_Found], str]) -> list[_Found]:
    """One row for each size, region and term: as on demand, the later start wins, and then the higher price."""
    in_order = sorted(found, key=lambda one: (one.row.price > 0, one.row.start, one.row.price))
    return list({(one.size, one.region, term_of(one)): one for one in in_order}.values())


def _add(
    reading: SideReading[Term],
    what: str,
    found: list[_Found],
    terms_of: Callable[[str, str, Row], list[Term]],
    listed: Listed,
    faults: list[str],
) -> None:
    def checked(term: Term) -> Term:
        believable(term.hourly, listed[term.instance_name, term.region])
        return term

    stated, unreadable = readable(found, lambda one: terms_of(*one))
    rows, wrong = readable((term for some in stated for term in some if term.hourly), checked)  # 0 is not sold
    reading.warnings += left_out(what, len(rows), faults + unreadable + wrong)
    reading.rows += rows


def _hours(term: str) -> int:
    if not (found := _TERM.fullmatch(term)):
        raise ValueError("a term of unknown length")
    return period_hours(Decimal(found[1]), found[2])
