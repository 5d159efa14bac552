"""Adds each offer's own past to an alert: from the series, and from the steps that it has yet to take in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from itertools import groupby, pairwise

from gpuradar.alerts.alert import RECORD, Alert, Hit, Past
from gpuradar.alerts.rules import AVAILABILITY_KINDS
from gpuradar.alerts.steps import Change, Step, at_todays_rate
from gpuradar.catalog import layout
from gpuradar.catalog.series.reader import Series
from gpuradar.catalog.series.updates import Quote, Scope
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import with_times, worth_reading
from gpuradar.errors import GpuradarError
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer
from gpuradar.store.blobs import BlobReader

RECENT = timedelta(days=30)
MOST_PRICES = 16
MOST_HITS = 10  # no message shows more
MOST_WALKED = 12  # versions that the series lacks: a longer trend is not worth a late alert

Changes = list[tuple[datetime, Change]]


class Trends:
    """Each model's past on a cloud is read once, however many rules fire."""

    def __init__(self, blobs: BlobReader, keep: timedelta) -> None:
        self._source, self._reach = Source(blobs, cached=False), min(RECENT, keep)
        self._rows = cache(self._read_rows)

    def added_to(self, alert: Alert, steps: Sequence[Step]) -> Alert:
        if alert.kind == "sold_out":
            return alert
        first = alert.hits[:MOST_HITS]
        keys = {hit.offer.key for hit in first if hit.offer.has_accelerator}
        taken = [(step.time, change) for step in steps for change in step.changes if change.key in keys]
        hits = []
        for hit in first:
            changes = self._changes(hit, alert.first_seen - RECORD, taken)
            trend = () if alert.kind in AVAILABILITY_KINDS else _trend(hit, changes, hit.seen_at - self._reach)
            hits.append(hit.model_copy(update={"trend": trend, "past": _past(hit, changes)}))
        return alert.model_copy(update={"hits": (*hits, *alert.hits[MOST_HITS:])})

    def _changes(self, hit: Hit, since: datetime, taken: Changes) -> Changes:
        """The offer's changes up to the hit, oldest first. The first is a quiet one if the record starts with it."""
        offer, key = hit.offer, hit.offer.key
        rows = self._rows(offer.provider, offer.gpu_name.lower(), since).get(key, []) if offer.gpu_name else []
        offers = [(time, listing.at(price) if price else None) for time, (listing, price) in rows]
        changes = {time: Change(key, None, new, quiet=True) for time, new in offers[:1] if new}
        changes |= {time: Change(key, old, new) for (_, old), (time, new) in pairwise(offers) if old != new}
        changes |= {time: change for time, change in taken if change.key == key and not change.quiet}
        return [(time, change) for time, change in sorted(changes.items()) if time <= hit.seen_at]

    def _read_rows(self, provider: str, model: str, since: datetime) -> dict[str, list[tuple[datetime, Quote]]]:
        """By offer key: its row at `since` and each later one, with the time of its collection."""
        past: dict[str, list[tuple[datetime, Quote]]] = defaultdict(list)
        series = Series(self._source)
        with suppress(GpuradarError):  # the alert goes out without it
            listed = with_times(self._source, self._source.latest())
            versions = list(worth_reading(listed, since, lambda name, kind: (name, kind) == (provider, "gpu"), None))
            # The record starts after the last version that is left out, since that may have had the lowest price.
            left_out = [n for n, version in enumerate(versions[:-MOST_WALKED], 1) if not series.segment_of(version)]
            scope = Scope(Filter(provider=provider), {model}, details=True)
            for update in series.replay(versions[max(left_out, default=0) :], scope):
                time = layout.time_of(update.collections.get(provider) or update.version)
                for key in past.keys() - update.rows.keys() if update.whole else ():
                    past[key].append((time, (past[key][-1][1][0], None)))
                for key, row in update.rows.items():
                    if row[0].offer.provider == provider:
                        past[key].append((time, row))
            return past
        return {}


def _trend(hit: Hit, changes: Changes, start: datetime) -> tuple[Decimal, ...]:
    real = (change for time, change in changes if time >= start and change.is_real and not change.quiet)
    seen = [*(offer.price for change in real for offer in (change.before, change.after) if offer), hit.offer.price]
    prices = [price for price, _ in groupby(seen)]
    if len(prices) > MOST_PRICES:  # thinned evenly, so that a slow slide shows from its start
        prices = [prices[round(n * (len(prices) - 1) / (MOST_PRICES - 1))] for n in range(MOST_PRICES)]
    return tuple(prices)


def _past(hit: Hit, changes: Changes) -> Past | None:
    """None if the offer has no earlier price on record."""
    offer, start = hit.offer, hit.seen_at - RECORD
    spells = [
        (max(begin, start), end, _comparable(change.after, offer))
        for (begin, change), (end, _) in pairwise([*changes, (hit.seen_at, Change("", None, None))])
        if change.after and end > max(begin, start)
    ]
    if not spells:
        return None
    # What a change left behind was in force too, though the series may not say since when.
    prices = [_comparable(change.before, offer) for time, change in changes if change.before and time > start]
    prices += [offer.price, *(price for _, _, price in spells)]
    listed = sum((end - begin for begin, end, _ in spells), timedelta())
    cheaper = sum((end - begin for begin, end, price in spells if price < offer.price), timedelta())
    share = Decimal(f"{cheaper / listed:.6f}")
    return Past(since=spells[0][0], low=min(prices), high=max(prices), price=offer.price, cheaper_share=share)


def _comparable(earlier: Offer, offer: Offer) -> Decimal:
    """An earlier price, with no move of the exchange rate in it."""
    if earlier.currency != offer.currency:
        return earlier.price
    return offer.price if earlier.billed_price == offer.billed_price else at_todays_rate(earlier.billed_price, offer)
