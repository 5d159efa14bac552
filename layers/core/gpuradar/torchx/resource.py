"""One machine type in TorchX's terms."""

from __future__ import annotations

import hashlib
import math
import re
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from gpuradar.errors import GpuradarError
from gpuradar.offers.offer import Offer
from gpuradar.providers.aws.instance_types import instance_type
from gpuradar.torchx.usable_memory import Basis, usable_memory

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
EFA = "vpc.amazonaws.com/efa"
NEURON = "aws.amazon.com/neurondevice"
# On Kubernetes TorchX turns `gpu` into nvidia.com/gpu, so other makers' cards go by their device plugins' names.
_DEVICES = {"aws": NEURON, "amd": "amd.com/gpu"}
_GAUDI = "habana.ai/gaudi"
_UNSAFE = re.compile(r"[^A-Za-z0-9._-]+")


class UnusableError(GpuradarError):
    """No resource can describe this machine truthfully."""


@dataclass(frozen=True)
class NamedResource:
    name: str
    cpu: int
    gpu: int
    memMB: int  # MiB, in TorchX's spelling
    capabilities: dict[str, str]
    devices: dict[str, int]
    memory_basis: Basis
    offer: Offer | None  # the cheapest that matched; None for a type without a price

    @property
    def arguments(self) -> dict[str, Any]:
        """What `torchx.specs.Resource` takes."""
        sizes = {"cpu": self.cpu, "gpu": self.gpu, "memMB": self.memMB}
        return sizes | {"capabilities": dict(self.capabilities), "devices": dict(self.devices)}

    def to_torchx(self) -> Any:
        """The `torchx.specs.Resource`, where TorchX is installed beside gpuradar."""
        try:
            specs = import_module("torchx.specs")
        except ImportError as error:
            raise GpuradarError(f"TorchX cannot be imported here ({error}): write a package for it instead") from error
        return specs.Resource(**self.arguments)

    def to_json(self) -> dict[str, object]:
        offer = self.offer.to_json() if self.offer else None
        return {"name": self.name, **self.arguments, "memory_basis": self.memory_basis, "offer": offer}


def resource_name(offer: Offer) -> str:
    """A name that is safe in an entry point and a shell. A digest keeps apart those that differ in unsafe text."""
    raw = "_".join(filter(None, (offer.provider, offer.instance_name, offer.variant)))
    safe = _UNSAFE.sub("-", raw)
    if safe == raw:
        return raw
    return f"{safe}-{hashlib.sha256(raw.encode(errors='backslashreplace')).hexdigest()[:8]}"


def resource_for(offer: Offer) -> NamedResource:
    if not offer.cpu or not offer.memory:
        raise UnusableError("its vCPUs or memory are unknown")
    if offer.cpu < 1:
        raise UnusableError("it has less than one vCPU")
    gpu, devices = _accelerators(offer)
    if offer.provider == "aws" and (facts := instance_type(offer.instance_name)):
        listed = {EFA: facts.efa_interfaces, NEURON: facts.neuron_devices}
        devices |= {device: count for device, count in listed.items() if count}
    memory, basis = usable_memory(offer.provider, offer.instance_name, offer.memory)
    capabilities = {INSTANCE_TYPE: offer.instance_name}
    return NamedResource(resource_name(offer), int(offer.cpu), gpu, memory, capabilities, devices, basis, offer)


def _accelerators(offer: Offer) -> tuple[int, dict[str, int]]:
    if offer.gpu_name is None:
        return 0, {}
    if not offer.gpu_count:
        raise UnusableError("its accelerator count is unknown")
    count = math.ceil(offer.gpu_count)  # a share of a card shows in the machine as one device
    if offer.gpu_vendor == "nvidia":
        return count, {}
    device = _GAUDI if offer.gpu_name.startswith("Gaudi") else _DEVICES.get(offer.gpu_vendor or "")
    if device is None:
        raise UnusableError("its accelerator has no known device name")
    return 0, {device: count}
