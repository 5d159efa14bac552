"""Finds the manifests, offer files and side files that no version names: those of runs that died, or lost a race.

It looks at one stretch of the versions at a time. An index may have lost versions, so being absent from it proves
nothing: a file counts only where the manifests on both sides of it follow each other.
"""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice, pairwise, product, takewhile
from typing import NamedTuple

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import KINDS
from gpuradar.catalog.manifest import decode_manifest
from gpuradar.catalog.source import Source
from gpuradar.clock import Deadline
from gpuradar.pipeline.publish.orphans import MOST_LISTED
from gpuradar.pipeline.publish.pruning import THREADS, Removals, files_of, in_use, listed_versions
from gpuradar.store.blobs import Blobs
from gpuradar.store.table import Table

STRETCH = 1000  # versions
MANIFESTS, OFFERS = "catalog/manifests/", ("catalog/offers/", "private/offers/")
SIDE = tuple(f"catalog/{kind}/" for kind in layout.SIDE_KINDS)


class Unpublished(NamedTuple):
    keys: set[str]
    next_start: str  # empty after the last stretch


class _Link(NamedTuple):
    version: str
    previous: str | None
    files: list[str]
    entries: list[tuple[str, bool, str]]  # each provider, whether it is private, and its version


def unpublished(blobs: Blobs, table: Table, start: str, deadline: Deadline) -> Unpublished | None:
    """Those in the stretch from this version on. None or a CatalogError if latest.json or an index is amiss."""
    source, removals = Source(blobs, cached=False), Removals.load(blobs)
    # Before the catalog: a file that no head or diff needs now cannot enter a later version.
    needed = {*in_use(table), *removals.keys}
    if (latest := source.document(layout.LATEST, decode_manifest)) is None:
        return None
    listed = [entry["version"] for entry in listed_versions(source, latest)]
    if latest["version"] not in listed:
        return None
    # Those that pruning has yet to delete still hold their files, and lead up to the listed ones.
    versions = sorted({*removals.versions, *listed})
    links = _read(source, [version for version in versions if version >= start][:STRETCH], deadline)
    if not links:
        return Unpublished(set(), "")

    # An earlier manifest may be of versions that an index has lost, and which name the files from before.
    earliest = next(filter(None, (_version_in(key, ".json") for key, _ in blobs.list(MANIFESTS))), "")
    found: set[str] = set()
    for chain in takewhile(lambda _: not deadline.passed(), _chains(links)):
        is_first = chain[0].version == earliest == versions[0]
        found |= _manifests(blobs, chain)
        for find in (_offer_files, _side_files):
            found |= find(blobs, chain, is_first=is_first, is_last=chain[-1].version == versions[-1])
    needed.update(*(link.files for link in links))
    return Unpublished(found - needed, "" if links[-1].version == versions[-1] else links[-1].version)


def _read(source: Source, versions: list[str], deadline: Deadline) -> list[_Link]:
    """The versions that can be read in time. A damaged one is left out, which breaks the chain there."""

    def read(version: str) -> _Link | None:
        with suppress(CatalogError):
            if not deadline.passed():
                manifest = source.manifest(version)
                entries = [(name, e["private"], e["version"]) for name, e in manifest["providers"].items()]
                return _Link(version, manifest["previous"], list(files_of(manifest)), entries)
        return None

    with ThreadPoolExecutor(THREADS) as pool:
        return [link for link in pool.map(read, versions) if link]


def _chains(links: list[_Link]) -> list[list[_Link]]:
    """The runs of versions that follow each other."""
    chains = [links[:1]]
    for before, link in pairwise(links):
        if link.previous != before.version:
            chains.append([])
        chains[-1].append(link)
    return chains


def _manifests(blobs: Blobs, chain: list[_Link]) -> set[str]:
    named = {layout.manifest_key(link.version) for link in chain}
    between = _between(blobs, MANIFESTS, min(named), max(named))
    return {key for key in between if key == layout.manifest_key(_version_in(key, ".json"))} - named


def _offer_files(blobs: Blobs, chain: list[_Link], *, is_first: bool, is_last: bool) -> set[str]:
    """A provider's versions only move forward, so the files of those within a chain are named in it, or never."""
    ranges: list[tuple[str, str, str | None]] = [(root, "", None) for root in OFFERS]
    if not (is_first and is_last):
        collected = defaultdict(list)
        for provider, private, version in (entry for link in chain for entry in link.entries):
            collected[provider, private].append(version)
        ranges = []
        for ((provider, private), versions), kind in product(collected.items(), KINDS):
            low, high = (layout.offers_key(provider, kind, pick(versions), private=private) for pick in (min, max))
            ranges.append((low.rsplit("/", 2)[0] + "/", "" if is_first else low, None if is_last else high))
    return {key for bounds in ranges for key in _between(blobs, *bounds) if _is_offer_file(key)}


def _side_files(blobs: Blobs, chain: list[_Link], *, is_first: bool, is_last: bool) -> set[str]:
    """The same for side files, each of which is named later than the one that it replaces."""
    named = defaultdict(set)
    for path in (path for link in chain for path in link.files if path.startswith(SIDE)):
        named[path.rpartition("/")[0] + "/"].add(path)
    ranges = [(folder, "" if is_first else min(p), None if is_last else max(p)) for folder, p in named.items()]
    if is_first and is_last:
        ranges = [(root, "", None) for root in SIDE]
    found = (key for bounds in ranges for key in _between(blobs, *bounds))
    return {key for key in found if key.count("/") == 3 and key.endswith(".csv.gz") and _version_in(key, ".csv.gz")}


def _between(blobs: Blobs, prefix: str, after: str, before: str | None) -> Iterator[str]:
    keys = (key for key, _ in islice(blobs.list(prefix, after), MOST_LISTED))
    return iter(()) if after == before else takewhile(lambda key: before is None or key < before, keys)


def _is_offer_file(key: str) -> bool:
    root, _, provider, kind, *_ = *key.split("/"), "", ""
    version = _version_in(key, ".csv.gz")
    return bool(version) and key == layout.offers_key(provider, kind, version, private=root == "private")


def _version_in(key: str, ending: str) -> str:
    """The version that a file is named for, or nothing."""
    name = key.rpartition("/")[2].removesuffix(ending)
    return name if layout.is_version(name) else ""
