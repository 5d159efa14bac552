"""Reads gpuradar.yaml and checks what spans its sections."""

from __future__ import annotations

from pathlib import Path

from gpuradar.alerts.rules import WATCH_PREFIX, Audience
from gpuradar.config.model import Config, known_provider
from gpuradar.inputs.documents import Document, parse_yaml
from gpuradar.inputs.spelling import did_you_mean
from gpuradar.inputs.text import read_text

DEFAULT_FILE = Path("gpuradar.yaml")
STORED = "config/gpuradar.yaml"
MAX_BYTES = 2**20

_ONLY_FOR = {"zones": "aws", "models": "vastai"}


def find_file(given: Path | None) -> Path | None:
    """The given file, or else gpuradar.yaml or gpuradar.yml if one is here."""
    return given or next((path for path in (DEFAULT_FILE, DEFAULT_FILE.with_suffix(".yml")) if path.exists()), None)


def load_file(path: Path | None) -> Config:
    return parse(read_text(path, limit=MAX_BYTES), str(path)) if path else Config()


def parse(text: str, name: str) -> Config:
    document = parse_yaml(text, name)
    config = document.validate(Config)
    for provider, settings in config.providers.items():
        for option, owner in _ONLY_FOR.items():
            if getattr(settings, option) is not None and provider != owner:
                raise document.error(("providers", provider, option), f"only {owner} has this setting")
    names: set[str] = set()
    for index, rule in enumerate(config.rules):
        if rule.name in names:
            raise document.error(("rules", index, "name"), f"another rule is already called {rule.name!r}")
        if rule.name.startswith(WATCH_PREFIX):
            raise document.error(("rules", index, "name"), f"names that start with {WATCH_PREFIX} are for /gpu")
        names.add(rule.name)
        _check_audience(document, config, rule, ("rules", index))
        for key in ("provider", "exclude_provider"):
            try:
                for provider in getattr(rule.match, key) or ():
                    known_provider(provider)
            except ValueError as error:
                raise document.error(("rules", index, "match", key), str(error)) from None
    _check_audience(document, config, config.health, ("health",))
    return config


def _check_audience(document: Document, config: Config, audience: Audience, path: tuple[str | int, ...]) -> None:
    known = config.all_destinations()
    for name in audience.to:
        if name not in known:
            hint = did_you_mean(name, known).strip() or "Define it under `destinations`."
            if name.startswith("#"):
                hint = "A Slack channel goes in `channel`."
            raise document.error((*path, "to"), f"unknown destination {name!r}. {hint}")
