"""The catalog as /gpu reads it: words to filters, the cheapest offers, and why there are none."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from gpuradar import wording
from gpuradar.catalog import descriptions, layout
from gpuradar.catalog.privacy import public
from gpuradar.catalog.reader import Catalog
from gpuradar.catalog.region_notes import region_notes
from gpuradar.catalog.search import Search, WhyEmpty, gpus_unless_asked, unbanded_note, unplaced_note
from gpuradar.deployment.model import Deployment
from gpuradar.errors import InputError
from gpuradar.notify.comparisons import band, off
from gpuradar.offers.best import best_deal
from gpuradar.offers.filters import Filter, Filters
from gpuradar.offers.offer import Offer
from gpuradar.offers.words import WordError, parse
from gpuradar.providers.registry import PROVIDERS, provider_title
from gpuradar.slash.replies import Answer, Paragraph
from gpuradar.wording import span

log = logging.getLogger(__name__)

SHOWN = 10
NO_CATALOG = "There is no catalog yet. It appears after the first collection."

_STOCK = wording.STOCK | {"unknown": "stock unknown"}
_WITH_A_HINT = ("max_price_per_gpu", "region", "zone", "instance_name")


class NotUnderstoodError(InputError):
    """A refusal whose answer also shows how commands are written."""


class Market:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._discounts = deployment, deployment.config.your_discounts

    @cached_property
    def catalog(self) -> Catalog | None:
        blobs = self._deployment.blobs
        return Catalog(blobs, warn=log.warning) if blobs.get(layout.LATEST) else None

    def filters(self, words: str) -> Filters:
        """The words as filters. The catalog's own names are read only for a word that our tables lack."""
        try:
            try:
                found = parse(words, PROVIDERS)
            except WordError:
                found = parse(words, PROVIDERS, self.catalog.names() if self.catalog else {})
            Filter(**found)
        except ValueError as error:
            raise NotUnderstoodError(str(error)) from None
        return found

    def search(self, filters: Mapping[str, Any]) -> list[Offer]:
        """The offers as paid."""
        return self._discounts.select(partial(gpus_unless_asked, self.catalog), filters) if self.catalog else []

    def search_public(self, filters: Mapping[str, Any]) -> list[Offer]:
        return public(self.search(filters))

    def cheapest(self, words: str) -> Answer:
        """The cheapest offers. Only the asker sees them, so they may be a private provider's."""
        filters = self.filters(words)
        if self.catalog is None:
            return Answer(NO_CATALOG)
        offers = sorted(self.search(filters), key=best_deal)
        notes = place_notes(self.search, filters)
        if not offers:
            return Answer("\n".join([why_empty(self.search, filters), *notes]))
        shown = offers[:SHOWN]
        footer = f"{len(shown)} of {wording.counted(len(offers), 'offer')}, by price per GPU, those sold out last."
        if private := sorted({provider_title(offer.provider) for offer in set(shown) - set(public(shown))}):
            footer += f" The terms of {' and '.join(private)} restrict passing its prices on."
        title = f"Cheapest offers: {descriptions.subject(filters)}"
        return Answer(title, [self.row(offer) for offer in shown], "\n".join([footer, *notes]))

    def row(self, offer: Offer) -> Paragraph:
        """An offer that `search` gave."""
        assert self.catalog is not None
        whole = f"{wording.money(offer.price)}/h"
        price = f"{wording.money(offer.price_per_gpu)} per GPU ({whole})" if offer.price_per_gpu else whole
        price = f"Your price {price}" if (share := self._discounts.share(offer)) else price
        listed = wording.money(self._discounts.listed(offer).price)
        place = f"{provider_title(offer.provider)} {wording.place(offer)}"
        age = span(self._deployment.clock() - self.catalog.checked_at(offer))
        details = (
            wording.instance(offer),
            f"{off(share)} off the list price of {listed}/h" if share else "",
            offer.fabric,
            self._interruption(offer),
            _STOCK[offer.availability],
            f"checked {age} ago",
        )
        return Paragraph(
            f"{price} · {wording.hardware(offer)} {offer.market} · {place}", " · ".join(filter(None, details))
        )

    def _interruption(self, offer: Offer) -> str:
        assert self.catalog is not None
        if (found := self.catalog.side.interruption_of(offer)) is None:
            return ""
        return f"interruptions {band(found.band, self._deployment.clock() - self.catalog.side.date_of(found))}"


def place_notes(search: Search, filters: Mapping[str, Any]) -> list[str]:
    """What the filters on place and band leave out, or take in, that the asker may not expect."""
    notes = [*region_notes(search, filters), unplaced_note(search, filters), unbanded_note(search, filters)]
    return [f"Note that {note}." for note in notes if note]


def why_empty(search: Search, filters: Mapping[str, Any]) -> str:
    """The account of an empty result, in /gpu's words."""
    why, said = WhyEmpty(search, filters), {name: descriptions.spell(name, filters[name]) for name in filters}
    lines = [
        f'Without "{said[name]}": {wording.counted(len(rest), "offer")}.'
        + (why.nearest(name, rest, listing=False) if name in _WITH_A_HINT else "")
        for name, rest in why.without.items()
    ] or [f'Nothing is "{said[name]}".' for name in why.hopeless]
    return "\n".join([f"No offer matches {descriptions.subject(filters)}.", *lines])
