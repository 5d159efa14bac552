"""The sample AWS's reserved instances, Savings Plans and Spot Advisor. The figures are made up."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

from gpuradar.demo.aws import MACHINES, REGIONS, Ec2Type, Region
from gpuradar.demo.server import ReceivedRequest, Response

ADVISOR = "spot-bid-advisor.s3.amazonaws.com/spot-advisor-data.json"
BANDS = ("<5%", "5-10%", "10-15%", "15-20%", ">20%")
# Of the on-demand price, for one year and for three.
SHARES = {
    "ec2-reservedinstance": ("0.62", "0.44"),
    "ec2-reservedinstance-convertible": ("0.74", "0.54"),
    "compute-savings-plan-ec2": ("0.78", "0.56"),
    "instance-savings-plan-ec2": ("0.64", "0.46"),
}
_FEED = re.compile(rf".*/({'|'.join(SHARES)})/([13]) year/No Upfront/(?:([^/]+)/)?([^/]+)/Linux/Shared/index.json")


def answer(request: ReceivedRequest) -> Response | None:
    if request.path == ADVISOR:
        ranges = [{"index": index, "label": label} for index, label in enumerate(BANDS)]
        return Response({"ranges": ranges, "spot_advisor": {r.code: {"Linux": _rates(r)} for r in REGIONS}})
    if request.path.endswith("/instance-savings-plan-ec2/metadata.json"):
        return Response({"valueAttributes": {"InstanceFamily": sorted(set(map(_family, MACHINES)))}})
    if found := _FEED.fullmatch(request.path):
        feed, years, family, location = found.groups()
        share, name = Decimal(SHARES[feed][years == "3"]), "Instance Type" if "reserved" in feed else "ec2:InstanceType"
        rows = {
            m.name: {name: m.name, "price": f"{Decimal(m.on_demand) * Decimal(region.on_demand_markup) * share:.10f}"}
            for region in REGIONS
            for m in region.machines()
            if region.location == location and family in (None, _family(m))
        }
        return Response({"manifest": {"currencyCode": "USD"}, "regions": {location: rows}})
    return None


def _family(machine: Ec2Type) -> str:
    return machine.name.partition(".")[0]


def _rates(region: Region) -> dict[str, Any]:
    return {m.name: {"r": (2 + MACHINES.index(m) + REGIONS.index(region)) % len(BANDS)} for m in region.machines()}
