"""Which regions to ask for. Retail Prices has no call that lists them."""

from __future__ import annotations

import re
from datetime import timedelta

from gpuradar.clock import stamp
from gpuradar.providers.azure import retail, sizes
from gpuradar.providers.context import Context

DISCOVERY_INTERVAL = timedelta(days=1)
# Sizes that nearly every region sells, so that their rows, a page or two, name the regions.
_COMMON_SIZES = "(armSkuName eq 'Standard_D2s_v5' or armSkuName eq 'Standard_D2s_v6')"
# Sovereign clouds and carriers' edge zones are priced too, but closed to an ordinary subscription.
_PUBLIC_REGION = re.compile(r"(?!usgov|usdod|china|att|sgx|global)[a-z][a-z0-9]{2,39}")


def known(context: Context) -> set[str]:
    bundled = {row["name"] for row in sizes.rows_of("regions.csv")}
    named = {region.lower() for region in context.regions or () if not _is_pattern(region)}
    return bundled | named | {offer.region for offer in context.previous} | set(context.cache.get("regions", ()))


def discover(context: Context) -> set[str]:
    """The public regions that Azure prices today; none if it was asked lately, or if none could be wanted."""
    if context.regions is not None and not any(map(_is_pattern, context.regions)):
        return set()
    asked_lately = stamp(context.now - DISCOVERY_INTERVAL) < context.cache.get("regions_at", "") <= stamp(context.now)
    if asked_lately or context.http.deadline.passed():
        return set()
    names = (row.get("armRegionName") for row in retail.rows(context.http, _COMMON_SIZES) if isinstance(row, dict))
    found = {name for name in names if isinstance(name, str) and _PUBLIC_REGION.fullmatch(name)}
    context.cache.update(regions=sorted(found), regions_at=stamp(context.now))
    return found


def _is_pattern(region: str) -> bool:
    return any(mark in region for mark in "*?[")
