"""The catalog's JSON documents."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, NotRequired, TypedDict

from gpuradar.catalog.errors import CatalogError, NewerFormatError
from gpuradar.catalog.files import KINDS, File
from gpuradar.catalog.layout import FORMAT, is_version
from gpuradar.store.unpacking import TooLargeError, load_json


class SideFile(File):
    as_of: str  # the cloud's own date for the rows, or else when they were last read
    carried: NotRequired[dict[str, str]]  # by "region purchase": the date of rows kept from an earlier reading


class Entry(TypedDict):
    """One provider's part of a version."""

    version: str
    collected_at: str
    rows: int
    files: dict[str, File]  # by kind
    private: bool  # its files are under a prefix that is never served
    carried: NotRequired[dict[str, str]]  # regions kept from an earlier collection, and when each was last read
    side: NotRequired[dict[str, SideFile]]  # by kind. It changes without `version`, which is that of the offers


class Manifest(TypedDict):
    format: int
    version: str
    previous: str | None
    published_at: str
    months: list[str]  # those with an index, since a reader cannot list
    changed: dict[str, list[str]]  # by provider: the kinds of file that differ from the previous version's
    providers: dict[str, Entry]


class IndexEntry(TypedDict):
    version: str
    rows: int
    changed: dict[str, list[str]]


def encode(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":"), sort_keys=True).encode()


def decode(data: bytes, where: str, *required: str) -> Any:
    try:
        document = load_json(data)
        found = int(document["format"])
    except TooLargeError as error:
        raise CatalogError(f"{where} {error}") from None
    except (ValueError, TypeError, KeyError, OverflowError):
        raise CatalogError(f"{where} is corrupt, or not part of a gpuradar catalog") from None
    if found > FORMAT:
        raise NewerFormatError(f"{where} is in format {found}, newer than this gpuradar's {FORMAT}: upgrade gpuradar")
    if missing := [name for name in required if name not in document]:
        raise CatalogError(f"{where} is corrupt: it has no {missing[0]!r}")
    return document


def decode_manifest(data: bytes, where: str) -> Manifest:
    manifest: Manifest = decode(data, where, *Manifest.__annotations__)
    check(manifest, _MANIFEST, where, "it")
    for provider, entry in manifest["providers"].items():
        check(entry, _ENTRY, where, provider)
        for kind, file in entry["files"].items():
            check(file, _FILE, where, f"{provider}'s {kind} file")
        # Without this, a file that is dropped from the list, or of a kind that we do not read, would go unnoticed.
        listed = sum(file["rows"] for kind, file in entry["files"].items() if kind in KINDS)
        if listed != entry["rows"]:
            raise CatalogError(f"{where} is corrupt: the files of {provider} hold {listed} rows, not {entry['rows']}")
    return manifest


def side_files(entry: Entry | None) -> dict[str, SideFile]:
    """The entry's well-formed records of side files, by kind. A bad one must not make the prices unreadable."""
    side = entry.get("side") if entry else None
    return {
        kind: file
        for kind, file in (side.items() if isinstance(side, dict) else ())
        if isinstance(file, dict) and all(fits(file.get(name)) for name, fits in _SIDE_FILE.items())
    }


def every_file(entry: Entry | None) -> list[File]:
    return [*entry["files"].values(), *side_files(entry).values()] if entry else []


def decode_index(data: bytes, where: str) -> list[IndexEntry]:
    return index_entries(decode(data, where), where)


def index_entries(document: Any, where: str) -> list[IndexEntry]:
    check(document, {"versions": is_a(list)}, where, "it")
    versions: list[IndexEntry] = document["versions"]
    for entry in versions:
        check(entry, _INDEX_ENTRY, where, "a version")
    return versions


def index_entry(manifest: Manifest) -> IndexEntry:
    rows = sum(entry["rows"] for entry in manifest["providers"].values())
    return IndexEntry(version=manifest["version"], rows=rows, changed=manifest["changed"])


Check = Callable[[Any], bool]


def check(document: object, shape: dict[str, Check], where: str, what: str) -> None:
    for name, fits in shape.items():
        if not isinstance(document, dict) or not fits(document.get(name)):
            raise CatalogError(f"{where} is corrupt: {what} has no valid {name!r}")


def is_a(kind: type) -> Check:
    return lambda value: type(value) is kind


def list_of(fits: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(fits, value))


def dict_of(fits: Check) -> Check:
    return lambda value: isinstance(value, dict) and all(map(fits, value.values()))


def _optional(fits: Check) -> Check:
    return lambda value: value is None or fits(value)


def is_time(value: Any) -> bool:
    try:
        return datetime.fromisoformat(value).tzinfo is not None
    except (TypeError, ValueError):
        return False


_CHANGED = dict_of(list_of(is_a(str)))
_FILE = {"path": is_a(str), "sha256": is_a(str), "rows": is_a(int)}
_SIDE_FILE = _FILE | {"as_of": is_time, "carried": _optional(dict_of(is_time))}
_INDEX_ENTRY = {"version": is_version, "rows": is_a(int), "changed": _CHANGED}
_ENTRY = {
    "version": is_a(str),
    "collected_at": is_time,
    "rows": is_a(int),
    "files": is_a(dict),
    "private": is_a(bool),
    "carried": _optional(dict_of(is_time)),
}
_MANIFEST = {
    "version": is_version,
    "previous": _optional(is_version),
    "published_at": is_time,
    "months": list_of(is_a(str)),
    "changed": _CHANGED,
    "providers": is_a(dict),
}
