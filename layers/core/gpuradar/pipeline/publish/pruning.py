"""Deletes the catalog versions that are older than `retention.versions`, and the files that only they point at.

It works once a day, in two stages. A version first leaves the index, and is deleted a day later, so that a reader with
a cached index misses nothing. Everything is noted down before it becomes unreachable, so a crash strands nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError

from gpuradar.catalog import layout, writer
from gpuradar.catalog.dating import times_of
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import File
from gpuradar.catalog.lineage import Lineage
from gpuradar.catalog.manifest import IndexEntry, Manifest, decode, decode_index, decode_manifest, encode, every_file
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import intact, newest_first
from gpuradar.clock import Deadline
from gpuradar.pipeline.diff.cursors import FAMILIES
from gpuradar.pipeline.needs import Stores
from gpuradar.pipeline.publish import series
from gpuradar.pipeline.publish.uptime import uptime_of
from gpuradar.state.diffs import read_compared, read_diffed
from gpuradar.state.heads import read_heads
from gpuradar.state.marks import take_turn_to_prune
from gpuradar.state.offers import copied_versions
from gpuradar.state.versions import read_log
from gpuradar.store.blobs import Blobs
from gpuradar.store.table import Table

REMOVALS = "state/publish/prune.json"
EVERY = timedelta(days=1)
MOST_SECONDS = 120  # what is left of a backlog waits for the next day
BATCH = 500
THREADS = 8


class Removals(BaseModel):
    format: int = layout.FORMAT
    versions: list[str] = []  # on their way out, oldest first; their manifests have yet to be read
    keys: list[str] = []  # to delete as soon as nothing needs them

    @classmethod
    def load(cls, blobs: Blobs) -> Removals:
        data = blobs.get(REMOVALS)
        return cls() if data is None else decode_removals(data, f"{blobs.location}/{REMOVALS}")

    def save(self, blobs: Blobs) -> None:
        blobs.put(REMOVALS, encode(self.model_dump()), mutable=True)


def prune(deployment: Stores, deadline: Deadline) -> int:
    """The number of versions deleted. Without `retention.versions` it reads nothing."""
    blobs, now, keep = deployment.blobs, deployment.clock(), deployment.config.retention.versions
    if keep is None or not take_turn_to_prune(deployment.table, now, EVERY):
        return 0
    # Before the catalog: a file that no head or diff needs now cannot enter a later version.
    needed = set(in_use(deployment.table))
    source = Source(blobs, cached=False)
    latest = source.document(layout.LATEST, decode_manifest)
    if not (latest and (listed := listed_versions(source, latest))):
        return 0
    needed |= {*_in_versions(source, latest, listed), *map(layout.index_key, latest["months"])}

    removals = Removals.load(blobs)
    deleted = _delete(blobs, removals, listed[0]["version"], needed, Deadline(min(MOST_SECONDS, deadline.remaining())))
    # The last of these was in force when the period began, so it stays.
    old = list(_up_to(listed, uptime_of(deployment, now).ago(keep, now), now))
    if len(old) > 1:
        _unlist(blobs, removals, old[:-1], old[-1])
    series.trim(blobs, old[-1] if old else listed[0]["version"], now)
    return deleted


def decode_removals(data: bytes, where: str) -> Removals:
    try:
        return Removals.model_validate(decode(data, where, "versions", "keys"))
    except ValidationError:
        raise CatalogError(f"{where} is corrupt") from None


def unlisted_up_to(blobs: Blobs) -> str | None:
    """The last version that retention has unlisted and has yet to delete, if any. None if it has never pruned."""
    if (data := blobs.get(REMOVALS)) is None:
        return None
    with suppress(CatalogError):
        removals = decode_removals(data, REMOVALS)
        manifests = (key.removeprefix(writer.MANIFESTS).removesuffix(".json") for key in removals.keys)
        return max(filter(layout.is_version, (*removals.versions, *manifests)), default="")
    return ""


def rebuild_removals(blobs: Blobs) -> None:
    """Start the list anew. Without it, the versions that it named would never be deleted."""
    source, versions = Source(blobs, cached=False), []
    with suppress(CatalogError):
        oldest = [*newest_first(source, source.latest())][-1]["version"]
        versions = [version for version in Lineage(blobs).versions if version < oldest]
    Removals(versions=versions).save(blobs)


def _up_to(listed: list[IndexEntry], end: datetime, now: datetime) -> Iterator[str]:
    """The versions published by `end`, both by their own clock and in the light of their neighbours."""
    for entry, time in zip(listed, times_of(listed, now), strict=True):
        if time > end or end < layout.time_of(entry["version"]) <= now:
            return
        yield entry["version"]


def in_use(table: Table) -> Iterator[str]:
    """The files of each head, and of the versions that a diff or the table's copy has yet to take in."""
    diffs, copied, compared = read_diffed(table), copied_versions(table), read_compared(table).versions
    for name, head in read_heads(table).items():
        yield from (file["path"] for file in every_file(head.entry))
        diffed = [*(diffs[name, family].version for family in FAMILIES), compared.get(name, head.version)]
        for logged in read_log(table, name, min(version or "" for version in (*diffed, copied.get(name)))):
            yield from _paths(logged.before, logged.files)


