"""The interruption bands that rules judge by: the heads', since rules run before a version is published."""

import logging
from functools import cache

from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.layout import INTERRUPTIONS
from gpuradar.catalog.manifest import side_files
from gpuradar.catalog.side.format import read
from gpuradar.catalog.source import Source
from gpuradar.offers.interruption import Interruption
from gpuradar.offers.interruption_limit import Bands
from gpuradar.state.heads import read_head
from gpuradar.store.blobs import BlobReader
from gpuradar.store.table import Table

log = logging.getLogger(__name__)


def current_bands(blobs: BlobReader, table: Table) -> Bands:
    """A look-up that reads a provider's file when it is first asked.

    A damaged file leaves the bands unknown. A store that fails is an error, so that the step is run again.
    """

    @cache
    def of_provider(name: str) -> dict[tuple[str, str], Interruption]:
        entry = read_head(table, name).entry
        file = side_files(entry).get(INTERRUPTIONS) if entry else None
        try:
            rows = read(Source(blobs, cached=False), INTERRUPTIONS, file) if file else []
        except CatalogError as error:
            log.warning("the interruption bands of %s are unknown to the rules: %s", name, error)
            rows = []
        return {(row.instance_name, row.region): row for row in rows}

    return lambda offer: of_provider(offer.provider).get((offer.instance_name, offer.region))
