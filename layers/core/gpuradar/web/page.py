"""Puts the page together. Data goes in as JSON alone, and the scripts only ever show it as text."""

from __future__ import annotations

import base64
import hashlib
import json
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

from gpuradar.clock import stamp
from gpuradar.providers.registry import PROVIDERS
from gpuradar.web import drops
from gpuradar.web.summary import Present, Summary

MARK = b'<meta name="generator" content="gpuradar">'
SCRIPTS = ("base.js", "cheapest.js", "chart.js", "offers.js", "news.js", "main.js")


def render(summary: Summary, present: Present, *, sample: bool) -> bytes:
    providers, history = present.providers, summary["history"]
    data = {
        "version": present.manifest["version"],
        "time": stamp(present.time),
        "sample": sample,
        "private": present.private,
        "clouds": [_cloud(name, summary, present) for name in providers],
        "history": {
            "end": history["end"],
            "series": {key: prices for key, prices in history["series"].items() if key.partition("|")[0] in providers},
        },
        "drops": drops.listed(summary["drops"], providers) if summary["drops"] else None,
    }
    # Without a "<", no text can end the element that holds it.
    text = json.dumps(data, separators=(",", ":"), sort_keys=True).replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(_fixed(), data=text).encode()


def _cloud(name: str, summary: Summary, present: Present) -> dict[str, Any]:
    entry, part = present.manifest["providers"].get(name), summary["parts"].get(name)
    health, known = present.status.get(name, {}), PROVIDERS.get(name)
    regions = health.get("regions", {})
    read_at = health.get("last_success") or (entry["collected_at"] if entry else None)
    times = (entry.get("carried") or {} if entry else {}) | {r: h.get("last_success") for r, h in regions.items()}
    return {
        "name": name,
        "title": known.title if known else name,
        "every": health.get("every") or (known.every.total_seconds() if known else 3600),
        "read_at": read_at,
        "failures": health.get("failures", 0),
        "failing_regions": sorted(region for region, found in regions.items() if found.get("failures")),
        "regions_read_at": [[region, time] for region, time in sorted(times.items()) if time and time != read_at],
        "machines": part["machines"] if part else [],
        "places": part["places"] if part else [],
        "rows": part["rows"] if part else [],
    }


@cache
def _fixed() -> dict[str, str]:
    style = _asset("uplot/uPlot.min.css") + _asset("page.css")
    library = f"/*\n{_asset('uplot/LICENSE.txt')}\n*/\n{_asset('uplot/uPlot.iife.min.js')}"
    script = '"use strict";\n' + "\n".join(map(_asset, SCRIPTS))
    policy = (
        f"default-src 'none'; script-src {_hash(library)} {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    return {"mark": MARK.decode(), "policy": policy, "style": style, "library": library, "script": script}


def _asset(name: str) -> str:
    return files("gpuradar.web").joinpath(f"assets/{name}").read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
