"""Turns what fired into one alert, with the comparisons that make it worth reading."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from decimal import Decimal
from operator import itemgetter

from gpuradar.alerts.alert import Alert, Hit, RuleKind
from gpuradar.alerts.ranking import Ranking
from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Firing, Snapshot, Step
from gpuradar.offers.best import Rank, best_deal
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer
from gpuradar.terms.discounts import Discounts

KEPT_PER_OFFER = 3  # hits, which differ where rules fell from different peaks
_BORDERS = ("location", "exclude_location", "exclude_region", "exclude_provider")  # no offer beyond them is suggested


def compose(new_id: Callable[[], str], rule: Rule, firings: Iterable[Firing], step: Step) -> list[Alert]:
    """The alert for these firings. They may span several steps, oldest first; `step` is the last of them.

    Stock that has settled the other way is a second alert, so that an alert's kind is true of all its offers.
    """
    latest: dict[object, Firing] = {}
    for firing in firings:
        first = latest.get(identity := firing.offer.identity)
        if first and first.old_price and first.old_price > (firing.old_price or 0) and rule.when == "price_drop":
            firing = firing._replace(old_price=first.old_price, since=first.since)
        latest[identity] = firing
    bounds = {name: value for name, value in rule.match.given().items() if name in _BORDERS}
    if (market := f"market {bounds} {rule.discounts.fingerprint}") not in step.memo:
        step.memo[market] = _Market(step, Filter(**bounds), rule.discounts)
    by_kind: dict[RuleKind, list[Firing]] = {}
    for firing in latest.values():
        stock: RuleKind = "in_stock" if firing.offer.availability == "available" else "sold_out"
        by_kind.setdefault(stock if firing.flapping else rule.when, []).append(firing)
    return [
        Alert(
            id=new_id(),
            kind=kind,
            rule=rule.name,
            provider=fired[0].offer.provider,
            seen_at=max(firing.time for firing in fired),
            hits=step.memo[market].hits(fired),
            already=all(firing.already for firing in fired),
            discounted=bool(rule.discounts),
            mention=rule.mention if kind == rule.when else None,
            channel=rule.channel,
        )
        for kind, fired in by_kind.items()
    ]


class _Market:
    """One step's comparisons. Rules often fire for the same offers, so each hit is made once."""

    def __init__(self, step: Step, allowed: Filter, discounts: Discounts) -> None:
        self._offers, self._discounts = step.offers, discounts
        self._ranking = Ranking(step.market(), allowed, discounts)
        self._made: dict[Firing, tuple[Rank, Hit]] = {}

    def hits(self, firings: Iterable[Firing]) -> tuple[Hit, ...]:
        """The firings as hits, best deal first."""
        if len(self._made) > KEPT_PER_OFFER * len(self._offers):
            self._made.clear()
        ranked = [self._made.get(firing) or self._make(firing) for firing in firings]
        return tuple(hit for _, hit in sorted(ranked, key=itemgetter(0)))

    def _make(self, firing: Firing) -> tuple[Rank, Hit]:
        offer = firing.offer
        cheapest, standing = self._ranking.of(offer)
        hit = Hit(
            offer=offer,
            seen_at=firing.time,
            old_price=firing.old_price,
            since=firing.since,
            flapping=firing.flapping,
            on_demand=_on_demand(offer, self._offers),
            cheapest=cheapest,
            standing=standing,
        )
        return self._made.setdefault(
            firing, (best_deal(self._discounts.paid(offer)), hit.with_discounts(self._discounts))
        )


def _on_demand(offer: Offer, offers: Snapshot) -> Decimal | None:
    if not offer.spot:
        return None
    twins = (offers.get(offer._replace(spot=False, zone=zone).key) for zone in (offer.zone, ""))
    return next((twin.price for twin in twins if twin and twin.gpu_name == offer.gpu_name), None)
