"""Works out from the manifests alone which versions were published, for when latest.json or an index is lost."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError, NewerFormatError
from gpuradar.catalog.manifest import IndexEntry, Manifest, index_entry
from gpuradar.catalog.source import Source
from gpuradar.catalog.writer import MANIFESTS, changed_kinds
from gpuradar.store.blobs import Blobs

THREADS = 16
RIVALS = 20  # manifests that raced for latest.json are at most this far apart


class Link(NamedTuple):
    """What is kept of a manifest, since a month has thousands."""

    version: str
    previous: str | None
    entry: IndexEntry


class Lineage:
    """The manifests of one store, each read at most once.

    `known` holds versions that are known to have been published. Retention has unlisted all up to `unlisted`, which
    is None in a store that has never been pruned.
    """

    def __init__(self, blobs: Blobs, known: Iterable[str] = (), unlisted: str | None = None) -> None:
        self._blobs, self._source = blobs, Source(blobs, cached=False)
        self._known, self._unlisted = set(known), unlisted
        self._links: dict[str, Link | None] = {}

    @cached_property
    def versions(self) -> list[str]:
        """Those with a file, intact or not, oldest first."""
        names = (key.removeprefix(MANIFESTS).removesuffix(".json") for key, _ in self._blobs.list(MANIFESTS))
        return sorted(name for name in set(names) if layout.is_version(name) and name > (self._unlisted or ""))

    def intact(self, versions: Sequence[str]) -> list[Link]:
        with ThreadPoolExecutor(THREADS) as pool:
            unread = [version for version in versions if version not in self._links]
            self._links |= zip(unread, pool.map(self._link, unread), strict=True)
        return [link for version in versions if (link := self._links[version])]

    def newest(self) -> Manifest | None:
        """The last published version that is intact."""
        for end in range(len(self.versions), 0, -RIVALS):
            if published := self._winners(self.intact(self.versions[max(0, end - 2 * RIVALS) : end])):
                return self._source.manifest(published[-1].version)
        return None

    def index(self, month: str, until: str, *, only_certain: bool = False) -> list[IndexEntry]:
        """The index of a month's intact, published versions, up to the version `until`.

        `only_certain` leaves out any that nothing shows to have been published, even if it has no rival.
        """
        places = [place for place, version in enumerate(self.versions) if layout.month_of(version) == month]
        if not places:
            return []
        near = self.intact(self.versions[max(0, places[0] - RIVALS) : places[-1] + 1 + RIVALS])
        published = self._winners(near, until, only_certain)
        return [
            link.entry if before is None or before.version == link.previous else self._after_gap(before, link)
            for before, link in zip([None, *published], published, strict=False)
            if layout.month_of(link.version) == month and link.version <= until
        ]

    def _winners(self, links: list[Link], latest: str = "", only_certain: bool = False) -> list[Link]:
        """The links without those that lost a race. Of rivals with one `previous`, the one built on has won."""
        shown = {latest, *self._known, *(link.previous for link in links)}
        certain = {link.version for link in links if link.version in shown}
        settled = {link.previous for link in links if link.version in certain}
        last = {link.previous: link.version for link in links}
        # A loser outlives the pruned rival that would show it to be one. If its files went too, it is of no use.
        first = "" if self._unlisted is None else min(certain, default="")
        likely = {version for previous, version in last.items() if previous not in settled}
        likely = {version for version in likely if version > first or self._has_files(version)}
        published = certain if only_certain else certain | likely
        return [link for link in links if link.version in published]

    def _has_files(self, version: str) -> bool:
        entries = self._source.manifest(version)["providers"].values()
        return all(any(self._blobs.list(file["path"])) for entry in entries for file in entry["files"].values())

    def _after_gap(self, before: Link, link: Link) -> IndexEntry:
        """The entry with the lost versions' changes too, or readers would take those for no change."""
        old, new = (self._source.manifest(one.version)["providers"] for one in (before, link))
        return {**link.entry, "changed": changed_kinds(old, new)}

    def _link(self, version: str) -> Link | None:
        try:
            manifest = self._source.manifest(version)
        except NewerFormatError:
            raise
        except CatalogError:
            return None
        return Link(version, manifest["previous"], index_entry(manifest))
