"""What the page holds about one cloud: its health, its offers, and what our tables add to them."""

from __future__ import annotations

from typing import Any

from gpuradar.catalog.manifest import side_files
from gpuradar.notify.links import console_of, gpu_label
from gpuradar.offers.hardware import card_tflops
from gpuradar.providers.registry import PROVIDERS
from gpuradar.web.offer_rows import NO_ROWS, machines_of, prices_of
from gpuradar.web.summary import Present, Summary


def cloud(name: str, summary: Summary, present: Present) -> dict[str, Any]:
    entry, part = present.manifest["providers"].get(name), summary["parts"].get(name, NO_ROWS)
    trails, files = summary["history"]["trails"]["offers"], side_files(entry)
    machines = machines_of(name, part)
    consoles: dict[str | None, int] = {}
    places = []
    for region, zone in part["places"]:
        url, console_region = console_of(name, region) or (None, "")
        country = machines[0]._replace(region=region).country
        places.append([region, zone, country, consoles.setdefault(url, len(consoles)), console_region])
    return _health(name, present) | {
        "machines": part["machines"],
        "facts": [
            [o.fabric, o.fabric_gbit_s, str(card_tflops(o.gpu_name, o.gpu_form) or ""), gpu_label(o)] for o in machines
        ],
        "places": places,
        "consoles": list(consoles),
        "rows": part["rows"],
        "native": part["native"],
        "trails": [trails.get(key, "") for key in prices_of(name, part)],
        "side": {
            kind: {
                "as_of": files[kind]["as_of"],
                "carried": list((files[kind].get("carried") or {}).items()),
                "plans": side["plans"],
                "rows": side["rows"],
            }
            for kind, side in part["side"].items()
        },
    }


def _health(name: str, present: Present) -> dict[str, Any]:
    entry, health, known = present.manifest["providers"].get(name), present.status.get(name, {}), PROVIDERS.get(name)
    regions = health.get("regions", {})
    failing = {region: found for region, found in sorted(regions.items()) if found.get("failures")}
    read_at = health.get("last_success") or (entry["collected_at"] if entry else None)
    times = (entry.get("carried") or {} if entry else {}) | {r: h.get("last_success") for r, h in regions.items()}
    return {
        "name": name,
        "title": known.title if known else name,
        "every": health.get("every") or (known.every.total_seconds() if known else 3600),
        "read_at": read_at,
        "failures": health.get("failures", 0),
        "cause": next(filter(None, (found.get("cause") for found in (health, *failing.values()))), None),
        "failing_regions": list(failing),
        "regions_read_at": [[region, time] for region, time in sorted(times.items()) if time and time != read_at],
    }
