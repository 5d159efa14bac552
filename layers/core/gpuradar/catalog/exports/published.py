"""Keeps gpuhunt's v3 layout in the store up to date.

An export is nine zips under one catalog version's id. The state file notes it before they are written, so that clean-up
finds even an abandoned one, and makes it current after. Only then do the `version` files move, and only forward.
"""

from __future__ import annotations

import hashlib
import zlib
from datetime import datetime, timedelta
from io import BytesIO
from typing import Any, TypedDict
from zipfile import BadZipFile, ZipFile

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.exports import gpuhunt
from gpuradar.catalog.exports.gpuhunt import NAMES
from gpuradar.catalog.files import File, read_file
from gpuradar.catalog.manifest import Manifest, check, decode, dict_of, encode, is_a, is_time
from gpuradar.catalog.privacy import is_private
from gpuradar.catalog.writer import ATTEMPTS, update
from gpuradar.clock import stamp
from gpuradar.store.blobs import Blobs
from gpuradar.store.errors import ConflictError

ROOT = "gpuhunt/v3"
STATE = "state/publish/gpuhunt.json"
KEEP = timedelta(days=14)  # after an export is replaced, by default
FAR_OFF = timedelta(days=90)  # an export that is to stay this much too long had a wrong clock, and goes with the next
ID_LENGTH = 30  # of a version's id, whose ending could be cut off unnoticed
SWEPT_AT_ONCE = 4  # more than the one that a publish adds, so a backlog shrinks


class ProviderZip(TypedDict):
    """One provider's zip."""

    source: str  # names the catalog files that it was last found to match
    sha256: str  # of its CSV


class ExportState(TypedDict):
    seen: str  # the newest catalog version that was considered
    current: str  # the newest complete export
    parts: dict[str, ProviderZip]  # of `current`
    expires: dict[str, str]  # by export that may have zips


_EMPTY = ExportState(seen="", current="", parts={}, expires={})
_STATE = {
    **dict.fromkeys(("seen", "current"), lambda text: text == "" or layout.is_version(text)),
    "parts": is_a(dict),
    "expires": dict_of(is_time),
}


def export(
    blobs: Blobs, manifest: Manifest, now: datetime, keep: timedelta = KEEP, passed: datetime | None = None
) -> None:
    """Export this version unless a newer one has been, and finish whatever an earlier call left undone.

    Old exports expire by `passed`, the time that has surely come, if that is not `now`.
    """
    for _ in range(ATTEMPTS):
        state = _read_state(blobs)
        pointers = {name: _pointer(blobs, name) for name in NAMES}
        if state is _EMPTY and any(found for found, _ in pointers.values()):
            raise CatalogError(f"{blobs.location}/{STATE} is missing")
        lagging = [name for name in NAMES if pointers[name][0] < state["current"]]
        # A `version` file lags after a crash, but also after someone has emptied the folder.
        lost = {name for name in lagging if blobs.get(zip_key(name, state["current"])) is None}
        if state["seen"] < manifest["version"] or (lost and state["seen"] == manifest["version"]):
            if not _advance(blobs, manifest, state, lost, now + keep):
                continue
            state = _read_state(blobs)
        elif lost:
            return  # only the newer version's publisher can build them again
        for name in NAMES:
            _point(blobs, name, state["current"], *pointers[name])
        _sweep(blobs, state, passed or now, now + keep + FAR_OFF)
        return
    raise ConflictError(f"{STATE} kept changing through {ATTEMPTS} attempts to export")


def known_exports(blobs: Blobs) -> set[str]:
    """The versions whose zips the state or a `version` file names. Empty while there is no state."""
    state = _read_state(blobs)
    if not state["current"]:
        return set()
    return {state["current"], *state["expires"], *(_pointer(blobs, name)[0] for name in NAMES)}


def _advance(blobs: Blobs, manifest: Manifest, before: ExportState, lost: set[str], until: datetime) -> bool:
    """Write this version's export. False if another became current meanwhile, so that it must be compared again."""
    version, parts, zips = manifest["version"], {}, {}
    for name in NAMES:
        files, old = _files(manifest, name), None if name in lost else before["parts"].get(name)
        source = " ".join([str(gpuhunt.REVISION), *sorted(file["sha256"] for file in files)])
        if old and old["source"] == source:
            parts[name] = old
            continue
        text = _csv(blobs, files)
        parts[name] = ProviderZip(source=source, sha256=hashlib.sha256(text).hexdigest())
        if not old or old["sha256"] != parts[name]["sha256"]:
            zips[name] = gpuhunt.zipped({f"{name}.csv": text})

    # A folder's copies are hard links, so every version can have an export. S3 would store each copy again.
    is_new = bool(zips) or not blobs.location.startswith("s3://")
    if is_new:
        update(blobs, STATE, lambda state: _keeping(state or _EMPTY, version, until))
        for name in NAMES:
            key, last = zip_key(name, version), zip_key(name, before["current"])
            if name in zips:
                blobs.put(key, zips[name])
            elif key != last and not blobs.copy(last, key):
                blobs.put(key, gpuhunt.zipped({f"{name}.csv": _csv(blobs, _files(manifest, name))}))

    def commit(found: Any) -> dict[str, Any]:
        state: ExportState = found or _EMPTY
        if state["seen"] > version or (not is_new and state["current"] != before["current"]):
            return dict(state)
        moved = _keeping(state, state["current"] or version, until) | {"current": version} if is_new else {}
        return {**state, **moved, "seen": version, "parts": parts}

    return bool(update(blobs, STATE, commit)["seen"] >= version)


