"""Filters, said back in plain words."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from gpuradar import wording
from gpuradar.offers import places
from gpuradar.offers.interruption_limit import ANY_BAND
from gpuradar.providers.registry import provider_title

_SIDES = {"min": "at least", "max": "at most"}
_LEADS = {
    **dict.fromkeys(("provider", "cpu_arch"), "on "),
    **dict.fromkeys(("region", "location"), "in "),
    **dict.fromkeys(("exclude_region", "exclude_location"), "not in "),
    "exclude_provider": "not on ",
    "fabric": "with ",
    "zone": "in zone ",
    "instance_name": "of type ",
    "variant": "of variant ",
}
_FABRICS = {"infiniband": "InfiniBand", "ib": "InfiniBand", "roce": "RoCE", "any": "a fabric"}
_UNITS = {
    "gpu_memory": "{} GB per GPU",
    "total_gpu_memory": "{} GB on all GPUs",
    "compute_capability": "compute capability {}",
    "peak_tflops": "{} peak TFLOPS",
    "fabric_gbit_s": "{} Gbit/s of fabric",
    "cpu": "{} vCPUs",
    "memory": "{} GiB of RAM",
    "disk_size": "{} GB of disk",
}


def spell(name: str, value: Any) -> str:
    """One filter."""
    if name == "spot":
        return "spot" if value else "on-demand"
    if name == "max_interruption":
        return (
            "with a known band of interruptions" if value == ANY_BAND else f"with interruptions of at most {value:g}%"
        )
    if isinstance(value, list | tuple):
        return _LEADS.get(name, "") + " or ".join(_value(name.removeprefix("exclude_"), word) for word in value)
    side, _, field = name.partition("_")
    return "without a GPU" if (name, value) == ("max_gpu_count", 0) else f"{_SIDES[side]} {_amount(field, value)}"


def subject(filters: Mapping[str, Any], noun: str = "") -> str:
    """All the filters: `H100, 8 GPUs, spot, in Japan`. `noun` goes before a phrase with none, as `in Japan`."""
    rest = dict(filters)
    parts = [spell("gpu_name", rest.pop("gpu_name"))] if "gpu_name" in rest else []
    for field in ("gpu_count", "gpu_memory"):
        if rest.get(f"min_{field}") and rest[f"min_{field}"] == rest.get(f"max_{field}"):
            del rest[f"min_{field}"]
            parts.append(_amount(field, rest.pop(f"max_{field}")))
    if not parts and "instance_name" in rest:
        parts.append(spell("instance_name", rest.pop("instance_name")).removeprefix(_LEADS["instance_name"]))
    others = sorted(rest, key=lambda name: name != "spot")
    if noun and not parts and others and others[0] in (*_LEADS, "max_interruption"):
        parts.append(f"{noun} {spell(others[0], rest[others.pop(0)])}")
    return ", ".join(parts + [spell(name, rest[name]) for name in others]) or "any GPU"


def _value(name: str, word: str) -> str:
    if name == "provider":
        return provider_title(word)
    if name == "location":
        title = places.title(places.known_location(word))
        return f"the {title}" if title.startswith(("United", "EU", "Netherlands", "Philippines")) else title
    if name == "fabric":
        return _FABRICS.get(word.lower()) or word.upper().replace("GPUDIRECT", "GPUDirect")
    if name == "availability":
        return wording.STOCK.get(word, word)
    return wording.name(word.removeprefix("raw:").upper() if name.startswith("gpu_") else word)


def _amount(field: str, value: float | Decimal) -> str:
    if field == "gpu_count":
        return f"{wording.gpu_count(float(value))} GPU{'s' if value > 1 else ''}"
    if field.startswith("price"):
        return f"{wording.money(Decimal(value), digits=8)} per {'hour' if field == 'price' else 'GPU-hour'}"
    return _UNITS[field].format(f"{float(value):g}")
