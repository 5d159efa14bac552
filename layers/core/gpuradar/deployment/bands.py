"""The interruption bands that rules judge by: the heads', since rules run before a version is published."""

import hashlib
import logging
from functools import cache

from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.layout import INTERRUPTIONS
from gpuradar.catalog.manifest import SideFile, side_files
from gpuradar.catalog.side.format import read
from gpuradar.catalog.source import Source
from gpuradar.offers.interruption import Interruption
from gpuradar.offers.offer import Offer
from gpuradar.state.heads import Head, read_head, read_heads
from gpuradar.store.blobs import BlobReader
from gpuradar.store.table import Table

log = logging.getLogger(__name__)


class CurrentBands:
    """A look-up that reads a provider's file when it is first asked.

    A damaged file leaves the bands unknown. A store that fails is an error, so that the step is run again.
    """

    def __init__(self, blobs: BlobReader, table: Table) -> None:
        self._blobs, self._table = blobs, table
        self._heads: dict[str, Head] = {}  # as first read, so that the bands and their edition agree
        self._rows, self.edition = cache(self._read), cache(self._edition)

    def __call__(self, offer: Offer) -> Interruption | None:
        return self._rows(offer.provider).get((offer.instance_name, offer.region))

    def _edition(self) -> str:
        """A digest that changes when any cloud's bands do."""
        self._heads = read_heads(self._table) | self._heads
        sums = [file["sha256"] for name in sorted(self._heads) if (file := self._file(name))]
        return hashlib.sha256(" ".join(sums).encode()).hexdigest()[:16]

    def _file(self, provider: str) -> SideFile | None:
        if provider not in self._heads:
            self._heads[provider] = read_head(self._table, provider)
        entry = self._heads[provider].entry
        return side_files(entry).get(INTERRUPTIONS) if entry else None

    def _read(self, provider: str) -> dict[tuple[str, str], Interruption]:
        try:
            file = self._file(provider)
            rows = read(Source(self._blobs, cached=False), INTERRUPTIONS, file) if file else []
        except CatalogError as error:
            log.warning("the interruption bands of %s are unknown to the rules: %s", provider, error)
            rows = []
        return {(row.instance_name, row.region): row for row in rows}
