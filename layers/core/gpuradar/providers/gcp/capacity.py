"""What Google tells a project about getting a machine: capacity advice, calendar mode and quota."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, Literal

from pydantic import AliasPath, AwareDatetime, BaseModel, Field

from gpuradar.clock import SKEW, stamp
from gpuradar.offers.offer import Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, StatusError
from gpuradar.providers.gcp.quotas import Quotas
from gpuradar.providers.gcp.tables import gpu_machines
from gpuradar.providers.http import Reply
from gpuradar.providers.inquiry import DAY, Inquiry, whole_days
from gpuradar.providers.replies import envelope
from gpuradar.terms.capacity import Block, NoBlock, Offered, Quota, Score
from gpuradar.terms.outlook import Question

HIGH, MEDIUM = 0.7, 0.4
MOST_MACHINES, MOST_DAYS = 80, 90  # in calendar mode
SOONEST, LATEST = timedelta(hours=87) + SKEW, timedelta(days=60) - SKEW  # of its start, by Google's clock too
NO_LIMIT = 10**6

_IN_CALENDAR = re.compile(r"a[34]-[a-z]+-8g")
_ATTACHED = re.compile(r"(\d+)x-(.+)")


class _Advised(BaseModel):
    obtainability: float | None = Field(None, validation_alias=AliasPath("scores", "obtainability"), ge=0, le=1)
    zone: str = Field("", validation_alias=AliasPath("shards", 0, "zone"))


class _Advice(BaseModel):
    recommendations: list[_Advised] = []


class _Elsewhere(BaseModel):
    status: str = ""


class _Slot(BaseModel):
    location: str = ""
    start: AwareDatetime | None = Field(None, alias="startTime")
    end: AwareDatetime | None = Field(None, alias="endTime")
    others: dict[str, _Elsewhere] = Field({}, alias="otherLocations")


class _Slots(BaseModel):
    slots: dict[str, _Slot] = Field({}, alias="recommendationsPerSpec")


class _Calendar(BaseModel):
    recommendations: list[_Slots] = []


def ask(context: Context, inquiry: Inquiry) -> None:
    inquiry.by_region(_Project(context, inquiry).ask)


class _Project:
    """The requests are JSON of our own, since the SDK's types take seconds to import."""

    def __init__(self, context: Context, inquiry: Inquiry) -> None:
        try:
            from gpuradar.providers.gcp.clients import connect
        except ImportError:
            raise ProviderError('GCP needs Google\'s SDKs: pip install ".[gcp]"') from None
        account = connect(context.http, context.secrets, default=context.default_credentials)
        self._http, self._now, self._inquiry = context.http, context.now, inquiry
        self._project, self._headers = account.project, account.authorization()
        self._quotas = Quotas(account.project, self._get)

    def ask(self, region: str, questions: list[Question]) -> None:
        for question in questions:  # the offers are the project's own listing
            self._inquiry.tell(question, Offered(*question.about, True, "listed for the project", self._now))
        for subject, way, ask in (("capacity advice", "spot", self._score), ("calendar mode", "block", self._blocks)):
            with self._inquiry.trying(subject, region):
                for question in questions:
                    if way in question.ways:
                        ask(question)
        for question in questions:
            for way in {"spot", "on-demand"}.intersection(question.ways):
                with self._inquiry.trying("quota", region):
                    self._quota(question, spot=way == "spot")

    def _score(self, question: Question) -> None:
        offer, advised = question.offer, []
        selection: dict[str, Any] = {"machineTypes": [offer.instance_name]}
        if cards := _ATTACHED.fullmatch(offer.variant):
            selection["guestAccelerators"] = [{"acceleratorType": cards[2], "acceleratorCount": int(cards[1])}]
        body = {
            "instanceProperties": {"scheduling": {"provisioningModel": "SPOT"}},
            "instanceFlexibilityPolicy": {"instanceSelections": {"wanted": selection}},
            "distributionPolicy": {"targetShape": "ANY_SINGLE_ZONE"},
            "size": question.machines,
        }
        if offer.gpu_vendor != "google" and (reply := self._advice("capacity", question, body)):  # no TPUs
            advised = [one for one in envelope(_Advice, reply).recommendations if one.obtainability is not None]
        score = Score(*question.about, question.machines, "unknown", "not scored", self._now)
        if best := max(advised, key=lambda one: one.obtainability or 0, default=None):
            share = best.obtainability or 0
            level: Literal["high", "medium", "low"] = (
                "high" if share >= HIGH else "medium" if share >= MEDIUM else "low"
            )
            score = score._replace(level=level, text=f"{share:.3g}", zone=best.zone.rpartition("/")[2])
        self._inquiry.tell(question, score)

    def _blocks(self, question: Question) -> None:
        days, latest = whole_days(question.length), min(LATEST, question.within or LATEST)
        if why := _obstacle(question, days, latest):
            self._inquiry.tell(question, NoBlock(*question.about, why, self._now))
            return
        machines = {"machineType": question.offer.instance_name, "instanceCount": str(question.machines)}
        times = {
            "startTimeNotEarlierThan": stamp(self._now + SOONEST),
            "startTimeNotLaterThan": stamp(self._now + latest),
            **dict.fromkeys(("minDuration", "maxDuration"), f"{(days * DAY).total_seconds():.0f}s"),
        }
        spec = {
            "deploymentType": "DENSE",
            "targetResources": {"specificSkuResources": machines},
            "timeRangeSpec": times,
        }
        reply = self._advice("calendarMode", question, {"futureResourcesSpecs": {"wanted": spec}})
        advised = envelope(_Calendar, reply).recommendations if reply else []
        slots = [slot for one in advised for slot in one.slots.values()]
        blocks = [
            Block(*question.about, question.machines, one.start, one.end, None, self._now, one.location.split("/")[-1])
            for one in slots
            if one.location and one.start and one.end and one.end - one.start >= timedelta(minutes=1)
        ]
        self._inquiry.tell(question, *blocks)
        if slots and not blocks:
            statuses = sorted({other.status for slot in slots for other in slot.others.values()} - {""})
            why = ", ".join(statuses).lower().replace("_", " ") or "none for sale"
            self._inquiry.tell(question, NoBlock(*question.about, why, self._now))

    def _quota(self, question: Question, *, spot: bool) -> None:
        offer = question.offer
        if not offer.gpu_count or not (room := self._quotas.in_region(_accelerator(offer), offer.region, spot=spot)):
            return
        with self._inquiry.trying("the quota for all regions", offer.region):
            room = min(filter(None, [room, self._quotas.in_all_regions()]), key=lambda one: one.gpus)
        machines = int(min(room.gpus / math.ceil(offer.gpu_count), NO_LIMIT))
        self._inquiry.tell(question, Quota(*question.about, spot, machines, room.text, self._now))

    def _advice(self, method: str, question: Question, body: object) -> Reply | None:
        """None where Google has no advice for the machine."""
        project = f"https://compute.googleapis.com/compute/v1/projects/{self._project}"
        with _needing(f"compute.advice.{method}"):
            try:
                return self._http.post(
                    f"{project}/regions/{question.offer.region}/advice/{method}", body, self._headers
                )
            except StatusError as error:
                if error.status not in (400, 404):
                    raise
        return None

    def _get(self, url: str, permission: str) -> Reply:
        with _needing(permission):
            return self._http.get(url, headers=self._headers)


def _obstacle(question: Question, days: int, latest: timedelta) -> str:
    if not _IN_CALENDAR.fullmatch(question.offer.instance_name):
        return "not sold in blocks"
    if question.machines > MOST_MACHINES:
        return f"at most {MOST_MACHINES} machines"
    if days > MOST_DAYS:
        return f"at most {MOST_DAYS} days"
    return "none starts within 87 hours" if latest < SOONEST else ""


def _accelerator(offer: Offer) -> str:
    if cards := _ATTACHED.fullmatch(offer.variant):
        return cards[2]
    return machine.accelerator if (machine := gpu_machines().get(offer.instance_name)) else ""


@contextmanager
def _needing(permission: str) -> Iterator[None]:
    """Give a refusal its remedy, and leave out its address, which differs by region."""
    try:
        yield
    except StatusError as error:
        api = f"{permission.partition('.')[0]}.googleapis.com"
        remedies = {403: f"; enable {api}, and grant {permission}", 429: "; it is asked again at its next turn"}
        raise ProviderError(f"{api} answered HTTP {error.status}{remedies.get(error.status, '')}") from None
