"""Writes versions. Whatever is pointed at was written first, and pointers only move forward."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from gpuradar.catalog import layout
from gpuradar.catalog.dating import is_misdated
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import KINDS, File, kind_of, write_file
from gpuradar.catalog.manifest import Entry, Manifest, decode, decode_manifest, encode, index_entries, index_entry
from gpuradar.catalog.series.format import INDEX as SERIES_INDEX
from gpuradar.clock import stamp
from gpuradar.offers.offer import Offer
from gpuradar.store.blobs import Blobs
from gpuradar.store.errors import ConflictError

ATTEMPTS = 10
MANIFESTS, INDEXES = "catalog/manifests/", "catalog/index/"


def write_offers(
    blobs: Blobs,
    provider: str,
    offers: Sequence[Offer],
    now: datetime,
    last: Entry | None = None,
    last_offers: Sequence[Offer] = (),
    *,
    private: bool = False,
) -> Entry:
    """The provider's entry for these offers: `last` itself if nothing changed. An unchanged file is reused."""
    version = layout.new_version(now, last["version"] if last else None)
    reusable = last["files"] if last and last["private"] == private else {}
    files: dict[str, File] = {}
    for kind in KINDS:
        rows = [offer for offer in offers if kind_of(offer) == kind]
        if not rows:
            continue
        if kind in reusable and set(rows) == {offer for offer in last_offers if kind_of(offer) == kind}:
            files[kind] = reusable[kind]
        else:
            path = layout.offers_key(provider, kind, version, private=private)
            files[kind] = write_file(blobs, path, rows, unless=reusable.get(kind))
    if last and files == last["files"]:
        return last
    entry = Entry(version=version, collected_at=stamp(now), rows=len(offers), files=files, private=private)
    if last and "side" in last and last["private"] == private:
        entry["side"] = last["side"]
    return entry


def publish(
    blobs: Blobs,
    read_entries: Callable[[], Mapping[str, Entry]],
    now: datetime,
    stays: Callable[[str], bool] = lambda provider: False,
) -> Manifest | None:
    """Make the providers' current entries the latest version, unless they already are, and return that version.

    A provider with no entry leaves, unless it `stays`. Raises CatalogError if latest.json or its index is damaged.
    """
    for _ in range(ATTEMPTS):
        data, tag = blobs.get_tagged(layout.LATEST)
        latest = None if data is None else decode_manifest(data, f"{blobs.location}/{layout.LATEST}")
        if latest:
            _index(blobs, latest)  # its publisher may have died before this step
        elif any(blobs.list(INDEXES)) or any(blobs.list(SERIES_INDEX)) or _has_successor(blobs):
            # Starting afresh would cut the chain to the earlier versions.
            raise CatalogError(f"{blobs.location}/{layout.LATEST} is missing")
        # Read after `latest`, so that they are at least as new as whatever that was built from.
        entries = dict(read_entries())
        entries |= {n: e for n, e in (latest["providers"] if latest else {}).items() if n not in entries and stays(n)}
        manifest = _successor(latest, entries, now)
        if manifest is None:
            return latest
        blobs.put(layout.manifest_key(manifest["version"]), encode(manifest))
        try:
            blobs.swap(layout.LATEST, encode(manifest), tag)
        except ConflictError:
            continue
        _index(blobs, manifest)
        return manifest
    raise ConflictError(f"{layout.LATEST} kept changing through {ATTEMPTS} attempts to publish")


def update(blobs: Blobs, key: str, change: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    """Rewrite a JSON document without losing another run's change, and return it. `change` may be given None."""
    for _ in range(ATTEMPTS):
        data, tag = blobs.get_tagged(key)
        old = decode(data, f"{blobs.location}/{key}") if data is not None else None
        new = change(old) | {"format": layout.FORMAT}
        if new == old:
            return new
        try:
            blobs.swap(key, encode(new), tag)
        except ConflictError:
            continue
        return new
    raise ConflictError(f"{key} kept changing through {ATTEMPTS} attempts to write it")


def changed_kinds(old: Mapping[str, Entry], new: Mapping[str, Entry]) -> dict[str, list[str]]:
    """By provider, the kinds of file that differ."""
    changed = {
        name: [kind for kind in KINDS if _file(old, name, kind) != _file(new, name, kind)]
        for name in sorted(old.keys() | new.keys())
    }
    return {name: kinds for name, kinds in changed.items() if kinds}


def starts_month(manifest: Manifest, month: str) -> bool:
    """Whether this is the month's first version, so that its index may not have been written yet."""
    return layout.month_of(manifest["version"]) == month != layout.month_of(manifest["previous"] or "")


def _has_successor(blobs: Blobs) -> bool:
    """Whether some manifest was built on a published one. First publishes that died leave none such."""
    for key, _ in blobs.list(MANIFESTS):
        with suppress(CatalogError):
            if decode_manifest(blobs.get(key) or b"", key)["previous"]:
                return True
    return False


def _successor(latest: Manifest | None, entries: Mapping[str, Entry], now: datetime) -> Manifest | None:
    old = latest["providers"] if latest else {}
    # Of two with one version the head's wins, since it may have newer side files.
    new = {name: max(entry, old.get(name, entry), key=lambda e: e["version"]) for name, entry in entries.items()}
    if new == old and not (latest and is_misdated(latest["version"], now)):
        return None
    previous = latest["version"] if latest else None
    version = layout.new_version(now, previous)
    return Manifest(
        format=layout.FORMAT,
        version=version,
        previous=previous,
        published_at=stamp(layout.time_of(version)),
        months=sorted({*(latest["months"] if latest else ()), layout.month_of(version)}),
        changed=changed_kinds(old, new),
        providers=new,
    )


def _file(entries: Mapping[str, Entry], provider: str, kind: str) -> File | None:
    return entries[provider]["files"].get(kind) if provider in entries else None


def _index(blobs: Blobs, manifest: Manifest) -> None:
    key = layout.index_key(month := layout.month_of(manifest["version"]))

    def add(index: Any) -> dict[str, Any]:
        listed = index_entries(index, f"{blobs.location}/{key}") if index else []
        if not listed and (index or not starts_month(manifest, month)):
            raise CatalogError(f"{blobs.location}/{key} is missing or empty")
        versions = {known["version"]: known for known in [*listed, index_entry(manifest)]}
        return {"versions": [versions[version] for version in sorted(versions)]}

    update(blobs, key, add)
