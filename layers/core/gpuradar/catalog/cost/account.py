"""What the hyperscalers have told this account, matched to the options of a job."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

from gpuradar.catalog.capacity import read_entries
from gpuradar.catalog.source import Source
from gpuradar.offers.offer import Offer
from gpuradar.terms.capacity import (
    CLOUDS,
    STANDS_FOR,
    Block,
    BlockQuota,
    Finding,
    NoBlock,
    Offered,
    Quota,
    Score,
    place_of,
)
from gpuradar.terms.option import Option

Kind = TypeVar("Kind")


class Account:
    """The findings of all `capacity` entries up to `until`. Of two on one subject, the later holds."""

    def __init__(self, source: Source, until: datetime | None, now: datetime) -> None:
        found = (one for cloud in CLOUDS for some in read_entries(source, cloud).values() for one in some)
        recent = (one for one in found if now - one.read_at <= STANDS_FOR)
        known = sorted((one for one in recent if not until or one.read_at <= until), key=lambda one: one.read_at)
        self.blocks = list({one.subject: one for one in known if isinstance(one, Block)}.values())
        self._latest_first: dict[object, list[Finding]] = defaultdict(list)
        for one in reversed(known):
            self._latest_first[place_of(one)].append(one)

    def added_to(self, option: Option) -> Option:
        """The option with its score and quota, and withheld if its machine is not offered."""
        offered = next(iter(self._about(option.offer, Offered)), None)
        return option._replace(
            score=self._score(option) if option.offer.spot else None,
            quota=self._quota(option),
            is_withheld=offered is not None and not offered.offered and not option.block,
        )

    def refusals(self, offers: Iterable[Offer]) -> list[NoBlock]:
        """The answers that no block of these machines is for sale, where no other entry found one."""
        places = {place_of(offer): offer for offer in offers}.values()
        return [one for offer in places if not self._about(offer, Block) for one in self._about(offer, NoBlock)[:1]]

    def _score(self, option: Option) -> Score | None:
        """That for the nearest number of machines that is enough, or else for the most."""
        zone, needed = option.offer.zone, option.machines
        scores = (score for score in self._about(option.offer, Score) if not zone or score.zone in ("", zone))
        return min(scores, key=lambda score: (score.machines < needed, abs(score.machines - needed)), default=None)

    def _quota(self, option: Option) -> Quota | BlockQuota | None:
        if option.purchase == "capacity-block":
            return next(iter(self._about(option.offer, BlockQuota)), None)
        if option.purchase == "flex-start":  # which quota it draws on is not known
            return None
        return next((one for one in self._about(option.offer, Quota) if one.spot == option.offer.spot), None)

    def _about(self, offer: Offer, kind: type[Kind]) -> list[Kind]:
        return [one for one in self._latest_first.get(place_of(offer), ()) if isinstance(one, kind)]
