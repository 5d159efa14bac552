"""A made-up past for the sample cloud's offers. It goes straight to the catalog, as collecting would be slow."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random

from gpuradar.catalog import writer
from gpuradar.catalog.manifest import Entry
from gpuradar.offers.offer import Offer
from gpuradar.store.blobs import Blobs


def write_past(blobs: Blobs, offers: Sequence[Offer], end: datetime, days: int) -> dict[str, Entry]:
    """Publish a version a day, and return the last entries. Prices reach those of `offers` a day before `end`."""
    entries: dict[str, Entry] = {}
    for ago in reversed(range(days)):
        then = end - timedelta(days=ago)
        for name in sorted({offer.provider for offer in offers}):
            earlier = [_earlier(offer, max(0, ago - 1)) for offer in offers if offer.provider == name]
            entries[name] = writer.write_offers(blobs, name, earlier, then, entries.get(name))
        writer.publish(blobs, lambda: entries, then)
    return entries


def _earlier(offer: Offer, ago: int) -> Offer:
    """The offer as it was some days ago. Spot prices wander, and a list price is cut once."""
    if not offer.has_accelerator:
        return offer
    dice = Random(f"{offer.provider} {offer.gpu_name} {offer.gpu_memory} {offer.market}")
    if offer.spot:
        swings = (size * math.sin(ago / (dice.uniform(0.7, 1.4) * days)) for size, days in ((-0.08, 9), (0.02, 2)))
        scale = 1 + dice.uniform(-0.1, 0.4) * (ago / 90) ** 2 + sum(swings)
    else:
        scale = dice.uniform(1.05, 1.2) if ago > dice.randint(20, 90) else 1
    return offer if scale == 1 else offer._replace(price=round(offer.price * Decimal(scale), 4))
