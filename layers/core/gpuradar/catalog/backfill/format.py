"""How the backfill is stored. docs/catalog.md describes it. Times are in epoch seconds."""

from __future__ import annotations

import gzip
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import NamedTuple, TypedDict

from gpuradar.catalog import layout, manifest, rows
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.manifest import dict_of, is_a, list_of
from gpuradar.offers.offer import Offer
from gpuradar.providers import registry
from gpuradar.store.unpacking import TooLargeError, gunzip, load_json

PROVIDERS = tuple(name for name, provider in registry.PROVIDERS.items() if provider.past_days)
AWS = "aws"  # its files lie in FOLDER itself, and every other provider's in a folder within
FOLDER = "catalog/backfill/"

_PRICES = re.compile(r"(?:\d++(?:\.\d++)?(?: |$))++", re.ASCII)


def _is_time(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**32


_INDEX = {
    "start": _is_time,
    "until": _is_time,
    "moments": list_of(_is_time),
    "files": dict_of(list_of(is_a(str))),
}


class BackfillIndex(TypedDict):
    start: int
    until: int  # the provider's first collection
    moments: list[int]  # the last change of each hour that had one, oldest first
    files: dict[str, list[str]]  # by a model's name in the series: the parts that have been read into its file


class Track(NamedTuple):
    """One offer's prices. They are held in one text, since 90 days of a cloud have a million."""

    offer: Offer  # with a price of 0
    times: Sequence[int]  # when each price came into force, oldest first
    prices: str  # separated by spaces

    @classmethod
    def of(cls, offer: Offer, changes: Iterable[tuple[int, Decimal]]) -> Track:
        """The track of these changes. One that repeats the price before it is left out."""
        kept = [new for old, new in pairwise([(0, None), *sorted(changes)]) if new[1] != old[1]]
        prices = " ".join(rows.cell(price) for _, price in kept)
        return cls(offer._replace(price=Decimal(0)), array("I", (time for time, _ in kept)), prices)

    def since(self, start: int) -> Track:
        """The track from the price that was in force at `start`."""
        first = max(0, bisect_right(self.times, start) - 1)
        times = array("I", (max(start, time) for time in self.times[first:]))
        return Track(self.offer, times, self.prices.split(" ", first)[-1])


def folder_of(provider: str) -> str:
    return FOLDER if provider == AWS else f"{FOLDER}{provider}/"


def index_of(provider: str) -> str:
    return f"{folder_of(provider)}index.json"


def key_of(name: str, provider: str = AWS) -> str:
    return f"{folder_of(provider)}{name}.json.gz"


def part_of(offer: Offer) -> str:
    """The name of what is read at once: one machine type in one region."""
    return f"{offer.region}/{offer.instance_name}"


def encode_index(index: BackfillIndex) -> bytes:
    return manifest.encode({**index, "format": layout.FORMAT})


def decode_index(data: bytes, where: str) -> BackfillIndex:
    index: BackfillIndex = manifest.decode(data, where)
    manifest.check(index, _INDEX, where, "it")
    return index


def encode_tracks(tracks: Sequence[Track]) -> bytes:
    changes = [[" ".join(str(b - a) for a, b in pairwise([0, *track.times])), track.prices] for track in tracks]
    document = {"format": layout.FORMAT, "offers": rows.encode(track.offer for track in tracks), "changes": changes}
    return gzip.compress(manifest.encode(document), compresslevel=4, mtime=0)


def decode_tracks(data: bytes, where: str) -> list[Track]:
    try:
        document, tracks = load_json(gunzip(data)), []
        for offer, (gaps, prices) in zip(rows.decode(document["offers"]), document["changes"], strict=True):
            times = array("I", accumulate(map(int, gaps.split(" "))))
            if not _PRICES.fullmatch(prices) or prices.count(" ") + 1 != len(times):
                raise ValueError("an offer's prices do not fit its times")
            tracks.append(Track(offer, times, prices))
    except TooLargeError as error:
        raise CatalogError(f"{where} {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise CatalogError(f"{where} is corrupt: {error}") from error
    return tracks
