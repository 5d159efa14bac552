"""A `capacity` entry: what to ask the hyperscalers about."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from gpuradar.alerts.match import CHANGING, Match
from gpuradar.alerts.rules import Duration
from gpuradar.inputs import values
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer, cheapest_first
from gpuradar.terms.capacity import CLOUDS, place_of
from gpuradar.terms.outlook import Question, Way

MOST_ENTRIES = 20
MOST_MACHINES = 10_000
MOST_PLACES = 60  # of one entry on one cloud, so that all are asked within a minute or so
SHORTEST_INTERVAL = timedelta(minutes=15)


def _machines(value: object) -> int:
    count = values.number(value)
    if not 1 <= count <= MOST_MACHINES or count % 1:
        raise ValueError(f"expected a whole number of machines, from 1 to {MOST_MACHINES:,}")
    return int(count)


def _length(value: object) -> timedelta:
    """A duration, or months and years as `cost --for` reads them."""
    return timedelta(hours=float(values.hours(value))) if re.search("(?i)mo|y", str(value)) else values.duration(value)


class CapacityEntry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    name: Annotated[str, Field(min_length=1, max_length=100)]
    match: Match
    machines: Annotated[int, BeforeValidator(_machines)] = 1
    length: Annotated[Duration, BeforeValidator(_length)] = Field(timedelta(days=1), alias="for")  # of a block
    within: Duration | None = None  # the longest wait for a block's start
    every: Duration = timedelta(hours=1)

    @model_validator(mode="after")
    def _can_be_asked(self) -> Self:
        if not self.match.given():
            raise ValueError("`match` has to say which machines to ask about, such as `h100:8 us`")
        if not any(map(self.wanted.covers, CLOUDS)):
            raise ValueError("only aws, azure and gcp tell their capacity; for other clouds, use an in_stock rule")
        if self.length < timedelta(hours=1):
            raise ValueError("`for` is the job's length, at least 1h, such as 21d; m means minutes")
        if self.within is not None and self.within < timedelta(hours=1):
            raise ValueError("`within` is the longest wait for a block, at least 1h, such as 7d")
        if self.every < SHORTEST_INTERVAL:
            raise ValueError("the shortest `every` is 15m, since the clouds ration these calls")
        return self

    @cached_property
    def wanted(self) -> Filter:
        """Without limits on price and stock, so that the requests stay the same from one hour to the next."""
        return self.match.filter(without={*CHANGING, "spot"})

    @cached_property
    def fingerprint(self) -> str:
        """A digest of what it asks, whatever it is called and however often."""
        asked = self.model_dump_json(exclude={"name", "every"}, exclude_none=True)
        return hashlib.sha256(asked.encode()).hexdigest()[:16]

    def covers(self, provider: str) -> bool:
        return provider in CLOUDS and self.wanted.covers(provider)

    def questions(self, offers: Iterable[Offer]) -> list[Question]:
        """One for each accelerator machine and region that it matches among one cloud's offers, by name."""
        places = defaultdict(list)
        for offer in self.wanted.select(offers):
            if offer.has_accelerator:
                places[place_of(offer)].append(offer)
        found = (self._question(sorted(places[place], key=cheapest_first)) for place in sorted(places))
        return [question for question in found if question.ways]

    def settings(self) -> dict[str, object]:
        """The entry as gpuradar.yaml would write it."""
        return self.model_dump(mode="json", exclude_none=True, by_alias=True)

    def _question(self, offers: list[Offer]) -> Question:
        spot, markets = self.match.spot, {offer.spot for offer in offers}
        ways: dict[Way, bool] = {
            "spot": spot is not False and True in markets,
            "on-demand": not spot and False in markets,
            "block": not spot and offers[0].provider != "azure",
        }
        asked = tuple(way for way, is_asked in ways.items() if is_asked)
        return Question(self.name, tuple(offers), self.machines, self.length, self.within, asked)
