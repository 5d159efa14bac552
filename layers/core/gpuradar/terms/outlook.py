"""What a `capacity` entry asks about one machine in one region, and how that stands. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from typing import Literal, NamedTuple

from gpuradar.offers.offer import Offer
from gpuradar.terms.capacity import Block, BlockQuota, Finding, NoBlock, Offered, Quota, Score, place_of

Way = Literal["spot", "on-demand", "block"]


class Question(NamedTuple):
    entry: str
    offers: tuple[Offer, ...]  # of one machine in one region, cheapest first
    machines: int
    length: timedelta  # of a block
    within: timedelta | None  # the longest wait for one
    ways: tuple[Way, ...]

    @property
    def offer(self) -> Offer:
        return self.offers[0]

    @property
    def about(self) -> tuple[str, str, str]:
        """The first fields of a finding."""
        return self.offer.provider, self.offer.instance_name, self.offer.region


class Outlook(NamedTuple):
    """A question with its findings. Offered, obtainable and within quota are apart, and None is unknown."""

    question: Question
    findings: list[Finding]

    @property
    def offered(self) -> bool | None:
        return next((one.offered for one in self.findings if isinstance(one, Offered)), None)

    @property
    def score(self) -> Score | None:
        return next((one for one in self.findings if isinstance(one, Score)), None)

    @property
    def blocks(self) -> list[Block]:
        """Those with enough machines, earliest first."""
        found = (one for one in self.findings if isinstance(one, Block) and one.machines >= self.question.machines)
        return sorted(found, key=lambda block: (block.start, block.total or 0))

    def obtainable(self, way: Way) -> bool | None:
        """No cloud tells of on-demand machines."""
        if way == "spot" and self.score and self.score.level != "unknown":
            return self.score.level == "high"
        if way == "block" and any(isinstance(one, Block | NoBlock) for one in self.findings):
            return bool(self.blocks)
        return None

    def quota(self, way: Way) -> Quota | BlockQuota | None:
        return next((one for one in self.findings if isinstance(one, Quota | BlockQuota) and one.way == way), None)

    def within_quota(self, way: Way) -> bool | None:
        return quota.machines >= self.question.machines if (quota := self.quota(way)) else None


def outlooks(questions: Iterable[Question], findings: Iterable[Finding]) -> list[Outlook]:
    """Each of one entry's questions, with the findings of its place."""
    by_place = defaultdict(list)
    for finding in findings:
        by_place[place_of(finding)].append(finding)
    return [Outlook(question, by_place[place_of(question.offer)]) for question in questions]
