"""Which changes in a new version are our own doing or the end of a glitch, and so must not alert."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from gpuradar.offers.offer import Offer
from gpuradar.offers.regions import in_scope
from gpuradar.pipeline.collect.gate import Verdict
from gpuradar.state.heads import Head

MOST_QUIET_BYTES = 80_000  # of offer keys in a version's item
MOST_GLITCH_BYTES = 10_000


def quiet_regions(head: Head, verdict: Verdict, previous: list[Offer], scope: tuple[str, ...] | None) -> list[str]:
    """Regions that we read for the first time or no longer ask for. One that the provider newly lists is news."""

    def is_first_look(region: str) -> bool:
        if region in head.regions:
            return head.regions[region].last_success is None
        return head.last_success is None or not in_scope(region, head.scope)

    dropped = {region for region in {offer.region for offer in previous} if not in_scope(region, scope)}
    return sorted(dropped | set(filter(is_first_look, verdict.accepted)))


def quiet_offers(verdict: Verdict, previous: list[Offer]) -> list[str]:
    """Keys of the offers whose change must not alert. Past the item's size limit, whole regions stand in for them."""
    return _within(MOST_QUIET_BYTES, verdict.quiet, (*previous, *verdict.offers))


def glitches(verdict: Verdict, previous: list[Offer]) -> list[str]:
    """Keys, or regions, of the offers whose last price was a glitch."""
    return _within(MOST_GLITCH_BYTES, verdict.glitches, previous)


def _within(room: int, wanted: set[str], offers: Iterable[Offer]) -> list[str]:
    keys: dict[str, set[str]] = defaultdict(set)
    for offer in offers if wanted else ():
        if offer.key in wanted:
            keys[offer.region].add(offer.key)
    quiet: list[str] = []
    for region in sorted(keys, key=lambda region: (len(keys[region]), region)):
        room -= sum(len(key.encode()) + 4 for key in keys[region])
        quiet += keys[region] if room >= 0 else [region]
    return sorted(quiet)
