"""Looks for damage in all that the publish step keeps. Mending it mostly clears the way for that step to rebuild it."""

from collections.abc import Iterator
from functools import partial

from gpuradar.catalog.exports import published
from gpuradar.catalog.exports.gpuhunt import NAMES
from gpuradar.catalog.series import format as series_format
from gpuradar.config import stored
from gpuradar.config.loader import STORED
from gpuradar.pipeline.damage import Finding, of_file
from gpuradar.pipeline.needs import Stores
from gpuradar.pipeline.publish import backfill, pruning, series
from gpuradar.pipeline.publish.catalog_checks import CatalogCheck, readable, status_file
from gpuradar.state import marks
from gpuradar.store.blobs import Blobs
from gpuradar.store.unpacking import gunzip

REBUILT = "It was rebuilt from the catalog."


def findings(deployment: Stores) -> Iterator[Finding]:
    yield from CatalogCheck(deployment.blobs).findings()
    yield from derived(deployment)


def derived(deployment: Stores, *, deep: bool = False) -> Iterator[Finding]:
    """Damage in what is made from the catalog. `deep` decodes the series of every month, and the backfill."""
    blobs = deployment.blobs
    finished = bool(marks.published(deployment.table))  # so what a publish writes has to be there
    yield from status_file(blobs, expected=finished)
    yield from _removals(blobs)
    yield from _export(deployment, finished)
    yield from _series(deployment, deep)
    yield from backfill.findings(deployment) if deep else ()


def configuration(blobs: Blobs) -> Iterator[Finding]:
    """A stack's. No function may write it, so the damage stays until someone repairs it."""
    found = stored.read(blobs)
    if found.is_damaged:
        outcome = "Its last good copy is in force. `gpuradar repair` puts that back, or push the file again."
        yield of_file(STORED, found.data, outcome)


def _removals(blobs: Blobs) -> Iterator[Finding]:
    data = blobs.get(key := pruning.REMOVALS)
    if data is not None and readable(data, pruning.decode_removals, key) is None:
        yield of_file(key, data, "It was rebuilt from the manifests.", partial(pruning.rebuild_removals, blobs))


def _export(deployment: Stores, finished: bool) -> Iterator[Finding]:
    blobs = deployment.blobs
    pointers = {name: blobs.get(published.pointer_key(name)) for name in NAMES}  # first: they are written last
    data, tag = blobs.get_tagged(published.STATE)
    state = readable(data, published.decode_state, f"{blobs.location}/{published.STATE}")
    if state is None and (data is not None or any(pointers.values())):
        until = deployment.clock() + deployment.config.retention.exports
        yield of_file(published.STATE, data, REBUILT, partial(published.start_anew, blobs, tag, until))
    for name, pointer in pointers.items():
        if not published.is_pointer(pointer) and (pointer is not None or finished):
            key = published.pointer_key(name)
            yield of_file(key, pointer, REBUILT, partial(blobs.delete, key))
    for name, part in state["parts"].items() if state else ():
        data = blobs.get(key := published.zip_key(name, state["current"] if state else ""))
        if not published.holds(data, name, part):
            yield of_file(key, data, REBUILT, partial(published.forget_zip, blobs, name, key))


def _series(deployment: Stores, deep: bool) -> Iterator[Finding]:
    blobs, key = deployment.blobs, series_format.INDEX
    index = readable(data := blobs.get(key), series_format.decode_index, f"{blobs.location}/{key}")
    if index is None:
        if data is not None:
            yield of_file(key, data, REBUILT, partial(blobs.delete, key))
        return
    for segment in index["segments"][0 if deep else -1 :]:
        for key in [series_format.key_of(segment, name) for name in segment["files"]]:
            data = blobs.get(key)
            if (readable(data, series_format.decode_updates, key) is None) if deep else not _looks_whole(data):
                yield of_file(
                    key, data, REBUILT, partial(series.rewind_to, blobs, segment["first"], deployment.clock())
                )


def _looks_whole(data: bytes | None) -> bool:
    """Whether this is a file of the series, at a small part of the cost of decoding it."""
    try:
        return b'","updates":[' in gunzip(data or b"")
    except ValueError:
        return False
