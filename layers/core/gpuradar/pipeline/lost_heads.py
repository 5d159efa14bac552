"""Notices that the table has lost what the catalog shows it once had. No step may take that for a fresh start."""

from collections.abc import Iterable, Mapping

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.exports import published
from gpuradar.catalog.lineage import Lineage
from gpuradar.catalog.manifest import Entry
from gpuradar.catalog.source import Source
from gpuradar.pipeline.needs import Stores
from gpuradar.state.heads import read_heads
from gpuradar.store.blobs import Blobs
from gpuradar.store.errors import DamagedTableError

# What only a run writes. A catalog that a program wrote by itself never had a table.
TRACES = (layout.STATUS, published.STATE, "state/alerts/{}", "state/collect/{}")


def has_run(blobs: Blobs, provider: str | None = None) -> bool:
    return any(any(blobs.list(prefix.format(f"{provider}/" if provider else ""))) for prefix in TRACES)


def published_entries(blobs: Blobs) -> Mapping[str, Entry]:
    """Each provider's entry in the latest version, even if latest.json is lost."""
    try:
        return Source(blobs, cached=False).latest()["providers"]
    except CatalogError:
        newest = Lineage(blobs).newest()
        return newest["providers"] if newest else {}


def require_heads(deployment: Stores, only: str | None = None) -> None:
    """Raise DamagedTableError if a provider that is in the catalog has no version in the table."""
    entries = published_entries(deployment.blobs)  # first, since a head is written before it is published
    known = {name for name, head in read_heads(deployment.table).items() if head.entry}
    lost = [name for name in entries.keys() - known if not deployment.config.is_switched_off(name)]
    if lost and only in (None, *lost) and any(has_run(deployment.blobs, name) for name in ([only] if only else lost)):
        raise error_for(deployment, lost)


def error_for(deployment: Stores, lost: Iterable[str]) -> DamagedTableError:
    names = ", ".join(sorted(lost))
    return DamagedTableError(f"the table of {deployment.blobs.location} has lost its record of {names}")
