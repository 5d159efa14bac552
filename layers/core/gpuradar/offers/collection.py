"""What a collector hands to the gate."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from gpuradar.offers.offer import Offer

# The scope of a reply that covers every region at once.
EVERYWHERE = "*"
# The region of a machine that has a price but has never had stock, where only stock names a place.
UNKNOWN_REGION = "unknown"


@dataclass
class Reading:
    """All that one region offers. Prices need no checking here: the gate leaves out and counts the bad ones."""

    offers: list[Offer] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # one reason for each row that could not be read
    memo: dict[str, Any] = field(default_factory=dict)  # JSON for the next collection, kept if the gate accepts this

    def add(self, part: Reading) -> None:
        self.offers += part.offers
        self.unreadable += part.unreadable


@dataclass(frozen=True)
class Failure:
    reason: str
    tried: bool = True  # False if the collection ended before this region's turn
    unreachable: bool = False


@dataclass
class Collection:
    """A provider's regions: read, failed or skipped. One that is none of these is taken to be no longer listed."""

    readings: dict[str, Reading] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    skipped: set[str] = field(default_factory=set)  # listed, but read recently enough
    quiet: set[str] = field(default_factory=set)  # keys of offers that come or go because of what we asked for
    omitted: set[str] = field(default_factory=set)  # keys of offers that are judged with the rest, but not stored
    warnings: list[str] = field(default_factory=list)  # for the user; nothing failed

    @classmethod
    def of(cls, offers: Iterable[Offer]) -> Collection:
        """The collection of a glance that has read all that it was asked about."""
        return cls.whole(Reading(list(offers)))

    @classmethod
    def whole(cls, reading: Reading, *warnings: str) -> Collection:
        """The collection from one reply that covers every region, so that a region with no rows has not failed."""
        return cls({EVERYWHERE: reading}, warnings=list(warnings))
