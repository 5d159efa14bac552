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

READ_AGAIN = "With `zones`, the next runs read again as much of it as AWS still has."


def trim(deployment: Stores) -> None:
    """Take out what is too old, a day of it at a time. Without `retention.versions` it reads nothing."""
    keep, now = deployment.config.retention.versions, deployment.clock()
    if keep is None or (index := (writer := BackfillWriter(deployment.blobs)).index) is None:
        return
    start = int(uptime_of(deployment, now).passed(keep, now).timestamp() - keep.total_seconds())
    if start >= min(index["start"] + EVERY.total_seconds(), index["until"]):
        with suppress(ConflictError):  # the next publish does it
            writer.trim(start)


def findings(deployment: Stores) -> Iterator[Finding]:
    blobs = deployment.blobs
    index = readable(data := blobs.get(format.INDEX), format.decode_index, format.INDEX)
    if index is None and any(blobs.list(format.FOLDER)):
        yield of_file(format.INDEX, data, "It was rebuilt from the backfill's files.", partial(_reindex, deployment))
    index = BackfillWriter(blobs).index
    for name in index["files"] if index else ():
        if readable(data := blobs.get(key := format.key_of(name)), format.decode_tracks, key) is None:
            yield of_file(key, data, READ_AGAIN, partial(_forget, deployment, name), provider=format.PROVIDER)


def _reindex(deployment: Stores) -> None:
    progress = read_progress(deployment.table, format.PROVIDER)
    until = int(progress.until.timestamp()) if progress and progress.until else 0
    BackfillWriter(deployment.blobs).rebuild_index(until)


def _forget(deployment: Stores, name: str) -> None:
    writer, old = BackfillWriter(deployment.blobs), read_progress(deployment.table, format.PROVIDER)
    if writer.index:
        writer.forget(name)
        until = datetime.fromtimestamp(writer.index["until"], UTC)
        reopened = Progress(until=until, due=deployment.clock(), revision=old.revision if old else None)
        deployment.table.commit(reopened.put(format.PROVIDER))
