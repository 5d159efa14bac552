"""Secrets by scope, and how they are kept out of what is stored and logged."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from gpuradar.notify.settings import SLACK_CHANNEL, SLACK_TOKEN
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.secret_names import NOTIFY as NOTIFY

BOT = "bot"  # the part of the scope NOTIFY which /gpu may read
BOT_VARIABLES = (SLACK_TOKEN, SLACK_CHANNEL)


class Secrets(Protocol):
    def read(self, scope: str) -> Mapping[str, str]:
        """Values by variable name."""

    def names(self) -> Container[str]:
        """The providers' variables that are set. Needs no right to read them."""


@dataclass(frozen=True)
class EnvironmentSecrets:
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)

    def read(self, scope: str) -> Mapping[str, str]:
        # A key pasted with its line ending would make a header that cannot be sent.
        values = {name: value.strip() for name, value in self.environ.items() if value.strip()}
        if scope == NOTIFY:
            return values
        names = BOT_VARIABLES if scope == BOT else PROVIDERS[scope].variables
        return {name: values[name] for name in names if name in values}

    def names(self) -> Container[str]:
        return self.read(NOTIFY).keys()


def redact(text: str, secrets: Iterable[str], limit: int = 300) -> str:
    """A provider's or a library's words, made fit to store and log."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= 6:  # anything shorter is no secret, and would blank ordinary words
            text = text.replace(secret, "[secret]")
    printable = "".join(char if char.isprintable() else " " for char in text[:limit])
    return printable.encode()[:limit].decode(errors="ignore")  # in bytes, since a head holds one for each region
