"""GCP's sustained-use discount: the more of a month a machine runs, the less its later hours cost."""

from __future__ import annotations

from decimal import Decimal

from gpuradar.terms.term import MONTH_HOURS

PLAN = "sustained-use"

_QUARTER = Decimal(MONTH_HOURS) / 4
_RATES = (Decimal(1), Decimal("0.8"), Decimal("0.6"), Decimal("0.4"))  # of list price, by quarter of a month


def sustained_cost(hourly: Decimal, used: Decimal | int, span: Decimal | int = 0) -> Decimal:
    """The cost of `used` hours at the list price `hourly`, spread evenly over `span` hours or else in one run.

    The discount starts again each month. Months are 730 hours, and the first begins with the job.
    """
    if not used:
        return Decimal(0)
    span = Decimal(max(span, used))
    months, rest = divmod(span, MONTH_HOURS)
    return hourly * (months * _billed(MONTH_HOURS * used / span) + _billed(rest * used / span))


def _billed(used: Decimal) -> Decimal:
    """The hours at list price that one month's use comes to."""
    quarters = (min(max(used - number * _QUARTER, Decimal(0)), _QUARTER) for number in range(len(_RATES)))
    return sum((rate * hours for rate, hours in zip(_RATES, quarters, strict=True)), Decimal(0))
