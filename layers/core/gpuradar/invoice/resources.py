"""What a Kubernetes resource is, by its name. Neither its vendor's domain nor its unit says: both are shared."""

from __future__ import annotations

import re
from functools import lru_cache

from gpuradar.inputs.spelling import narrow
from gpuradar.offers.names import stated

CPU, MEMORY, GPU = "cpu_metrics", "memory_metrics", "gpu_metrics"  # as a file's lists are named
PART = "part of a GPU"  # how much of each GPU the pod gets, which is no count of them
OTHER = "other"

# kube-state-metrics writes nvidia.com/gpu as nvidia_com_gpu.
_DOMAIN = re.compile(r".*/|.*?_(com|io|ai|sh|org|net|cn)_")
_FAMILIES = r"[a-z]?(gpu|npu|tpu|xpu|mlu|dcu|hcu|gcu|ppu|cuda)|i915|xe|gaudi\d?|neuron|ascend\d+[a-z]?\d?"
_DEVICE = re.compile(rf"\b(shared?)?({_FAMILIES})(s|num|device|shared?|\d+)?\b")
_SLICE = re.compile(r"\bmig\b|\b\d+g \d+gb\b|\b[cdqt]px nps\d\b|\bneuroncore\b")
_VIRTUAL = re.compile(r"share|\bgpu \d+gb$|\b(mps|replicas?|slices?|timesliced?|grid|[vs][gx]pu|vmlu)\b| \d+[abcq]$")
_CHIP = re.compile(r"\b(g[abhkmpv]|tu|ad)\d{3}[a-z]{0,3}\b|\b(tesla|geforce|quadro|radeon|instinct|grid)\b")
_MEASURE = r"mem|memory|vram|cores?|percent|percentage|ratio|fraction|milli"
_PART = re.compile(rf"\b({_FAMILIES})(\b.*\b)?v?({_MEASURE})\b|\bv(core|mem|memory)\b|^(millicores|memory max|tiles)$")
_BESIDE = re.compile(
    r"rdma|sriov|hostdev|infiniband|connectx|bluefield|nvswitch|gpudirect|audio|monitoring|priority"
    r"|\b(nic|net|network|roce|ib|efa|imex|usb)\b"
)


def words(resource: str) -> str:
    """The name without its domain, as words: `nvidia.com/mig-1g.5gb` gives `mig 1g 5gb`."""
    name = narrow(resource).lower()[:320]  # Kubernetes allows no more
    domain = _DOMAIN.match(name)
    return " ".join(re.findall(r"[a-z0-9]+", name[domain.end() if domain else 0 :]))


def kind_of(resource: str) -> str:
    """CPU, MEMORY, GPU, PART or OTHER."""
    if plain := {"cpu": CPU, "memory": MEMORY}.get(resource.lower()):
        return plain
    return _extended_kind(words(resource))


def is_whole_card(resource: str) -> bool:
    """Whether a GPU resource counts the node's own cards, and not slices, turns or a model that it names itself."""
    return bool(_DEVICE.fullmatch(re.sub(" (count|number)$", "", words(resource)))) and not is_shared(resource)


def is_shared(resource: str) -> bool:
    """Whether a GPU resource counts turns on a card, or virtual GPUs."""
    return bool(_VIRTUAL.search(words(resource)))


@lru_cache(maxsize=1024)
def _extended_kind(name: str) -> str:
    if _BESIDE.search(name):
        return OTHER
    if _SLICE.search(name):
        return GPU
    if _PART.search(name):
        return PART
    return GPU if _DEVICE.search(name) or _CHIP.search(name) or stated(re.sub(r" \d+[abcq]$", "", name)) else OTHER
