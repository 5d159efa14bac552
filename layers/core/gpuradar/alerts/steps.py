"""What a detector takes and gives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from gpuradar.alerts.alert import Flapping
from gpuradar.alerts.rules import Rule
from gpuradar.offers.offer import Offer
from gpuradar.terms.discounts import Discounts

Snapshot = Mapping[str, Offer]  # by key
# By offer key, JSON values only. An entry's `held` is the time at which it has to be looked at again.
State = dict[str, dict[str, Any]]

PRESUMED_READ = timedelta(hours=13)  # two collections of the slowest large cloud


class Change(NamedTuple):
    key: str
    before: Offer | None
    after: Offer | None
    quiet: bool = False  # our view of the offer changed, not the offer: a first look, or a region switched off
    glitch: bool = False  # if the price before was wild, no second reading bore it out
    corrected: bool = False  # a change of spec took the offer into or out of a rule's view

    @property
    def offer(self) -> Offer:
        offer = self.after or self.before
        assert offer is not None
        return offer

    @property
    def is_repriced(self) -> bool:
        """It came, went, or costs something else in the provider's own currency."""
        before, after = self.before, self.after
        return not (
            before and after and before.billed_price == after.billed_price and before.currency == after.currency
        )

    @property
    def is_real(self) -> bool:
        """False where nothing moved but an exchange rate or a spec."""
        return self.is_repriced or (self.before or self.offer).availability != self.offer.availability


def presumed_reading(offer: Offer, after: datetime) -> datetime:
    """The time by which an offer has been read again, where there is no record of its readings."""
    return after + PRESUMED_READ


@dataclass(frozen=True)
class Step:
    """One provider at one time."""

    time: datetime
    changes: Sequence[Change]
    offers: Snapshot  # after the changes
    elsewhere: Callable[[], Iterable[Offer]] = tuple  # the other providers' offers, read only if needed
    # When an offer was read again after a time or, if it has yet to be, when to ask again.
    next_reading: Callable[[Offer, datetime], datetime] = presumed_reading
    # What is worked out from the step alone, kept for the next rule. `replace` starts a new one.
    memo: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def undone(self) -> Step:
        """The offers that this step leads away from, as a step in which nothing changes."""
        if "undone" not in self.memo:
            before = {**self.offers, **{change.key: change.before for change in self.changes}}
            self.memo["undone"] = Step(self.time, [], {key: offer for key, offer in before.items() if offer})
        undone: Step = self.memo["undone"]
        return undone

    def paid(self, discounts: Discounts) -> Step:
        """The provider's own offers and changes as paid."""
        if not discounts:
            return self
        if (name := f"paid {discounts.fingerprint}") not in self.memo:
            changes = [
                c._replace(before=c.before and discounts.paid(c.before), after=c.after and discounts.paid(c.after))
                for c in self.changes
            ]
            self.memo[name] = Step(self.time, changes, {key: discounts.paid(o) for key, o in self.offers.items()})
        paid: Step = self.memo[name]
        return paid

    def market(self) -> list[Offer]:
        """Everything, on any cloud, that is not known to be sold out."""
        return [offer for offer in (*self.offers.values(), *self.elsewhere()) if offer.availability != "unavailable"]


class Firing(NamedTuple):
    offer: Offer
    time: datetime
    old_price: Decimal | None = None
    since: datetime | None = None
    already: bool = False
    flapping: Flapping | None = None


def rule_watches(rule: Rule, offer: Offer) -> bool:
    """Whether the offer could match, at some price and stock."""
    return (offer.has_accelerator or "cpu" in rule.kinds) and rule.watches(offer)


def at_todays_rate(billed_price: Decimal, offer: Offer) -> Decimal:
    """An earlier price of this offer in USD, so that the difference holds no move of the exchange rate."""
    return billed_price if offer.native_price is None else billed_price * offer.price / offer.native_price


def snapshot(offers: Iterable[Offer]) -> dict[str, Offer]:
    return {offer.key: offer for offer in offers}


def changes_between(
    before: Snapshot, after: Snapshot, quiet: Iterable[str] = (), glitches: Iterable[str] = ()
) -> list[Change]:
    """What differs. `quiet` and `glitches` hold regions and offer keys."""
    quiet, glitches = set(quiet), set(glitches)
    differing = [(key, offer) for key, offer in after.items() if before.get(key) != offer]
    differing += [(key, offer) for key, offer in before.items() if key not in after]
    return [
        Change(key, before.get(key), after.get(key), not quiet.isdisjoint(names), not glitches.isdisjoint(names))
        for key, offer in differing
        for names in [(key, offer.region)]
    ]


def is_cooling(since: float | None, now: float, seconds: float) -> bool:
    """Whether a cooldown that began then still runs. One that a wrong clock put far ahead does not."""
    return since is not None and abs(now - since) < seconds


def first_look(offers: Snapshot) -> list[Change]:
    return [Change(key, None, offer, quiet=True) for key, offer in offers.items()]
