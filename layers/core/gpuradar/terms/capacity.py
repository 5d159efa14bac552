"""What a hyperscaler has told one account about getting a machine."""

from __future__ import annotations

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal, NamedTuple

CLOUDS = ("aws", "azure", "gcp")


class Score(NamedTuple):
    """How likely a spot request for `machines` is to be met."""

    provider: str
    instance_name: str
    region: str
    machines: int
    level: Literal["high", "medium", "low", "unknown"]
    text: str  # in the cloud's own terms: 9/10, High, 0.8
    read_at: datetime
    zone: str = ""

    @property
    def subject(self) -> tuple[object, ...]:
        """What it is about. A later fact with the same subject replaces it."""
        return "score", self.provider, self.instance_name, self.region, self.machines


class Block(NamedTuple):
    """Machines that are for sale for a fixed time."""

    provider: str
    instance_name: str
    region: str
    machines: int
    start: datetime
    end: datetime
    total: Decimal | None  # USD for all of it; None where the price is in the terms
    read_at: datetime
    zone: str = ""

    @property
    def subject(self) -> tuple[object, ...]:
        return "block", self.provider, self.instance_name, self.region, self.machines, self.zone, self.start, self.end

    @property
    def hours(self) -> Decimal:
        """Its own length, which is not what was asked for if it starts today."""
        return Decimal((self.end - self.start) // timedelta(minutes=1)) / 60


class Quota(NamedTuple):
    """How many of a machine the account may run."""

    provider: str
    instance_name: str
    region: str
    spot: bool
    machines: int
    text: str  # in the cloud's own terms: 96 vCPUs of P instances
    read_at: datetime

    @property
    def subject(self) -> tuple[object, ...]:
        return "quota", self.provider, self.instance_name, self.region, self.spot


Fact = Score | Block | Quota
