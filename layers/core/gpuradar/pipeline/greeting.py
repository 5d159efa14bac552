"""A new stack's first message."""

from __future__ import annotations

from gpuradar.alerts.alert import Alert
from gpuradar.catalog import layout
from gpuradar.catalog.reader import Catalog
from gpuradar.notify import greeting_text
from gpuradar.offers.filters import Filter
from gpuradar.pipeline.needs import Stores
from gpuradar.state.greeting import greeted, has_greeted
from gpuradar.store.blobs import Blobs
from gpuradar.store.errors import ConflictError

OWED = "state/greeting.json"


def owe(blobs: Blobs) -> None:
    """Note that this stack is new."""
    blobs.put(OWED, b"{}", mutable=True)


def is_owed(deployment: Stores) -> bool:
    """Whether `greet` has anything to do."""
    return not deployment.local and deployment.blobs.get(OWED) is not None


def greet(deployment: Stores) -> bool:
    """Whether the greeting was owed, and is now queued. It stays owed until the catalog has prices."""
    if not is_owed(deployment):
        return False
    is_first = not has_greeted(deployment.table)
    if is_first and not _queue(deployment):
        return False
    deployment.blobs.delete(OWED)
    return is_first


def _queue(deployment: Stores) -> bool:
    if deployment.blobs.get(layout.LATEST) is None:
        return False
    catalog, config, now = Catalog(deployment.blobs, warn=lambda _: None), deployment.config, deployment.clock()
    if not any(entry["rows"] for entry in catalog.manifest["providers"].values()):
        return False
    audience = config.rules[0] if config.rules else config.health
    offers = catalog.select(Filter(min_gpu_count=1))
    alert = Alert(
        id=layout.new_version(now),
        kind="greeting",
        rule="",
        provider="",
        seen_at=now,
        channel=audience.channel,
        title=greeting_text.title(config.rules),
        text=greeting_text.opening(catalog.providers),
        sections=greeting_text.sections(config.rules, offers, config.your_discounts),
    )
    try:
        deployment.table.commit(greeted(alert.id), *deployment.outbox.prepare(alert, audience.to, now))
    except ConflictError:  # another run has it
        return False
    return True
