"""Where an offer stands among like offers: the same card in the same market, and not sold out."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Context, Decimal

from gpuradar.alerts.alert import Standing
from gpuradar.offers.best import best_deal
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer, unit_price
from gpuradar.terms.discounts import NO_DISCOUNTS, Discounts

_AS_SHOWN = Context(prec=4, rounding=ROUND_HALF_UP)  # prices that read the same are level


class Ranking:
    """A market in order of price per GPU. Only the offers that `allowed` lets through are counted or named.

    It takes and gives offers at their list prices, and compares them as paid.
    """

    def __init__(self, market: Iterable[Offer], allowed: Filter, discounts: Discounts = NO_DISCOUNTS) -> None:
        self._discounts = discounts
        offers = sorted((discounts.paid(offer) for offer in market if offer.gpu_count), key=best_deal)
        self._allowed: dict[object, list[Offer]] = defaultdict(list)
        self._listed: dict[object, Offer] = {}
        for offer in allowed.select(offers):
            self._allowed[_like(offer)].append(offer)
            self._listed[offer.identity] = offer
        self._best_beyond = {_like(o): o for o in reversed(offers) if o.identity not in self._listed}

    def of(self, offer: Offer) -> tuple[Offer | None, Standing | None]:
        """The cheapest like offer, which may be this one, and this one's standing. A sold-out offer has none."""
        if not offer.gpu_count:
            return None, None
        like, price = _like(offer), _level(self._discounts.paid(offer))
        listed = self._allowed.get(like, [])
        rival = next((self._discounts.listed(other) for other in listed if other.identity != offer.identity), None)
        if offer.availability == "unavailable":
            return rival, None
        # The market may hold this offer at a later price, which is no rival to it.
        own = [found for found in [self._listed.get(offer.identity)] if found and _like(found) == like]
        cheaper = bisect_left(listed, price, key=_level) - sum(_level(found) < price for found in own)
        beyond = self._best_beyond.get(like)
        standing = Standing(
            place=cheaper + 1,
            of=len(listed) - len(own) + 1,
            runner_up=None if cheaper else rival,
            bounded=beyond is not None and _level(beyond) < price,
        )
        return rival if cheaper else offer, standing


def _level(offer: Offer) -> Decimal:
    return _AS_SHOWN.plus(unit_price(offer))


def _like(offer: Offer) -> tuple[object, ...]:
    """The same card in the same market. A slice is no substitute for whole cards."""
    return offer.gpu_name, offer.gpu_memory, offer.spot, (offer.gpu_count or 0) >= 1
