"""A small Lambda in the format of its Cloud API. The prices, sizes and stock are made up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gpuradar.demo.server import ReceivedRequest, Response

PATH = "cloud.lambda.ai/api/v1/instance-types"


class LambdaType(NamedTuple):
    card: str
    gpus: int
    cents: int
    vcpus: int
    memory: int
    storage: int
    regions: tuple[str, ...] = ()  # with capacity at the start


MACHINES = {
    "gpu_8x_h100_sxm5": LambdaType("H100 (80 GB SXM5)", 8, 2320, 208, 1800, 22528),
    "gpu_1x_h100_pcie": LambdaType("H100 (80 GB PCIe)", 1, 260, 26, 200, 1024, ("us-west-3",)),
    "gpu_8x_b200_sxm6": LambdaType("B200 (180 GB SXM6)", 8, 4240, 208, 2900, 22528),
    "gpu_1x_gh200": LambdaType("GH200 (96 GB)", 1, 180, 64, 432, 4096, ("us-east-3",)),
    "gpu_8x_a100_80gb_sxm4": LambdaType("A100 (80 GB SXM4)", 8, 1520, 240, 1800, 20480, ("us-midwest-1",)),
    "gpu_1x_a100_sxm4": LambdaType("A100 (40 GB SXM4)", 1, 140, 30, 200, 512, ("us-east-1", "us-west-2")),
    "gpu_1x_a10": LambdaType("A10 (24 GB PCIe)", 1, 80, 30, 200, 1400, ("us-east-1", "us-west-1")),
    "cpu_4x_general": LambdaType("N/A", 0, 18, 4, 16, 100, ("us-east-1",)),
}


def starting_stock() -> dict[str, list[str]]:
    return {name: list(machine.regions) for name, machine in MACHINES.items()}


def answer(request: ReceivedRequest, stock: Mapping[str, Sequence[str]]) -> Response | None:
    if request.path != PATH:
        return None
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme != "Bearer" or not key.strip():
        return Response({"error": {"code": "global/invalid-api-key", "message": "No API key was sent."}}, 401)
    return Response({"data": {name: row(name, machine, stock.get(name, ())) for name, machine in MACHINES.items()}})


def row(name: str, machine: LambdaType, regions: Sequence[str]) -> dict[str, Any]:
    specs = {"vcpus": machine.vcpus, "memory_gib": machine.memory, "storage_gib": machine.storage, "gpus": machine.gpus}
    cpu_only = f"{machine.vcpus}x CPU General ({machine.memory} GiB)"
    return {
        "instance_type": {
            "name": name,
            "description": f"{machine.gpus}x {machine.card}" if machine.gpus else cpu_only,
            "gpu_description": machine.card,
            "price_cents_per_hour": machine.cents,
            "specs": specs,
        },
        "regions_with_capacity_available": [{"name": region, "description": "Sample region"} for region in regions],
    }
