"""Gives a market rule the peaks that the backfill holds, and again whenever more of that has been read."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

from gpuradar.alerts.detectors.best_price import BestPrices
from gpuradar.alerts.head_start import deafened
from gpuradar.catalog import layout
from gpuradar.catalog.backfill.format import PROVIDER
from gpuradar.catalog.backfill.reader import Backfill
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
    if PROVIDER not in clouds.versions(rule) or now - since >= rule.window:
        return
    backfill = Backfill.read(Source(blobs, cached=False))
    if backfill is None or now - backfill.until >= rule.window:
        return
    extent = backfill.extent(rule.watches.models)
    if not extent or (goes_on and prices.has_adopted(extent)) or (current := clouds.current(PROVIDER)) is None:
        return
    past = Replay(deafened(rule)).through(from_backfill(backfill, rule, earlier(now, rule.window)))
    saw_the_end = bool(goes_on) and since - backfill.until < FROM_THE_START
    present = replace(current, time=now)
    prices.adopt(past.prices, backfill.until.timestamp(), past.keys, present, extent, saw_the_end=saw_the_end)
