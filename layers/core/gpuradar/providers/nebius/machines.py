"""A machine is a platform (`gpu-h200-sxm`) in one preset size (`8gpu-128vcpu-1600gb`)."""

from __future__ import annotations

import re
from decimal import Decimal
from functools import cache

from gpuradar.offers.accelerators import read_table
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Offer
from gpuradar.providers.nebius.api import NAME, Message

_PLATFORM = re.compile(r"gpu-(.+?)(?:-[a-z])?")  # a last letter marks another host for the same card
_PRESET = re.compile(r"(\d+)gpu-(\d+)vcpu-(\d+)gb")
_CARDS = {"rtx6000": "RTX PRO 6000"}


class Resources(Message):
    gpu_count: int | None = None
    vcpu_count: int | None = None
    memory_gibibytes: int | None = None


@cache
def presets() -> dict[str, list[str]]:
    """The presets that we know, by platform."""
    return {row["platform"]: row["presets"].split() for row in read_table("presets.csv", "gpuradar.providers.nebius")}


def instance_name(platform: str, preset: str) -> str:
    return f"{platform}_{preset}" if preset else platform


def machine(platform: str, preset: str, region: str, given: Resources, gpu_memory: float | None = None) -> Offer:
    """The machine, with no price. The preset's name supplies what is not `given`."""
    named = _PRESET.fullmatch(preset)
    count, cpu, memory = map(int, named.groups()) if named else (None, None, None)
    if not (count := given.gpu_count or count):
        raise ValueError("a GPU platform's preset with no GPUs")
    text = found[1] if (found := _PLATFORM.fullmatch(platform)) else platform
    card = identify(_CARDS.get(text, text), gpu_memory)
    return Offer(
        NAME,
        instance_name(platform, preset),
        region,
        Decimal(0),
        cpu=given.vcpu_count or cpu,
        memory=given.memory_gibibytes or memory,
        cpu_arch=card.host_arch,
        **card.fields(count),
    )
