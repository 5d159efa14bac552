"""An invoice and its parts."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from gpuradar.invoice.units import Charge
from gpuradar.invoice.usage import OtherResource, Segment


class Line(NamedTuple):
    """A project's use of one service unit in one month. `rate` and `cost` are None where there is no rate."""

    month: str
    project: str
    su_type: str
    su_hours: int
    rate: Decimal | None
    cost: Decimal | None


class PodRow(NamedTuple):
    segment: Segment  # clipped to the month
    seconds: int  # net of outages
    charge: Charge


class Gap(NamedTuple):
    """Usage that nobody was charged for, and why."""

    month: str
    project: str
    su_type: str
    gpu_type: str | None
    gpu_resource: str | None
    pods: int
    su_hours: Decimal
    gpu_hours: Decimal
    would_cost: Decimal | None
    reason: str


class GpuUse(NamedTuple):
    month: str
    project: str
    su_type: str
    product: str
    gpu_hours: Fraction  # of whole cards, except in `slices`
    slices: bool  # parts of a card, of unstated size
    billed: Decimal | None  # this product's part of the invoice line


@dataclass
class Month:
    name: str  # YYYY-MM
    start: datetime
    end: datetime
    lines: list[Line] = field(default_factory=list)
    class_lines: list[Line] = field(default_factory=list)
    pods: list[PodRow] = field(default_factory=list, repr=False)


@dataclass
class Invoice:
    cluster: str
    months: list[Month]
    outages: list[tuple[datetime, datetime]]
    unpriced: list[Gap] = field(default_factory=list)  # no rate applies
    unbilled: list[Gap] = field(default_factory=list)  # the pod requests no CPU or no memory
    gpu_use: list[GpuUse] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    other_resources: list[OtherResource] = field(default_factory=list)  # requested, but no CPU, memory or GPU

    @property
    def lines(self) -> list[Line]:
        return [line for month in self.months for line in month.lines]

    @property
    def class_lines(self) -> list[Line]:
        return [line for month in self.months for line in month.class_lines]

    @property
    def total(self) -> Decimal:
        return sum((line.cost for line in self.lines if line.cost), Decimal("0.00"))

    def to_json(self) -> dict[str, object]:
        """The invoice as a dict, without its pods. Amounts stay Decimals and times datetimes."""
        return {
            "cluster": self.cluster,
            "start": self.months[0].start,
            "end": self.months[-1].end,
            "total": self.total,
            "lines": [line._asdict() for line in self.lines],
            "classes": [line._asdict() for line in self.class_lines],
            "unpriced": [gap._asdict() for gap in self.unpriced],
            "unbilled": [gap._asdict() for gap in self.unbilled],
            "other_resources": [other._asdict() for other in self.other_resources],
            "outages": [{"from": start, "until": end} for start, end in self.outages],
            "warnings": self.warnings,
        }
