"""What the projects' GPU hours would have cost in the cloud."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from gpuradar.catalog.privacy import is_private
from gpuradar.catalog.reader import Catalog
from gpuradar.invoice.model import Invoice
from gpuradar.invoice.units import rounded
from gpuradar.offers.best import sets_best_price
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Offer, unit_price


class Comparison(NamedTuple):
    month: str
    project: str
    su_type: str
    gpu_type: str
    gpu_hours: Decimal
    billed: Decimal | None
    cloud_cost: Decimal | None
    offer: Offer | None
    reason: str | None  # why there is no offer

    def to_json(self) -> dict[str, object]:
        return self._asdict() | {"offer": self.offer.to_json() if self.offer else None}


def compare(
    invoice: Invoice, catalog: Catalog, *, spot: bool = False, provider: Iterable[str] | None = None
) -> list[Comparison]:
    """Each project's GPU hours at the lowest price per GPU, among machines of whole cards that are not sold out."""
    if provider is None:  # an invoice is passed on, which a private provider's prices may not be
        provider = [name for name in catalog.providers if not is_private(name, catalog.manifest)]
    offers = [offer for offer in catalog.query(min_gpu_count=1, spot=spot, provider=provider) if sets_best_price(offer)]
    best = {product: _cheapest_like(product, offers) for product in {use.product for use in invoice.gpu_use}}
    rows = []
    for use in invoice.gpu_use:
        offer = None if use.slices else best[use.product]
        cost = rounded(use.gpu_hours * Fraction(offer.price) / Fraction(offer.gpu_count or 1), 2) if offer else None
        reason = None if offer else "no known part of a card" if use.slices else "no like offer in the catalog"
        hours = rounded(use.gpu_hours, 4)
        rows.append(
            Comparison(use.month, use.project, use.su_type, use.product, hours, use.billed, cost, offer, reason)
        )
    return rows


def _cheapest_like(product: str, offers: list[Offer]) -> Offer | None:
    """The offer with the lowest price per GPU that has the product's model and memory, as in alerts."""
    card = identify(product)
    like = (offer for offer in offers if offer.gpu_name == card.name and card.memory in (None, offer.gpu_memory))
    return min(like, key=unit_price, default=None)
