"""Spot placement scores, within the day's ration of new requests."""

from __future__ import annotations

import re
from collections import defaultdict
from datetime import datetime
from functools import cache
from typing import Literal

from pydantic import BaseModel, Field

from gpuradar.providers.aws.capacity.refusals import code_of, with_remedy
from gpuradar.providers.aws.signed import RefusalError, Signed
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.inquiry import DAY, Calls, Inquiry, in_lists, short_digest
from gpuradar.terms.capacity import Score
from gpuradar.terms.outlook import Question

MOST_REGIONS = 10
NEW_PER_DAY = 10  # AWS's own limit is not published
HIGH, MEDIUM = 7, 4
# The regions that no account has to opt into.
_ALWAYS_ON = re.compile(
    r"us-.*|(ap-northeast|eu-west)-\d|ap-southeast-[12]|(ap-south|(ca|eu)-central|eu-north|sa-east)-1"
)


class _Scored(BaseModel):
    region: str = Field(alias="Region")
    zone: str = Field("", alias="AvailabilityZoneId")
    score: int = Field(alias="Score", ge=1, le=10)


def ask(signed: Signed, inquiry: Inquiry, now: datetime) -> None:
    # One type in each request, since a score is for all of a request's types together.
    groups: dict[tuple[str, str, int], dict[str, Question]] = defaultdict(dict)
    for one in inquiry.questions:
        if "spot" in one.ways:
            groups[one.entry, one.offer.instance_name, one.machines][one.offer.region] = one

    @cache
    def scored(name: str, machines: int, regions: tuple[str, ...]) -> list[_Scored]:
        return _request(signed, inquiry.calls, name, machines, regions)

    for (_, name, machines), questions in groups.items():
        for regions in in_lists(questions, MOST_REGIONS):
            with inquiry.trying("placement scores", *regions), with_remedy():
                best = {row.region: row for row in sorted(scored(name, machines, regions), key=lambda row: row.score)}
                for region in regions:
                    inquiry.tell(questions[region], _score(questions[region], best.get(region), now))


def _request(signed: Signed, calls: Calls, name: str, machines: int, regions: tuple[str, ...]) -> list[_Scored]:
    request = {
        "InstanceTypes": [name],
        "TargetCapacity": machines,
        "TargetCapacityUnitType": "units",
        "RegionNames": list(regions),
        "SingleAvailabilityZone": machines > 1,  # a job's machines have to be together
    }
    key = f"score {short_digest(request)}"
    if not calls.count(key, DAY):
        if calls.count("no new score", DAY) or calls.count("new score", DAY) >= NEW_PER_DAY:
            raise ProviderError("the day's new requests are used up; narrow the entries, or wait a day")
        calls.note("new score", keep=NEW_PER_DAY)
    calls.note(key)
    home = next((region for region in regions if _ALWAYS_ON.fullmatch(region)), regions[0])  # any scores all others
    try:
        rows = signed.items("ec2", home, "get_spot_placement_scores", "SpotPlacementScores", **request)
        return list(map(_Scored.model_validate, rows))
    except RefusalError as error:
        if code_of(error) == "MaxConfigLimitExceeded":
            calls.forget(key)
            calls.note("no new score")
        raise


def _score(question: Question, row: _Scored | None, now: datetime) -> Score:
    if row is None:
        return Score(*question.about, question.machines, "unknown", "not among the ten best", now)
    level: Literal["high", "medium", "low"] = (
        "high" if row.score >= HIGH else "medium" if row.score >= MEDIUM else "low"
    )
    doubt = "" if level == "high" else ", doubtful"  # AWS says that a request for one type always scores low
    return Score(*question.about, question.machines, level, f"{row.score}/10{doubt}", now, row.zone)
