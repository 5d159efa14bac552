"""Keeps the store's uptime, for the parts of publishing that delete."""

from contextlib import suppress
from datetime import datetime
from functools import partial

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import newest_first
from gpuradar.pipeline.needs import Stores
from gpuradar.state.uptime import Uptime, note_uptime
from gpuradar.store.blobs import BlobReader


def uptime_of(deployment: Stores, now: datetime) -> Uptime:
    """The uptime until now. In a store that has kept none, its versions say when it ran."""
    return note_uptime(deployment.table, now, partial(_published, deployment.blobs))


def _published(blobs: BlobReader) -> list[datetime]:
    source, times = Source(blobs, cached=False), []
    with suppress(CatalogError):  # with fewer times, things are only kept for longer
        for entry in newest_first(source, source.latest()):
            times.append(layout.time_of(entry["version"]))
    return times[::-1]
