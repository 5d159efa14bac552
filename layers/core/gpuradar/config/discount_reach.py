"""Which offers each discount applies to."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from gpuradar.catalog.reader import Catalog
from gpuradar.errors import GpuradarError
from gpuradar.offers.filters import Filter
from gpuradar.store.blobs import BlobReader
from gpuradar.terms.discounts import Discount, Discounts


class Reach(NamedTuple):
    discount: Discount
    offers: int | None = None  # None where there is no catalog to count in
    problem: str | None = None  # why it applies to none


def reaches(discounts: Discounts, blobs: BlobReader) -> list[Reach]:
    """One for each discount, in order. A commitment is counted by its machine's on-demand offer."""
    if discounts.entries:
        with suppress(GpuradarError):
            return _in_catalog(discounts, Catalog(blobs, warn=lambda _: None))
    return [Reach(discount) for discount in discounts.entries]


def _in_catalog(discounts: Discounts, catalog: Catalog) -> list[Reach]:
    found: list[Reach] = []
    taken: set[tuple[object, str]] = set()
    for discount in discounts.entries:
        offers = catalog.select(Filter(**discount.filters))
        matched = {(o.identity, way) for o in offers for way in discount.purchases if (way == "spot") == o.spot}
        own = {identity for identity, _ in matched - taken}
        problem = "earlier ones take all that it matches" if matched else "nothing in the catalog passes its `match`"
        found.append(Reach(discount, len(own), None if own else problem))
        taken |= matched
    return found
