"""What spans the `capacity` entries, their rules and the providers."""

from __future__ import annotations

from collections.abc import Container, Iterator

from gpuradar.alerts.rules import Rule
from gpuradar.config.model import Config
from gpuradar.inputs.documents import Document
from gpuradar.inputs.spelling import did_you_mean
from gpuradar.providers.registry import PROVIDERS
from gpuradar.terms.capacity import CLOUDS

_AZURE_KEY = "AZURE_SUBSCRIPTION_ID"


def check_rules(document: Document, config: Config) -> None:
    names = [entry.name for entry in config.capacity]
    for index, rule in enumerate(config.rules):
        if rule.when == "capacity" and not names:
            example = "capacity: [{name: training, match: h100:8 us, machines: 8, for: 21d}]"
            raise document.error(
                ("rules", index, "when"), f"there is no `capacity` entry to follow. Add one: {example}"
            )
        for name in rule.entries or ():
            if name not in names:
                hint = did_you_mean(name, names).strip() or f"Choose from: {', '.join(names)}."
                raise document.error(("rules", index, "entries"), f"no `capacity` entry is called {name!r}. {hint}")


def obstacle(config: Config, provider: str, keys: Container[str]) -> str | None:
    """Why a cloud is not asked, or None."""
    if config.is_switched_off(provider):
        return f"{provider} is switched off"
    if provider == "azure" and _AZURE_KEY not in keys:
        return f"azure is not asked until {_AZURE_KEY} is set"
    if not PROVIDERS[provider].has_key(keys):
        return f"{provider} is not asked until {' or '.join(PROVIDERS[provider].keys)} is set"
    return None


def clouds_of(rule: Rule, config: Config, keys: Container[str]) -> list[str]:
    """Where a capacity rule has an entry that is asked."""
    entries = [entry for entry in config.capacity if rule.follows(entry.name)]
    asked = (name for name in CLOUDS if not obstacle(config, name, keys))
    return [name for name in asked if rule.covers(name) and any(entry.covers(name) for entry in entries)]


def advice(config: Config, keys: Container[str]) -> Iterator[str]:
    """Why an entry is not asked on a cloud that it names or that is on, or on any."""
    for entry in config.capacity:
        reasons = {name: obstacle(config, name, keys) for name in CLOUDS if entry.covers(name)}
        for name, reason in reasons.items():
            if reason and (entry.match.provider or config.is_on(name, keys) or all(reasons.values())):
                yield f"capacity entry {entry.name}: {reason}"
