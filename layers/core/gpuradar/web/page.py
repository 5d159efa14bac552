"""Puts the page together. Data goes in as JSON alone, and the scripts only ever show it as text."""

from __future__ import annotations

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from string import Template

from gpuradar.clock import stamp
from gpuradar.providers.registry import PROVIDERS
from gpuradar.web import drops
from gpuradar.web.clouds import cloud
from gpuradar.web.offer_rows import machines_of, model_of
from gpuradar.web.prominence import prominence
from gpuradar.web.summary import Present, Summary
from gpuradar.web.tables import tables

MARK = b'<meta name="generator" content="gpuradar">'
# They share one scope, and each uses only those before it while it loads.
SCRIPTS = {
    "base": ("tables", "fraction", "wording", "catalog", "state", "dom"),
    "words": ("names", "places", "phrases", "hints", "words", "filters", "understood", "unseen", "job"),
    "figures": ("side", "trails", "pricing", "ranking", "csv", "launch"),
    "sections": ("plot", "chart", "cheapest", "search", "offers", "offer", "cost", "drops", "health", "main"),
}


def render(summary: Summary, present: Present, *, sample: bool) -> bytes:
    providers, history = present.providers, summary["history"]
    data = {
        "version": present.manifest["version"],
        "time": stamp(present.time),
        "sample": sample,
        "private": present.private and restriction(),
        "clouds": [cloud(name, summary, present) for name in providers],
        "models": _models(summary),
        "history": {
            "end": history["end"],
            "series": {key: prices for key, prices in history["series"].items() if key.partition("|")[0] in providers},
            "trails": {
                key: trail for key, trail in history["trails"]["lows"].items() if key.partition("|")[0] in providers
            },
        },
        "drops": drops.listed(summary["drops"], providers) if summary["drops"] else None,
    }
    return Template(_asset("page.html")).substitute(_fixed(), data=_embedded(data)).encode()


def private_clouds() -> str:
    return " and ".join(provider.title for provider in PROVIDERS.values() if provider.private)


def restriction() -> str:
    """The warning on a page that holds the private providers."""
    return f"The terms of {private_clouds()} restrict passing their data on: do not share or serve this page."


def _models(summary: Summary) -> list[str]:
    """The models for sale, most prominent first."""
    cards = (machine for name, part in summary["parts"].items() for machine in machines_of(name, part))
    ranks = {model_of(card): prominence(str(card.gpu_name), card.gpu_memory) for card in cards}
    return sorted(ranks, key=ranks.__getitem__)


def _embedded(document: object) -> str:
    """JSON without a "<", so that no text can end the element that holds it."""
    return json.dumps(document, separators=(",", ":"), sort_keys=True).replace("<", "\\u003c")


@cache
def _fixed() -> dict[str, str]:
    style = _asset("uplot/uPlot.min.css") + _asset("page.css")
    library = f"/*\n{_asset('uplot/LICENSE.txt')}\n*/\n{_asset('uplot/uPlot.iife.min.js')}"
    sources = (_asset(f"{folder}/{name}.js") for folder, names in SCRIPTS.items() for name in names)
    script = "\n".join(('"use strict";', f"const PLAIN_TABLES = {_embedded(tables())};", *sources))
    policy = (
        f"default-src 'none'; script-src {_hash(library)} {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return {"mark": MARK.decode(), "policy": policy, "style": style, "library": library, "script": script}


def _asset(name: str) -> str:
    return files("gpuradar.web").joinpath(f"assets/{name}").read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
