"""The tables and patterns by which the commands read words, for the page's scripts, so that the two cannot drift."""

from __future__ import annotations

import re
from collections.abc import Set
from types import ModuleType
from typing import Any

from gpuradar.catalog import rows
from gpuradar.catalog.cost import gaps
from gpuradar.catalog.cost.estimate import PURCHASES
from gpuradar.inputs import jobs, values
from gpuradar.notify import links
from gpuradar.offers import hardware, interruption_limit, names, phrases, places, words
from gpuradar.offers.accelerators import models
from gpuradar.offers.filters import CHOICES
from gpuradar.offers.offer import FACTS
from gpuradar.providers.registry import PROVIDERS
from gpuradar.terms import job, option, sustained, term

# The scripts know each by its module's name and its own, less a leading underscore. A function stands for its result.
_SHARED: dict[ModuleType, str] = {
    words: "EXAMPLES MOST_WORDS LONGEST_WORD _KEYWORDS _FILLER _PREPOSITIONS _SOMEWHERE _DOUBTFUL_CODES _LABELS "
    "_RANGE _COUNT _COUNTED _GIGABYTES _PRICE _REGION",
    phrases: "LIMITS LONGEST_NAME _SPACED _TIMES _HOW_MANY _RATE_LIMIT _PLACE_LABELS _DOMAINS",
    names: "_BRANDS _ASIDES _FILLER _FORMS _PLAN _SEPARATORS _GLUED _COUNT _MIG _MEMORY _MEMORY_TYPE _FORM "
    "_PRO_EDITION _GEFORCE_NUMBER _LOWEST _HIGHEST _MIG_SHARES",
    places: "EU _spellings",
    interruption_limit: "ANY_BAND _BAND _LOWEST",
    jobs: "MOST_GPUS _CLAUSES _PURCHASE _LEADING _TRAILING",
    values: "_DURATION_PART _LONG_SECONDS",
    job: "CALENDAR CALENDAR_MACHINES",
    gaps: "CAPPED CAPPED_FROM MARKETPLACES",
    option: "UNITS",
    term: "MONTH_HOURS",
    sustained: "PLAN _RATES",
    links: "_PLAIN_VALUE",
}


def tables() -> dict[str, Any]:
    shared = {
        module.__name__.rpartition(".")[2]: {name.lstrip("_"): _plain(getattr(module, name)) for name in listed.split()}
        for module, listed in _SHARED.items()
    }
    own = {
        "providers": sorted(PROVIDERS),
        "models": {name: [card.vendor, card.memories, card.rare_memories] for name, card in models().items()},
        "model_keys": {key: card.name for key, card in names._keys().items()},
        "labels": {label: card.name for label, card in names._labels().items()},
        "countries": {code: [c.name, c.continent, c.in_eu] for code, c in places.countries().items()},
        "regions": _regions(),
        "fabrics": {word: hardware.fabrics_called({word}) for word in CHOICES["fabric"]},
        "purchases": PURCHASES,
        "columns": (*rows.COLUMNS, "checked_at", *FACTS, "interruption", "interruption_as_of"),
    }
    return shared | {name: _plain(value) for name, value in own.items()}


def _regions() -> dict[str, set[str]]:
    """Each region's countries. An outpost abroad has none, since a pattern that takes it in does not mean them."""
    found: dict[str, set[str]] = {}
    for (provider, region), country in places.regions().items():
        found.setdefault(region, set()).update(() if places.is_outpost(provider, region) else [country])
    return found


def _plain(value: Any) -> Any:
    """The value as JSON holds it. tables.js makes a pattern and a Map of the two kinds of object."""
    if callable(value):
        return _plain(value())
    if isinstance(value, re.Pattern):
        return {"pattern": value.pattern.replace("(?P<", "(?<"), "flags": "i" if value.flags & re.I else ""}
    if isinstance(value, dict):
        return {"entries": [[key, _plain(each)] for key, each in value.items()]}
    if isinstance(value, Set | list | tuple):
        return list(map(_plain, sorted(value) if isinstance(value, Set) else value))
    return value if isinstance(value, str | int | float | None) else str(value)
