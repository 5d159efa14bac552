"""How much memory a job may ask for. Asking for more than the node has leaves it queued for ever."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

from gpuradar.offers.accelerators import read_table

TAXED_GIB = 983  # TorchX's rule: 96% of 1024 MiB, truncated before multiplying
MARGIN = 0.99  # a measurement is of one machine with one kernel

Basis = Literal["tax", "measured", "torchx", "estimated"]


class Measurement(NamedTuple):
    advertised: float | None  # GiB
    measured: int  # MiB


class Floor:
    """Estimates usable memory from the smallest share that was measured on a machine of that size or a larger one.

    Small machines lose far more than 4%, and so do some GPU families at every size.
    """

    def __init__(self, machines: Iterable[Measurement]) -> None:
        shares = sorted((gib, mib / (gib * 1024)) for gib, mib in machines if gib)
        self._sizes = sorted({gib for gib, _ in shares})
        self._shares = [min(share for gib, share in shares if gib >= size) for size in self._sizes]

    def estimate(self, gib: float) -> int:
        share = self._shares[max(bisect_right(self._sizes, gib) - 1, 0)]
        return min(taxed(gib), int(gib * 1024 * share * MARGIN))


def usable_memory(provider: str, instance_name: str, gib: float) -> tuple[int, Basis]:
    """The MiB to ask for on a machine that advertises `gib`, and what the figure rests on."""
    ec2_type = instance_name if provider == "aws" else ""
    in_use = _in_use().get(ec2_type)
    wanted = taxed(min(gib, in_use or gib))
    machine = measurements().get(ec2_type)
    if machine and wanted > machine.measured:
        return int(machine.measured * MARGIN), "measured"
    if in_use:
        return wanted, "torchx"
    if machine:
        return wanted, "tax"
    return _floor().estimate(gib), "estimated"


def taxed(gib: float) -> int:
    return int(gib * TAXED_GIB)


@cache
def measurements() -> dict[str, Measurement]:
    return {
        row["name"]: Measurement(float(row["advertised"] or 0) or None, int(row["measured"]))
        for row in read_table("measured.csv", "gpuradar.torchx")
    }


@cache
def _in_use() -> dict[str, float]:
    return {row["name"]: float(row["gib"]) for row in read_table("in_use.csv", "gpuradar.torchx")}


@cache
def _floor() -> Floor:
    return Floor(measurements().values())
