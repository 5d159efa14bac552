"""One message's worth of news, before any destination has given it a form."""

from __future__ import annotations

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, PlainSerializer

from gpuradar.offers.offer import Offer

RuleKind = Literal["price_drop", "best_price_drop", "price_rise", "price_below", "in_stock", "sold_out", "new_offer"]
Kind = Literal[RuleKind, "failing", "recovered", "notice", "test", "digest", "greeting"]
Flapping = Literal["started", "settled"]

# By name, so that a stored alert survives new fields.
StoredOffer = Annotated[Offer, PlainSerializer(Offer._asdict, return_type=dict[str, Any])]


class Hit(BaseModel):
    """One offer that a rule fired for. Prices are USD per hour for the whole machine."""

    model_config = ConfigDict(frozen=True)

    offer: StoredOffer
    seen_at: datetime
    # price_drop: the peak that it fell from; price_rise: the low that it rose from; price_below: the price before;
    # best_price_drop: the former best price per GPU, on whatever machine, times this offer's GPU count
    old_price: Decimal | None = None
    since: datetime | None = None  # when old_price was last in force
    on_demand: Decimal | None = None  # for a spot offer, the same machine's on-demand price
    cheapest: StoredOffer | None = None  # the like offer with the lowest price per GPU on any cloud; may be `offer`
    trend: tuple[Decimal, ...] = ()  # its recent prices, oldest first, ending with this one
    flapping: Flapping | None = None  # its stock keeps turning, or has stopped doing so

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
    text: str = ""  # the body of a health or test message, or what to know of a late one; may quote a provider
    mention: str | None = None  # "here", "channel", "everyone", a user id (U…, W…) or a group id (S…)
    channel: str | None = None  # the rule's Slack channel, for a bot token
    title: str = ""  # the first line of a digest or a greeting
    sections: tuple[Section, ...] = ()  # the rest of one

    @property
    def first_seen(self) -> datetime:
        """When its oldest news was seen: before `seen_at` if a diff had several versions to catch up on."""
        return min((hit.seen_at for hit in self.hits), default=self.seen_at)
