"""How a hit's price compares, in words: with the market, with its own past and with on-demand."""

from __future__ import annotations

from datetime import timedelta
from decimal import Decimal

from gpuradar import wording
from gpuradar.alerts.alert import RECORD, Hit
from gpuradar.offers.offer import Offer, unit_price
from gpuradar.providers.registry import provider_title
from gpuradar.wording import money, percent

SHORT_RECORD = timedelta(hours=2)
FRESH_BAND = timedelta(days=2)
_BARS = "▁▂▃▄▅▆▇█"


def in_market(hit: Hit, *, sold_out: bool) -> str:
    """`Cheapest of 41; next is Azure at $1.31 (ND96, eastus)`, or only the cheapest offer where there is no rank."""
    offer, best, rank = hit.offer, hit.cheapest, hit.rank
    if best is None:
        return ""
    if rank is None or sold_out:
        if best.identity == offer.identity:
            return "" if sold_out else "The cheapest like offer on any cloud"
        return f"The cheapest like offer is {_rival(best, hit, ' per GPU')}"
    where = " where the rule looks" * rank.bounded
    if rank.place > 1:
        return f"{_ordinal(rank.place)} of {rank.of:,} by price{where}; the cheapest is {_rival(best, hit)}"
    if rank.runner_up is None:
        return f"The only like offer{where}"
    is_level = money(unit_price(rank.runner_up)) == money(unit_price(offer))
    lead = "Joint cheapest" if is_level else "Cheapest"
    return f"{lead} of {rank.of:,}{where}; next is {_rival(rank.runner_up, hit)}"


def in_past(hit: Hit) -> str:
    """`Its lowest price in 90 days (high $1.62)`. A shorter record is named as one."""
    past, offer = hit.past, hit.offer
    if past is None:
        return ""
    low, high, price = (money(offer.per_gpu(value) or value) for value in (past.low, past.high, offer.price))
    period = _period(hit.seen_at - past.since)
    if low == high == price:
        return f"Its price has not moved in {period}" if hit.seen_at - past.since >= SHORT_RECORD else ""
    if offer.price < past.low or price == low:
        return f"Its lowest price in {period} (high {high})"
    if offer.price > past.high or price == high:
        return f"Its highest price in {period} (low {low})"
    if past.cheaper_share is None or past.price != offer.price:  # a late message has a newer price than the share's
        return f"It cost {low} to {high} in {period}"
    return f"It was cheaper for {percent(past.cheaper_share)} of {period} (low {low}, high {high})"


def trend(hit: Hit) -> str:
    """Recent prices as a line of bar characters, since a webhook can upload no picture."""
    if len(set(hit.trend)) < 2:
        return ""
    low, high = min(hit.trend), max(hit.trend)
    return "Recent prices " + "".join(
        _BARS[round((price - low) / (high - low) * (len(_BARS) - 1))] for price in hit.trend
    )


def with_on_demand(hit: Hit) -> str:
    saving = hit.saving
    if saving is None or hit.on_demand is None:
        return ""
    relation = f"{percent(abs(saving))} {'below' if saving > 0 else 'above'}" if saving else "The same as"
    return f"{relation} on-demand ({'your price ' * bool(hit.on_demand_share)}{money(hit.on_demand)}/h)"


def band(name: str, age: timedelta) -> str:
    """An interruption band: `>20%`, or `>20% (9d old)`."""
    return wording.name(name) + (f" ({wording.span(age)} old)" if age > FRESH_BAND else "")


def off(share: Decimal) -> str:
    """A discount as it was written, since 7.5% is not 8%."""
    return f"{(share * 100).normalize():f}%"


def _rival(rival: Offer, hit: Hit, unit: str = "") -> str:
    """`Azure at $1.31 (ND96, eastus)`. The machine goes unnamed if it is the hit's."""
    offer, yours = hit.offer, "your price " * bool(hit.share(rival))
    is_same = rival.provider == offer.provider and wording.instance(rival) == wording.instance(offer)
    details = ", ".join(filter(None, ["" if is_same else wording.instance(rival), wording.place(rival)]))
    return f"{provider_title(rival.provider)} at {yours}{money(unit_price(rival))}{unit}" + f" ({details})" * bool(
        details
    )


def _ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{ending}"


def _period(length: timedelta) -> str:
    if length >= RECORD:
        return f"the last {RECORD.days} days"
    if length < SHORT_RECORD:
        return "a record of under 2 hours"
    hours = length // timedelta(hours=1)
    return f"the {length.days} days on record" if length.days >= 2 else f"the {hours} hours on record"
