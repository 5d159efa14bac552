"""One collection: every region's prices first, and only then the parts whose failure costs no price."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from gpuradar.offers.collection import Collection, Reading
from gpuradar.offers.offer import Offer
from gpuradar.providers.azure import prices, regions, retail, sizes, subscription
from gpuradar.providers.context import Context, failure_of
from gpuradar.wording import first_few

NAMES_SHOWN = 8


def collect(context: Context) -> Collection:
    listed = regions.known(context)
    previous = defaultdict(list)
    for offer in context.previous:
        previous[offer.region].append(offer)
    collection = context.sweep(listed, partial(_read, context, previous))
    if collection.readings or not collection.failures:
        _add_new_regions(context, collection, listed)
    if context.secrets.get("AZURE_SUBSCRIPTION_ID"):
        subscription.add_to(collection, context)
    collection.warnings += _unknown_sizes(collection)
    return collection


def _read(context: Context, previous: Mapping[str, list[Offer]], region: str) -> Reading:
    rows = retail.rows(context.http, f"armRegionName eq {retail.quoted(region)}")
    reading = prices.read(rows, region, context.now)
    # Most offers are as they were, and holding each of those once saves a fifth of the function's memory.
    known = {offer: offer for offer in previous.get(region, ())}
    reading.offers = [known.get(offer, offer) for offer in reading.offers]
    return reading


def _add_new_regions(context: Context, collection: Collection, listed: set[str]) -> None:
    try:
        new = regions.discover(context) - listed
    except Exception as error:
        collection.warnings.append(f"could not look for new regions: {failure_of(error).reason}")
        return
    more = replace(context, progress=lambda done, total: None).sweep(new, partial(_read, context, {}))
    collection.readings |= more.readings
    collection.failures |= more.failures
    collection.skipped |= more.skipped


def _unknown_sizes(collection: Collection) -> list[str]:
    offers = (offer for reading in collection.readings.values() for offer in reading.offers)
    names = sorted({offer.instance_name for offer in offers if offer.has_accelerator} - sizes.table().keys())
    return [f"accelerator sizes that the size table lacks: {first_few(names, NAMES_SHOWN)}"] if names else []
