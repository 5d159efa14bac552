"""Looks for damage in latest.json, the indexes and the status, which can all be rebuilt from the manifests."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import TypeVar

from gpuradar.catalog import layout, writer
from gpuradar.catalog.errors import CatalogError, NewerFormatError
from gpuradar.catalog.lineage import Lineage
from gpuradar.catalog.manifest import IndexEntry, Manifest, decode, decode_index, decode_manifest, encode, index_entry
from gpuradar.catalog.series import format as series_format
from gpuradar.catalog.source import Source
from gpuradar.pipeline.damage import Finding, of_file
from gpuradar.pipeline.publish.pruning import unlisted_up_to
from gpuradar.store.blobs import Blobs
from gpuradar.store.errors import ConflictError

Document = TypeVar("Document")

REBUILT = "It was rebuilt from the manifests."


def readable(data: bytes | None, decoder: Callable[[bytes, str], Document], where: str) -> Document | None:
    """The document, or None if it is missing or corrupt. What a later release wrote is no damage, and is an error."""
    try:
        return None if data is None else decoder(data, where)
    except NewerFormatError:
        raise
    except CatalogError:
        return None


class CatalogCheck:
    """One look at a catalog. The manifests are listed and read only if something is wrong, or by `deep`."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        data, tag = blobs.get_tagged(layout.LATEST)
        self._data: bytes | None = data
        self._tag: str | None = tag
        self._stored = readable(self._data, decode_manifest, f"{blobs.location}/{layout.LATEST}")

    @cached_property
    def latest(self) -> Manifest | None:
        """The latest version, or the one that takes the place of a lost latest.json."""
        if self._stored:
            return self._stored
        newest = self.lineage.newest()
        return newest and {**newest, "months": self._months(newest)}

    @cached_property
    def lineage(self) -> Lineage:
        return Lineage(self._blobs, self._known, unlisted_up_to(self._blobs))

    @cached_property
    def _known(self) -> set[str]:
        """The versions that some intact file shows to have been published."""
        source, known = Source(self._blobs, cached=False), {self._stored["version"]} if self._stored else set()
        for key, _ in self._blobs.list(writer.INDEXES):
            with suppress(CatalogError):
                known.update(entry["version"] for entry in source.document(key, decode_index) or ())
        with suppress(CatalogError):
            if series := source.document(series_format.INDEX, series_format.decode_index):
                known.add(series["version"])
        return known

    def findings(self, *, deep: bool = False) -> Iterator[Finding]:
        """`deep` reads every manifest, and compares each index with them."""
        latest = self.latest
        if latest is None:
            if self._data is not None or self._known or any(self._blobs.list(writer.INDEXES)):
                outcome = "No manifest is intact, so the earlier versions are lost."
                yield of_file(layout.LATEST, self._data, outcome, self._start_anew, lost=True)
            return
        key = layout.manifest_key(latest["version"])  # before the lineage is read, which this may mend
        if readable(data := self._blobs.get(key), decode_manifest, key) is None:
            yield of_file(key, data, "It was copied from latest.json.", partial(self._blobs.put, key, encode(latest)))
        months = set(self._months(latest) if deep else latest["months"])
        is_lost = self._stored is None and bool(self._data is not None or latest["previous"] or self._known)
        # The indexes come first, so that a rebuild which runs out of time goes on where it was.
        for month in sorted(months | set(latest["months"])):
            yield from self._index(latest, month, months, deep)
        mended = encode({**latest, "months": sorted(months)})
        write = partial(self._blobs.swap, layout.LATEST, mended, self._tag)
        if is_lost:
            yield of_file(layout.LATEST, self._data, REBUILT, write)
        elif self._stored and months != set(latest["months"]):
            yield Finding(layout.LATEST, "does not list the months that have versions", REBUILT, write, self._data)

    def _index(self, latest: Manifest, month: str, months: set[str], deep: bool) -> Iterator[Finding]:
        """Takes the month out of `months` if it has no intact version."""
        key = layout.index_key(month)
        data, tag = self._blobs.get_tagged(key)
        listed = readable(data, decode_index, f"{self._blobs.location}/{key}")
        if (listed and not deep) or (data is None and writer.starts_month(latest, month)):
            return
        right = self.lineage.index(month, latest["version"], only_certain=bool(listed))
        if month == layout.month_of(latest["version"]):
            right = _ending_with(right, latest, listed or [])
        if not right:
            months.discard(month)
        write = partial(self._blobs.swap, key, encode({"format": layout.FORMAT, "versions": right}), tag)
        mend = write if right else partial(self._blobs.delete, key)
        if not listed:
            if right or data is not None or (self._stored and month in latest["months"]):
                yield of_file(key, data, REBUILT if right else "None of its versions is intact.", mend, lost=not right)
            return
        have, want = ({entry["version"] for entry in entries} for entries in (listed, right))
        for version in sorted(have - want):
            manifest = layout.manifest_key(version)
            if readable(found := self._blobs.get(manifest), decode_manifest, manifest) is None:
                yield of_file(manifest, found, "That version is lost, and no longer listed.", lambda: None, lost=True)
        if have - want or want - have - {latest["version"]}:
            yield Finding(key, "does not list just the intact versions", REBUILT, mend, data)

    def _start_anew(self) -> None:
        if self._blobs.get_tagged(layout.LATEST)[1] != self._tag:
            raise ConflictError(f"{layout.LATEST} was changed by another run")
        for key in (*(key for key, _ in self._blobs.list(writer.INDEXES)), series_format.INDEX, layout.LATEST):
            self._blobs.delete(key)

    def _months(self, latest: Manifest) -> list[str]:
        """Those up to this version's that have a manifest."""
        last = layout.month_of(latest["version"])
        return sorted({last, *(month for month in map(layout.month_of, self.lineage.versions) if month < last)})


def _ending_with(entries: list[IndexEntry], latest: Manifest, listed: list[IndexEntry]) -> list[IndexEntry]:
    """The entries with the latest version, and any that another run has published since that was read."""
    own = [] if entries and entries[-1]["version"] == latest["version"] else [index_entry(latest)]
    return [*entries, *own, *(entry for entry in listed if entry["version"] > latest["version"])]


def status_file(blobs: Blobs, *, expected: bool) -> Iterator[Finding]:
    data, tag = blobs.get_tagged(layout.STATUS)
    status = readable(data, decode, f"{blobs.location}/{layout.STATUS}")
    if (data is not None or expected) and not (status and isinstance(status.get("providers"), dict)):
        empty = encode({"format": layout.FORMAT, "providers": {}})
        yield of_file(layout.STATUS, data, "It was written anew.", partial(blobs.swap, layout.STATUS, empty, tag))
