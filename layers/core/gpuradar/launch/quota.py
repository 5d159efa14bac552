"""How many more machines a project's quotas allow. Pure.

The rules are those of Google's page "Allocation quotas".
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from gpuradar.launch.hardware import Hardware
from gpuradar.providers.gcp.quotas import gpu_metrics as gpu_metrics
from gpuradar.providers.gcp.quotas import in_market

Usage = Mapping[str, tuple[float, float]]  # the limit and the usage, by metric


class Allowance(NamedTuple):
    metric: str
    limit: float
    usage: float
    needed: int  # by one machine

    @property
    def left(self) -> int:
        return max(0, int(self.limit - self.usage))

    @property
    def machines(self) -> int:
        return self.left // self.needed

    def __str__(self) -> str:
        return f"{self.metric} {self.left:,} of {int(self.limit):,} left"


class Quota(NamedTuple):
    allowances: tuple[Allowance, ...] = ()
    has_gpu: bool = False  # whether one of them is the GPU's

    @property
    def tightest(self) -> Allowance | None:
        return min(self.allowances, key=lambda each: each.machines, default=None)

    @property
    def machines(self) -> int | None:
        """How many machines it allows, or None if unknown. Without the GPU's metric, others only rule a place out."""
        tightest = self.tightest
        return tightest.machines if tightest and (self.has_gpu or not tightest.machines) else None

    def allows(self, wanted: int) -> int:
        return min([wanted, *(each.machines for each in self.allowances)])

    def to_json(self) -> dict[str, Any]:
        metrics = [each._asdict() | {"left": each.left} for each in self.allowances]
        return {"machines": self.machines, "metrics": metrics}


def in_region(usage: Usage, hardware: Hardware, *, spot: bool, public_ip: bool) -> Quota:
    gpu, cpu = (in_market(metric, usage, spot=spot) for metric in (gpu_metrics().get(hardware.gpu, ""), "CPUS"))
    needs = {gpu: hardware.gpus, cpu: _cpus(hardware), "INSTANCES": 1, "IN_USE_ADDRESSES": int(public_ip)}
    return _quota(usage, needs, gpu)


def in_all_regions(usage: Usage, hardware: Hardware) -> Quota:
    needs = {"GPUS_ALL_REGIONS": hardware.gpus, "CPUS_ALL_REGIONS": _cpus(hardware)}
    return _quota(usage, needs, "GPUS_ALL_REGIONS")


def _cpus(hardware: Hardware) -> int:
    """The CPU quota that one machine needs. Families that come with GPUs need none, though A2_CPUS is listed."""
    return hardware.machine.cpu if hardware.attached else 0


def _quota(usage: Usage, needs: Mapping[str, int], gpu: str) -> Quota:
    limited = {metric: found for metric, found in usage.items() if found[0] >= 0}  # -1 is no limit
    allowances = (Allowance(name, *limited[name], need) for name, need in needs.items() if need and name in limited)
    return Quota(tuple(allowances), gpu in limited)
