"""Gives a market rule the peaks that the backfill holds, and again whenever more of that has been read."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

from gpuradar.alerts.detectors.best_price import BestPrices
from gpuradar.alerts.head_start import deafened
from gpuradar.catalog import layout
from gpuradar.catalog.backfill.format import AWS, PROVIDERS
from gpuradar.catalog.backfill.joined import Backfills
from gpuradar.catalog.source import Source
from gpuradar.pipeline.diff.clouds import Clouds
from gpuradar.pipeline.diff.market_past import Replay
from gpuradar.pipeline.diff.past import from_backfill
from gpuradar.pipeline.diff.rebuild import earlier
from gpuradar.state.cursors import Cursor
from gpuradar.store.blobs import BlobReader

FROM_THE_START = timedelta(days=1)  # a rule that began this soon first saw the prices that the backfill ends with


def seed(blobs: BlobReader, clouds: Clouds, prices: BestPrices, cursor: Cursor | None, now: datetime) -> None:
    """Add those peaks to the rule's series, as they stand at the cursor. Nothing fires."""
    rule = prices.rule
    goes_on = cursor and not cursor.retired and cursor.fingerprint == rule.fingerprint
    since = layout.time_of(cursor.since or cursor.version) if cursor and goes_on else now
    if now - since >= rule.window:
        return
    found = Backfills.read(Source(blobs, cached=False), filter(clouds.versions(rule).__contains__, PROVIDERS))
    models = rule.watches.models
    recent = Backfills(one for one in found if now - one.until < rule.window and one.extent(models))
    if not (extent := recent.extent(models)) or (goes_on and prices.has_adopted(extent)):
        return
    for backfill in recent:
        if current := clouds.current(backfill.provider):
            past = Replay(deafened(rule)).through(from_backfill(backfill, rule, earlier(now, rule.window)))
            # Only AWS's record has every change. An hourly one may end on a price that the first look never saw.
            saw_the_end = bool(goes_on) and backfill.provider == AWS and since - backfill.until < FROM_THE_START
            present = replace(current, time=now)
            prices.adopt(past.prices, backfill.until.timestamp(), past.keys, present, extent, saw_the_end=saw_the_end)
