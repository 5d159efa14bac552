"""AWS's rows, one for each zone: SkyPilot launches by zone id, and only zonal spot prices name any."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable

from gpuradar.catalog.exports.skypilot.sheet import LeftOut, Sheet, facts, machine
from gpuradar.offers.offer import Offer
from gpuradar.providers.aws.instance_types import instance_type

COLUMNS = (
    *("AvailabilityZone", "Arch", "LocalDiskType", "NVMeSupported", "LocalDiskSize", "LocalDiskCount"),
    "MaximumEfaInterfaces",
)
_ARCHITECTURES = {"x86": "x86_64", "arm": "arm64"}
_REGION = re.compile(r"([a-z]{2})-(gov-)?(north|south)?(east|west|central)?-(\d+)")
# The regions whose zones are not numbered 1 to 3. SkyPilot drops the ids that the user's account lacks.
_ZONE_NUMBERS = {"use1": "123456", "usw1": "13", "usw2": "1234", "apne1": "124", "apne2": "1234", "cac1": "124"}
_ASSUMED = (
    "aws/vms.csv lists each type in all the usual zones of some regions, sold there or not, so a launch may have to "
    "try several: collect with `providers.aws.zones: true`"
)


def writer(sheet: Sheet) -> Callable[[Offer], None]:
    disks = {row.pop("InstanceType"): row for row in facts("aws_disks.csv")}
    zones: dict[object, set[str]] = defaultdict(set)
    for peer in sheet.peers:
        if peer.zone:
            zones[peer.region].add(peer.zone)
            zones[peer.region, peer.instance_name].add(peer.zone)

    def write(offer: Offer) -> None:
        if not (region := _REGION.fullmatch(offer.region)):
            raise LeftOut("an AWS local zone or the like, which SkyPilot would take for a region")
        name = offer.instance_name
        row = machine(offer) | {"Arch": _ARCHITECTURES.get(offer.cpu_arch or "")}
        if known := instance_type(name):
            row |= {"NVMeSupported": "False", "MaximumEfaInterfaces": known.efa_interfaces or None}
        row |= disks.get(name, {})
        seen = {offer.zone} if offer.zone else zones.get((offer.region, name)) or zones.get(offer.region)
        for zone in seen or _usual_zones(region):
            sheet.put(row | {"AvailabilityZone": zone}, offer.spot, offer.price)
        if not seen and _ASSUMED not in sheet.warnings:
            sheet.warnings.append(_ASSUMED)

    return write


def _usual_zones(region: re.Match[str]) -> set[str]:
    """A region's zone ids by AWS's scheme: apse2-az1 in ap-southeast-2."""
    area, *words, number = region.groups("")
    code = area + "".join(word[:1] for word in words) + number
    return {f"{code}-az{digit}" for digit in _ZONE_NUMBERS.get(code, "123")}
