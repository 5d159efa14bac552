"""Reads gpuradar.yaml and checks what spans its sections."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from gpuradar.alerts.capacity_entry import CapacityEntry
from gpuradar.alerts.rules import WATCH_PREFIX, Audience, Digest, Rule
from gpuradar.config.capacity import check_rules
from gpuradar.config.model import Config, known_provider
from gpuradar.inputs.config_file import DEFAULT_FILE, MAX_BYTES, STORED, find_file
from gpuradar.inputs.documents import Document, parse_yaml
from gpuradar.inputs.spelling import did_you_mean
from gpuradar.inputs.text import read_text

__all__ = ["DEFAULT_FILE", "MAX_BYTES", "STORED", "find_file", "load_file", "parse"]

_ONLY_FOR = {"zones": "aws", "models": "vastai"}


def load_file(path: Path | None) -> Config:
    return parse(read_text(path, limit=MAX_BYTES), str(path)) if path else Config()


def parse(text: str, name: str) -> Config:
    document = parse_yaml(text, name)
    config = document.validate(Config)
    for provider, settings in config.providers.items():
        for option, owner in _ONLY_FOR.items():
            if getattr(settings, option) is not None and provider != owner:
                raise document.error(("providers", provider, option), f"only {owner} has this setting")
    _check_each(document, config, config.rules, "rule")
    _check_each(document, config, config.digests, "digest")
    _check_each(document, config, config.capacity, "entry", "capacity")
    check_rules(document, config)
    _check_audience(document, config, config.health, ("health",))
    return config


def _check_each(
    document: Document, config: Config, entries: Sequence[Rule | Digest | CapacityEntry], noun: str, section: str = ""
) -> None:
    names: set[str] = set()
    for index, entry in enumerate(entries):
        path = (section or f"{noun}s", index)
        if entry.name in names:
            raise document.error((*path, "name"), f"another {noun} is already called {entry.name!r}")
        if entry.name.startswith(WATCH_PREFIX):
            raise document.error((*path, "name"), f"names that start with {WATCH_PREFIX} are for /gpu")
        names.add(entry.name)
        if isinstance(entry, Audience):
            _check_audience(document, config, entry, path)
        for key in ("provider", "exclude_provider"):
            try:
                for provider in getattr(entry.match, key) or ():
                    known_provider(provider)
            except ValueError as error:
                raise document.error((*path, "match", key), str(error)) from None


def _check_audience(document: Document, config: Config, audience: Audience, path: tuple[str | int, ...]) -> None:
    known = config.all_destinations()
    for name in audience.to:
        if name not in known:
            hint = did_you_mean(name, known).strip() or "Define it under `destinations`."
            if name.startswith("#"):
                hint = "A Slack channel goes in `channel`."
            raise document.error((*path, "to"), f"unknown destination {name!r}. {hint}")
