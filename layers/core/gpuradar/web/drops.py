"""The price drops of recent alerts, with nothing of the rule, the destination or any other cloud's offer."""

from __future__ import annotations

from collections.abc import Container
from datetime import datetime, timedelta
from typing import Any, TypedDict

from gpuradar.alerts.alert import Hit
from gpuradar.alerts.rules import DROP_KINDS, MARKET_KINDS, WATCH_PREFIX
from gpuradar.catalog.privacy import is_private
from gpuradar.clock import stamp
from gpuradar.offers.best import best_deal
from gpuradar.state.heads import read_heads
from gpuradar.state.outbox import Message, Outbox
from gpuradar.store.errors import StoreError, UnreachableStoreError
from gpuradar.web.offer_rows import model_of

RECENT = timedelta(days=30)
LATE = timedelta(days=2)  # an entry is keyed by when it was queued, and may be delivered this much later
ALERTS = 20
HITS = 3  # of each alert, best deal first
_OF_THE_RULE = ("old_price", "best")


class Drops(TypedDict):
    read_on: str  # the day on which the outbox was last read
    alerts: dict[str, list[dict[str, Any]]]  # by id


def advance(old: Drops | None, outbox: Outbox, providers: Container[str], now: datetime) -> Drops:
    """The drops with the alerts delivered since `old`. Each alert's body is read once."""
    oldest, beyond = f"{now - RECENT:%Y%m%d}", f"{now + LATE:%Y%m%d}"  # a wrong clock's alerts must not stay on top
    after = max(oldest, f"{datetime.fromisoformat(old['read_on']) - LATE:%Y%m%d}") if old else oldest
    known = old["alerts"] if old else {}
    sent = {e.alert: e for e in outbox.sent(after) if e.kind in DROP_KINDS and e.provider in providers}
    newest = sorted(alert for alert in known.keys() | sent.keys() if oldest <= alert < beyond)[-ALERTS:]
    alerts = {alert: known[alert] if alert in known else _read(outbox, sent[alert]) for alert in newest}
    return Drops(read_on=str(now.date()), alerts=alerts)


def listed(drops: Drops, providers: Container[str]) -> list[dict[str, Any]]:
    """The drops, newest first. A drop that several rules fired for is there once."""
    once: dict[tuple[Any, ...], dict[str, Any]] = {}
    for _, hits in sorted(drops["alerts"].items(), reverse=True):
        for hit in hits:
            if hit["provider"] in providers:
                once.setdefault(tuple(value for name, value in sorted(hit.items()) if name not in _OF_THE_RULE), hit)
    return sorted(once.values(), key=lambda hit: hit["at"], reverse=True)


def _read(outbox: Outbox, entry: Message) -> list[dict[str, Any]]:
    try:
        alert = outbox.alert(entry)
    except UnreachableStoreError:
        raise
    except StoreError:
        return []  # one lost body must not stop every later page
    hits = sorted(alert.hits, key=lambda hit: best_deal(hit.offer)) if alert.discounted else alert.hits
    if entry.kind not in MARKET_KINDS:
        return [_drop(hit) for hit in hits if hit.old_price and hit.offer.has_accelerator][:HITS]
    if alert.discounted:  # which offer is the best, and was, tells of the discounts: only an offer's own fall is shown
        return [_drop(hit) for hit in hits if hit.old_price in hit.trend][:HITS]
    # The former best price may have been a private provider's, unless it was this offer's own.
    is_public = entry.rule.startswith(WATCH_PREFIX) or not any(map(is_private, read_heads(outbox.table)))
    return [_drop(hit) | {"best": True} for hit in hits if is_public or hit.old_price in hit.trend][:HITS]


def _drop(hit: Hit) -> dict[str, Any]:
    """A hit's public fields. They are listed, so that nothing added to an alert reaches the page by itself."""
    offer = hit.offer
    return {
        "at": stamp(hit.seen_at),
        "provider": offer.provider,
        "instance": offer.instance_name,
        "variant": offer.variant,
        "place": f"{offer.region} {offer.zone}".strip(),
        "market": offer.market,
        "model": model_of(offer),
        "count": offer.gpu_count,
        "old_price": float(hit.old_price or 0),
        "price": float(offer.price),
    }
