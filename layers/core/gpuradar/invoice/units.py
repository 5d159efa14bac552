"""Counts the service units that a pod's requests come to. Ratios are exact, so no residue is ever rounded up."""

from __future__ import annotations

from decimal import Decimal
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from gpuradar.invoice import nerc
from gpuradar.invoice.gpus import BilledGpu, GpuTypes
from gpuradar.invoice.rates import Rates, Size
from gpuradar.invoice.usage import GpuRequest, Requests


class Charge(NamedTuple):
    unit: str
    su_count: Fraction
    deciding: str  # GPU, CPU or RAM
    cpu: Fraction  # with `memory`, the part of the pod's request that this charge covers
    memory: Fraction
    gpu: GpuRequest | None = None
    hardware: BilledGpu | None = None


def charges(requests: Requests, month: str, rates: Rates, types: GpuTypes) -> list[Charge]:
    """A pod's charges: one for each GPU resource, or just one if it has no GPU."""
    cpu, memory = Fraction(requests.cpu), Fraction(requests.memory)
    gpus = [gpu for gpu in requests.gpus if gpu.amount]
    parts = [part for part in requests.parts if part.amount]
    if parts and not requests.gpus:  # schedulers that share GPUs give such a pod part of one
        gpus = [parts[0]._replace(amount=Decimal(1))]
    if not gpus:
        if unscheduled := [gpu for gpu in requests.gpus if gpu.resource]:
            return [Charge(nerc.UNKNOWN_GPU, Fraction(0), "GPU", cpu, memory, unscheduled[0])]
        size = rates.size(nerc.CPU, month)
        assert size is not None
        count, deciding = _largest(CPU=cpu / size.cpu, RAM=memory / size.memory)
        return [Charge(nerc.CPU, count, deciding, cpu, memory)]

    sized = [(gpu, *_sized(types.hardware(gpu, parts, rates), month, rates)) for gpu in gpus]
    units = [Fraction(gpu.amount) * hardware.share / size.gpus for gpu, hardware, size in sized]
    # The pod's CPU and memory count once, against all that its GPUs' units include.
    cpu_load = cpu / sum(count * size.cpu for count, (_, _, size) in zip(units, sized, strict=True))
    memory_load = memory / sum(count * size.memory for count, (_, _, size) in zip(units, sized, strict=True))
    load, deciding = _largest(GPU=Fraction(1), CPU=cpu_load, RAM=memory_load)
    return [
        Charge(
            hardware.unit,
            _whole_shares(count * load, hardware),
            deciding,
            cpu_load * count * size.cpu,
            memory_load * count * size.memory,
            gpu,
            hardware,
        )
        for count, (gpu, hardware, size) in zip(units, sized, strict=True)
    ]


def waived(charge: Charge) -> Charge:
    """The charge with no units, which is how upstream lists a pod that requests no CPU or no memory."""
    return charge._replace(unit=nerc.UNKNOWN, su_count=Fraction(0), deciding="CPU", hardware=None)


def rounded(amount: Fraction | Decimal, places: int) -> Decimal:
    """The amount to so many decimal places, rounded half up."""
    top, bottom = amount.as_integer_ratio()
    return Decimal(f"{(2 * top * 10**places + bottom) // (2 * bottom)}e-{places}")


def _whole_shares(units: Fraction, hardware: BilledGpu) -> Fraction:
    """The units, rounded up to whole cards or slices. A part of a shared card comes in any size."""
    return units if hardware.is_shared and hardware.share < 1 else ceil(units / hardware.share) * hardware.share


def _sized(hardware: BilledGpu, month: str, rates: Rates) -> tuple[BilledGpu, Size]:
    if size := rates.size(hardware.unit, month):
        return hardware, size
    unit = nerc.UNKNOWN_GPU if hardware.cards == 1 or hardware.is_shared else nerc.UNKNOWN_MIG
    return _sized(hardware._replace(unit=unit, share=Fraction(1)), month, rates)


def _largest(**ratios: Fraction) -> tuple[Fraction, str]:
    """The largest ratio and its name. The first wins a tie."""
    name = max(ratios, key=ratios.__getitem__)
    return ratios[name], name
