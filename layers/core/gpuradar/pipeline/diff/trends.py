"""Adds each offer's recent prices to a price alert, from the table's record of changes."""

from __future__ import annotations

from datetime import timedelta
from decimal import Decimal

from gpuradar.alerts.alert import Alert, Hit
from gpuradar.alerts.rules import PRICE_KINDS
from gpuradar.catalog import layout
from gpuradar.state.offers import changes_of
from gpuradar.store.table import Table

RECENT = timedelta(days=30)
MOST_PRICES = 16
MOST_HITS = 10  # no message shows more


def with_trends(alert: Alert, table: Table) -> Alert:
    if alert.kind not in PRICE_KINDS:
        return alert
    shown = (hit.model_copy(update={"trend": _trend(hit, table)}) for hit in alert.hits[:MOST_HITS])
    return alert.model_copy(update={"hits": (*shown, *alert.hits[MOST_HITS:])})


def _trend(hit: Hit, table: Table) -> tuple[Decimal, ...]:
    changes = table.query(changes_of(hit.offer.key), layout.new_version(hit.seen_at - RECENT))
    pairs = (
        (item.data["old_price"], item.data["price"]) for item in changes if layout.time_of(item.key) <= hit.seen_at
    )
    seen = [*(price for pair in pairs for price in pair if price is not None), float(hit.offer.price)]
    prices = [price for price, before in zip(seen, [None, *seen], strict=False) if price != before]
    if len(prices) > MOST_PRICES:  # thinned evenly, so that a slow slide shows from its start
        prices = [prices[round(n * (len(prices) - 1) / (MOST_PRICES - 1))] for n in range(MOST_PRICES)]
    return tuple(Decimal(str(price)) for price in prices)
