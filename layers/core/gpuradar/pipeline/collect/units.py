"""The gate's check on units: finds the prices per GPU that are far from what clouds ask for the card. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from gpuradar.offers.accelerators import model, read_table
from gpuradar.offers.offer import Offer
from gpuradar.wording import counted, first_few, money

LARGE_CLOUDS = frozenset({"aws", "azure", "gcp", "oci"})
MARKETPLACES = frozenset({"vastai", "tensordock"})  # each host names its own price

# How far beyond the usual range a price is still believed.
BELOW, BELOW_ON_MARKETPLACE, BELOW_FOR_SPOT = 2.5, 5, 20
BELOW_AT_ONE_CARDS_PRICE = 2  # for a large machine whose whole price is usual for one of its cards
ABOVE, ABOVE_LARGEST = 2, 3
SPOT_DISCOUNT = 5  # a usual spot price is down to this many times below the cheapest on demand
DRIFT = 1.8  # a published price that moves by less has not changed its unit, however old the table is
UNIT_LEAP = 50  # a minute is 60 times less, a rupee about 90, a cent 100, and a month 730 times more
FEWEST_TELLING_GPUS = 4  # a real price may halve or double
MATCHES_WITHIN = 1.1
PRICES_NAMED = 3


class Usual(NamedTuple):
    low: float
    high: float
    large: float


_OTHER_MODEL = Usual(0.02, 3, 5)  # those that the table leaves out are small or old
_NEW_MODEL = Usual(0.02, 40, 40)


def misfits(offers: Sequence[Offer], stored: Iterable[Offer], trusted: Sequence[str] = ()) -> list[Offer]:
    """The offers whose price seems to be in another unit. `trusted` are patterns of cards and machines that pass."""
    counted_offers = [offer for offer in offers if offer.gpu_count]
    last = {offer.identity: offer for offer in stored if offer.gpu_count}
    singles = {_kind(offer): offer for offer in (*last.values(), *counted_offers) if offer.gpu_count == 1}
    return [
        offer
        for offer in counted_offers
        if _is_misfit(offer, last.get(offer.identity), singles.get(_kind(offer))) and not _is_trusted(offer, trusted)
    ]


def describe(held: Iterable[Offer]) -> str:
    """A sentence on the prices that are held back, and how to let them through."""
    offers = sorted(held, key=lambda offer: offer.identity)
    examples = [
        f"{o.instance_name} at {money(o.price_per_gpu or o.price)} per {o.gpu_name}{' spot' if o.spot else ''}"
        for o in {offer.instance_name: offer for offer in offers}.values()
    ]
    return (
        f"{counted(len(offers), 'price')} held back as far from what other clouds ask, so perhaps in the wrong unit: "
        f"{first_few(examples, PRICES_NAMED)}. To publish one, name its GPU or machine in "
        f"providers.{offers[0].provider}.trusted_prices"
    )


def _is_usual(offer: Offer) -> bool:
    usual = _usual(offer)
    low = usual.low / SPOT_DISCOUNT if offer.spot else usual.low
    return low <= _per_gpu(offer) <= (usual.large if _may_be_dear(offer) else usual.high)


def _is_misfit(offer: Offer, last: Offer | None, single: Offer | None) -> bool:
    """Whether the price is beyond belief, or is a unit's factor from its last or from that of one such card."""
    count, usual = offer.gpu_count or 0, _usual(offer)
    if last and _apart(offer, last) < DRIFT:
        return False
    # A leap from an unusual price to a usual one is the end of a mistake, and so is one with a corrected count.
    if last and _has_leapt(offer, last) and not (_is_usual(offer) and (not _is_usual(last) or last.gpu_count != count)):
        return True
    if _is_usual(offer):
        return False
    if single and count > 1 and _is_usual(single) and _is_off_by_count(offer, single) and not _may_be_dear(offer):
        return True
    below = BELOW_FOR_SPOT if offer.spot else BELOW_ON_MARKETPLACE if _is_market(offer) else BELOW
    if below == BELOW and count >= FEWEST_TELLING_GPUS and usual.low <= offer.price <= usual.high:
        below = BELOW_AT_ONE_CARDS_PRICE
    ceiling = usual.large * ABOVE_LARGEST if _may_be_dear(offer) else usual.high * ABOVE
    return not usual.low / below <= _per_gpu(offer) <= ceiling


def _has_leapt(offer: Offer, last: Offer) -> bool:
    if _apart(offer, last) >= UNIT_LEAP:
        return True
    is_volatile = (offer.spot or _is_market(offer)) and _is_usual(offer)  # it may hit any factor by chance
    return (offer.gpu_count or 0) >= FEWEST_TELLING_GPUS and _is_off_by_count(offer, last) and not is_volatile


def _is_off_by_count(offer: Offer, other: Offer) -> bool:
    return 1 / MATCHES_WITHIN <= _apart(offer, other) / (offer.gpu_count or 1) <= MATCHES_WITHIN


def _apart(offer: Offer, other: Offer) -> float:
    """How many times the dearer card costs the cheaper."""
    ratio = _per_gpu(offer) / _per_gpu(other)
    return max(ratio, 1 / ratio)


def _per_gpu(offer: Offer) -> float:
    return float(offer.price) / (offer.gpu_count or 1)


def _kind(offer: Offer) -> tuple[object, ...]:
    return offer.gpu_name, offer.gpu_memory, offer.spot, offer.variant


def _is_market(offer: Offer) -> bool:
    return offer.provider in MARKETPLACES


def _may_be_dear(offer: Offer) -> bool:
    # A reseller's variant names the cloud that runs the machine.
    return _is_market(offer) or not LARGE_CLOUDS.isdisjoint((offer.provider, *re.findall(r"\w+", offer.variant)))


def _is_trusted(offer: Offer, patterns: Sequence[str]) -> bool:
    names = (offer.instance_name.lower(), (offer.gpu_name or "").lower())
    return any(name == word or fnmatchcase(name, word) for word in map(str.lower, patterns) for name in names)


def _usual(offer: Offer) -> Usual:
    name = offer.gpu_name or ""
    if name in usual_prices():
        return usual_prices()[name]
    known = model(name)
    return _OTHER_MODEL if known and known.memories else _NEW_MODEL


@cache
def usual_prices() -> Mapping[str, Usual]:
    """The usual range of one card's price on demand, by model."""
    return {
        name: Usual(*(float(row[column]) for column in Usual._fields))
        for row in read_table("usual_prices.csv")
        for name in row["models"].split()
    }
