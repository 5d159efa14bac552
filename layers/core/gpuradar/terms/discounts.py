"""The user's own discounts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from gpuradar.offers.filters import Filter, Test
from gpuradar.offers.offer import Offer, cheapest_first

if TYPE_CHECKING:
    from gpuradar.terms.term import Purchase

Search = Callable[[Mapping[str, Any]], list[Offer]]

_CEILINGS = ("max_price", "max_price_per_gpu")
LIMITS = (*_CEILINGS, "min_price", "min_price_per_gpu")
_SLACK = Decimal("1.000001")  # for what a division rounds away


class Discount(NamedTuple):
    share: Decimal  # from 0 to below 1
    filters: Mapping[str, Any]  # none of them on price, stock or market
    purchases: tuple[str, ...] = ("on-demand",)


class Discounts:
    """A list of discounts, of which the first that matches applies. It is false if it takes nothing off any price.

    "Your price" is the list price less its discount. An offer "as paid" is a copy with that as its `price`, so that
    whatever sorts, limits or compares offers does so by what the user pays.
    """

    def __init__(self, entries: Iterable[Discount] = ()) -> None:
        self.entries = tuple(entries)
        self._tests = [(entry, Filter(**entry.filters)) for entry in self.entries]

    def __bool__(self) -> bool:
        return any(entry.share for entry in self.entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Discounts) and self.entries == other.entries

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @cached_property
    def fingerprint(self) -> str:
        """A digest that changes when they do. It is empty if they take nothing off."""
        from hashlib import sha256

        return sha256(repr(self.entries).encode()).hexdigest()[:16] if self else ""

    def share(self, offer: Offer, purchase: Purchase | None = None) -> Decimal:
        """The part of the list price that is taken off, when the offer is bought as it is or by `purchase`."""
        way = purchase or offer.market
        return next((one.share for one, test in self._tests if way in one.purchases and test(offer)), Decimal(0))

    def price(self, offer: Offer) -> Decimal:
        """Your price for an offer of the catalog."""
        return offer.price * (1 - share) if (share := self.share(offer)) else offer.price

    def paid(self, offer: Offer) -> Offer:
        """An offer of the catalog, as paid."""
        return offer._replace(price=offer.price * (1 - share)) if (share := self.share(offer)) else offer

    def listed(self, paid: Offer) -> Offer:
        """An offer as paid, back at its list price."""
        return paid._replace(price=paid.price / (1 - share)) if (share := self.share(paid)) else paid

    def to_json(self, offer: Offer) -> dict[str, object]:
        """The JSON of an offer of the catalog, with your prices if there are any discounts."""
        return offer.to_json() | (your_prices(self.paid(offer)) if self else {})

    def limiting(self, wanted: Filter) -> Filter:
        """The filter for offers of the catalog whose price limits hold for your prices."""
        if not self:
            return wanted

        def on_paid(test: Test) -> Test:
            return lambda offer: test(self.paid(offer))

        yours = wanted.without()
        yours.tests |= {name: on_paid(test) for name, test in wanted.tests.items() if name in LIMITS}
        return yours

    def select(self, search: Search, filters: Mapping[str, Any]) -> list[Offer]:
        """What a search of the catalog finds, as paid and cheapest first. Its price limits hold for your prices."""
        if not self:
            return search(filters)
        limits = {name: filters[name] for name in LIMITS if filters.get(name) is not None}
        within, least = Filter(**limits), 1 - max(entry.share for entry in self.entries)
        wider = {name: Decimal(str(limits[name])) / least * _SLACK for name in _CEILINGS if name in limits}
        return sorted(within.select(map(self.paid, search({**filters, **wider}))), key=cheapest_first)


NO_DISCOUNTS = Discounts()


def your_prices(paid: Offer) -> dict[str, object]:
    """What an offer's JSON gains where there are discounts."""
    return {"your_price": float(paid.price), "your_price_per_gpu": paid.price_per_gpu and float(paid.price_per_gpu)}
