"""One inquiry: the scores of all regions, and then each region's zones, blocks and quota."""

from __future__ import annotations

from collections import defaultdict
from contextlib import closing
from datetime import datetime
from functools import partial

from gpuradar.providers.aws.capacity import blocks, quotas, scores
from gpuradar.providers.aws.capacity.refusals import with_remedy
from gpuradar.providers.aws.ec2 import has_api
from gpuradar.providers.aws.signed import Signed
from gpuradar.providers.context import Context
from gpuradar.providers.inquiry import Inquiry
from gpuradar.terms.capacity import Offered
from gpuradar.terms.outlook import Question


def ask(context: Context, inquiry: Inquiry) -> None:
    inquiry.questions = [question for question in inquiry.questions if has_api(question.offer.region)]
    with closing(Signed(context.http, reuse=True)) as signed:
        with with_remedy():
            signed.require_credentials()
        scores.ask(signed, inquiry, context.now)
        inquiry.by_region(partial(_in_region, context, signed, inquiry))


def _in_region(context: Context, signed: Signed, inquiry: Inquiry, region: str, questions: list[Question]) -> None:
    with inquiry.trying("zones", region), with_remedy():
        _zones(signed, inquiry, region, questions, context.now)
    quotas.ask(signed, inquiry, region, questions, context.now)
    with inquiry.trying("Capacity Blocks", region), with_remedy():
        blocks.ask(context, signed, inquiry, region, questions)


def _zones(signed: Signed, inquiry: Inquiry, region: str, questions: list[Question], now: datetime) -> None:
    """Tell where each machine is offered, by zone id as the scores do: a zone's name differs between accounts."""
    zones = defaultdict(set)
    filters = [{"Name": "instance-type", "Values": sorted({one.offer.instance_name for one in questions})}]
    asked = {"LocationType": "availability-zone-id", "Filters": filters}
    for item in signed.items("ec2", region, "describe_instance_type_offerings", "InstanceTypeOfferings", **asked):
        zones[item.get("InstanceType")].add(item.get("Location", ""))
    for question in questions:
        found = sorted(zones[question.offer.instance_name])
        inquiry.tell(question, Offered(*question.about, bool(found), f"in {', '.join(found) or 'no zone'}", now))
