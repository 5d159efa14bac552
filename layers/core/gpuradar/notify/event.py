"""The JSON event that EventBridge and webhooks carry. Its fields are listed here, so no other change can alter it.

docs/alert-event.schema.json is `json.dumps(schema(), indent=2)`.
"""

from __future__ import annotations

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from gpuradar.alerts.alert import Alert, Flapping, Hit, Kind
from gpuradar.clock import stamp
from gpuradar.notify import links, sections, text
from gpuradar.offers.offer import Availability, Offer

MOST_BYTES = 240_000  # with EventBridge's envelope, under the 256 KiB that some of its targets take

Time = Annotated[datetime, PlainSerializer(stamp)]


class _EventPart(BaseModel):
    model_config = ConfigDict(from_attributes=True, field_title_generator=lambda name, _: name)


class EventOffer(_EventPart):
    """One machine in one place and market. A value that is not known is null."""

    provider: str
    instance_name: str
    region: str
    country: str | None = Field(None, description="The ISO 3166 alpha-2 code of the region's country")
    continent: str | None = Field(None, description="Such as europe or north-america")
    zone: str = Field(description="Empty for a regional price")
    variant: str
    resold: bool = Field(False, description="The provider only sells the machine, which another cloud runs")
    resold_from: str | None = Field(None, description="That cloud, in the reseller's spelling")
    spot: bool
    price: float = Field(description="The list price, in USD per hour for the whole machine")
    price_per_gpu: float | None = Field(description="USD per hour for one whole card")
    your_price: float | None = Field(None, description="The price less your discount, if it has one")
    currency: str | None = Field(description="With native_price, set only for a converted price")
    native_price: float | None
    availability: Availability
    gpu_name: str | None
    gpu_count: float | None = Field(description="May be a fraction")
    gpu_memory: float | None = Field(description="GB of one whole card")
    gpu_vendor: str | None
    gpu_form: str | None
    cpu: float | None = Field(description="vCPUs")
    cpu_arch: str | None
    memory: float | None = Field(description="GiB")
    disk_size: float | None = Field(description="GB")
    fabric: str | None = Field(None, description="The network that joins such machines, such as InfiniBand or EFA")
    fabric_gbit_s: int | None = Field(None, description="Its speed for the whole machine")


class EventRank(_EventPart):
    """The offer's place by price per GPU among like offers that are not sold out, within the rule's borders.

    It goes by your prices, where you have discounts.
    """

    place: int = Field(description="1 is the cheapest, and level offers share a place")
    of: int
    runner_up: EventOffer | None = Field(description="The next offer, if this one is the cheapest")
    bounded: bool = Field(description="A cheaper offer lies beyond the rule's location or exclude_ filters")


class EventPast(_EventPart):
    """The offer's own prices, this one included, for the whole machine and at today's exchange rate."""

    since: Time = Field(description="90 days before the hit, or later if the record is shorter")
    low: float
    high: float
    cheaper_share: float | None = Field(description="How much of the time it cost less than now; 0.2 is 20%")


class EventHit(_EventPart):
    """One offer that the rule fired for."""

    offer: EventOffer
    seen_at: Time
    old_price: float | None = Field(
        description="price_drop: the peak that it fell from; price_rise: the low that it rose from; price_below: the "
        "price before; best_price_drop: the former best price per GPU, times this offer's gpu_count. That goes by "
        "your prices, and is given before this offer's discount"
    )
    your_old_price: float | None = Field(None, description="old_price less your discount, if the offer has one")
    old_price_per_gpu: float | None
    drop: float | None = Field(description="The fall from old_price; 0.2 is 20%, and a rise is negative")
    since: Time | None = Field(description="When old_price was last in force")
    on_demand_price: float | None = Field(description="For a spot offer, the same machine on demand")
    cheapest: EventOffer | None = Field(description="The like offer with the lowest price per GPU on any cloud")
    flapping: Flapping | None = Field(None, description="Its stock keeps turning, or has stopped doing so")
    rank: EventRank | None = None
    past: EventPast | None = Field(None, description="For the first 10 hits, where there is a record")
    saving: float | None = Field(None, description="How far it is below on_demand_price; 0.2 is 20%")
    interruption: str | None = Field(None, description="A spot offer's band, such as >20%. No two clouds' compare")
    interruption_as_of: Time | None = Field(None, description="The date of that band")
    launch_url: str | None = Field(None, description="The cloud's launch page")
    page_url: str | None = Field(None, description="The offer on the web page, where that is served")


