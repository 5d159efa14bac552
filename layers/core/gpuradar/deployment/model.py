"""Everything that the steps work with. A local run and the stack differ only in how they fill it."""

from __future__ import annotations

import os
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from gpuradar import endpoint
from gpuradar.alerts.alert import Alert
from gpuradar.alerts.bands import with_bands
from gpuradar.alerts.rules import Rule
from gpuradar.clock import utcnow
from gpuradar.config.model import Config
from gpuradar.config.quiet import quiet_for
from gpuradar.deployment.bands import CurrentBands
from gpuradar.deployment.secrets import EnvironmentSecrets, Secrets
from gpuradar.state import watches
from gpuradar.state.outbox import Outbox
from gpuradar.store.blobs import Blobs
from gpuradar.store.folder import FolderBlobs
from gpuradar.store.sqlite import SqliteTable
from gpuradar.store.table import Table

SQLITE_FILE = "state/table.sqlite"


@dataclass
class Deployment:
    blobs: Blobs
    table: Table
    config: Config
    secrets: Secrets = field(default_factory=EnvironmentSecrets)
    endpoint: str | None = field(default_factory=endpoint.configured)
    clock: Callable[[], datetime] = utcnow
    local: bool = True  # False inside Lambda, where signed AWS calls are the default
    page: str | None = field(default=None, kw_only=True)  # the web page's URL, where that is served
    show: Callable[[Alert], None] | None = None  # takes the alerts for `slack` while no Slack is set up

    @classmethod
    def in_folder(cls, folder: str | os.PathLike[str], config: Config) -> Deployment:
        return cls(FolderBlobs(folder), SqliteTable(Path(folder).expanduser() / SQLITE_FILE), config)

    @property
    def outbox(self) -> Outbox:
        return Outbox(self.blobs, self.table, partial(quiet_for, self.config))

    def rules(self) -> list[Rule]:
        """The configuration's rules, and then the watches'."""
        bands, discounts = CurrentBands(self.blobs, self.table), self.config.your_discounts
        rules = (*self.config.rules, *(rule.with_discounts(discounts) for rule in watches.rules(self.table)))
        return [with_bands(rule, bands, bands.edition) for rule in rules]

    def providers_on(self) -> list[str]:
        return self.config.providers_on(self.key_names())

    def key_names(self) -> Container[str]:
        """The providers' variables that are set, without their values."""
        return self.secrets.names()
