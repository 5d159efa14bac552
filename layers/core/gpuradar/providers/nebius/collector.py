"""Joins Nebius's spot prices with what a service account adds. A fault in the latter never costs the former."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from gpuradar.offers.collection import EVERYWHERE, Collection, Reading
from gpuradar.offers.offer import Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.nebius import spot
from gpuradar.providers.nebius.account import Account, Stock
from gpuradar.providers.nebius.login import is_set_up
from gpuradar.wording import first_few

KEPT_FOR = timedelta(days=1)  # on-demand prices that cannot be read, since their age shows as the spot prices'


def collect(context: Context) -> Collection:
    reading, warnings = spot.read(context.http)
    collection = Collection.whole(reading, *warnings)
    before = [offer for offer in context.previous if not offer.spot]
    if not is_set_up(context):
        collection.quiet = {offer.key for offer in before}  # the key was taken away
        return collection
    if not reading.offers:  # on-demand offers must not make a bad reply look good
        return collection

    stock: Stock = {}
    read: dict[str, Reading] = {}
    try:
        account = Account(context)
    except ProviderError as error:
        collection.warnings.append(f"on-demand prices and stock could not be read: {error}")
        failed = {EVERYWHERE}
    else:
        read, failed = _on_demand(context, account, collection.warnings)
        try:
            stock = account.stock()
        except ProviderError as error:
            collection.warnings.append(f"stock is unknown: {error}")

    priced = {offer.region for offer in before}
    for region, part in sorted(read.items()):
        reading.add(part)
        if region not in priced:  # the key, or the project, is new
            collection.quiet |= {offer.key for offer in part.offers}
    reading.offers += _kept(context, [offer for offer in before if failed & {EVERYWHERE, offer.region}], reading)
    reading.offers = _stocked(reading.offers, stock)
    return collection


def glance(context: Context) -> Collection:
    """Spot prices and stock. On-demand prices take a request each, so they stay as they were."""
    reading, _ = spot.read(context.http)
    reading.offers += [offer for offer in context.previous if not offer.spot]
    if is_set_up(context):
        stock = {(o.instance_name, o.region, o.spot): o.availability for o in context.previous}
        with suppress(ProviderError):  # a collection reports it, and spot prices are still worth watching
            stock = Account(context).stock()
        reading.offers = _stocked(reading.offers, stock)
    return Collection.whole(reading)


def _on_demand(context: Context, account: Account, warnings: list[str]) -> tuple[dict[str, Reading], set[str]]:
    """Each region's offers, and the regions that could not be read."""
    try:
        projects = account.projects()
    except ProviderError as error:
        warnings.append(f"on-demand prices could not be read: {error}")
        return {}, {EVERYWHERE}
    # Every region, due or not: the one reading replaces them all.
    swept = replace(context, fresh=frozenset()).sweep(projects, lambda name: account.on_demand(name, projects[name]))
    regions = defaultdict(list)
    for region, failure in sorted(swept.failures.items()):
        regions[failure.reason].append(region)
    warnings += [
        f"on-demand prices could not be read in {first_few(names, 5)}: {why}" for why, names in regions.items()
    ]
    return swept.readings, set(swept.failures)


def _kept(context: Context, unread: list[Offer], reading: Reading) -> list[Offer]:
    """Those of the offers that have not been unread for too long. The memo has when each region first failed."""
    now, before = context.now.timestamp(), context.memo()
    reading.memo = {offer.region: min(before.get(offer.region, now), now) for offer in unread}
    return [offer for offer in unread if now - reading.memo[offer.region] < KEPT_FOR.total_seconds()]


def _stocked(offers: list[Offer], stock: Stock) -> list[Offer]:
    return [o._replace(availability=stock.get((o.instance_name, o.region, o.spot), "unknown")) for o in offers]
