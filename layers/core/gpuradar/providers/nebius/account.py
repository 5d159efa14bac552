"""What a service account can read: on-demand prices in each region where it has a project, and stock."""

from __future__ import annotations

from collections import defaultdict
from decimal import Decimal
from typing import Any

from pydantic import AliasPath, Field

from gpuradar.offers.collection import Reading
from gpuradar.offers.offer import Availability, Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, StatusError, advising
from gpuradar.providers.nebius.api import API, Message, listed
from gpuradar.providers.nebius.login import log_in
from gpuradar.providers.nebius.machines import Resources, instance_name, machine
from gpuradar.providers.replies import Parsed, envelope, read_rows, readable

Stock = dict[tuple[str, str, bool], Availability]  # by instance name, region and whether it is spot

_IN_STOCK = ("_HIGH", "_MEDIUM", "_LOW")
_BEST_FIRST: tuple[Availability, ...] = ("available", "unknown", "unavailable")


class _Resource(Message):
    id: str = Field(validation_alias=AliasPath("metadata", "id"))


class _Project(_Resource):
    region: str = Field(validation_alias=AliasPath("spec", "region"))
    state: str = Field("ACTIVE", validation_alias=AliasPath("status", "projectState"))


class _Preset(Message):
    name: str
    resources: Resources = Resources()


class _Platform(Message):
    name: str = Field(validation_alias=AliasPath("metadata", "name"))
    gpu_memory: float | None = Field(None, validation_alias=AliasPath("spec", "gpuMemoryGigabytes"))
    presets: list[_Preset] = Field([], validation_alias=AliasPath("spec", "presets"))


class _Cost(Message):
    cost: Decimal = Field(validation_alias=AliasPath("general", "total", "cost"))
    unit: str = Field("hour", pattern="(?i)^hour$", validation_alias=AliasPath("aggregationUnit", "unit"))


class _Estimate(Message):
    resource_costs: list[_Cost] = Field(min_length=1, max_length=1)
    currency: str = Field("usd", pattern="(?i)^usd$")


class _Supply(Message):
    available: int = 0  # clipped by the tenant's quota
    limit: int = 0
    availability_level: str = ""
    data_state: str = "DATA_STATE_FRESH"

    @property
    def availability(self) -> Availability:
        if not self.data_state.endswith("FRESH"):
            return "unknown"
        if self.available > 0:
            return "available"
        if self.availability_level.endswith("_LOW") and self.limit > 0:  # the quota has room, and yet none can be had
            return "unavailable"
        return "available" if self.availability_level.endswith(_IN_STOCK) else "unknown"


class _Advice(Message):
    region: str = Field(validation_alias=AliasPath("spec", "region"))
    platform: str = Field(validation_alias=AliasPath("spec", "computeInstance", "platform"))
    preset: str = Field(validation_alias=AliasPath("spec", "computeInstance", "preset", "name"))
    on_demand: _Supply = Field(_Supply(), validation_alias=AliasPath("status", "onDemand"))
    spot: _Supply = Field(_Supply(), validation_alias=AliasPath("status", "preemptible"))


class Account:
    def __init__(self, context: Context) -> None:
        self._http, self._headers = context.http, log_in(context)
        self._tenants = [tenant.id for tenant in self._all(_Resource, "/iam/v2/tenants")]

    def projects(self) -> dict[str, str]:
        """One project's id for each region."""
        found = (project for tenant in self._tenants for project in self._all(_Project, "/iam/v2/projects", tenant))
        return {project.region: project.id for project in found if project.state.endswith("ACTIVE")}

    def on_demand(self, region: str, project: str) -> Reading:
        def offers_of(platform: _Platform) -> list[Offer]:
            offers = []
            for preset in platform.presets:
                if platform.name.startswith("gpu-") or preset.resources.gpu_count:
                    offer = machine(platform.name, preset.name, region, preset.resources, platform.gpu_memory)
                    if price := self._estimate(project, platform.name, preset.name):  # 0 if sold by contract only
                        offers.append(offer._replace(price=price))
            return offers

        reading = read_rows(self._listed("/compute/v1/platforms", project), _Platform, offers_of)
        if reading.unreadable and not reading.offers:
            raise ProviderError(f"no platform could be read ({reading.unreadable[0]})")
        return reading

    def stock(self) -> Stock:
        """A machine is listed once for each InfiniBand fabric, and is in stock if any has it."""
        said = defaultdict(list)
        for tenant in self._tenants:
            for row in self._all(_Advice, "/capacity/v1/resource-advice", tenant):
                for spot, supply in ((False, row.on_demand), (True, row.spot)):
                    said[instance_name(row.platform, row.preset), row.region, spot].append(supply.availability)
        return {key: min(states, key=_BEST_FIRST.index) for key, states in said.items()}

    def _estimate(self, project: str, platform: str, preset: str) -> Decimal:
        instance = {
            "@type": "type.googleapis.com/nebius.compute.v1.CreateInstanceRequest",
            "metadata": {"parentId": project, "name": "estimate"},
            "spec": {"resources": {"platform": platform, "preset": preset}},
        }
        body = {
            "resourceSpecs": [{"spec": instance}],
            "filterAggregationUnit": {"filterAggregationUnitValues": ["FILTER_AGGREGATION_UNIT_HOUR"]},
        }
        try:
            reply = self._http.post(f"{API}/billing/v1/calculator/estimate-batch", body, self._headers)
        except StatusError as error:
            if error.status == 400:  # this platform's fault, which must not cost the region
                raise ValueError(f"{platform} has no estimate: {error}") from None
            raise
        return envelope(_Estimate, reply).resource_costs[0].cost

    def _listed(self, path: str, parent: str | None) -> list[Any]:
        with advising({403: "put the service account in the tenant's viewers group"}):
            return listed(self._http, path, {"parentId": parent} if parent else {}, self._headers)

    def _all(self, shape: type[Parsed], path: str, parent: str | None = None) -> list[Parsed]:
        rows, faults = readable(self._listed(path, parent), shape.model_validate)
        if not rows:
            raise ProviderError(f"{path} answered in an unknown shape ({faults[0]})")
        return rows
