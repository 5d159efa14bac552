"""The gate: decides what of a collection may replace the last good offers. Pure, so it does no I/O."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Any

from pydantic import BaseModel

from gpuradar.alerts.alert import StoredOffer
from gpuradar.offers.collection import EVERYWHERE, UNKNOWN_REGION, Collection, Failure, Reading
from gpuradar.offers.offer import Offer, bears_out, is_wild
from gpuradar.offers.regions import in_scope
from gpuradar.pipeline.collect import units
from gpuradar.pipeline.collect.cleaning import clean
from gpuradar.pipeline.collect.named_gpus import gpu_warnings

SUSPECT_FALL = Decimal("0.8")
CONFIRMS_WITHIN = Decimal("0.2")  # spot prices drift, so the second reading need not be equal
LARGE_LOSS = Fraction(1, 5)
MANY_BAD_ROWS = Fraction(1, 10)
FEW_BAD_ROWS = 2  # never "many", however small the reply


class Doubted(BaseModel):
    """A price, and the run that put it aside."""

    run: str
    price: Decimal
    native_price: Decimal | None


class Doubts(BaseModel):
    """What one collection saw and the next has to confirm, by offer key."""

    misses: dict[str, str] = {}  # the run that first missed it
    falls: dict[str, Doubted] = {}  # the low price, which is held back
    rises: dict[str, Doubted] = {}  # the price before a wild one, which is published meanwhile
    held: dict[str, StoredOffer] = {}  # as reported, with a price that seems to be in another unit
    told: list[str] = []  # the models among those that a health notice has named

    def as_reported(self, offers: Iterable[Offer]) -> list[Offer]:
        """The offers as the provider last gave them, for a collector that repeats an unchanged feed."""
        if not self.misses and not self.falls and not self.held:
            return list(offers)
        return [
            offer._replace(price=fall.price, native_price=fall.native_price)
            if (fall := self.falls.get(offer.key))
            else offer
            for offer in offers
            if offer.key not in self.misses and offer.key not in self.held
        ] + list(self.held.values())


@dataclass
class Verdict:
    offers: list[Offer] = field(default_factory=list)
    doubts: Doubts = field(default_factory=Doubts)
    accepted: set[str] = field(default_factory=set)  # regions
    failures: dict[str, Failure] = field(default_factory=dict)  # by region, or EVERYWHERE
    quiet: set[str] = field(default_factory=set)  # the Collection's: if missing, they leave at once, as no loss
    glitches: set[str] = field(default_factory=set)  # keys of offers whose last price was wild, and did not last
    memos: dict[str, dict[str, Any]] = field(default_factory=dict)
    bad_rows: Counter[str] = field(default_factory=Counter)  # by reason
    conflicts: int = 0
    notices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # the gate's own, and then the collector's


def judge(
    previous: Sequence[Offer],
    doubts: Doubts,
    collection: Collection,
    run: str,
    regions: Sequence[str] | None = None,
    trusted: Sequence[str] = (),
) -> Verdict:
    """The offers to store. Those outside the configured `regions` leave with the first good reply, as no loss.

    `trusted` names the cards and machines whose prices skip the check on units.
    """
    wanted = None if regions is None else [*regions, UNKNOWN_REGION]
    before = _by_region(offer for offer in previous if in_scope(offer.region, wanted))
    verdict = Verdict(failures=dict(collection.failures), quiet=set(collection.quiet))
    read: dict[str, list[Offer]] = {}
    for scope, reading in collection.readings.items():
        had_offers = bool(before) if scope == EVERYWHERE else scope in before
        offers = _admit(scope, reading, had_offers, verdict)
        if offers is not None:
            read |= _by_region(offers) if scope == EVERYWHERE else {scope: offers}
    read = {region: offers for region, offers in read.items() if in_scope(region, wanted)}
    read = {region: offers for region, offers in read.items() if region not in verdict.failures}
    if {*read, *before} == {UNKNOWN_REGION} and any(offer.region != UNKNOWN_REGION for offer in previous):
        read = {}  # placeholders alone do not show that the patterns match anything
    if any(read.values()) and EVERYWHERE not in verdict.failures:
        # The reply was good, so a region that it no longer lists has lost its offers.
        read |= {region: [] for region in before.keys() - read.keys() - verdict.failures.keys() - collection.skipped}
    elif not any(read.values()) and not collection.skipped & before.keys():
        before = _by_region(previous)  # a misspelt pattern must not empty the catalog
        if not verdict.failures:
            where = f" in the configured regions ({', '.join(regions)})" if regions else ""
            verdict.failures[EVERYWHERE] = Failure(f"the reply held no offers{where}")
            read = {}

    if UNKNOWN_REGION in read and UNKNOWN_REGION in before:
        before[UNKNOWN_REGION] = _still_unplaced(before[UNKNOWN_REGION], read)
    misfits = units.misfits([offer for offers in read.values() for offer in offers], previous, trusted)
    misfits = [offer for offer in misfits if offer.key not in collection.omitted]
    awaited = collection.skipped | verdict.failures.keys()
    unread = {o.region for o in doubts.held.values() if awaited & {o.region, EVERYWHERE} and in_scope(o.region, wanted)}
    _hold(misfits, doubts, unread - read.keys(), verdict)
    gone: list[Offer] = []
    for region in sorted(before.keys() | read.keys()):
        if region in read:
            gone += _merge(before.get(region, []), read[region], doubts, run, verdict)
        else:
            _keep(before[region], doubts, verdict)
    if collection.omitted:
        verdict.offers = [offer for offer in verdict.offers if offer.key not in collection.omitted]
    verdict.accepted = set(read)
    verdict.notices = _losses(gone, verdict.offers, sum(map(len, before.values())))
    verdict.warnings = [*gpu_warnings(verdict.offers, previous, collection.warnings), *collection.warnings]
    if verdict.doubts.held:
        _report_held(misfits, doubts, verdict)
    return verdict


def _hold(misfits: list[Offer], doubts: Doubts, unread: Container[str], verdict: Verdict) -> None:
    """Note the prices that are held back: those just read, and the earlier ones of the regions that were not."""
    earlier = {key: offer for key, offer in doubts.held.items() if offer.region in unread}
    verdict.doubts.held = earlier | {offer.key: offer for offer in misfits}


def _report_held(misfits: list[Offer], doubts: Doubts, verdict: Verdict) -> None:
    """Warn of the held prices, and give one notice for each model. One wild reading of a known offer gets none."""
    held, listed = verdict.doubts.held.values(), {offer.identity for offer in verdict.offers}
    verdict.warnings.insert(0, units.describe(held))
    lasting = {str(o.gpu_name) for o in misfits if o.key in doubts.held or o.identity not in listed}
    verdict.doubts.told = sorted(lasting | ({str(offer.gpu_name) for offer in held} & set(doubts.told)))
    if lasting.difference(doubts.told):
        verdict.notices.append(f"{units.describe(held)}.")


def _by_region(offers: Iterable[Offer]) -> dict[str, list[Offer]]:
    groups = defaultdict(list)
    for offer in offers:
        groups[offer.region].append(offer)
    return dict(groups)


def _admit(scope: str, reading: Reading, had_offers: bool, verdict: Verdict) -> list[Offer] | None:
    offers, bad, conflicts = clean(reading, scope)
    verdict.bad_rows += bad
    verdict.conflicts += conflicts
    rows = len(reading.offers) + len(reading.unreadable)
    if bad.total() > FEW_BAD_ROWS and bad.total() > MANY_BAD_ROWS * rows:
        verdict.failures[scope] = Failure(f"{bad.total()} of {rows} rows are bad ({bad.most_common(1)[0][0]})")
    elif had_offers and not offers:
        verdict.failures[scope] = Failure("the reply was empty where there were offers")
    else:
        verdict.memos[scope] = reading.memo
        return offers
    return None


def _still_unplaced(placeholders: list[Offer], read: dict[str, list[Offer]]) -> list[Offer]:
    """The placeholders to keep. One whose machine is now listed in a real region goes at once, as no loss."""
    placed = {o.instance_name for region, offers in read.items() if region != UNKNOWN_REGION for o in offers}
    kept = {offer.identity for offer in read[UNKNOWN_REGION]}
    return [offer for offer in placeholders if offer.identity in kept or offer.instance_name not in placed]


def _keep(offers: list[Offer], doubts: Doubts, verdict: Verdict) -> None:
    verdict.offers += offers
    for key in (offer.key for offer in offers) if doubts.misses or doubts.falls or doubts.rises else ():
        if key in doubts.misses:
            verdict.doubts.misses[key] = doubts.misses[key]
        if key in doubts.falls:
            verdict.doubts.falls[key] = doubts.falls[key]
        if key in doubts.rises:
            verdict.doubts.rises[key] = doubts.rises[key]


def _merge(before: list[Offer], read: list[Offer], doubts: Doubts, run: str, verdict: Verdict) -> list[Offer]:
    """Add one region's offers to the verdict, and return those that have gone for good."""
    old = {offer.identity: offer for offer in before}
    for offer in read:
        last = old.pop(offer.identity, None)
        if verdict.doubts.held and offer.key in verdict.doubts.held:
            _keep([last._replace(availability=offer.availability)] if last else [], doubts, verdict)
            verdict.doubts.misses.pop(offer.key, None)
            continue
        if doubts.held and not last and offer.key in doubts.held:
            verdict.quiet.add(offer.key)  # it was on offer all along
        comparable = last and last.currency == offer.currency
        verdict.offers.append(_priced(last, offer, doubts, run, verdict) if last and comparable else offer)

    # A regional price and its zonal ones replace each other at once, or one drop would alert twice.
    listed = {(o.instance_name, o.spot, o.variant, bool(o.zone)) for o in read} if old else set()
    gone = []
    for offer in old.values():
        machine = (offer.instance_name, offer.spot, offer.variant)
        if (*machine, not offer.zone) in listed and (*machine, bool(offer.zone)) not in listed:
            continue
        if offer.key in verdict.quiet:
            continue
        if doubts.misses.get(offer.key, run) == run:
            verdict.doubts.misses[offer.key] = run
            verdict.offers.append(offer._replace(availability="unknown"))
            if offer.key in doubts.rises:
                verdict.doubts.rises[offer.key] = doubts.rises[offer.key]
        else:
            gone.append(offer)
            verdict.glitches |= {offer.key} & doubts.rises.keys()
    return gone


