"""Adds each offer's recent prices to a price alert: from the series, and from the steps that it has yet to take in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from itertools import groupby, pairwise

from gpuradar.alerts.alert import Alert, Hit
from gpuradar.alerts.rules import PRICE_KINDS
from gpuradar.alerts.steps import Change, Step
from gpuradar.catalog import layout
from gpuradar.catalog.series.reader import Series
from gpuradar.catalog.series.updates import Quote, Scope
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import with_times, worth_reading
from gpuradar.errors import GpuradarError
from gpuradar.offers.filters import Filter
from gpuradar.store.blobs import BlobReader

RECENT = timedelta(days=30)
MOST_PRICES = 16
MOST_HITS = 10  # no message shows more
MOST_WALKED = 12  # versions that the series lacks: a longer trend is not worth a late alert


class Trends:
    """One provider's. Each model's past is read once, however many rules fire."""

    def __init__(self, blobs: BlobReader, provider: str, keep: timedelta) -> None:
        self._source, self._provider, self._reach = Source(blobs, cached=False), provider, min(RECENT, keep)
        self._past = cache(self._read_past)

    def added_to(self, alert: Alert, steps: Sequence[Step]) -> Alert:
        if alert.kind not in PRICE_KINDS:
            return alert
        keys = {hit.offer.key for hit in alert.hits[:MOST_HITS] if hit.offer.has_accelerator}
        taken = [(step.time, change) for step in steps for change in step.changes if change.key in keys]
        shown = (hit.model_copy(update={"trend": self._trend(hit, taken)}) for hit in alert.hits[:MOST_HITS])
        return alert.model_copy(update={"hits": (*shown, *alert.hits[MOST_HITS:])})

    def _trend(self, hit: Hit, taken: list[tuple[datetime, Change]]) -> tuple[Decimal, ...]:
        key, start = hit.offer.key, hit.seen_at - self._reach
        rows = self._past(hit.offer.gpu_name.lower(), start)[key] if hit.offer.gpu_name else []
        offers = [(time, listing.at(price) if price else None) for time, (listing, price) in rows]
        changes = {time: Change(key, old, new) for (_, old), (time, new) in pairwise(offers) if old != new}
        changes |= {time: change for time, change in taken if change.key == key and not change.quiet}
        real = (change for time, change in sorted(changes.items()) if start <= time <= hit.seen_at and change.is_real)
        seen = [*(offer.price for change in real for offer in (change.before, change.after) if offer), hit.offer.price]
        prices = [price for price, _ in groupby(seen)]
        if len(prices) > MOST_PRICES:  # thinned evenly, so that a slow slide shows from its start
            prices = [prices[round(n * (len(prices) - 1) / (MOST_PRICES - 1))] for n in range(MOST_PRICES)]
        return tuple(prices)

    def _read_past(self, model: str, since: datetime) -> dict[str, list[tuple[datetime, Quote]]]:
        """By offer key: its row at `since` and each later one, with the time of its collection."""
        past, series, provider = defaultdict(list), Series(self._source), self._provider
        with suppress(GpuradarError):  # the alert goes out without it
            listed = with_times(self._source, self._source.latest())
            versions = list(worth_reading(listed, since, lambda name, kind: (name, kind) == (provider, "gpu"), None))
            versions = [*filter(series.segment_of, versions[:-MOST_WALKED]), *versions[-MOST_WALKED:]]
            for update in series.replay(versions, Scope(Filter(provider=provider), {model}, details=True)):
                time = layout.time_of(update.collections.get(provider) or update.version)
                for key, row in update.rows.items():
                    past[key].append((time, row))
        return past
