"""Reads outages.yaml: the time that nobody pays for."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from gpuradar.errors import InputError
from gpuradar.inputs.documents import read_yaml
from gpuradar.inputs.spelling import fold, quoted
from gpuradar.inputs.values import moment

_Time = Annotated[datetime, BeforeValidator(lambda value: moment(value))]


class Timeframe(BaseModel):
    start: _Time = Field(alias="from")
    until: _Time
    affected_services: Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.until <= self.start:
            raise InputError("`until` has to be after `from`.")
        return self


class _Outage(BaseModel):
    timeframes: list[Timeframe]


@dataclass
class Downtime:
    periods: list[tuple[int, int]] = field(default_factory=list)  # epoch seconds, in order, with no overlap
    warnings: list[str] = field(default_factory=list)

    def billable(self, start: int, end: int) -> int:
        """The seconds between two times that are in no outage."""
        return end - start - sum(max(0, min(end, until) - max(start, since)) for since, until in self.periods)


def read_outages(path: str | os.PathLike[str]) -> list[Timeframe]:
    document = read_yaml(path)
    if not document.data:  # nothing but comments
        return []
    return [frame for outage in document.validate(list[_Outage]) for frame in outage.timeframes]


def downtime(frames: list[Timeframe], services: Collection[str], start: datetime, end: datetime) -> Downtime:
    """The outages of any of the services, within the report."""
    wanted, found, others = set(map(fold, services)), Downtime(), set()
    for frame in sorted(frames, key=lambda frame: frame.start):
        since, until = int(max(frame.start, start).timestamp()), int(min(frame.until, end).timestamp())
        if since >= until:
            continue
        if wanted.isdisjoint(map(fold, frame.affected_services)):
            others.update(frame.affected_services)
        elif found.periods and since <= found.periods[-1][1]:
            found.periods[-1] = (found.periods[-1][0], max(until, found.periods[-1][1]))
        else:
            found.periods.append((since, until))
    if others and not any(fold(name) in wanted for frame in frames for name in frame.affected_services):
        ours, theirs = (", ".join(map(quoted, sorted(names))) for names in (services, others))
        found.warnings.append(
            f"no outage names {ours}, so those of {theirs} were not deducted. "
            "If one of these is this cluster, give it as --service."
        )
    return found
