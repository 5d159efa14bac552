"""Turns a rule's alerts that waited into one, which says how late it is and holds only what is still true."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache, partial

from gpuradar import wording
from gpuradar.alerts.alert import Alert, Hit
from gpuradar.alerts.detectors.best_price import old_best_for, series_name
from gpuradar.alerts.detectors.price_drop import fell
from gpuradar.alerts.match import Match
from gpuradar.alerts.ranking import Ranking
from gpuradar.alerts.rules import DROP_KINDS, MARKET_KINDS, Rule
from gpuradar.alerts.steps import Snapshot, at_todays_rate, snapshot
from gpuradar.catalog.files import kind_of, read_file
from gpuradar.errors import GpuradarError
from gpuradar.offers.best import best_deal, sets_best_price
from gpuradar.offers.filters import ON_PLACE
from gpuradar.offers.offer import Offer, unit_price
from gpuradar.pipeline.needs import Stores
from gpuradar.pipeline.notify.bands import Bands
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.heads import read_head
from gpuradar.terms.discounts import Discounts

LATE = timedelta(minutes=15)
OVER_NAMED = 5


class Current:
    """The offers as they are now. Each file is read once."""

    def __init__(self, deployment: Stores) -> None:
        self._deployment, self._listed = deployment, cache(self._read)
        self.discounts, self.bands = deployment.config.your_discounts, Bands(deployment)

    def offer(self, offer: Offer) -> Offer | None:
        """None if it is no longer listed."""
        return self._listed(offer.provider, kind_of(offer)).get(offer.key)

    def market(self, covers: Callable[[str], bool]) -> list[Offer]:
        """The accelerator offers of these clouds."""
        table, config = self._deployment.table, self._deployment.config
        names = (name for name in PROVIDERS if covers(name) and not config.is_switched_off(name))
        return [offer for name in names if read_head(table, name).entry for offer in self._listed(name, "gpu").values()]

    def _read(self, provider: str, kind: str) -> Snapshot:
        if (entry := read_head(self._deployment.table, provider).entry) is None:
            raise GpuradarError(f"{provider} has no offers")
        return snapshot(read_file(self._deployment.blobs, entry["files"].get(kind)))


def merged(
    alerts: Sequence[Alert], rule: Rule | None, current: Current, now: datetime, *, was_held: bool = False
) -> Alert:
    """One alert for these, which are oldest first. `rule` is None if it has been removed since.

    If quiet hours held them, nobody has missed anything, so what is over goes unmentioned.
    """
    first, last = alerts[0], alerts[-1]
    kind = rule.when if rule and any(alert.kind == rule.when for alert in alerts) else last.kind
    stories: dict[object, list[Hit]] = defaultdict(list)
    for hit in (hit for alert in alerts if alert.kind == kind for hit in alert.hits):
        stories[series_name(hit.offer) if kind in MARKET_KINDS else hit.offer.key].append(hit)
    told = {key: _whole_move(hits, kind, current.discounts) for key, hits in stories.items()}
    waited = f"{wording.span(now - first.first_seen)} late"
    lines = [f"This message is {waited}." if first is last else f"{len(alerts):,} alerts in one, up to {waited}."]
    if was_held:
        lines = [f"This waited for the end of quiet hours, up to {wording.span(now - first.first_seen)}."]
    try:
        market = current.market(rule.covers) if rule and rule.when == kind in MARKET_KINDS else None
        standing = {
            key: _best_as_it_stands(told[key], story, rule, current, market)
            if kind in MARKET_KINDS
            else _as_it_stands(told[key], kind, rule, current.offer(told[key].offer))
            for key, story in stories.items()
        }
        lines += _settled_otherwise(alerts, kind, current)
    except GpuradarError:  # news that may be stale is better than none
        hits = list(told.values())
        lines.append("Whether it still holds could not be checked.")
    else:
        hits = list(filter(None, standing.values()))
        if first is last and now - first.first_seen < LATE and [h.offer for h in hits] == [h.offer for h in first.hits]:
            return first
        hits = _ranked(hits, rule, current) if was_held and rule and hits else hits
        lines += [f"Still true now: {wording.counted(len(hits), 'offer')}, below."] if hits else []
        if over := [_named(told[key].offer) for key, hit in standing.items() if hit is None and not was_held]:
            lines.append(f"No longer true of {wording.first_few(over, OVER_NAMED)}.")
    hits = [hit.with_discounts(current.discounts) for hit in hits]
    providers = {hit.offer.provider for hit in hits or told.values()}
    news = {
        "id": first.id,
        "kind": kind,
        "provider": providers.pop() if len(providers) == 1 else "",
        "hits": tuple(sorted(hits, key=lambda hit: best_deal(hit.paid.offer))),
        "discounted": bool(current.discounts),
        "already": all(alert.already for alert in alerts),
        "text": " ".join(lines),
        "mention": (rule or last).mention if hits else None,
    }
    return last.model_copy(update=news)


def _settled_otherwise(alerts: Sequence[Alert], kind: str, current: Current) -> list[str]:
    """A line for the offers whose stock has settled the other way, if any still stand so."""
    last = {hit.offer.key: (alert.kind, hit) for alert in alerts for hit in alert.hits}.values()
    settled = [hit for its, hit in last if its != kind and _as_it_stands(hit, its, None, current.offer(hit.offer))]
    way = "as sold out" if kind == "in_stock" else "in stock"
    named = [_named(hit.offer) for hit in settled if hit.flapping]
    return [f"Settled {way}: {wording.first_few(named, OVER_NAMED)}."] if named else []


def _ranked(hits: list[Hit], rule: Rule, current: Current) -> list[Hit]:
    """The hits with their places in the market as it is now, or without if that cannot be read."""
    borders = rule.match.filter(without=Match.model_fields.keys() - (ON_PLACE - {"provider", "region"}))
    try:
        market = current.market(lambda _: True)
    except GpuradarError:
        return hits
    ranking = Ranking((offer for offer in market if offer.availability != "unavailable"), borders, current.discounts)
    places = (ranking.of(hit.offer) for hit in hits)
    return [
        hit.model_copy(update={"cheapest": cheapest, "standing": standing})
        for hit, (cheapest, standing) in zip(hits, places, strict=True)
    ]


def _whole_move(hits: list[Hit], kind: str, discounts: Discounts) -> Hit:
    """The last hit, counted from the highest price that any of them fell from, or the lowest that any rose from."""
    last = hits[-1]
    old_price_of = partial(_old_best, discounts=discounts) if kind in MARKET_KINDS else _old_price
    starts = [(price, hit.since) for hit in hits if (price := old_price_of(hit, last.offer))]
    if not starts or kind not in (*DROP_KINDS, "price_rise"):
        return last
    old_price, since = (min if kind == "price_rise" else max)(starts, key=lambda start: start[0])
    return last.model_copy(update={"old_price": old_price, "since": since})


def _old_best(hit: Hit, offer: Offer, discounts: Discounts) -> Decimal | None:
    return old_best_for(offer, hit.offer, hit.old_price, discounts) if hit.old_price else None


def _old_price(hit: Hit, offer: Offer) -> Decimal | None:
    """The hit's old price at the exchange rate of `offer`."""
    then = hit.offer
    if not hit.old_price:
        return None
    same_money = offer.currency == then.currency
    return at_todays_rate(hit.old_price * then.billed_price / then.price, offer) if same_money else None


