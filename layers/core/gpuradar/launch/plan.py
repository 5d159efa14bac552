"""Which zones may be tried, and so what the machines can cost. Pure."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from gpuradar.errors import GpuradarError, InputError
from gpuradar.launch.search import Findings, Zone
from gpuradar.wording import money

LONGEST_NAME = 63
LONGEST_NUMBER = "9999"


@dataclass(frozen=True)
class LaunchPlan:
    findings: Findings
    zones: list[Zone]  # the only ones that are tried, in this order
    count: int  # below what was asked for if the quota allows no more
    least: Decimal | None  # USD an hour for all the machines, if the cheapest zones have stock
    most: Decimal | None  # and if they all end up in the dearest. Both are None when no price is known

    def to_json(self) -> dict[str, Any]:
        zones = [zone.name for zone in self.zones]
        return {"zones": zones, "count": self.count, "least_per_hour": self.least, "most_per_hour": self.most}


def plan(findings: Findings, max_price: Decimal | None = None) -> LaunchPlan:
    """The zones to try, and the cost. `max_price` is for one machine and hour. Raises if there is nowhere to try."""
    request, zones = findings.request, findings.zones
    if not zones:
        raise GpuradarError(f"no zone that was asked for offers {findings.hardware}")
    if not findings.global_quota.allows(1):
        raise GpuradarError(f"the project's quota allows no such machine: {findings.global_quota.tightest}")
    zones = [zone for zone in zones if zone.quota.allows(1)]
    if not zones:
        first = findings.zones[0]
        raise GpuradarError(f"no region has the quota for one such machine ({first.region}: {first.quota.tightest})")
    # A cost that is shown has to hold, so a zone with no price is tried only when none is shown.
    cheapest = zones[0].hourly
    if cheapest is not None or max_price is not None:
        zones = [zone for zone in zones if zone.price and (max_price is None or zone.price.hourly <= max_price)]
    if not zones:
        why = f"the cheapest with quota costs {money(cheapest)} an hour" if cheapest else "the price is unknown"
        raise GpuradarError(f"no zone is within --max-price: {why}")
    longest = max((zone.name for zone in zones), key=len)
    if (room := LONGEST_NAME - len(f"-{LONGEST_NUMBER}-{longest}")) < len(request.name):
        raise InputError(f"the name {request.name} is too long to take a number and {longest}. Keep it to {room}.")

    wanted, placed, least = findings.global_quota.allows(request.count), Counter[str](), Decimal()
    for zone in zones:
        here = min(wanted - placed.total(), zone.quota.allows(wanted) - placed[zone.region])
        placed[zone.region] += here
        least += here * (zone.hourly or 0)
    count, dearest = placed.total(), zones[-1].hourly
    return LaunchPlan(findings, zones, count, least or None, dearest and dearest * count)
