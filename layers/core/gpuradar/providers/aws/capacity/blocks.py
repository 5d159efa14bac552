"""The Capacity Blocks that are for sale in one region."""

from __future__ import annotations

from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field

from gpuradar.providers.aws.capacity.refusals import code_of
from gpuradar.providers.aws.signed import RefusalError, Signed
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.inquiry import DAY, Inquiry, whole_days
from gpuradar.terms.capacity import Block, NoBlock
from gpuradar.terms.outlook import Question

MOST_MACHINES = 64
MOST_DAYS, MOST_DAYS_SINGLY = 182, 14
MOST_PAGES = 5
PACE = timedelta(seconds=2)  # between calls in one region


class _Part(BaseModel):
    name: str | None = Field(None, alias="InstanceType")
    zone: str = Field("", alias="AvailabilityZone")  # a name, and no id
    start: AwareDatetime | None = Field(None, alias="StartDate")
    end: AwareDatetime | None = Field(None, alias="EndDate")
    fee: Decimal | None = Field(None, alias="UpfrontFee", ge=0, lt=10**12)  # for all machines and hours


class _Offering(_Part):
    machines: int | None = Field(None, alias="InstanceCount", gt=0)
    currency: str = Field("USD", alias="CurrencyCode")
    segments: list[_Part] = Field([], alias="CapacityBlockOfferingSegments")


def days_for(length: timedelta) -> int:
    """The shortest block that covers it: whole days up to 14, and then whole weeks."""
    days = whole_days(length)
    return days if days <= MOST_DAYS_SINGLY else -(-days // 7) * 7


def ask(context: Context, signed: Signed, inquiry: Inquiry, region: str, questions: list[Question]) -> None:
    """A refusal that would meet the next question too, such as the throttle's, ends the region's turn."""
    questions = [question for question in questions if "block" in question.ways]
    sold = _sold_in_blocks(signed, region, {one.offer.instance_name for one in questions}) if questions else set()

    @cache
    def offerings(name: str, machines: int, days: int, within: timedelta | None) -> list[_Offering]:
        request: dict[str, Any] = {"InstanceType": name, "InstanceCount": machines, "CapacityDurationHours": 24 * days}
        if within is not None:  # the latest end, and a block runs on until 11:30 UTC
            request["EndDateRange"] = context.now + within + (days + 1) * DAY
        found = []
        for _ in range(MOST_PAGES):
            for age in inquiry.calls.ages(f"block {region}"):
                context.http.sleep(max(0, (PACE - age).total_seconds()))
            inquiry.calls.note(f"block {region}")
            page = signed.call("ec2", region, "describe_capacity_block_offerings", **request)
            found += list(map(_Offering.model_validate, page.get("CapacityBlockOfferings", [])))
            if not page.get("NextToken"):
                break
            request["NextToken"] = page["NextToken"]
        return found

    for question in questions:
        name, days, blocks = question.offer.instance_name, days_for(question.length), []
        if not (why := _obstacle(question, days, sold)):
            try:
                found = offerings(name, question.machines, days, question.within)
                blocks = [block for offering in found if (block := _block(question, offering, context.now))]
            except RefusalError as error:
                if code_of(error) != "InvalidParameterValue":
                    raise
                with inquiry.trying("Capacity Blocks", region):
                    raise ProviderError(
                        f"{error}; it sells no {days}-day block of {question.machines} {name}"
                    ) from None
                continue
        inquiry.tell(question, *blocks)
        if not blocks:
            inquiry.tell(question, NoBlock(*question.about, why or "none for sale", context.now))


def _sold_in_blocks(signed: Signed, region: str, names: set[str]) -> set[str]:
    filters = [{"Name": "instance-type", "Values": sorted(names)}]
    items = signed.items("ec2", region, "describe_instance_types", "InstanceTypes", Filters=filters)
    return {item.get("InstanceType") for item in items if "capacity-block" in item.get("SupportedUsageClasses", ())}


def _obstacle(question: Question, days: int, sold: set[str]) -> str:
    if question.offer.instance_name not in sold:
        return "not sold in blocks"
    if question.machines > MOST_MACHINES:
        return f"at most {MOST_MACHINES} machines"
    return f"at most {MOST_DAYS} days" if days > MOST_DAYS else ""


def _block(question: Question, offering: _Offering, now: datetime) -> Block | None:
    """None for an offering of another type, or one that starts too late."""
    parts = offering.segments or [offering]
    if {part.name for part in (offering, *parts)} - {None, question.offer.instance_name}:
        return None
    start = offering.start or min(filter(None, (part.start for part in parts)), default=None)
    end = offering.end or max(filter(None, (part.end for part in parts)), default=None)
    if not (start and end and start + timedelta(minutes=1) <= end):
        raise ValueError("an offering has no start and end")
    if question.within is not None and start > now + question.within:
        return None
    fees = [part.fee for part in parts if part.fee]
    total = offering.fee or (sum(fees, Decimal()) if len(fees) == len(parts) else None)
    zone = " + ".join(dict.fromkeys(part.zone for part in parts if part.zone)) or offering.zone
    machines = offering.machines or question.machines
    return Block(*question.about, machines, start, end, total if offering.currency == "USD" else None, now, zone)