def _keeping(state: ExportState, version: str, until: datetime) -> dict[str, Any]:
    return {**state, "expires": state["expires"] | {version: stamp(until)}}


def _files(manifest: Manifest, name: str) -> list[File]:
    entry = manifest["providers"].get(name)
    return list(entry["files"].values()) if entry and not is_private(name, manifest) else []


def _csv(blobs: Blobs, files: list[File]) -> bytes:
    return gpuhunt.to_csv(gpuhunt.select(offer for file in files for offer in read_file(blobs, file))[0])


def _point(blobs: Blobs, name: str, version: str, found: str, tag: str | None) -> None:
    """Move a provider's `version` file forward to `version`. `found` and `tag` are what it was last read to be."""
    key = pointer_key(name)
    for _ in range(ATTEMPTS):
        try:
            if found < version:
                blobs.swap(key, version.encode(), tag)
            return
        except ConflictError:
            found, tag = _pointer(blobs, name)
    raise ConflictError(f"{key} kept changing through {ATTEMPTS} attempts to write it")


def _sweep(blobs: Blobs, state: ExportState, now: datetime, horizon: datetime) -> None:
    """Delete a few expired exports. Call it only once no `version` file is behind the current export."""
    moment = stamp(now)
    due = [version for version, end in state["expires"].items() if version < state["current"] and end <= moment]
    due += [version for version, end in state["expires"].items() if end > stamp(horizon) and due and version < max(due)]
    due = sorted(due)[:SWEPT_AT_ONCE]
    for version in due:
        for name in NAMES:
            blobs.delete(zip_key(name, version), prune=True)
    if due:
        update(blobs, STATE, lambda new: new | {"expires": {v: t for v, t in new["expires"].items() if v not in due}})


def start_anew(blobs: Blobs, tag: str | None, until: datetime) -> None:
    """Replace a lost state, so that the next export builds every zip and the earlier ones still expire."""
    folders = {key.split("/")[-2] for key, _ in blobs.list(f"{ROOT}/") if key.endswith(".zip")}
    expires = dict.fromkeys(filter(layout.is_version, folders), stamp(until))
    blobs.swap(STATE, encode({**_EMPTY, "expires": expires, "format": layout.FORMAT}), tag)


def forget_zip(blobs: Blobs, name: str, key: str) -> None:
    """Delete a damaged zip, so that the next export builds it and does not copy it."""
    update(blobs, STATE, lambda s: s | {"seen": "", "parts": {n: p for n, p in s["parts"].items() if n != name}})
    blobs.delete(key)


def holds(data: bytes | None, name: str, part: ProviderZip) -> bool:
    """Whether this is an intact zip of that provider's CSV."""
    try:
        return hashlib.sha256(ZipFile(BytesIO(data or b"")).read(f"{name}.csv")).hexdigest() == part["sha256"]
    except (BadZipFile, KeyError, EOFError, ValueError, RuntimeError, zlib.error):
        return False


def is_pointer(data: bytes | None) -> bool:
    return layout.is_version(text := (data or b"").decode(errors="replace").strip()) and len(text) >= ID_LENGTH


def decode_state(data: bytes, where: str) -> ExportState:
    state: ExportState = decode(data, where)
    check(state, _STATE, where, "it")
    for name, part in state["parts"].items():
        check(part, {"source": is_a(str), "sha256": is_a(str)}, where, name)
    return state


def pointer_key(name: str) -> str:
    return f"{ROOT}/{gpuhunt.version_path(name)}"


def zip_key(name: str, version: str) -> str:
    return f"{ROOT}/{gpuhunt.zip_path(name, version)}"


def _read_state(blobs: Blobs) -> ExportState:
    data = blobs.get(STATE)
    return _EMPTY if data is None else decode_state(data, f"{blobs.location}/{STATE}")


def _pointer(blobs: Blobs, name: str) -> tuple[str, str | None]:
    data, tag = blobs.get_tagged(key := pointer_key(name))
    if data is not None and not is_pointer(data):
        raise CatalogError(f"{blobs.location}/{key} is corrupt")
    return (data or b"").decode().strip(), tag
