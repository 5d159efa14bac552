"""The types of the catalog's JSON documents."""

from typing import NotRequired, TypedDict


class File(TypedDict):
    path: str
    sha256: str  # of the bytes as stored
    rows: int


class Entry(TypedDict):
    """One provider's part of a version."""

    version: str
    collected_at: str
    rows: int
    files: dict[str, File]  # by kind
    private: bool  # its files are under a prefix that is never served
    carried: NotRequired[dict[str, str]]  # regions kept from an earlier collection, and when each was last read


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
