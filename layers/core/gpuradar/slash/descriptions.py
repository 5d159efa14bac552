"""Filters and rules, said back in plain words."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from gpuradar import wording
from gpuradar.alerts.rules import Rule
from gpuradar.notify.text import provider_title
from gpuradar.wording import span

_SIDES = {"min": "at least", "max": "at most"}
_LEADS = {"provider": "on ", "region": "in ", "zone": "in zone ", "instance_name": "of type ", "cpu_arch": "on "}


def spell(name: str, value: Any) -> str:
    """One of the filters that words can set."""
    if name == "spot":
        return "spot" if value else "on-demand"
    if isinstance(value, list | tuple):
        return _LEADS.get(name, "") + " or ".join(_value(name, word) for word in value)
    side, _, field = name.partition("_")
    return "without a GPU" if (name, value) == ("max_gpu_count", 0) else f"{_SIDES[side]} {_amount(field, value)}"


def subject(filters: Mapping[str, Any]) -> str:
    """`H100, 8 GPUs, spot, in us-*`"""
    rest = dict(filters)
    parts = [spell("gpu_name", rest.pop("gpu_name"))] if "gpu_name" in rest else []
    for field in ("gpu_count", "gpu_memory"):
        if rest.get(f"min_{field}") and rest[f"min_{field}"] == rest.get(f"max_{field}"):
            del rest[f"min_{field}"]
            parts.append(_amount(field, rest.pop(f"max_{field}")))
    others = sorted(rest, key=lambda name: name != "spot")
    return ", ".join(parts + [spell(name, rest[name]) for name in others]) or "any GPU"


def promise(rule: Rule) -> str:
    """What a watch reports, to follow "tell you"."""
    filters = rule.match.given()
    if rule.when == "price_below":
        news = f"costs {spell('max_price_per_gpu', filters.pop('max_price_per_gpu'))}"
    elif rule.when == "price_drop":
        news = f"falls by {wording.percent(rule.min_drop)} or more from its highest price in {span(rule.window)}"
    else:
        news = {"in_stock": "comes into stock", "sold_out": "sells out", "new_offer": "is newly listed"}[rule.when]
    return f"when an offer ({subject(filters)}) {news}"


def _value(name: str, word: str) -> str:
    if name == "provider":
        return provider_title(word)
    if name == "availability":
        return wording.STOCK.get(word, word)
    return wording.name(word.removeprefix("raw:").upper() if name.startswith("gpu_") else word)


def _amount(field: str, value: float | Decimal) -> str:
    if field == "gpu_count":
        return f"{wording.gpu_count(float(value))} GPU{'s' if value > 1 else ''}"
    if field == "price_per_gpu":
        return f"{wording.money(Decimal(value), digits=8)} per GPU-hour"
    return f"{float(value):g} GB per GPU"
