"""What a hyperscaler has told one account about getting a machine."""

from __future__ import annotations

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal, NamedTuple

from gpuradar.offers.offer import Offer

CLOUDS = ("aws", "azure", "gcp")
STANDS_FOR = timedelta(days=7)  # an older fact was left behind by an entry that is gone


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
    variant: str = ""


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
    variant: str = ""

    @property
    def subject(self) -> tuple[object, ...]:
        """What it is about. A later block with the same subject replaces it."""
        return *place_of(self), self.machines, self.zone, self.start, self.end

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
    variant: str = ""

    @property
    def way(self) -> str:
        return "spot" if self.spot else "on-demand"


class BlockQuota(NamedTuple):
    """How many of a machine the account may hold in blocks, which have a quota of their own."""

    provider: str
    instance_name: str
    region: str
    machines: int
    text: str
    read_at: datetime
    variant: str = ""

    @property
    def way(self) -> str:
        return "block"


class NoBlock(NamedTuple):
    """The answer that no block is for sale. With neither this nor a Block, that is unknown."""

    provider: str
    instance_name: str
    region: str
    text: str  # why
    read_at: datetime
    variant: str = ""


class Offered(NamedTuple):
    """Whether the cloud offers the machine to this account in the region at all."""

    provider: str
    instance_name: str
    region: str
    offered: bool
    text: str
    read_at: datetime
    variant: str = ""


Finding = Score | Block | Quota | BlockQuota | NoBlock | Offered


def place_of(one: Finding | Offer) -> tuple[str, str, str, str]:
    """The machine and the region."""
    return one.provider, one.instance_name, one.region, one.variant
