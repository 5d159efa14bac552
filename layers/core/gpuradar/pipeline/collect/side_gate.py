"""Decides what of a side reading may replace the last good rows. Pure, so it does no I/O."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import product
from typing import Any

from gpuradar.catalog.side.format import SideRow, part_of
from gpuradar.offers.collection import EVERYWHERE
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.collect.cleaning import LONGEST_TEXT, PRICE_PLACES, PRICE_RANGE
from gpuradar.providers.plans import LEAST_SHARE, MOST_SHARE
from gpuradar.providers.side import SideReading
from gpuradar.terms.term import Term

WITHDRAWN_AFTER = timedelta(weeks=4)  # of a feed's absence, while others answer


@dataclass
class SideVerdict:
    rows: list[SideRow] = field(default_factory=list)
    kept: list[SideRow] = field(default_factory=list)  # of the last good ones
    failures: dict[tuple[str, str], str] = field(default_factory=dict)  # by region and purchase
    bad_rows: Counter[str] = field(default_factory=Counter)  # by reason


def judge(
    reading: SideReading[Any], last: Mapping[SideRow, datetime], offers: Sequence[Offer], now: datetime
) -> SideVerdict:
    """The rows to store, which are those of these offers' machines. `last` has the date of each last good row."""
    machines = {(offer.provider, offer.instance_name, offer.region) for offer in offers}
    # Our own prices, since a feed's copy of them may be of another date.
    on_demand = {(o.instance_name, o.region, o.variant): o.price for o in offers if not o.spot}
    verdict, good = SideVerdict(failures=dict(reading.failures)), dict[Hashable, SideRow]()
    for row in (row for row in reading.rows if row[:3] in machines):
        if isinstance(row, Term):
            if reason := _fault(row, on_demand.get((row.instance_name, row.region, row.variant))):
                verdict.bad_rows[reason] += 1
                continue
            row = _rounded(row)
        twin = good.setdefault(_identity(row), row)
        if isinstance(row, Term) and isinstance(twin, Term) and row.hourly > twin.hourly:
            good[_identity(row)] = row  # the dearer, as with offers
    verdict.rows = list(good.values())

    feed_of = reading.feed_of or _plan
    answered = set(map(feed_of, verdict.rows))
    for row, date in last.items():
        if row[:3] not in machines or _identity(row) in good:
            continue
        region, purchase = part_of(row)
        if any(part in reading.failures for part in product((region, EVERYWHERE), (purchase, EVERYWHERE))):
            verdict.kept.append(row)
        elif feed_of(row) not in answered and (not answered or now - date < WITHDRAWN_AFTER):
            verdict.kept.append(row)
            verdict.failures[region, purchase] = "a feed that had rows is missing, refused or empty"
    return verdict


def _fault(term: Term, on_demand: Decimal | None) -> str | None:
    if not (term.hourly.is_finite() and PRICE_RANGE[0] <= term.hourly <= PRICE_RANGE[1]):
        return "a price that is zero, negative or out of all range"
    if on_demand and not LEAST_SHARE <= term.hourly / on_demand <= MOST_SHARE:
        return f"a price under {LEAST_SHARE:.0%} or over {MOST_SHARE:.0%} of on demand"
    # With a margin, for an hourly price that was rounded.
    if not (term.hours >= 0 and term.upfront.is_finite() and 0 <= term.upfront <= term.hourly * term.hours + 1):
        return "a length or an upfront payment that cannot be"
    if len(text := term.plan + term.variant) > LONGEST_TEXT or not text.isprintable():
        return "a name that is too long or holds control characters"
    return None


def _rounded(term: Term) -> Term:
    return term._replace(hourly=round(term.hourly, PRICE_PLACES))


def _plan(row: SideRow) -> Hashable:
    return (*part_of(row), row.plan, row.hours) if isinstance(row, Term) else row.region


def _identity(row: SideRow) -> Hashable:
    """What a row is the figure of. Plans that differ only in how much is paid at the start are different plans."""
    if not isinstance(row, Term):
        return row[:3]
    paid = round(row.upfront / (row.hourly * row.hours), 1) if row.upfront else 0
    return row._replace(hourly=Decimal(0), upfront=Decimal(paid))
