"""The gate's checks on single rows."""

from __future__ import annotations

from collections import Counter
from decimal import Decimal

from gpuradar.offers.collection import EVERYWHERE, Reading
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.collect.named_gpus import with_named_gpus

PRICE_RANGE = (Decimal("1e-9"), Decimal("1e6"))
PRICE_PLACES = 10
SIZE_RANGE = (1e-6, 1e12)  # or 0; far wider than any machine, and within what DynamoDB and Decimal can hold
LONGEST_TEXT = 240  # an identity has to fit a DynamoDB key


def clean(reading: Reading, region: str = EVERYWHERE) -> tuple[list[Offer], Counter[str], int]:
    """The good offers, one for each identity; the bad rows by reason; and the number of conflicts."""
    bad = Counter(reading.unreadable)
    kept: dict[object, Offer] = {}
    conflicts = 0
    for offer in map(with_named_gpus, reading.offers):
        if reason := _fault(offer, region):
            bad[reason] += 1
            continue
        if (rounded := round(offer.price, PRICE_PLACES)) != offer.price:
            offer = offer._replace(price=rounded)
        twin = kept.setdefault(offer.identity, offer)
        if twin != offer:
            conflicts += 1
            # The dearer: a price that is wrongly low wins every query and fires alerts.
            kept[offer.identity] = max(twin, offer, key=lambda o: (o.price, repr(o)))
    return list(kept.values()), bad, conflicts


def _fault(offer: Offer, region: str) -> str | None:
    if not all(price.is_finite() and price > 0 for price in (offer.price, offer.billed_price)):
        return "a price that is zero, negative or not a number"
    if not PRICE_RANGE[0] <= offer.price <= PRICE_RANGE[1]:
        return "a price out of all range"
    if not offer.instance_name or not offer.region:
        return "no instance name or no region"
    if region not in (EVERYWHERE, offer.region):
        return "a region other than the one asked for"
    text = f"{offer.instance_name}{offer.region}{offer.zone}{offer.variant}"
    name = offer.gpu_name or ""
    if max(len(text), len(name)) > LONGEST_TEXT or not (text + name).isprintable():
        return "a name that is too long or holds control characters"
    sizes = (offer.cpu, offer.memory, offer.disk_size, offer.gpu_count, offer.gpu_memory)
    if not all(SIZE_RANGE[0] <= size <= SIZE_RANGE[1] for size in sizes if size):
        return "a size that is negative, out of all range or not a number"
    if offer.gpu_name == "" or (offer.gpu_count != 0) != offer.has_accelerator:
        return "a GPU count without a model, or a model without a count"
    return None
