"""Spot preemption rates, from `advice.capacityHistory`: one call for each machine type and region."""

from __future__ import annotations

import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from decimal import Decimal
from statistics import mean
from urllib.parse import quote

from pydantic import BaseModel, Field

from gpuradar.offers.collection import EVERYWHERE
from gpuradar.offers.interruption import Interruption
from gpuradar.providers.context import Context
from gpuradar.providers.errors import NotTriedError, ProviderError, StatusError, advising
from gpuradar.providers.gcp.collector import account_of
from gpuradar.providers.gcp.machines import NAME
from gpuradar.providers.http import Http
from gpuradar.providers.replies import envelope
from gpuradar.providers.side import SideReading

MOST_CALLS = 600
WORKERS = 12
REFUSALS_BEFORE_GIVING_UP = 8  # with no success; fewer may be regions that are closed to the project

_ADVICE = {403: "grant compute.advice.capacityHistory, which roles/compute.viewer has"}
_BELOW = ((Decimal("0.05"), "<5%"), (Decimal("0.10"), "5-10%"), (Decimal("0.15"), "10-15%"))


class _Day(BaseModel):
    rate: Decimal | None = Field(default=None, alias="preemptionRate", ge=0, le=1)


class _History(BaseModel):
    days: list[_Day] = Field([], alias="preemptionHistory")


@dataclass
class _Advice:
    http: Http
    project: str
    headers: dict[str, str] = field(repr=False)
    answered: bool = False
    uncovered: StatusError | None = None  # the last answer that skipped a type
    refusals: list[StatusError] = field(default_factory=list)  # one for each region

    def bands(self, region: str, names: list[str]) -> list[Interruption]:
        rates = {name: self._rates(region, name) for name in names}
        return [Interruption(NAME, name, region, band_of(mean(days))) for name, days in rates.items() if days]

    def _rates(self, region: str, name: str) -> list[Decimal]:
        """Each day's rate. Empty where Google has none."""
        if len(self.refusals) >= REFUSALS_BEFORE_GIVING_UP and not self.answered:
            raise NotTriedError(str(self.refusals[0]))
        place = f"projects/{self.project}/regions/{quote(region, safe='')}"
        machine = {"machineType": name, "scheduling": {"provisioningModel": "SPOT"}}
        try:
            with advising(_ADVICE):
                reply = self.http.post(
                    f"https://compute.googleapis.com/compute/v1/{place}/advice/capacityHistory",
                    {"types": ["PREEMPTION"], "instanceProperties": machine},
                    self.headers,
                )
        except StatusError as error:
            if error.status in (400, 404):  # a type that it does not cover
                self.uncovered = error
                return []
            if error.status in (401, 403):
                self.refusals.append(error)
            raise
        days = envelope(_History, reply).days
        self.answered = True
        return [day.rate for day in days if day.rate is not None]


def interruptions(context: Context) -> SideReading[Interruption]:
    names: dict[str, set[str]] = defaultdict(set)
    for offer in context.previous:
        if offer.spot and offer.has_accelerator and not offer.variant:  # Google has no rates for an N1 with cards
            names[offer.region].add(offer.instance_name)
    reading: SideReading[Interruption] = SideReading()
    if not names:
        return reading
    account = account_of(context)
    advice = _Advice(context.http, account.project, account.authorization())
    calls, asked = 0, {}
    with ThreadPoolExecutor(WORKERS) as pool:
        for region in random.sample(sorted(names), len(names)):  # so that a limit starves no region for good
            calls += len(names[region])
            if calls <= MOST_CALLS:
                asked[region] = pool.submit(advice.bands, region, sorted(names[region]))
            else:
                reading.failures[region, EVERYWHERE] = f"not asked, to stay within {MOST_CALLS} calls"
    for region, outcome in sorted(asked.items()):
        try:
            reading.rows += outcome.result()
        except ProviderError as error:
            reading.failures[region, EVERYWHERE] = str(error)
    if not advice.answered and (refusal := next(iter(advice.refusals), advice.uncovered)):
        raise refusal
    return reading


def band_of(rate: Decimal) -> str:
    """The band of a rate from 0 to 1."""
    return next((band for limit, band in _BELOW if rate < limit), "15-20%" if rate <= Decimal("0.20") else ">20%")
