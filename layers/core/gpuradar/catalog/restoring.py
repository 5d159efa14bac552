"""Writes a lost file of offers again from another record of them. Its checksum proves that the record is right."""

from collections.abc import Sequence

from gpuradar.catalog import layout
from gpuradar.catalog.files import File, is_file_of, pack
from gpuradar.catalog.series.reader import Series
from gpuradar.catalog.series.updates import Scope
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import newest_first
from gpuradar.errors import GpuradarError
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer
from gpuradar.store.blobs import BlobReader, Blobs

MOST_TRIED = 4  # a file is in the first version after its collection, unless publishes raced


def restore(blobs: Blobs, file: File, offers: Sequence[Offer]) -> bool:
    """Whether these are the file's very offers. Only then is it written."""
    if is_same := is_file_of(file, offers):
        blobs.put(file["path"], pack(offers))
    return is_same


def from_series(blobs: BlobReader, provider: str, file: File) -> list[Offer] | None:
    """The offers of a lost file of accelerator offers, if the series has them."""
    source, collected = Source(blobs, cached=False), file["path"].rpartition("/")[2].removesuffix(".csv.gz")
    if "/gpu/" not in file["path"] or not layout.is_version(collected):
        return None
    series, later = Series(source), []
    try:
        for entry in newest_first(source, source.latest()):
            if layout.time_of(entry["version"]) < layout.time_of(collected):
                break
            if "gpu" in entry["changed"].get(provider, ()):
                later.append(entry["version"])
        versions = [version for version in later[::-1][:MOST_TRIED] if series.segment_of(version)]
        held: dict[str, Offer | None] = {}
        for update in series.replay(versions, Scope(Filter(provider=provider))):
            held |= update.offers(held)
            if is_file_of(file, offers := [o for o in held.values() if o and o.provider == provider]):
                return offers
    except GpuradarError:
        pass
    return None
