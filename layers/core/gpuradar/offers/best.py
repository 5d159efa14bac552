"""Which offer is the best: the one home of that rule, for alerts, the commands, /gpu and the page."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import TypeVar

from gpuradar.offers.offer import Offer, cheapest_first, unit_price

Group = TypeVar("Group")
Rank = tuple[bool, Decimal, object]


def best_deal(offer: Offer) -> Rank:
    """A sort key: by price per GPU, with what is sold out last."""
    return offer.availability == "unavailable", unit_price(offer), cheapest_first(offer)


def sets_best_price(offer: Offer) -> bool:
    """Whether it counts towards a model's best price: whole cards, not sold out. The page's script does the same."""
    return (offer.gpu_count or 0) >= 1 and offer.availability != "unavailable"


def cheapest_per(offers: Iterable[Offer], group: Callable[[Offer], Group]) -> dict[Group, Offer]:
    """Each group's lowest price per GPU, cheapest first. Of equal ones, the first wins."""
    best: dict[Group, Offer] = {}
    for offer in sorted(offers, key=unit_price):
        best.setdefault(group(offer), offer)
    return best