class EventSection(_EventPart):
    """A part of a digest, a greeting or a capacity alert, as plain text."""

    heading: str
    lines: list[str]


class Event(_EventPart):
    """A gpuradar alert. Fields and kinds may be added within a version."""

    version: Literal[1]
    id: str = Field(description="The same on every attempt to deliver this alert")
    kind: Kind
    rule: str | None = Field(description="The rule's or digest's name. Null for other messages")
    provider: str | None
    seen_at: Time = Field(description="When the change was seen; delivery may be later")
    already: bool = Field(description="The rule's first look: these offers matched before it was watching")
    headline: str
    text: str = Field(description="The body of a health or test message")
    hit_count: int = Field(description="More than the length of hits if the list was cut to fit")
    hits: list[EventHit] = Field(description="Best deal first")
    sections: list[EventSection] = Field([], description="The body of a digest, a greeting or a capacity alert")


def schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Event.model_json_schema()}


def encode(alert: Alert) -> bytes:
    """The event, with as many of the best hits as fit in MOST_BYTES."""
    event = Event(
        version=1,
        id=alert.id,
        kind=alert.kind,
        rule=alert.rule or None,
        provider=alert.provider or None,
        seen_at=alert.seen_at,
        already=alert.already,
        headline=text.headline(alert),
        text=text.body(alert),
        hit_count=len(alert.hits),
        hits=[],
        sections=sections.shown(alert),
    )
    room = MOST_BYTES - len(_json(event))
    for hit in (_hit(one, alert.page) for one in alert.hits):
        room -= len(_json(hit)) + 1
        if room < 0:
            break
        event.hits.append(hit)
    return _json(event)


def _json(model: BaseModel) -> bytes:
    return model.model_dump_json().encode()


def _hit(hit: Hit, page: str | None) -> EventHit:
    is_beaten_elsewhere = hit.rank and hit.rank.bounded and hit.rank.place == 1
    return EventHit(
        offer=_offer(hit, hit.offer),
        seen_at=hit.seen_at,
        old_price=_number(hit.old_price),
        your_old_price=_number(hit.paid.old_price) if hit.share() else None,
        old_price_per_gpu=None if hit.old_price is None else _number(hit.offer.per_gpu(hit.old_price)),
        drop=_number(hit.drop) if hit.old_price else None,
        since=hit.since,
        on_demand_price=_number(hit.on_demand),
        cheapest=None if is_beaten_elsewhere else _offer(hit, hit.cheapest),
        flapping=hit.flapping,
        rank=hit.rank and dict(hit.rank) | {"runner_up": _offer(hit, hit.rank.runner_up)},
        past=hit.past,
        saving=_number(hit.saving),
        interruption=hit.interruption and hit.interruption.band,
        interruption_as_of=hit.interruption and hit.interruption.as_of,
        launch_url=links.launch_url(hit.offer),
        page_url=links.page_url(page, hit.offer),
    )


def _offer(hit: Hit, offer: Offer | None) -> EventOffer | Offer | None:
    if offer is None or not (share := hit.share(offer)):
        return offer
    return EventOffer.model_validate(offer).model_copy(update={"your_price": _number(offer.price * (1 - share))})


def _number(value: Decimal | None) -> float | None:
    return None if value is None else round(float(value), 9)
