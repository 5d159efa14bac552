"""Keeps the backfill within `retention.versions`, and looks for damage in it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from gpuradar.catalog.backfill import format
from gpuradar.catalog.backfill.writer import BackfillWriter
from gpuradar.pipeline.damage import Finding, of_file
from gpuradar.pipeline.needs import Stores
from gpuradar.pipeline.publish.catalog_checks import readable
from gpuradar.pipeline.publish.pruning import EVERY
from gpuradar.pipeline.publish.uptime import uptime_of
from gpuradar.state.backfill import Progress, read_progress
from gpuradar.store.errors import ConflictError

READ_AGAIN = "The next runs read again as much of it as the cloud still has. For AWS that takes `zones`."


def trim(deployment: Stores) -> None:
    """Take out what is too old, a day of it at a time. Without `retention.versions` it reads nothing."""
    for provider in format.PROVIDERS:
        _trim(deployment, provider)


def _trim(deployment: Stores, provider: str) -> None:
    keep, now = deployment.config.retention.versions, deployment.clock()
    if keep is None or (index := (writer := BackfillWriter(deployment.blobs, provider)).index) is None:
        return
    start = int(uptime_of(deployment, now).passed(keep, now).timestamp() - keep.total_seconds())
    if start >= min(index["start"] + EVERY.total_seconds(), index["until"]):
        with suppress(ConflictError):  # the next publish does it
            writer.trim(start)


def findings(deployment: Stores) -> Iterator[Finding]:
    for provider in format.PROVIDERS:
        yield from _findings(deployment, provider)


def _findings(deployment: Stores, provider: str) -> Iterator[Finding]:
    blobs, key = deployment.blobs, format.index_of(provider)
    index = readable(data := blobs.get(key), format.decode_index, key)
    if index is None and BackfillWriter(blobs, provider).stored():
        yield of_file(key, data, "It was rebuilt from the backfill's files.", partial(_reindex, deployment, provider))
    index = BackfillWriter(blobs, provider).index
    for name in index["files"] if index else ():
        if readable(data := blobs.get(key := format.key_of(name, provider)), format.decode_tracks, key) is None:
            yield of_file(key, data, READ_AGAIN, partial(_forget, deployment, provider, name), provider=provider)


def _reindex(deployment: Stores, provider: str) -> None:
    progress = read_progress(deployment.table, provider)
    until = int(progress.until.timestamp()) if progress and progress.until else 0
    BackfillWriter(deployment.blobs, provider).rebuild_index(until)


def _forget(deployment: Stores, provider: str, name: str) -> None:
    writer, old = BackfillWriter(deployment.blobs, provider), read_progress(deployment.table, provider)
    if writer.index:
        writer.forget(name)
        until = datetime.fromtimestamp(writer.index["until"], UTC)
        reopened = Progress(until=until, due=deployment.clock(), revision=old.revision if old else None)
        deployment.table.commit(reopened.put(provider))