def _priced(last: Offer, offer: Offer, doubts: Doubts, run: str, verdict: Verdict) -> Offer:
    """The offer to store: with its last price, if it has fallen too far to be believed yet."""
    rise = doubts.rises.get(offer.key) if doubts.rises else None
    if rise and (rise.run == run or not bears_out(offer.billed_price, last.billed_price)):
        verdict.glitches.add(offer.key)
        last = last._replace(price=rise.price, native_price=rise.native_price)
    if is_wild(offer.billed_price, last.billed_price):
        verdict.doubts.rises[offer.key] = Doubted(run=run, price=last.price, native_price=last.native_price)
    is_suspect = offer.billed_price < last.billed_price * (1 - SUSPECT_FALL)
    if is_suspect and not _confirms(doubts.falls.get(offer.key), offer, run):
        verdict.doubts.falls[offer.key] = Doubted(run=run, price=offer.price, native_price=offer.native_price)
        return offer._replace(price=last.price, native_price=last.native_price)
    return offer


def _confirms(fall: Doubted | None, offer: Offer, run: str) -> bool:
    if fall is None or fall.run == run:
        return False
    return abs(offer.billed_price / (fall.native_price or fall.price) - 1) <= CONFIRMS_WITHIN


def _losses(gone: list[Offer], kept: list[Offer], before: int) -> list[str]:
    notices = []
    models = {offer.gpu_name for offer in gone if offer.gpu_name}
    if models and (lost := sorted(models - {offer.gpu_name for offer in kept})):
        notices.append(f"No longer listed anywhere: {', '.join(lost)}.")
    if gone and len(gone) >= LARGE_LOSS * before:
        notices.append(f"{len(gone):,} of {before:,} offers have gone.")
    return notices
