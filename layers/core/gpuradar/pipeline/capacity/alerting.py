"""Shows a turn's answers to the capacity rules. Each alert is queued in one transaction with its rule's state."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from gpuradar.alerts.alert import Alert
from gpuradar.alerts.capacity_entry import CapacityEntry
from gpuradar.alerts.detectors.capacity import Basis, Chance, News, Seen, detect
from gpuradar.alerts.rules import Rule
from gpuradar.catalog import layout
from gpuradar.catalog.side.reader import SideFiles
from gpuradar.catalog.source import Source
from gpuradar.notify import capacity_text
from gpuradar.offers.filters import Filter
from gpuradar.offers.interruption import Interruption
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.capacity.turns import entries_of
from gpuradar.pipeline.needs import Stores
from gpuradar.providers.inquiry import short_digest
from gpuradar.state.capacity import Asking, RuleState
from gpuradar.state.heads import Head
from gpuradar.terms.capacity import Block, NoBlock, Score, place_of
from gpuradar.terms.outlook import Outlook, Way

FRESH = timedelta(minutes=20)  # an older answer was kept for want of a new one, so it is no news
WAYS: tuple[Way, ...] = ("block", "spot")


def fire(
    deployment: Stores, head: Head, found: Mapping[str, list[Outlook]], state: Asking, save: Callable[..., None]
) -> int:
    """The number of alerts queued. `found` has the entries that were asked, and `save` commits `state` with more."""
    provider, now, queued = head.provider, deployment.clock(), 0
    rules = [rule for rule in deployment.config.rules if rule.when == "capacity" and rule.covers(provider)]
    state.rules, prices = _adopted(state.rules, rules), _Prices(deployment, head)
    for rule in rules:
        before, after, news = state.rules[rule.name].seen, {}, []
        followed = (entry for entry in entries_of(deployment.config, provider) if rule.follows(entry.name))
        for entry, way in ((entry, way) for entry in followed for way in WAYS):
            seen = before.get(key := f"{entry.fingerprint} {way}")
            if entry.name in found:
                places, held, chances = _judged(rule, entry, way, found[entry.name], prices, seen, now)
                seen, fires = detect(rule, seen, places, now)
                seen = seen and seen.model_copy(update={"held": held})
                news += [News(entry.name, way, chances, key not in before)] if fires else []
            if seen and (entry.name in found or key not in after):
                after[key] = seen
        state.rules[rule.name].seen = after
        if news:
            save(*deployment.outbox.prepare(_alert(rule, provider, news, now), rule.to, now))
            queued += 1
    return queued


class _Prices:
    """The list price of an hour of one machine, and what else a rule's limits go by."""

    def __init__(self, deployment: Stores, head: Head) -> None:
        assert head.entry
        self._discounts = deployment.config.your_discounts
        self.side = SideFiles(Source(deployment.blobs, cached=False), {head.provider: head.entry})

    def basis(self, outlook: Outlook, way: Way) -> Basis:
        if way == "block":
            return Basis(self._discounts.share(outlook.question.offer, "capacity-block"), None)
        band = self.side.interruption_of(offer := self.spot(outlook))
        return Basis(self._discounts.share(offer), band.band if band else None)

    def spot(self, outlook: Outlook) -> Offer:
        """That of the scored zone, or else the region's cheapest."""
        offers, zone = [offer for offer in outlook.question.offers if offer.spot], outlook.score and outlook.score.zone
        return next((offer for offer in offers if offer.zone == zone), offers[0])

    def block(self, offer: Offer, block: Block) -> Decimal | None:
        terms = () if block.total else self.side.terms_of(offer._replace(spot=False))
        listed = block.total / block.machines / block.hours if block.total else None
        return listed or min((term.hourly for term in terms if term.purchase == "capacity-block"), default=None)


def _adopted(states: Mapping[str, RuleState], rules: Sequence[Rule]) -> dict[str, RuleState]:
    """Each rule's state. A renamed rule has its old one."""
    names = {rule.name for rule in rules}
    left = {state.fingerprint: state for name, state in states.items() if name not in names}
    own = {rule.name: states.get(rule.name) or left.pop(rule.fingerprint, None) for rule in rules}
    return {rule.name: RuleState(fingerprint=rule.fingerprint, seen=_seen(own[rule.name], rule)) for rule in rules}


def _seen(old: RuleState | None, rule: Rule) -> dict[str, Seen]:
    """An edited rule holds nothing back, since its limits may be others."""
    if old is None or old.fingerprint == rule.fingerprint:
        return old.seen if old else {}
    return {key: seen.model_copy(update={"held": {}}) for key, seen in old.seen.items()}


def _judged(
    rule: Rule, entry: CapacityEntry, way: Way, found: list[Outlook], prices: _Prices, seen: Seen | None, now: datetime
) -> tuple[dict[str, bool | None], dict[str, Basis], list[Chance]]:
    """Whether the entry is obtainable in each place, the places that are held back, and the chances.

    A place that the limits held back is no news while only a new discount or band lets it pass. Chances within quota
    come first, and then the cheapest.
    """
    places: dict[str, bool | None] = {}
    before, held, chances = seen.held if seen else {}, {}, []

    def passing(outlook: Outlook, basis: Basis) -> list[Chance]:
        band = Interruption(*outlook.question.about, basis.band) if basis.band else None
        matches = (one.match.with_bands(lambda offer: band if offer.spot else None) for one in (entry, rule))
        tests = [match.filter(without={"availability"}) for match in matches]
        return [one for one in _chances(outlook, way, prices, basis.share) if all(_fits(one, test) for test in tests)]

    for question, findings in (outlook for outlook in found if way in outlook.question.ways):
        fresh = [f for f in findings if not isinstance(f, Score | Block | NoBlock) or abs(now - f.read_at) < FRESH]
        outlook, place = Outlook(question, fresh), short_digest(place_of(question.offer))
        places[place], old = outlook.obtainable(way), before.get(place)
        if places[place]:
            here = passing(outlook, basis := prices.basis(outlook, way))
            if not here:
                places[place], held[place] = False, basis
            elif old and not passing(outlook, old):
                places[place], held[place] = None, old
            else:
                chances += here
        elif places[place] is None and old:
            held[place] = old
    chances.sort(key=lambda one: (one.outlook.within_quota(way) is False, one.hourly is None, _unit_price(one)))
    return places, held, chances


def _chances(outlook: Outlook, way: Way, prices: _Prices, share: Decimal) -> Iterator[Chance]:
    """At their prices with that share taken off."""
    for block in outlook.blocks if way == "block" else [None]:
        listed = prices.block(outlook.question.offer, block) if block else prices.spot(outlook).price
        yield Chance(outlook, block, listed and listed * (1 - share))


def _unit_price(chance: Chance) -> Decimal:
    hourly = chance.hourly or Decimal()
    return chance.outlook.question.offer.per_gpu(hourly) or hourly


def _fits(chance: Chance, test: Filter) -> bool:
    """Whether it passes as an offer at its own price. A block of unknown price is held to the machine's highest."""
    offers = chance.outlook.question.offers
    price = chance.hourly or offers[-1].price
    return any(test(offer._replace(spot=chance.block is None, price=price)) for offer in offers)


def _alert(rule: Rule, provider: str, news: list[News], now: datetime) -> Alert:
    return Alert(
        id=layout.new_version(now),
        kind="capacity",
        rule=rule.name,
        provider=provider,
        seen_at=now,
        already=all(one.already for one in news),
        title=capacity_text.title(news),
        sections=capacity_text.sections(news),
        mention=rule.mention,
        channel=rule.channel,
    )
