"""A machine's price by zone: from the catalog, and from the billing API where the catalog has none."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal, NamedTuple

from gpuradar.catalog.reader import Catalog
from gpuradar.clock import utcnow
from gpuradar.errors import GpuradarError
from gpuradar.launch.hardware import Hardware
from gpuradar.offers.regions import region_of
from gpuradar.providers.gcp.listings import Listings
from gpuradar.providers.gcp.rates import PartRates
from gpuradar.wording import span

OLD = timedelta(days=1)  # spot prices can change daily


class Price(NamedTuple):
    hourly: Decimal
    source: Literal["catalog", "billing API"]
    checked_at: datetime


def price_zones(
    hardware: Hardware,
    zones: Collection[str],
    spot: bool,
    catalog: Catalog | None,
    listings: Listings,
    warn: Callable[[str], object],
) -> dict[str, Price]:
    """The machine's price in each zone. A zone that neither source prices is left out."""
    prices: dict[str, Price] = {}
    try:
        prices = _from_catalog(hardware, zones, spot, catalog) if catalog else {}
    except GpuradarError as error:
        warn(f"the catalog cannot be read: {error}")
    if prices and (age := utcnow() - min(price.checked_at for price in prices.values())) > OLD:
        warn(f"the catalog's prices are up to {span(age)} old: `gpuradar run --provider gcp` renews them")
    if missing := [zone for zone in zones if zone not in prices]:
        try:
            prices |= _from_billing(hardware, missing, spot, listings)
        except GpuradarError as error:
            warn(f"the billing API gave no prices: {error}")
    return prices


def _from_catalog(hardware: Hardware, zones: Collection[str], spot: bool, catalog: Catalog) -> dict[str, Price]:
    offers = catalog.query(provider="gcp", instance_name=hardware.machine.name, spot=spot)
    # Google prices by region, so a zone that is newer than the catalog costs what its neighbours do.
    by_region = {
        offer.region: Price(offer.price, "catalog", catalog.checked_at(offer))
        for offer in offers
        if offer.variant == hardware.variant
    }
    return {zone: by_region[region_of(zone)] for zone in zones if region_of(zone) in by_region}


def _from_billing(hardware: Hardware, zones: Collection[str], spot: bool, listings: Listings) -> dict[str, Price]:
    shape, rates = hardware.shape(), PartRates()
    if shape is None:
        return {}
    for row in listings.skus():
        with suppress(ValueError, ArithmeticError):  # the part then has no rate, and the machine no price
            rates.add(row)
    totals = {zone: shape.price(rates.table, region_of(zone), spot) for zone in zones}
    return {zone: Price(total, "billing API", utcnow()) for zone, total in totals.items() if total}
