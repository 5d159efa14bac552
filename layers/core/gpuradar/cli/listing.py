"""The offers of a query as a table, JSON or CSV, with what the catalog and the configuration add to each."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from gpuradar import wording
from gpuradar.catalog import rows
from gpuradar.catalog.exports.tables import table_parts
from gpuradar.catalog.reader import Catalog
from gpuradar.cli.output import print_table
from gpuradar.clock import stamp, utcnow
from gpuradar.offers.interruption import Interruption
from gpuradar.offers.offer import FACTS, Offer
from gpuradar.terms.discounts import Discounts

OFFER_COLUMNS = ("PROVIDER", "INSTANCE", "PLACE", "MARKET", "HARDWARE")
WHERE = OFFER_COLUMNS[:3]  # on a line of their own in a narrow terminal

_BAND_KEYS = ("interruption", "interruption_as_of")
_YOUR_KEYS = ("your_price", "your_price_per_gpu")
_NUMBERS = ("$/H", "YOUR $/H", "LIST $/H", "$/GPU/H", "PEAK TFLOPS", "$/PEAK TFLOPS/H", "AGE")
_PEAK = "TFLOPS are the makers' peak figures for dense FP16. Real jobs reach less, and by how much differs by card."


def describe(offer: Offer) -> tuple[str, ...]:
    """The cells under OFFER_COLUMNS."""
    return offer.provider, wording.instance(offer), wording.place(offer), offer.market, wording.hardware(offer)


def per_gpu(offer: Offer) -> str:
    return wording.money(offer.price_per_gpu) if offer.price_per_gpu else ""


class Listing:
    """Shows offers that are priced as paid. In JSON and CSV, `price` is the list price all the same."""

    def __init__(self, catalog: Catalog, discounts: Discounts) -> None:
        self.catalog, self._discounts = catalog, discounts
        self.now = min(catalog.as_of or utcnow(), utcnow())
        self._has_discounts = bool(discounts)
        self._stamp = cache(stamp)  # most offers share their times

    def json(self, paid: Offer) -> dict[str, object]:
        found = (self._discounts.listed(paid) if self._has_discounts else paid).to_json()
        found["checked_at"] = self._stamp(self.catalog.checked_at(paid))
        found |= self._added(paid)
        return found

    def print_csv(self, offers: list[Offer]) -> None:
        def cells(paid: Offer) -> list[str]:
            offer = self._discounts.listed(paid)
            more = (
                self._stamp(self.catalog.checked_at(offer)),
                *(getattr(offer, name) for name in FACTS),
                *self._added(paid).values(),
            )
            return [*rows.cells(offer), *map(rows.cell, more)]

        sys.stdout.flush()
        header = (*rows.COLUMNS, "checked_at", *FACTS, *_BAND_KEYS, *_YOUR_KEYS * self._has_discounts)
        sys.stdout.buffer.writelines(table_parts(header, map(cells, offers)))

    def print_table(self, offers: list[Offer], *, tflops: bool) -> list[str]:
        """Print the columns that have something to say, and return the notes that explain them."""
        bands = {offer: band for offer in offers if (band := self._band(offer))}
        yours = any(map(self._discounts.share, offers))
        columns: dict[str, Callable[[Offer], str]] = {}
        if any(offer.fabric for offer in offers):
            columns["FABRIC"] = wording.fabric
        columns["YOUR $/H" if yours else "$/H"] = lambda offer: wording.money(offer.price)
        if yours:
            columns["LIST $/H"] = self._list_price
        columns["$/GPU/H"] = per_gpu
        if tflops:
            columns["PEAK TFLOPS"] = lambda offer: f"{offer.peak_tflops:,.0f}" if offer.peak_tflops else "-"
            columns["$/PEAK TFLOPS/H"] = lambda o: wording.money(o.price_per_tflops) if o.price_per_tflops else "-"
        if bands:
            columns["INTERRUPTION"] = lambda o: bands[o].band if o in bands else "unknown" if o.spot else ""
        columns["STOCK"] = lambda offer: wording.STOCK.get(offer.availability, "-")
        columns["AGE"] = lambda offer: wording.span(self.now - self.catalog.checked_at(offer))

        lines = ((*describe(offer), *(cell(offer) for cell in columns.values())) for offer in offers)
        print_table((*OFFER_COLUMNS, *columns), lines, _NUMBERS, (*WHERE, *columns.keys() & {"FABRIC"}))
        notes = ["Prices are yours, after the discounts in your configuration. LIST $/H is before them."] * yours
        return notes + [_PEAK] * tflops + ([self._about(list(bands.values()))] if bands else [])

    def _band(self, offer: Offer) -> Interruption | None:
        return self.catalog.side.interruption_of(offer) if offer.spot else None

    def _added(self, paid: Offer) -> dict[str, Any]:
        band = self._band(paid)
        added = {
            "interruption": band and band.band,
            "interruption_as_of": band and self._stamp(self.catalog.side.date_of(band)),
        }
        if not self._has_discounts:
            return added
        return added | {
            "your_price": paid.price,
            "your_price_per_gpu": paid.price_per_gpu and round(paid.price_per_gpu, 12),
        }

    def _list_price(self, paid: Offer) -> str:
        return wording.money(self._discounts.listed(paid).price) if self._discounts.share(paid) else ""

    def _about(self, bands: list[Interruption]) -> str:
        dated = sorted(((self.catalog.side.date_of(band), band.provider) for band in bands), reverse=True)
        oldest = {provider: date for date, provider in dated}
        ages = ", ".join(
            f"{provider} {date:%Y-%m-%d} ({wording.span(self.now - date)} old)"
            for provider, date in sorted(oldest.items())
        )
        return (
            f"Interruption bands are as of: {ages}. Each cloud measures its own, so two clouds' bands do not compare."
        )
