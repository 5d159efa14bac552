"""What each step may use. A Deployment has it all, and a step names only its own part."""

from __future__ import annotations

from collections.abc import Callable, Container
from datetime import datetime
from typing import Protocol

from gpuradar.alerts.alert import Alert
from gpuradar.alerts.rules import Rule
from gpuradar.config.model import Config
from gpuradar.deployment.secrets import Secrets
from gpuradar.state.outbox import Outbox
from gpuradar.store.blobs import Blobs
from gpuradar.store.table import Table


class Stores(Protocol):
    """What plan, diff and publish need: no secret and no network."""

    blobs: Blobs
    table: Table
    config: Config
    local: bool
    page: str | None

    @property
    def clock(self) -> Callable[[], datetime]: ...

    @property
    def outbox(self) -> Outbox: ...

    def rules(self) -> list[Rule]: ...

    def providers_on(self) -> list[str]: ...

    def key_names(self) -> Container[str]: ...


class Connected(Stores, Protocol):
    """What collect needs, to reach the clouds."""

    secrets: Secrets
    endpoint: str | None


class Sending(Connected, Protocol):
    """What notify needs, and so a whole run."""

    show: Callable[[Alert], None] | None
