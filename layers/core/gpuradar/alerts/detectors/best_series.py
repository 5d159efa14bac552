"""One series of best_price_drop: the lowest price per GPU of one model, memory size and market, and its past."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import NamedTuple

from pydantic import ConfigDict, with_config

from gpuradar.alerts.alert import StoredOffer
from gpuradar.offers.best import best_deal
from gpuradar.offers.offer import Offer, unit_price
from gpuradar.terms.discounts import Discounts


class Peak(NamedTuple):
    price: Decimal
    ended: float


class Told(NamedTuple):
    """The last alert."""

    time: float
    price: Decimal
    peak: Decimal
    repeated: bool = False  # the one before it had told of about the same price


@dataclass(frozen=True)
class Absent:
    """An offer as it was before it sold out, left, or took a `wild` price. It is expected back `until` then."""

    offer: StoredOffer
    until: float
    wild: bool = False


@with_config(ConfigDict(extra="forbid"))
@dataclass
class BestSeries:
    """Prices are USD per GPU and hour, and they and the offers are as paid."""

    best: dict[str, StoredOffer] = field(default_factory=dict)  # by provider
    absent: dict[str, Absent] = field(default_factory=dict)  # by offer key
    unsure: list[str] = field(default_factory=list)  # keys of offers that were sold out when their stock was last known
    peaks: list[Peak] = field(default_factory=list)  # highest and oldest first
    told: Told | None = None
    held: float | None = None  # when the cooldown ends that holds news back
    moved: float | None = None  # when it changed, if that has yet to be judged
    adopted: int = 0  # the extent of the backfill whose peaks it has
    unwatched: float = 0  # peaks up to then had been left behind at the first look: they size a fall, and fire none
    shares: dict[str, Decimal] = field(default_factory=dict)  # by key: what was taken off its offers, as stored
    # By key, and only under discounts: the offers that were the best `until` then, whose prices its peaks may be.
    former: dict[str, Absent] = field(default_factory=dict)

    @property
    def offer(self) -> Offer | None:
        return min(self.best.values(), key=best_deal, default=None)

    @property
    def offers(self) -> list[Offer]:
        return [*self.best.values(), *(one.offer for one in (*self.absent.values(), *self.former.values()))]

    def reprice(self, discounts: Discounts, now: float) -> None:
        """Put other discounts in place of `shares`. The peaks that were the best offer's own move with its price."""

        def edit(offer: Offer) -> tuple[Decimal, Decimal]:
            return self.shares.get(offer.key, Decimal(0)), discounts.share(offer)

        def repriced(offer: Offer) -> Offer:
            old, new = edit(offer)
            return offer if old == new else offer._replace(price=offer.price / (1 - old) * (1 - new))

        def factor(offer: Offer | None) -> Decimal | None:
            return offer and (1 - edit(offer)[1]) / (1 - edit(offer)[0])

        was = self.offer
        with self.restating(now):
            self.best = {provider: repriced(offer) for provider, offer in self.best.items()}
            self.absent = {key: replace(one, offer=repriced(one.offer)) for key, one in self.absent.items()}
        if was and self.offer and was.key != self.offer.key:
            self.peaks = []
        stale = max((one.until for one in self.former.values() if factor(one.offer) != factor(was)), default=0)
        self.peaks = [peak for peak in self.peaks if peak.ended > stale]
        self.note_shares(discounts)

    def note_former(self, offer: Offer | None, until: float) -> None:
        """Note an offer that was the best until then, unless it still is."""
        if offer and not (self.offer and self.offer.key == offer.key):
            self.former[offer.key] = Absent(offer, until)

    def note_shares(self, discounts: Discounts) -> None:
        self.shares = {offer.key: share for offer in self.offers if (share := discounts.share(offer))}

    def level(self, now: float) -> Decimal | None:
        """The price that can become a peak: the best one, counting the offers that are expected back."""
        expected = (one.offer for one in self.absent.values() if now < one.until)
        return min(map(unit_price, (*self.best.values(), *expected)), default=None)

    def choose(self, provider: str, offers: Iterable[Offer | None]) -> None:
        """Make the cheapest of these the provider's best."""
        if best := min(filter(None, offers), key=best_deal, default=None):
            self.best[provider] = best
        else:
            self.best.pop(provider, None)

    def add_peaks(self, *peaks: Peak) -> None:
        """A price stops being a peak once a later one is at least as high."""
        kept: list[Peak] = []
        for peak in sorted((*self.peaks, *peaks), key=lambda peak: (peak.ended, peak.price), reverse=True):
            if not kept or peak.price > kept[-1].price:
                kept.append(peak)
        self.peaks = kept[::-1]

    def is_wild(self, key: str) -> bool:
        return key in self.absent and self.absent[key].wild

    @contextmanager
    def restating(self, now: float) -> Iterator[None]:
        """Around what an exchange rate or a discount changes: the past moves with it."""
        old = self.level(now)
        yield
        if old and (new := self.level(now)) and new != old:
            self.peaks = [Peak(price * new / old, ended) for price, ended in self.peaks]
            if told := self.told:
                self.told = told._replace(price=told.price * new / old, peak=told.peak * new / old)

    @contextmanager
    def baseline(self, now: float) -> Iterator[None]:
        """Around a change of our view: if the price is another, the past says nothing of it."""
        old = self.level(now)
        yield
        if self.level(now) != old:
            self.peaks = []

    @contextmanager
    def news(self, now: float) -> Iterator[None]:
        """Around a change of the offers: the price before a run's first one becomes a peak."""
        old, known = self.level(now), (dict(self.best), dict(self.absent))
        yield
        if known != (self.best, self.absent):
            if old and self.moved is None:
                self.add_peaks(Peak(old, now))
            self.moved = now

    def forget(self, now: float, window: float, longest_absence: float) -> None:
        """Drop what can no longer matter, and the times that a wrong clock put ahead."""
        self.peaks = [Peak(price, min(ended, now)) for price, ended in self.peaks if ended > now - window]
        self.former = {key: one for key, one in self.former.items() if self.peaks and one.until >= self.peaks[0].ended}
        kept, latest = {}, now
        for key, one in sorted(self.absent.items(), key=lambda item: (unit_price(item[1].offer), -item[1].until)):
            # A wild one is kept to know the end of its glitch by, and another only if it outlasts all cheaper ones.
            if (now - window if one.wild else latest) < one.until <= now + longest_absence:
                kept[key], latest = one, latest if one.wild else one.until
        self.absent = kept
