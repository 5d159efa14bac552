"""The row for one offer on each of the smaller clouds, named as SkyPilot's code for launching there reads it."""

from __future__ import annotations

import re
from functools import cache

from gpuradar.catalog.exports.skypilot.sheet import NO_SUCH_MACHINE, LeftOut, Row, facts, machine
from gpuradar.offers.offer import Offer

NO_SUCH_MARKET = "a market or tier that SkyPilot does not use on that cloud"
_NEBIUS_MACHINE = re.compile(r"[cg]pu-([^-_]+)[^_]*_[^_]+")
_OCI_DOMAINS = {"us-ashburn-1": "US-ASHBURN", "us-phoenix-1": "PHX", "eu-amsterdam-1": "eu-amsterdam-1"}
_RUNPOD_VCPUS = 4  # for each GPU


def digitalocean(offer: Offer) -> Row:
    if offer.spot or offer.variant:
        raise LeftOut(NO_SUCH_MARKET)
    return machine(offer)


def nebius(offer: Offer) -> Row:
    """A row named platform_preset. SkyPilot takes the card's name from the platform: RTX6000 for an RTX PRO 6000."""
    if not (named := _NEBIUS_MACHINE.fullmatch(offer.instance_name)):
        raise LeftOut(NO_SUCH_MACHINE)
    return machine(offer, named[1].upper())


def oci(offer: Offer) -> Row:
    """A row in the region's first availability domain, the only one that every region has."""
    row, name = machine(offer), offer.instance_name
    if name.endswith(".Flex"):
        if name.startswith("VM.Standard.A") and ".A1." not in name:  # SkyPilot would order twice the OCPUs
            raise LeftOut(NO_SUCH_MACHINE)
        row["InstanceType"] = f"{name}$_{offer.cpu:g}_{offer.memory:g}"
    return row | {"AvailabilityZone": f"{_OCI_DOMAINS.get(offer.region, offer.region.upper())}-AD-1"}


def runpod(offer: Offer) -> Row:
    """A pod's row. RunPod gives no vCPUs or memory, so they are the least that SkyPilot asks for at a launch."""
    if offer.variant != "secure":  # or any job might land on a third party's host, since those are cheaper
        raise LeftOut(NO_SUCH_MARKET)
    count, _, gpu_type = offer.instance_name.partition("x ")
    if not (card := _runpod_cards().get(gpu_type)):
        raise LeftOut(NO_SUCH_MACHINE)
    centre = offer.region.upper()
    first, _, rest = centre.partition("-")
    country = first if first in ("US", "CA") else rest.partition("-")[0]  # US-KS-2, but EUR-IS-1
    least = offer._replace(cpu=_RUNPOD_VCPUS * int(count), memory=(offer.gpu_memory or 0) * int(count))
    place = {"Region": offer.country or country or first, "AvailabilityZone": centre}
    return machine(least, card) | {"InstanceType": f"{count}x_{card}_SECURE"} | place


def shadeform(offer: Offer) -> Row:
    """A row named cloud_type, with dashes in the type and GB for G, which SkyPilot undoes at a launch."""
    if offer.spot:
        raise LeftOut(NO_SUCH_MARKET)
    cloud, name = offer.resold_from or "", offer.instance_name
    if (
        not (cloud and offer.has_accelerator) or "_" in cloud or re.search("-|B$|GBx", name)
    ):  # it would come back changed
        raise LeftOut(NO_SUCH_MACHINE)
    return machine(offer) | {"InstanceType": f"{cloud}_{re.sub('G(?=x|$)', 'GB', name.replace('_', '-'))}"}


def verda(offer: Offer) -> Row:
    return machine(offer) | {"UpstreamCloudId": offer.instance_name, "Region": offer.region.upper()}


@cache
def _runpod_cards() -> dict[str, str]:
    return {row["id"]: row["skypilot"] for row in facts("runpod_cards.csv")}
