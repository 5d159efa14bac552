"""The account's vCPU quotas in one region, as machines. They are limits: what is running is not taken off."""

from __future__ import annotations

import re
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import AliasPath, BaseModel, Field

from gpuradar.offers.accelerators import read_table
from gpuradar.providers.aws.capacity.refusals import code_of, with_remedy
from gpuradar.providers.aws.signed import RefusalError, Signed
from gpuradar.providers.inquiry import Inquiry
from gpuradar.terms.capacity import BlockQuota, Quota
from gpuradar.terms.outlook import Question, Way

P5_SPOT = "L-C4BD4855"  # where the spot quota of P instances is named for P4 and earlier


class _Limit(BaseModel):
    vcpus: float = Field(validation_alias=AliasPath("Quota", "Value"), ge=0, allow_inf_nan=False)
    name: str = Field("", validation_alias=AliasPath("Quota", "QuotaName"))


def ask(signed: Signed, inquiry: Inquiry, region: str, questions: list[Question], now: datetime) -> None:
    @cache
    def limit(code: str) -> _Limit | None:
        for operation in ("get_service_quota", "get_aws_default_service_quota"):
            try:
                reply: Any = signed.call("service-quotas", region, operation, ServiceCode="ec2", QuotaCode=code)
                return _Limit.model_validate(reply)
            except RefusalError as error:
                if code_of(error) != "NoSuchResource":
                    raise
        return None

    with inquiry.trying("quota", region), with_remedy():
        for question, way in [(one, way) for one in questions for way in one.ways]:
            name, cpu = question.offer.instance_name, question.offer.cpu
            family = _family_of(name, way)
            found = limit(code) if cpu and (code := code_for(name, way)) else None
            if found and way == "spot" and name.startswith("p5") and "P4" in found.name and "P5" not in found.name:
                family, found = "p5", limit(P5_SPOT)
            if found and cpu:
                machines, text = int(found.vcpus // cpu), f"a limit of {found.vcpus:,.0f} {family.upper()} vCPUs"
                if way == "block":
                    inquiry.tell(question, BlockQuota(*question.about, machines, text, now))
                else:
                    inquiry.tell(question, Quota(*question.about, way == "spot", machines, text, now))


def code_for(name: str, way: Way) -> str | None:
    return _codes().get((way, _family_of(name, way)))


def _family_of(name: str, way: Way) -> str:
    """`p` for a p5en.48xlarge, but `p5en` for its blocks."""
    return re.split(r"\." if way == "block" else r"\d", name)[0]


@cache
def _codes() -> dict[tuple[str, str], str]:
    rows = read_table("quota_codes.csv", "gpuradar.providers.aws")
    ways = ((row["purchase"].removeprefix("capacity-"), row) for row in rows)
    return {(way, family): row["code"] for way, row in ways for family in row["families"].split()}
