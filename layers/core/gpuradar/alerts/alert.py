"""One message's worth of news, before any destination has given it a form."""

from __future__ import annotations

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, PlainSerializer

from gpuradar.offers.offer import Offer
from gpuradar.terms.discounts import Discounts

RuleKind = Literal[
    "price_drop", "best_price_drop", "price_rise", "price_below", "in_stock", "sold_out", "new_offer", "capacity"
]
Kind = Literal[RuleKind, "failing", "recovered", "notice", "test", "digest", "greeting"]
Flapping = Literal["started", "settled"]

RECORD = timedelta(days=90)  # how far back a price is compared with its own past

# By name, so that a stored alert survives new fields.
StoredOffer = Annotated[Offer, PlainSerializer(Offer._asdict, return_type=dict[str, Any])]


class Standing(BaseModel):
    """An offer's place by price per GPU among like offers on all clouds, within the rule's borders."""

    model_config = ConfigDict(frozen=True)

    place: int  # 1 is the cheapest, and level offers share a place
    of: int
    runner_up: StoredOffer | None = None  # set only for the cheapest
    bounded: bool = False  # a cheaper one lies beyond the rule's `location` or `exclude_` filters


class Past(BaseModel):
    """An offer's own prices up to and including `price`, at today's exchange rate."""

    model_config = ConfigDict(frozen=True)

    since: datetime  # RECORD before the hit, or later if the record is shorter
    low: Decimal
    high: Decimal
    price: Decimal
    cheaper_share: Decimal | None = None  # of the time that it was listed, how much it spent below `price`


class Band(BaseModel):
    """A cloud's own figure for how often it takes this spot machine back."""

    model_config = ConfigDict(frozen=True)

    band: str
    as_of: datetime


class Hit(BaseModel):
    """One offer that a rule fired for. Prices are list prices, in USD per hour for the whole machine."""

    model_config = ConfigDict(frozen=True)

    offer: StoredOffer
    seen_at: datetime
    # price_drop: the peak that it fell from; price_rise: the low that it rose from; price_below: the price before;
    # best_price_drop: the former best price per GPU, on whatever machine, times this offer's GPU count. With
    # discounts it is the list price at which this offer would cost the user that
    old_price: Decimal | None = None
    since: datetime | None = None  # when old_price was last in force
    on_demand: Decimal | None = None  # for a spot offer, the same machine's on-demand price
    cheapest: StoredOffer | None = None  # the like offer with the lowest price per GPU; may be `offer`
    trend: tuple[Decimal, ...] = ()  # its recent prices, oldest first, ending with this one
    flapping: Flapping | None = None  # its stock keeps turning, or has stopped doing so
    standing: Standing | None = None  # read it through `rank`
    past: Past | None = None
    shares: dict[str, Decimal] = {}  # by key: the discounts on the offers that it names, and on the on-demand one
    interruption: Band | None = None

    def with_discounts(self, discounts: Discounts) -> Hit:
        """The hit with the shares that these take off its offers."""
        if not (discounts or self.shares):
            return self
        named = (self.offer, self._on_demand_offer, self.cheapest, self.standing and self.standing.runner_up)
        shares = {offer.key: share for offer in named if offer and (share := discounts.share(offer))}
        return self.model_copy(update={"shares": shares})

    def share(self, offer: Offer | None = None) -> Decimal:
        """The discount on its own offer, or on another that it names."""
        return self.shares.get((offer or self.offer).key, Decimal(0)) if self.shares else Decimal(0)

    @property
    def paid(self) -> Hit:
        """The hit with the user's prices in place of every list price."""
        if not self.shares:
            return self

        def paid(offer: Offer | None) -> Offer | None:
            if offer is None:
                return None
            rest = 1 - self.share(offer)
            return offer._replace(
                price=offer.price * rest, native_price=offer.native_price and offer.native_price * rest
            )

        rest, past, standing = 1 - self.share(), self.past, self.standing
        prices = {
            "offer": paid(self.offer),
            "old_price": self.old_price and round(self.old_price * rest, 12),  # a former best price was divided by it
            "on_demand": self.on_demand and self.on_demand * (1 - self.on_demand_share),
            "cheapest": paid(self.cheapest),
            "trend": tuple(price * rest for price in self.trend),
            "standing": standing and standing.model_copy(update={"runner_up": paid(standing.runner_up)}),
            "past": past and past.model_copy(update={n: getattr(past, n) * rest for n in ("low", "high", "price")}),
        }
        return self.model_copy(update=prices)

    @property
    def on_demand_share(self) -> Decimal:
        return self.share(self._on_demand_offer)

    @property
    def _on_demand_offer(self) -> Offer:
        return self.offer._replace(spot=False)

    @property
    def rank(self) -> Standing | None:
        """Its standing, unless `cheapest` has been cleared because the comparison is stale."""
        return self.standing if self.cheapest else None

    @property
    def saving(self) -> Decimal | None:
        """How far it is below the on-demand price, as a fraction."""
        return 1 - self.offer.price / self.on_demand if self.on_demand else None

    @property
    def drop(self) -> Decimal | None:
        """The fall from `old_price`, as a fraction."""
        return None if self.old_price is None else 1 - self.offer.price / self.old_price


class Section(BaseModel):
    """A part of a digest or a greeting, as plain text."""

    model_config = ConfigDict(frozen=True)

    heading: str
    lines: tuple[str, ...]


class Alert(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str  # the same on every attempt to deliver it
    kind: Kind
    rule: str  # empty for health and test messages
    provider: str  # empty for a test message
    seen_at: datetime
    hits: tuple[Hit, ...] = ()  # best deal first; empty for health and test messages
    already: bool = False  # a rule's first look: these matched before it was watching
    discounted: bool = False  # the user's discounts had a part in choosing and ordering the hits
    text: str = ""  # the body of a health or test message, or what to know of a late one; may quote a provider
    mention: str | None = None  # "here", "channel", "everyone", a user id (U…, W…) or a group id (S…)
    channel: str | None = None  # the rule's Slack channel, for a bot token
    title: str = ""  # the first line of a digest, a greeting or a capacity alert
    sections: tuple[Section, ...] = ()  # the rest of one
    page: str | None = None  # the served page's URL, which is set when the alert is sent

    @property
    def first_seen(self) -> datetime:
        """When its oldest news was seen: before `seen_at` if a diff had several versions to catch up on."""
        return min((hit.seen_at for hit in self.hits), default=self.seen_at)
