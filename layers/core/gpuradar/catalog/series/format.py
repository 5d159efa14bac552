"""How the series is stored. docs/catalog.md describes it."""

from __future__ import annotations

import gzip
import hashlib
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from operator import attrgetter
from typing import TypedDict

from gpuradar.catalog import layout, manifest, rows
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.manifest import dict_of, is_a
from gpuradar.catalog.series.updates import Listing, Update
from gpuradar.offers.offer import Offer
from gpuradar.store.unpacking import TooLargeError, gunzip, load_json

INDEX = "catalog/series/index.json"
PRIVATE = "private/"  # starts the name of a file that is never served
RECENT = "recent"  # the name of the file with every model's changes since the segment was last split
COLLECTIONS = "collections"

_NO_PRICE = Decimal(0)
_INDEX = {"version": is_a(str), "segments": is_a(list), "retired": dict_of(manifest.is_time)}
_SEGMENT = {**dict.fromkeys(("first", "last", "split"), layout.is_version), "files": dict_of(is_a(str))}


class SeriesSegment(TypedDict):
    """Consecutive versions of one month. It starts with every offer, so it is read without the one before."""

    first: str
    last: str
    split: str  # the version up to which changes are in their models' files
    files: dict[str, str]  # by name: the id of the current one


class SeriesIndex(TypedDict):
    version: str  # the newest that has been looked at
    segments: list[SeriesSegment]  # oldest first
    retired: dict[str, str]  # by key: when a file was replaced


@cache
def name_of(model: str) -> str:
    """The name of a model's file. A digest, since a provider may call a GPU anything."""
    return hashlib.sha256(model.lower().encode()).hexdigest()[:8]


def key_of(segment: SeriesSegment, name: str) -> str:
    root, month = "private" if name.startswith(PRIVATE) else "catalog", layout.month_of(segment["first"])
    return f"{root}/series/{month}/{name.removeprefix(PRIVATE)}-{segment['files'][name]}.json.gz"


def decode_index(data: bytes, where: str) -> SeriesIndex:
    index: SeriesIndex = manifest.decode(data, where)
    manifest.check(index, _INDEX, where, "it")
    for segment in index["segments"]:
        manifest.check(segment, _SEGMENT, where, "a segment")
    return index


def encode_updates(updates: Iterable[Update]) -> bytes:
    numbers: defaultdict[Offer, int] = defaultdict(lambda: len(numbers))
    number = cache(lambda listing: numbers[listing.offer._replace(price=_NO_PRICE)])
    written = []
    for update in updates:
        listed, prices = [number(row[0]) for row in update.rows.values()], [row[1] for row in update.rows.values()]
        written.append([update.version, listed, prices, update.collections, update.corrected])
    document = {"format": layout.FORMAT, "offers": rows.encode(numbers), "updates": written}
    return gzip.compress(manifest.encode(document), compresslevel=4, mtime=0)


def decode_updates(data: bytes, where: str) -> list[Update]:
    try:
        document = load_json(gunzip(data))
        listings, updates = list(map(Listing, rows.decode(document["offers"]))), []
        for version, numbers, prices, collections, corrected in document["updates"]:
            listed = list(map(listings.__getitem__, numbers))
            changed = zip(map(attrgetter("key"), listed), zip(listed, prices, strict=True), strict=True)
            updates.append(Update(version, dict(changed), collections, corrected))
    except TooLargeError as error:
        raise CatalogError(f"{where} {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise CatalogError(f"{where} is corrupt: {error}") from error
    return updates
