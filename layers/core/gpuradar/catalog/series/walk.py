"""Works out updates from the versions themselves: the slow way, by which the series is made."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from gpuradar.catalog import files, rows
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import File
from gpuradar.catalog.manifest import Entry, Manifest
from gpuradar.catalog.offer_file import OfferFile
from gpuradar.catalog.privacy import is_private
from gpuradar.catalog.series.updates import Listing, Scope, Update
from gpuradar.catalog.source import Source
from gpuradar.offers.offer import Offer

THREADS = 8
AHEAD = 32  # versions that are fetched at once


class Walk:
    """Goes from one version to a later one. It starts at `after`, or with no offers."""

    def __init__(self, source: Source, scope: Scope, after: str | None = None) -> None:
        self._source, self._scope = source, scope
        self.private: set[str] = set()  # among the providers met so far
        self._entries = self._wanted(source.manifest(after)) if after else {}
        self._held: dict[str, dict[Offer, None]] = {}  # by path: the offers of the current files that have been read
        self._fetched: dict[str, Callable[[], bytes]] = {}

    def through(self, versions: Sequence[str], *, whole: bool) -> Iterator[tuple[Update, Update]]:
        """For each version, the offers that left and then those that came. `whole` puts every offer in the first."""
        with ThreadPoolExecutor(THREADS) as pool:
            for start in range(0, len(versions), AHEAD):
                # Futures, so that a lost file stops the walk at its own version and no sooner.
                manifests = {v: pool.submit(self._source.manifest, v) for v in versions[start : start + AHEAD]}
                found = (self._wanted(future.result()) for future in manifests.values() if not future.exception())
                needed = {file["path"]: file for entries in found for file in self._files(entries).values()}
                for file in () if whole else self._files(self._entries).values():
                    needed.pop(file["path"], None)
                self._fetched = {path: pool.submit(self._source.fetch, file).result for path, file in needed.items()}
                for version, future in manifests.items():
                    yield self._step(version, self._wanted(future.result()), whole)
                    whole = False

    def _step(self, version: str, entries: dict[str, Entry], whole: bool) -> tuple[Update, Update]:
        left, came = Update(version), Update(version)
        old, new = self._files(self._entries), self._files(entries)
        went: list[Offer] = []
        for place in {**old, **new}:
            if whole or old.get(place) != new.get(place):
                before, after = self._offers(old.get(place)), self._offers(new.get(place))
                went += (offer for offer in before if offer not in after)
                listings = (Listing(offer) for offer in after if whole or offer not in before)
                came.rows |= {listing.key: (listing, rows.cell(listing.offer.price)) for listing in listings}
        for listing in map(Listing, went):
            successor = came.rows.get(listing.key)
            if successor is None or successor[0].offer.gpu_name != listing.offer.gpu_name:
                left.rows[listing.key] = listing, None
                for update in (left, came) if successor else ():
                    update.corrected.append(listing.key)

        last, now = ({name: entry["version"] for name, entry in some.items()} for some in (self._entries, entries))
        came.collections = {name: now.get(name) for name in last | now if whole or last.get(name) != now.get(name)}
        self._entries = entries
        self._held = {file["path"]: self._held[file["path"]] for file in new.values() if file["path"] in self._held}
        return left, came

    def _wanted(self, manifest: Manifest) -> dict[str, Entry]:
        self.private.update(name for name in manifest["providers"] if is_private(name, manifest))
        scope = self._scope
        return {
            name: entry
            for name, entry in manifest["providers"].items()
            if scope.wanted.covers(name) and self._source.serves(entry) and (scope.private or name not in self.private)
        }

    def _files(self, entries: Mapping[str, Entry]) -> dict[tuple[str, str], File]:
        kinds = self._scope.kinds
        return {(name, kind): file for name, e in entries.items() for kind, file in e["files"].items() if kind in kinds}

    def _offers(self, file: File | None) -> dict[Offer, None]:
        """A file's wanted offers, as a set that keeps their order."""
        if file is None:
            return {}
        if (path := file["path"]) not in self._held:
            try:
                data = self._fetched.get(path, partial(self._source.fetch, file))()
                offers = files.unpack(data, file, self._source.location, OfferFile).select(self._scope.wanted)
            except CatalogError:
                if not self._scope.forgiving:
                    raise
                offers = []
            self._held[path] = dict.fromkeys(offers)
        return self._held[path]