def _as_it_stands(hit: Hit, kind: str, rule: Rule | None, offer: Offer | None) -> Hit | None:
    """The hit with the offer's present price and stock, or None if its news is over."""
    then = hit.offer
    if hit.flapping == "started":  # true whichever way the stock has just turned, and the rule's last word for a while
        return hit.model_copy(update={"offer": offer or then._replace(availability="unavailable"), "cheapest": None})
    if kind == "sold_out":
        return hit.model_copy(update={"cheapest": None}) if not offer or offer.availability == "unavailable" else None
    if not offer or offer.currency != then.currency or (kind == "in_stock" and offer.availability != "available"):
        return None
    old_price, rule = _old_price(hit, offer), rule if rule and rule.when == kind else None
    if kind == "price_rise":
        rose = rule and old_price and old_price < offer.price >= old_price * (1 + rule.min_rise)
        holds = bool(rose) or offer.billed_price >= then.billed_price
        ends = (offer, offer._replace(price=old_price or offer.price))  # a rise out of the rule's limits counts
        return _updated(hit, offer, old_price) if holds and (not rule or any(map(rule.matches, ends))) else None
    is_as_low = offer.billed_price <= then.billed_price
    if rule:
        holds = rule.matches(offer) and (kind != "price_drop" or is_as_low or _fell(old_price, offer, rule))
    else:
        holds = kind not in ("price_drop", "price_below") or is_as_low
    return _updated(hit, offer, old_price) if holds else None


def _best_as_it_stands(
    hit: Hit, story: list[Hit], rule: Rule | None, current: Current, market: list[Offer] | None
) -> Hit | None:
    """The hit for its model's best offer now, or None if the best price has come back."""
    if rule and market is not None:
        offers = rule.matches.select(offer for offer in market if series_name(offer) == series_name(hit.offer))
    else:  # with no rule to say which offers count, only those that it named
        offers, rule = list(filter(None, (current.offer(one.offer) for one in story))), None
    named = {one.offer.key: one for one in story}
    counting, paid = filter(sets_best_price, offers), current.discounts.paid
    best = min(counting, key=lambda o: (unit_price(paid(o)), o.key not in named), default=None)
    if best is None:
        return None
    old_price, own = _old_best(hit, best, current.discounts), named.get(best.key)
    is_as_low = own and best.billed_price <= own.offer.billed_price and best.price < (old_price or 0)
    if not (is_as_low or (rule and _fell(old_price, best, rule))):
        return None
    told = own or Hit(offer=best, seen_at=hit.seen_at)
    return _updated(told.model_copy(update={"since": hit.since}), best, old_price)


def _fell(old_price: Decimal | None, offer: Offer, rule: Rule) -> bool:
    return old_price is not None and fell(offer.price, old_price, rule)


def _updated(hit: Hit, offer: Offer, old_price: Decimal | None) -> Hit:
    trend = (*hit.trend, offer.price) if hit.trend and offer.price != hit.offer.price else hit.trend
    # Which offer was then the cheapest anywhere says nothing of now.
    return hit.model_copy(update={"offer": offer, "old_price": old_price, "trend": trend, "cheapest": None})


def _named(offer: Offer) -> str:
    return f"{wording.instance(offer)} {offer.market} in {wording.place(offer)}"
