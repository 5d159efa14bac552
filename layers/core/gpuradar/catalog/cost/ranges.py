"""The lowest and highest prices that spot options have had."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from gpuradar.catalog.manifest import Manifest
from gpuradar.catalog.privacy import is_private
from gpuradar.catalog.series.reader import Series
from gpuradar.catalog.series.updates import Scope
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import with_times, worth_reading
from gpuradar.errors import GpuradarError
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer
from gpuradar.terms.option import Option, PriceRange

WINDOW = timedelta(days=90)


def with_ranges(source: Source, newest: Manifest, options: Sequence[Option], until: datetime) -> list[Option]:
    """The options, the spot ones with their `price_range`. A past that cannot be read is a warning."""
    offers = {option.offer.key: option.offer for option in options if option.offer.spot}
    try:
        found = _ranges(source, newest, offers, until) if offers else {}
    except GpuradarError as error:
        source.warn(f"the range of spot prices is left out: {error}")
        found = {}
    return [option._replace(price_range=found.get(option.offer.key)) for option in options]


def _ranges(source: Source, newest: Manifest, offers: dict[str, Offer], until: datetime) -> dict[str, PriceRange]:
    providers, since = {offer.provider for offer in offers.values()}, until - WINDOW
    entries = with_times(source, newest, until)
    times = worth_reading(entries, since, lambda name, kind: kind == "gpu" and name in providers, None)
    scope = Scope(
        Filter(provider=providers, spot=True),
        {(offer.gpu_name or "").lower() for offer in offers.values()},
        private=any(is_private(name, newest) for name in providers),
    )
    first: dict[str, datetime] = {}
    seen: dict[str, set[str]] = {key: set() for key in offers}
    for update in Series(source).replay(list(times), scope):
        for key in update.rows.keys() & offers.keys():
            if price := update.rows[key][1]:
                first.setdefault(key, max(times[update.version], since))
                seen[key].add(price)
    prices = {key: [offers[key].price, *map(Decimal, seen[key])] for key in first}
    return {key: PriceRange(min(prices[key]), max(prices[key]), time) for key, time in first.items()}
