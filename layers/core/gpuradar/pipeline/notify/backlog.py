"""Turns a rule's alerts that waited into one, which says how late it is and holds only what is still true."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import cache

from gpuradar import wording
from gpuradar.alerts.alert import Alert, Hit
from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Snapshot, at_todays_rate, snapshot
from gpuradar.catalog.files import kind_of, read_file
from gpuradar.errors import GpuradarError
from gpuradar.offers.best import best_deal
from gpuradar.offers.offer import Offer
from gpuradar.state.heads import read_head
from gpuradar.store.blobs import BlobReader
from gpuradar.store.table import Table

LATE = timedelta(minutes=15)
OVER_NAMED = 5

Current = Callable[[Offer], Offer | None]


def current_offers(blobs: BlobReader, table: Table) -> Current:
    """A function from an offer to that offer as it is now, if it is still listed. Each file is read once."""

    @cache
    def listed(provider: str, kind: str) -> Snapshot:
        if (entry := read_head(table, provider).entry) is None:
            raise GpuradarError(f"{provider} has no offers")
        return snapshot(read_file(blobs, entry["files"].get(kind)))

    return lambda offer: listed(offer.provider, kind_of(offer)).get(offer.key)


def merged(alerts: Sequence[Alert], rule: Rule | None, current: Current, now: datetime) -> Alert:
    """One alert for these, which are oldest first. `rule` is None if it has been removed since."""
    first, last = alerts[0], alerts[-1]
    kind = rule.when if rule and any(alert.kind == rule.when for alert in alerts) else last.kind
    told = {hit.offer.key: hit for alert in alerts if alert.kind == kind for hit in alert.hits}
    waited = f"{wording.span(now - first.first_seen)} late"
    lines = [f"This message is {waited}." if first is last else f"{len(alerts):,} alerts in one, up to {waited}."]
    try:
        standing = {key: _as_it_stands(hit, kind, rule, current(hit.offer)) for key, hit in told.items()}
    except GpuradarError:  # news that may be stale is better than none
        hits = list(told.values())
        lines.append("Whether it still holds could not be checked.")
    else:
        hits = list(filter(None, standing.values()))
        if first is last and now - first.first_seen < LATE and [h.offer for h in hits] == [h.offer for h in first.hits]:
            return first
        lines += [f"Still true now: {wording.counted(len(hits), 'offer')}, below."] if hits else []
        if over := [_named(told[key].offer) for key, hit in standing.items() if hit is None]:
            lines.append(f"No longer true of {wording.first_few(over, OVER_NAMED)}.")
    providers = {hit.offer.provider for hit in hits or told.values()}
    news = {
        "id": first.id,
        "kind": kind,
        "provider": providers.pop() if len(providers) == 1 else "",
        "hits": tuple(sorted(hits, key=lambda hit: best_deal(hit.offer))),
        "already": all(alert.already for alert in alerts),
        "text": " ".join(lines),
        "mention": (rule or last).mention if hits else None,
    }
    return last.model_copy(update=news)


def _as_it_stands(hit: Hit, kind: str, rule: Rule | None, offer: Offer | None) -> Hit | None:
    """The hit with the offer's present price and stock, or None if its news is over."""
    then, old_price = hit.offer, None
    if kind == "sold_out":
        return hit.model_copy(update={"cheapest": None}) if not offer or offer.availability == "unavailable" else None
    if not offer or offer.currency != then.currency or (kind == "in_stock" and offer.availability != "available"):
        return None
    if hit.old_price:
        old_price = at_todays_rate(hit.old_price * then.billed_price / then.price, offer)
    if rule and rule.when == kind:
        fell = old_price and old_price > offer.price <= old_price * (1 - rule.min_drop)
        holds = rule.matches(offer) and (kind != "price_drop" or fell or offer.billed_price <= then.billed_price)
    else:
        holds = kind not in ("price_drop", "price_below") or offer.billed_price <= then.billed_price
    trend = (*hit.trend, offer.price) if hit.trend and offer.price != then.price else hit.trend
    # Which offer was then the cheapest anywhere says nothing of now.
    return (
        hit.model_copy(update={"offer": offer, "old_price": old_price, "trend": trend, "cheapest": None})
        if holds
        else None
    )


def _named(offer: Offer) -> str:
    return f"{wording.instance(offer)} {offer.market} in {wording.place(offer)}"
