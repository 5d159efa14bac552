"""What the readers of terms and interruption rates have in common."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal

from gpuradar.offers.offer import Offer
from gpuradar.providers.errors import ProviderError
from gpuradar.terms.term import MONTH_HOURS, YEAR_HOURS

UNIT_HOURS = {"hour": 1, "day": 24, "week": 168, "month": MONTH_HOURS, "year": YEAR_HOURS}

LEAST_SHARE, MOST_SHARE = Decimal("0.1"), Decimal("1.5")  # of the on-demand price


def on_demand(offers: Iterable[Offer]) -> list[Offer]:
    """The accelerator offers that terms can belong to."""
    return [offer for offer in offers if offer.has_accelerator and not offer.spot]


def period_hours(count: Decimal, unit: str) -> int:
    """The hours in a period such as 3 `Years`. Raises ValueError if it is not one."""
    hours = count * UNIT_HOURS.get(unit.strip().lower().removesuffix("s"), 0)
    if not 1 <= hours <= 100 * YEAR_HOURS:
        raise ValueError("a term of unknown length")
    return round(hours)


def believable(hourly: Decimal, listed: Decimal) -> Decimal:
    """`hourly`, or a ValueError if it is so far from the on-demand price that its unit must be another."""
    if not LEAST_SHARE * listed <= hourly <= MOST_SHARE * listed:
        raise ValueError(f"a price under {LEAST_SHARE:.0%} or over {MOST_SHARE:.0%} of on demand")
    return hourly


def left_out(what: str, good: int, faults: list[str]) -> list[str]:
    """A warning about the rows that cannot be used. If most cannot, the format has changed: a ProviderError."""
    if len(faults) > good:
        raise ProviderError(f"{len(faults)} of {len(faults) + good} {what} cannot be used ({faults[0]})")
    return [f"{len(faults)} of {len(faults) + good} {what} are left out ({faults[0]})"] if faults else []
