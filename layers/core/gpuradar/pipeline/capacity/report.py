"""How each entry stands on each cloud, from what is stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from gpuradar.alerts.capacity_entry import MOST_PLACES, CapacityEntry
from gpuradar.catalog.capacity import read_entries
from gpuradar.catalog.source import Source
from gpuradar.config.capacity import obstacle
from gpuradar.errors import GpuradarError
from gpuradar.pipeline.capacity import turns
from gpuradar.pipeline.needs import Stores
from gpuradar.state.capacity import read_asking
from gpuradar.state.heads import read_head
from gpuradar.terms.capacity import CLOUDS
from gpuradar.terms.outlook import Outlook, outlooks


class OnCloud(NamedTuple):
    """One entry on one cloud."""

    entry: CapacityEntry
    provider: str
    outlooks: list[Outlook]
    asked_at: datetime | None
    warnings: list[str]


def report(deployment: Stores, warn: Callable[[str], object]) -> list[OnCloud]:
    """For the clouds that are on and have offers, in the entries' order."""
    found: list[OnCloud] = []
    for provider in CLOUDS if deployment.config.capacity else ():
        try:
            found += _on_cloud(deployment, provider, warn)
        except GpuradarError as error:
            warn(f"{provider}: capacity is unknown: {error}")
    return sorted(found, key=lambda one: deployment.config.capacity.index(one.entry))


def _on_cloud(deployment: Stores, provider: str, warn: Callable[[str], object]) -> Iterator[OnCloud]:
    config, head = deployment.config, read_head(deployment.table, provider)
    entries = turns.entries_of(config, provider)
    if not entries or head.entry is None or config.is_switched_off(provider):
        return
    state, offers = read_asking(deployment.table, provider), turns.offers_of(deployment, head)
    stored = read_entries(Source(deployment.blobs, warn, cached=False), provider)
    for entry in entries:
        questions, asked = entry.questions(offers)[:MOST_PLACES], state.entries.get(entry.name)
        if asked and asked.fingerprint == entry.fingerprint:
            yield OnCloud(entry, provider, outlooks(questions, stored.get(entry.name, [])), asked.at, asked.warnings)
        else:
            why = obstacle(config, provider, deployment.key_names()) or "not asked yet; the next run asks"
            yield OnCloud(entry, provider, outlooks(questions, []), None, [why] if questions else [])
