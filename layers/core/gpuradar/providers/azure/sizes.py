"""What a size's name stands for. Retail Prices gives no specs, so they come from two bundled tables."""

from __future__ import annotations

import re
from fractions import Fraction
from functools import cache, lru_cache
from typing import TypedDict, cast

from gpuradar.offers.accelerators import read_table
from gpuradar.offers.names import Card, identify

ARCHITECTURES = {"x64": "x86", "Arm64": "arm"}

# N is for GPUs, and for FPGAs (NP) and video cards (NM). PB sizes have FPGAs too.
_ACCELERATED = re.compile(r"(standard_)?(n[a-z]*|pb)\d", re.IGNORECASE)
_PARTS = re.compile(r"(?:standard_)?(?P<family>n[a-z]+)(?P<cpu>\d+).*_v(?P<version>\d+)(?:_|$)", re.IGNORECASE)
_TIER = re.compile(r"(standard|basic)_", re.IGNORECASE)
_MODEL = re.compile(r"(?<=_)[A-Z]+\d+[A-Z]*(?=_|$)")


class Specs(TypedDict, total=False):
    """Fields of an Offer."""

    cpu: float | None
    memory: float | None
    cpu_arch: str | None
    gpu_count: float | None
    gpu_name: str
    gpu_memory: float | None
    gpu_vendor: str | None
    gpu_form: str | None


def rows_of(filename: str) -> list[dict[str, str]]:
    return read_table(filename, "gpuradar.providers.azure")


@cache
def table() -> dict[str, Specs]:
    return {row["name"]: _specs_of(row) for name in ("cpu_sizes.csv", "gpu_sizes.csv") for row in rows_of(name)}


def _specs_of(row: dict[str, str]) -> Specs:
    host = Specs(cpu=_number(row["cpu"]), memory=_number(row["memory"]), cpu_arch=row["cpu_arch"] or None)
    if "gpu_name" not in row:
        return host
    card = identify(row["gpu_name"], _number(row["gpu_memory"]))
    card = card._replace(form=row["gpu_form"] or card.form)
    return {**host, **card.fields(_number(row["gpu_count"]))}


def _number(text: str) -> float | None:
    if not text:
        return None
    return int(text) if text.isdigit() else float(Fraction(text))


def constrained_cpus(name: str) -> int | None:
    """The usable vCPUs of a constrained size: 4 for Standard_E16-4s_v5, of which Azure reports its parent's 16."""
    found = re.search(r"-(\d+)", name)
    return int(found[1]) if found else None


def is_accelerated(name: str) -> bool:
    return _ACCELERATED.match(name) is not None


@lru_cache(maxsize=8192)
def specs(name: str) -> Specs:
    if name in table():
        return table()[name]
    if not is_accelerated(name):
        return Specs()
    found: Specs = {**Specs(), **card_of(name).fields(None)}
    if not (parts := _PARTS.match(name)):
        return found
    # The sizes of a series share their card, and those with as many vCPUs share their count too.
    series = [(other, facts) for other, facts in _accelerated() if _series(other) == _series(parts)]
    found |= _agreed([facts for _, facts in series], "cpu_arch", "gpu_name", "gpu_memory", "gpu_vendor", "gpu_form")
    found |= _agreed([facts for other, facts in series if other["cpu"] == parts["cpu"]], "gpu_count")
    return {**found, "cpu": constrained_cpus(name) or int(parts["cpu"])}


@cache
def _accelerated() -> list[tuple[re.Match[str], Specs]]:
    return [(parts, facts) for name, facts in table().items() if (parts := _PARTS.match(name))]


def _series(parts: re.Match[str]) -> tuple[str, str, str]:
    named = card_of(parts.string)
    return parts["family"].upper(), "" if named.name == parts.string else named.name, parts["version"]


def _agreed(sizes: list[Specs], *fields: str) -> Specs:
    """Those of the fields on which the sizes agree."""
    values = {field: {size.get(field) for size in sizes} for field in fields}
    return cast(Specs, {field: found.pop() for field, found in values.items() if len(found) == 1})


def card_of(name: str) -> Card:
    """The model that an unknown size's name states, as in Standard_ND96isr_H200_v5, or else the name itself."""
    cards = [identify(word.removesuffix("BSE")) for word in _MODEL.findall(name)]
    return next((card for card in cards if card.known), cards[0] if cards else Card(name, known=False))


@lru_cache(maxsize=8192)
def name_from_arm(text: str) -> str | None:
    """The size that an armSkuName stands for. Some have spaces for underscores, and some are placeholders."""
    name = "_".join(text.replace("_", " ").split())
    if name in table():
        return name
    if _loose(name) in _by_loose_name():
        return _by_loose_name()[_loose(name)]
    return name if _TIER.match(name) or is_accelerated(name) else None


def name_from_sku(sku: str, product: str) -> str | None:
    """The size of a row with no armSkuName. skuName is irregular, so it counts only if it spells a known size."""
    if "Basic" in product or "Promo" in product:  # they share their skuNames with the standard sizes
        return None
    return _by_loose_name().get(_loose(sku.strip().removesuffix(" Spot")))


def _loose(name: str) -> str:
    letters = re.sub(r"[\s_]", "", name.lower())
    return letters.removeprefix("standard").removesuffix("v1").replace("rtx6k", "rtxpro6000bse")


@cache
def _by_loose_name() -> dict[str, str]:
    return {_loose(name): name for name in sorted(table())}
