"""The user's own discounts."""

from __future__ import annotations

from decimal import Decimal

from gpuradar.offers.offer import Offer
from gpuradar.terms.term import Purchase


class Discounts:
    def share(self, offer: Offer, purchase: Purchase | None = None) -> Decimal:
        """The part of the list price that is taken off, when the offer is bought as it is or by `purchase`."""
        return Decimal(0)