def listed_versions(source: Source, latest: Manifest) -> list[IndexEntry]:
    """The versions in the index, oldest first."""
    listed: list[IndexEntry] = []
    for month in sorted(latest["months"]):
        key = layout.index_key(month)
        if (versions := source.document(key, decode_index)) is not None:
            listed += versions
        elif month != layout.month_of(latest["version"]):  # that one is written after `latest`
            raise CatalogError(f"no old version is deleted while {source.location}/{key} is missing")
    return listed


def _in_versions(source: Source, latest: Manifest, listed: list[IndexEntry]) -> Iterator[str]:
    """The files that listed versions can share with earlier ones.

    A file that has been replaced never returns, so for each provider only the first version that has it counts. That
    is the oldest, or the one in which the provider was switched on again.
    """
    firsts = {name: place for place in reversed(range(1, len(listed))) for name in listed[place]["changed"]}
    yield from files_of(latest)
    for place in {0, *firsts.values()}:
        manifests = (intact(source, entry["version"]) for entry in listed[place:])  # the next stands in for a lost one
        yield from files_of(next(filter(None, manifests), latest))


def _delete(blobs: Blobs, removals: Removals, oldest_listed: str, needed: set[str], deadline: Deadline) -> int:
    def keys_of(version: str) -> list[str]:
        with suppress(CatalogError):  # a lost manifest strands its own files, and holds up no others
            return [layout.manifest_key(version), *files_of(Source(blobs, cached=False).manifest(version))]
        return [layout.manifest_key(version)]

    deleted = 0
    with ThreadPoolExecutor(THREADS) as pool:
        while True:
            batch = [version for version in removals.versions[:BATCH] if version < oldest_listed]
            if batch:
                removals.keys = sorted(set(removals.keys).union(*pool.map(keys_of, batch)))
                removals.versions = removals.versions[len(batch) :]
                removals.save(blobs)
            if unneeded := [key for key in removals.keys if key not in needed]:
                list(pool.map(partial(blobs.delete, prune=True), unneeded))
                removals.keys = [key for key in removals.keys if key in needed]
                removals.save(blobs)
            deleted += len(batch)
            if not batch or deadline.passed():
                return deleted


def _unlist(blobs: Blobs, removals: Removals, versions: list[str], first_kept: str) -> None:
    month = layout.month_of(first_kept)
    emptied = set(map(layout.month_of, versions)) - {month}
    removals.versions = sorted({*removals.versions, *versions})
    removals.keys = sorted({*removals.keys, *map(layout.index_key, emptied)})
    removals.save(blobs)

    def later_months(latest: Any) -> dict[str, Any]:
        return {**latest, "months": [known for known in latest["months"] if known >= month]}

    def later_versions(index: Any) -> dict[str, Any]:
        return {"versions": [entry for entry in index["versions"] if entry["version"] >= first_kept]}

    writer.update(blobs, layout.LATEST, later_months)
    writer.update(blobs, layout.index_key(month), later_versions)


def files_of(manifest: Manifest) -> Iterable[str]:
    return (file["path"] for entry in manifest["providers"].values() for file in every_file(entry))


def _paths(*by_kind: Mapping[str, File]) -> Iterable[str]:
    return (file["path"] for files in by_kind for file in files.values())
