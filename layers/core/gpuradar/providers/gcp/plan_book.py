"""The rates of committed use, flex-start and calendar mode, noted while the billing catalog goes by. Pure."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from gpuradar.providers.gcp.machines import Shape
from gpuradar.providers.gcp.rates import Sku, part_named
from gpuradar.providers.replies import describe
from gpuradar.terms.term import YEAR_HOURS, Purchase


class Plan(NamedTuple):
    purchase: Purchase
    hours: int = 0
    plan: str = ""
    least_hours: int | None = None
    most_hours: int | None = None


ONE_YEAR, THREE_YEARS = (Plan("committed", years * YEAR_HOURS, "resource-based") for years in (1, 3))
FLEX_START = Plan("flex-start", most_hours=7 * 24)
CALENDAR = Plan("capacity-block", plan="calendar", least_hours=24, most_hours=90 * 24)

# By a SKU's usage type, since descriptions spell a term in several ways.
_COMMITTED = {"Commit1Yr": ONE_YEAR, "Commit3Yr": THREE_YEARS}
_ON_DEMAND = {FLEX_START.purchase: FLEX_START, CALENDAR.purchase: CALENDAR}
_PLACE = r"(?: (?:running )?in (?:(?!\b(?:attached|with|for|calendar)\b).)+)?"
_FORMS: list[tuple[Purchase, re.Pattern[str]]] = [
    ("committed", re.compile(rf"commitment v1: (.+?){_PLACE}(?: for \d years?)?")),
    ("flex-start", re.compile(rf"dws defined duration (.+?){_PLACE}")),
    ("flex-start", re.compile(rf"(.+?) attached to dws defined duration vms{_PLACE}")),
    ("capacity-block", re.compile(rf"dws calendar mode (.+?){_PLACE}")),
    ("capacity-block", re.compile(rf"reserved (.+?){_PLACE} in calendar mode")),
]
_HINT = re.compile("commitment|dws|calendar", re.IGNORECASE)  # spares most SKUs the forms
# A commitment says Cpu for Core, and names no family for N1.
_HOST_PART = re.compile(r"(?:([a-z]\d\w*)(?: predefined)? )?(?:instance )?(cpu|core|ram)")


@dataclass
class PlanBook:
    rates: dict[tuple[str, str, Plan], Decimal] = field(default_factory=dict)  # USD an hour, by part and region
    faults: dict[tuple[str, Purchase], str] = field(default_factory=dict)  # of a part's SKU that could not be read
    shapes: dict[tuple[str, str], Shape] = field(default_factory=dict)  # of accelerator machines, by name and variant

    def add(self, row: Any) -> None:
        """Note a SKU's rate if it is a plan's. It never raises, since no plan may cost the hourly prices."""
        description = row.get("description") if isinstance(row, dict) else None
        if not isinstance(description, str) or not (found := plan_part(description)):
            return
        try:
            self._note(Sku.model_validate(row), *found)
        except (ValueError, ArithmeticError) as error:
            self.faults[found] = describe(error)

    def _note(self, sku: Sku, part: str, purchase: Purchase) -> None:
        if purchase == "committed":
            plan = _COMMITTED.get(sku.usage)
        else:
            plan = _ON_DEMAND[purchase] if sku.usage == "OnDemand" else None
        if plan is None or not sku.pricing:
            return
        if not sku.in_usd:
            raise ValueError("a SKU that is not priced in USD")
        if rate := sku.hourly(part):
            for region in sku.regions:  # of two SKUs for one part, the dearer
                self.rates[part, region, plan] = max(rate, self.rates.get((part, region, plan), rate))


def plan_part(description: str) -> tuple[str, Purchase] | None:
    """The part that a SKU prices and the way to buy it, unless that is by the hour."""
    if not _HINT.search(description):
        return None
    text = " ".join(description.lower().split())
    for purchase, form in _FORMS:
        if (found := form.fullmatch(text)) and (part := _part(found[1])):
            return part, purchase
    return None


def _part(what: str) -> str | None:
    if host := _HOST_PART.fullmatch(what):
        return f"{host[1] or 'n1'} {'ram' if host[2] == 'ram' else 'core'}"
    return what if what == "local ssd" else part_named(what)
