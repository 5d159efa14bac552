"""Checks that a machine type, a GPU and a count go together. Pure."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import NamedTuple

from gpuradar.errors import InputError
from gpuradar.inputs.spelling import did_you_mean, quoted
from gpuradar.launch.request import Request
from gpuradar.offers.names import identify
from gpuradar.providers.gcp.machines import MachineType, Shape, shape_of
from gpuradar.providers.gcp.tables import attachments, gpu_machines

HOST = "n1-"  # the only family that takes cards of one's choice


class Hardware(NamedTuple):
    machine: MachineType
    gpu: str  # as Google names it
    gpus: int  # as Google counts them: a share of a card is one
    attached: bool  # False where the machine type comes with them

    @property
    def variant(self) -> str:
        return f"{self.gpus}x-{self.gpu}" if self.attached else ""

    def shape(self) -> Shape | None:
        """The machine with its bill of parts, or None if how it is billed is not known."""
        host = shape_of(self.machine)
        if host is None or not self.attached:
            return host
        return host._replace(parts={**host.parts, self.gpu: Decimal(self.gpus)})

    def __str__(self) -> str:
        return f"{self.machine.name} with {self.gpus} x {self.gpu}"


def machine_type_for(request: Request) -> str:
    """The type that was named, or else a small one that has the GPUs."""
    if request.machine_type:
        return request.machine_type
    if not request.gpu:
        raise InputError("name a GPU with --gpu, a machine type with --machine-type, or a gpu-config.json.")
    cards = request.gpus or 1
    if _named(request.gpu, (row.accelerator for row in attachments())):
        return f"{HOST}standard-{4 if cards <= 4 else 8}"
    sizes = {name: row.cards for name, row in gpu_machines().items() if _named(request.gpu, [row.accelerator])}
    if not sizes:
        raise InputError(f"no machine type is known for the GPU {quoted(request.gpu)}. Name one with --machine-type.")
    wanted = request.gpus or max(1, min(sizes.values()))
    if found := next((name for name, size in sizes.items() if size == wanted), None):
        return found
    raise InputError(f"no machine has {cards} x {request.gpu}. Ask for {_either(n for n in sizes.values() if n >= 1)}.")


def check(request: Request, machine: MachineType, listed: Collection[str]) -> Hardware:
    """The hardware that the request means, or an InputError. `listed` has the accelerator types of all zones."""
    known = gpu_machines().get(machine.name)
    if known and not known.on_demand and not request.spot:
        raise InputError(f"Google does not sell {machine.name} on demand. Add --spot.")
    if known:
        return _built_in(request, machine, known.accelerator, math.ceil(known.cards))
    if machine.accelerators:
        return _built_in(request, machine, machine.accelerators[0].kind, machine.accelerators[0].count)
    if not machine.name.startswith(HOST):
        raise InputError(f"{machine.name} has no GPU and takes none. Use an N1, or a family with GPUs: A2, A3, G2.")
    if not request.gpu:
        raise InputError(f"{machine.name} has no GPU of its own. Name one to attach, like --gpu T4.")
    gpu = _named(request.gpu, sorted(listed))
    if gpu is None:
        raise InputError(f"no zone lists the GPU {quoted(request.gpu)}.{did_you_mean(request.gpu, listed)}")
    return _attached(machine, gpu, request.gpus or 1)


def _built_in(request: Request, machine: MachineType, gpu: str, gpus: int) -> Hardware:
    if (request.gpu and not _named(request.gpu, [gpu])) or request.gpus not in (None, gpus):
        asked = f"{request.gpus or gpus} x {request.gpu or gpu}"
        raise InputError(f"{machine.name} comes with {gpus} x {gpu}, not {asked}. Change one to match the other.")
    return Hardware(machine, gpu, gpus, attached=False)


def _attached(machine: MachineType, gpu: str, gpus: int) -> Hardware:
    card = gpu.removesuffix("-vws")
    if own := next((name for name, row in gpu_machines().items() if row.accelerator == card), None):
        raise InputError(f"{gpu} cannot be attached to an N1. Use a machine type that comes with it, like {own}.")
    limits = {row.cards: row for row in attachments() if row.accelerator == card}
    if limits and gpus not in limits:
        raise InputError(f"an N1 takes {_either(limits)} x {gpu}, not {gpus}.")
    if (limit := limits.get(gpus)) and (machine.cpu > limit.max_cpu or machine.memory > limit.max_memory):
        most = f"at most {limit.max_cpu} vCPUs and {limit.max_memory} GiB"
        raise InputError(f"{gpus} x {gpu} allows {most}, and {machine.name} has more. Use more GPUs or a smaller type.")
    return Hardware(machine, gpu, gpus, attached=True)


def _named(gpu: str, names: Iterable[str]) -> str | None:
    """The first of `names` that `gpu` means. Google's own name means only itself, while `A100` means either size."""
    wanted = identify(gpu)
    for name in names:
        card = identify(name)
        alike = card.name == wanted.name and wanted.memory in (None, card.memory) and not name.endswith("-vws")
        if name == gpu or (alike and not gpu.startswith("nvidia-")):
            return name
    return None


def _either(counts: Iterable[int | Decimal]) -> str:
    *first, last = map(str, sorted(set(counts)))
    return f"{', '.join(first)} or {last}" if first else last
