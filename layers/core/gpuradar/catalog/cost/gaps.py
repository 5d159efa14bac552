"""Sentences on what an estimate leaves out, and on what it does not know."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from gpuradar import wording
from gpuradar.catalog.descriptions import subject
from gpuradar.catalog.layout import INTERRUPTIONS, TERMS
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer
from gpuradar.providers.registry import PROVIDERS, provider_title
from gpuradar.terms.capacity import CLOUDS, Block, NoBlock
from gpuradar.terms.option import Option, length
from gpuradar.terms.term import Term

if TYPE_CHECKING:
    from gpuradar.catalog.reader import Catalog

MARKETPLACES = frozenset({"vastai", "tensordock"})
CAPPED, CAPPED_FROM = frozenset({"vultr", "linode"}), 650  # their monthly price is that of some 670 hours
OLD_TERMS = timedelta(days=8)  # a weekly reading was missed
OLD_PRICES = timedelta(days=2)
OLD_FACTS = timedelta(days=1)
NAMED = 3

_BY_THE_HOUR = {"on-demand", "spot"}
_EXPECTED = {"aws": ("reserved", "savings-plan"), "azure": ("reserved", "savings-plan"), "gcp": ("committed",)}


def none_left(
    listed: Sequence[Offer], found: Sequence[Option], own: Mapping[str, Any], ways: Collection[str]
) -> Iterator[str]:
    """Why there is no option, where some offers pass the filters on machine and place."""
    bought = [option for option in found if option.purchase in ways]
    if bought:
        lowest = min(option.price_per_gpu for option in bought)
        hint = f" The lowest price is {wording.money(lowest)} per GPU-hour." if own.keys() - {"availability"} else ""
        yield f"None of the {wording.counted(len(bought), 'option')} is {subject(own)}.{hint}"
    elif found:
        yield f"No option is {' or '.join(sorted(ways))}. There is {', '.join(sorted({o.purchase for o in found}))}."
        if "capacity-block" in ways and any(option.provider == "aws" for option in found):
            yield "AWS lists blocks only to an account that asks, with a `capacity` entry in the configuration."
    elif listed:
        yield "Only slices of a card match, and a job takes whole cards."


def left_out(
    unfit: Iterable[tuple[Term, str]], misfits: Sequence[tuple[Block, str]], ways: Collection[str]
) -> Iterator[str]:
    """The terms and blocks that the job does not fit, each of which comes with the reason."""
    for provider, name, why in sorted({(t.provider, _name(t), why) for t, why in unfit if t.purchase in ways}):
        yield f"{provider_title(provider)}'s {name} is left out: {why}."
    for block, why in misfits[:NAMED]:
        what = f"{block.machines} x {wording.name(block.instance_name)} in {wording.name(block.zone or block.region)}"
        yield f"A block of {what}, for {length(block.hours)} from {wording.moment(block.start)}, is left out: {why}."
    if len(misfits) > NAMED:
        yield f"The job does not fit another {wording.counted(len(misfits) - NAMED, 'block')}."


def no_blocks(refusals: Sequence[NoBlock]) -> Iterator[str]:
    places = [f"{one.instance_name} in {one.region} ({one.text})" for one in refusals]
    if places:
        yield f"Your `capacity` entries found no block of {wording.first_few(list(map(wording.name, places)), NAMED)}."


def unknown(
    catalog: Catalog, offers: Sequence[Offer], options: Sequence[Option], ways: Collection[str], now: datetime
) -> Iterator[str]:
    if not _BY_THE_HOUR.issuperset(ways):
        yield from _terms(catalog, [offer for offer in offers if not offer.spot], ways, now)
    yield from _old_prices(options, now)
    yield from _stock(options, now)
    yield from _bands(catalog, [option for option in options if option.offer.spot], now)


def capped(options: Sequence[Option]) -> Iterator[str]:
    if names := sorted({o.provider for o in options if o.provider in CAPPED and o.hours > CAPPED_FROM}):
        yield f"Totals on {_titles(names)} count every hour, and may be too high: some plans cap a month's bill."


def not_collected(catalog: Catalog, wanted: Filter) -> Iterator[str]:
    if absent := [name for name in PROVIDERS if wanted.covers(name) and name not in catalog.providers]:
        yield f"Not in this catalog: {_titles(absent)}."


def _terms(catalog: Catalog, offers: list[Offer], ways: Collection[str], now: datetime) -> Iterator[str]:
    dates = {name: catalog.side.as_of(name, TERMS) for name in sorted({offer.provider for offer in offers})}
    if unread := [name for name, date in dates.items() if date is None and name in PROVIDERS and PROVIDERS[name].terms]:
        yield f"The terms of {_titles(unread)} have not been read, so commitments there are not listed."
    for name, date in dates.items():
        terms = [term for offer in offers if offer.provider == name for term in catalog.side.terms_of(offer)]
        oldest = min(map(catalog.side.date_of, terms), default=date)
        if oldest and now - oldest > OLD_TERMS:
            yield f"The terms of {provider_title(name)} are {wording.span(now - oldest)} old, and may have changed."
        absent = [way for way in _EXPECTED.get(name, ()) if way in ways and all(t.purchase != way for t in terms)]
        if date and absent:
            yield f"No {' or '.join(absent)} price is known for these machines on {provider_title(name)}."


def _old_prices(options: Sequence[Option], now: datetime) -> Iterator[str]:
    ages = sorted((now - o.as_of, o.provider) for o in options if o.as_of and o.purchase in _BY_THE_HOUR)
    for name, age in {name: age for age, name in ages if age > OLD_PRICES}.items():
        yield f"The prices of {provider_title(name)} are up to {wording.span(age)} old."


def _stock(options: Sequence[Option], now: datetime) -> Iterator[str]:
    heard = {o.provider for o in options if o.availability != "unknown" or (o.score and o.score.level != "unknown")}
    if silent := sorted({option.provider for option in options} - heard):
        can_ask = set(silent) & set(CLOUDS) - {option.provider for option in options if option.quota or option.score}
        advice = " A `capacity` entry in the configuration asks for scores, blocks and quota." if can_ask else ""
        yield f"No stock signal from {_titles(silent)}: a price does not mean that the machines can be had.{advice}"
    if gone := Counter(option.provider for option in options if option.availability == "unavailable"):
        yield f"Sold out, or not offered to you: {wording.counted(gone.total(), 'option')} on {_titles(sorted(gone))}."
    if any(o.availability == "available" and o.machines > 1 and not o.block for o in options):
        yield "In stock means that one machine is: these clouds do not say how many they have."
    if hosts := sorted({o.provider for o in options if o.provider in MARKETPLACES and o.machines > 1}):
        yield f"A price on {_titles(hosts)} is one host's, so further machines may cost more."
    short = {o.quota: o.machines for o in options if o.quota and o.is_over_quota}
    for quota, machines in list(short.items())[:NAMED]:
        what = f"{quota.way} {wording.name(quota.instance_name)}"
        where, has = f"{provider_title(quota.provider)} {wording.name(quota.region)}", wording.name(quota.text)
        yield f"Your quota in {where} allows {quota.machines} of the {machines} {what} that the job needs ({has})."
    if len(short) > NAMED:
        yield f"Another {wording.counted(len(short) - NAMED, 'quota')} would be too small."
    read = [fact.read_at for o in options for fact in (o.score, o.block) if fact]
    if read and now - min(read) > OLD_FACTS:
        yield f"Scores and blocks are up to {wording.span(now - min(read))} old, and may no longer hold."


def _bands(catalog: Catalog, spot: list[Option], now: datetime) -> Iterator[str]:
    banded = sorted({option.provider for option in spot if option.interruption})
    dates = [(name, date) for name in banded if (date := catalog.side.as_of(name, INTERRUPTIONS))]
    if dates:
        ages = ", ".join(f"{provider_title(name)}'s are {wording.span(now - date)} old" for name, date in dates)
        yield f"Interruption bands are each cloud's own, and do not compare across clouds: {ages}."
    if without := sorted({option.provider for option in spot} - set(banded)):
        yield f"No interruption band is known for these spot machines on {_titles(without)}."


def _name(term: Term) -> str:
    return f"{wording.name(term.plan)} {term.purchase}".strip()


def _titles(providers: Iterable[str]) -> str:
    return ", ".join(map(provider_title, providers))
