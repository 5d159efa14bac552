"""The watch's reading of Azure: the watched sizes in every region, in a page or two."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from gpuradar.offers.collection import Collection
from gpuradar.providers.azure import prices, retail
from gpuradar.providers.context import Context

NAMES_IN_A_FILTER = 12  # so that a URL stays short


def glance(context: Context) -> Collection:
    names, regions = sorted({o.instance_name for o in context.watched}), sorted({o.region for o in context.watched})
    where = f" and {retail.any_of('armRegionName', regions)}" if len(regions) <= 3 else ""
    rows: dict[str, list[Any]] = defaultdict(list)
    for start in range(0, len(names), NAMES_IN_A_FILTER):
        some = retail.any_of("armSkuName", names[start : start + NAMES_IN_A_FILTER])
        for row in retail.rows(context.http, some + where):
            rows[str(row.get("armRegionName")).lower() if isinstance(row, dict) else ""].append(row)
    return Collection({region: prices.read(rows[region], region, context.now) for region in regions})
