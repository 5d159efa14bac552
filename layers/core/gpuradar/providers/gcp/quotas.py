"""A project's GPU quota: in the region for older cards, and in the Cloud Quotas API from the H100 on."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from pydantic import AliasPath, BaseModel, Field

from gpuradar.offers.accelerators import read_table
from gpuradar.providers.http import Reply
from gpuradar.providers.replies import value_at

BY_FAMILY, ALL_REGIONS = "GPUS-PER-GPU-FAMILY-per-project-region", "GPUS-ALL-REGIONS-per-project"

Usage = Mapping[str, tuple[float, float]]  # the limit and the usage, by metric


class Room(NamedTuple):
    gpus: float
    text: str


class _Metric(BaseModel):
    metric: str
    limit: float = Field(0, allow_inf_nan=False)
    usage: float = Field(0, allow_inf_nan=False)


class _Dimension(BaseModel):
    dimensions: dict[str, str] = {}
    value: int = Field(0, validation_alias=AliasPath("details", "value"))  # a string, and 0 is left out
    locations: list[str] = Field([], alias="applicableLocations")


@cache
def gpu_metrics() -> dict[str, str]:
    return {row["accelerator"]: row["metric"] for row in read_table("quota_metrics.csv", "gpuradar.providers.gcp")}


@cache
def _families() -> dict[str, dict[str, str]]:
    return {row["accelerator"]: row for row in read_table("quota_families.csv", "gpuradar.providers.gcp")}


def in_market(metric: str, usage: Usage, *, spot: bool) -> str:
    """Spot machines draw on the standard quota until the project has been granted a preemptible one."""
    own = f"PREEMPTIBLE_{metric}"
    return own if spot and usage.get(own, (0, 0))[0] else metric


class Quotas:
    """Each list is read once. `get` takes a URL and the permission that it needs."""

    def __init__(self, project: str, get: Callable[[str, str], Reply]) -> None:
        self._project, self._get = project, get
        self._usage, self._dimensions = cache(self._read_usage), cache(self._read_dimensions)

    def in_region(self, accelerator: str, region: str, *, spot: bool) -> Room | None:
        """None where no quota is known for the card."""
        if metric := gpu_metrics().get(accelerator):
            usage = self._usage(region)
            if (metric := in_market(metric, usage, spot=spot)) not in usage:
                return None
            limit, used = usage[metric]
            left = max(0, limit - used)
            return Room(math.inf, "no limit") if limit < 0 else Room(left, f"{left:,.0f} of {limit:,.0f} {metric} left")
        row = _families().get(accelerator)
        if row is None or (spot and not row["spot_id"]):
            return None
        name = f"{'spot ' * spot}{row['family']} GPUs"
        return self._limit(row["spot_id"] if spot else BY_FAMILY, name, region=region, gpu_family=row["family"])

    def in_all_regions(self) -> Room | None:
        return self._limit(ALL_REGIONS, "GPUs in all regions", region="global")

    def _limit(self, quota: str, name: str, **place: str) -> Room | None:
        """The limit of the most specific entry that applies. It has no usage."""
        applying = (
            one
            for one in self._dimensions(quota)
            if one.dimensions.items() <= place.items()
            and (not one.locations or {place["region"], "global"} & set(one.locations))
        )
        found = max(applying, key=lambda one: (len(one.dimensions), "region" in one.dimensions), default=None)
        if found is None:
            return None
        return (
            Room(math.inf, "no limit") if found.value < 0 else Room(found.value, f"a limit of {found.value:,} {name}")
        )

    def _read_usage(self, region: str) -> Usage:
        url = f"https://compute.googleapis.com/compute/v1/projects/{self._project}/regions/{region}"
        metrics = value_at(self._get(url, "compute.regions.get"), "quotas", kind=list[_Metric])
        return {one.metric: (one.limit, one.usage) for one in metrics}

    def _read_dimensions(self, quota: str) -> list[_Dimension]:
        service = f"projects/{self._project}/locations/global/services/compute.googleapis.com"
        reply = self._get(
            f"https://cloudquotas.googleapis.com/v1/{service}/quotaInfos/{quota}", "cloudquotas.quotas.get"
        )
        found: list[_Dimension] = value_at(reply, "dimensionsInfos", kind=list[_Dimension])
        return found
