"""A small GCP in the formats of its token, Cloud Billing and Compute Engine APIs. The prices are made up."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any, NamedTuple

from gpuradar.demo.cloud import SampleCloud
from gpuradar.demo.server import ReceivedRequest, Response

TOKEN = "sample-access-token-5d1c8e"
LOGINS = ("oauth2.googleapis.com/token", "sts.googleapis.com/v1/token")
SKUS = "cloudbilling.googleapis.com/v1/services/6F81-5844-456A/skus"
AGGREGATED = re.compile(r"compute\.googleapis\.com/compute/v1/projects/[^/]+/aggregated/(machine|accelerator)Types")
HISTORY = "/advice/capacityHistory"
SSD = "SSD backed Local Storage"


class GcpType(NamedTuple):
    name: str
    cpu: int
    memory: int
    family: str  # as the SKUs spell it
    accelerator: str = ""
    cards: int = 0
    disks: int = 0


MACHINES = (
    GcpType("a2-highgpu-1g", 12, 85, "A2", "nvidia-tesla-a100", 1),
    GcpType("a3-highgpu-8g", 208, 1872, "A3", "nvidia-h100-80gb", 8, disks=16),
    GcpType("g2-standard-4", 4, 16, "G2", "nvidia-l4", 1),
    GcpType("n1-standard-8", 8, 30, "N1 Predefined"),
    GcpType("e2-standard-4", 4, 16, "E2"),
)
CARDS = {
    "nvidia-tesla-a100": ("Nvidia Tesla A100 GPU", "2.90"),
    "nvidia-h100-80gb": ("Nvidia H100 80GB GPU", "9.50"),
    "nvidia-l4": ("Nvidia L4 GPU", "0.55"),
    "nvidia-tesla-t4": ("Nvidia Tesla T4 GPU", "0.36"),
}
CORE, RAM, DISK, SPOT_SHARE = Decimal("0.03"), Decimal("0.004"), Decimal("0.073"), Decimal("0.5")
MARKUPS = {"us-central1": Decimal(1), "europe-west4": Decimal("1.1")}
ZONES = ("us-central1-a", "europe-west4-b")


class SampleCloudWithGcp(SampleCloud):
    """The demo's sample cloud and GCP, which the demo leaves out."""

    def __init__(self) -> None:
        super().__init__()
        self.routes.append(lambda request: answer(request, self.spot_scale))


def answer(request: ReceivedRequest, spot_scale: dict[str, Decimal]) -> Response | None:
    """GCP's reply, if the request is for GCP. `spot_scale` multiplies the spot rates of a named machine's parts."""
    if request.path in LOGINS:
        return Response({"access_token": TOKEN, "expires_in": 3599, "token_type": "Bearer"})
    listing = AGGREGATED.fullmatch(request.path)
    if not (listing or request.path == SKUS or request.path.endswith(HISTORY)):
        return None
    if request.headers.get("authorization") != f"Bearer {TOKEN}":
        return Response({"error": {"code": 401, "status": "UNAUTHENTICATED"}}, 401)
    if request.path.endswith(HISTORY):
        return Response({"preemptionHistory": [{"preemptionRate": 0.07}]})
    if not listing:
        return Response({"skus": _skus(spot_scale), "nextPageToken": ""})
    items: dict[str, Any] = {f"zones/{zone}": {f"{listing[1]}Types": _rows(listing[1])} for zone in ZONES}
    return Response({"items": items | {"zones/us-west8-a": {"warning": {"code": "NO_RESULTS_ON_PAGE"}}}})


def sku(description: str, price: Decimal, regions: list[str], unit: str = "h", usage: str = "") -> dict[str, Any]:
    money = {"currencyCode": "USD", "units": str(int(price)), "nanos": round(price % 1 * 10**9)}
    expression = {"usageUnit": unit, "tieredRates": [{"startUsageAmount": 0, "unitPrice": money}]}
    return {
        "description": description,
        "category": {"usageType": usage or ("Preemptible" if "Preemptible" in description else "OnDemand")},
        "serviceRegions": regions,
        "pricingInfo": [{"pricingExpression": expression}],
    }


def _rows(kind: str) -> list[dict[str, Any]]:
    if kind == "accelerator":
        return [{"name": name, "maximumCardsPerInstance": 4 if name.endswith("t4") else 8} for name in CARDS]
    rows = []
    for machine in MACHINES:
        row: dict[str, Any] = {"name": machine.name, "guestCpus": machine.cpu, "memoryMb": machine.memory * 1024}
        if machine.cards:
            row["accelerators"] = [
                {"guestAcceleratorType": machine.accelerator, "guestAcceleratorCount": machine.cards}
            ]
        if machine.disks:
            row["bundledLocalSsds"] = {"partitionCount": machine.disks}
        rows.append(row)
    return rows


def _skus(spot_scale: dict[str, Decimal]) -> list[dict[str, Any]]:
    parts = {name: (Decimal(price), "h") for name, price in CARDS.values()} | {SSD: (DISK, "GiBy.mo")}
    scales: dict[str, Decimal] = {}
    for machine in MACHINES:
        host = {f"{machine.family} Instance Core": (CORE, "h"), f"{machine.family} Instance Ram": (RAM, "GiBy.h")}
        parts |= host
        own = [*host, *([CARDS[machine.accelerator][0]] if machine.cards else []), *([SSD] if machine.disks else [])]
        scales |= dict.fromkeys(own, spot_scale.get(machine.name, Decimal(1)))
    rows = []
    for region, markup in MARKUPS.items():
        for name, (price, unit) in parts.items():
            spot = f"Spot Preemptible {name}" if "Instance" in name else f"{name} attached to Spot Preemptible VMs"
            spot_price = price * markup * SPOT_SHARE * scales.get(name, 1)
            rows.append(sku(f"{name} running in {region}", price * markup, [region], unit))
            rows.append(sku(f"{spot} running in {region}", spot_price, [region], unit))
    return rows
