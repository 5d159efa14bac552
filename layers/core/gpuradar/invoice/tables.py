"""The rows of each CSV file. Columns and formats are NERC's, except in the comparison."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from gpuradar.invoice import nerc
from gpuradar.invoice.comparison import Comparison
from gpuradar.invoice.model import Line, Month
from gpuradar.invoice.units import Charge, rounded
from gpuradar.offers.offer import unit_price

Rows = Iterator[list[str]]

GENERATED_AT = "Generated At"
_INVOICE = (
    "Invoice Month,Report Start Time,Report End Time,Project - Allocation,Project - Allocation ID,Manager (PI),"
    "Cluster Name,Invoice Email,Invoice Address,Institution,Institution - Specific Code,SU Hours (GBhr or SUhr),"
    f"SU Type,Rate,Cost,{GENERATED_AT}"
)
_PODS = (
    "Namespace,Pod Start Time,Pod End Time,Duration (Hours),Pod Name,CPU Request,GPU Request,GPU Type,GPU Resource,"
    "Node,Node Model,Memory Request (GiB),Determining Resource,SU Type,SU Count"
)
_COMPARISON = (
    "Invoice Month,Project - Allocation,SU Type,GPU Type,GPU Hours,Billed,Cloud Cost,Price per GPU Hour,"
    "Provider,Instance,Region,Market,Note"
)
_UNKNOWN_TYPES = set(map(nerc.su_type, nerc.PLACEHOLDERS))


def invoice_rows(lines: Iterable[Line], month: Month, cluster: str, now: datetime) -> Rows:
    yield _INVOICE.split(",")
    period, generated = [month.start.isoformat(), month.end.isoformat()], now.isoformat(timespec="seconds")
    for line in lines:
        # Upstream's zeros stay beside a type that says "Unknown". Beside any other they would read as "free".
        unknown = line.rate is None and line.su_type in _UNKNOWN_TYPES
        price = ["0", "0.00"] if unknown else [_plain(line.rate), _plain(line.cost)]
        customer = [line.project, line.project, "", cluster, "", "", "", ""]
        yield [month.name, *period, *customer, str(line.su_hours), line.su_type, *price, generated]


def pod_rows(month: Month) -> Rows:
    yield _PODS.split(",")
    cells: dict[int, tuple[list[str], list[str]]] = {}  # by identity: rows share charges, which are slow to hash
    for segment, seconds, charge in month.pods:
        if id(charge) not in cells:
            cells[id(charge)] = _charge_cells(charge)
        requests, units = cells[id(charge)]
        times = _time(segment.start), _time(segment.end), _hours(seconds)
        node = segment.node or "Unknown Node", segment.node_model or "Unknown Model"
        yield [segment.namespace, *times, segment.pod, *requests, *node, *units]


def _charge_cells(charge: Charge) -> tuple[list[str], list[str]]:
    gpu = (
        [_plain(Fraction(charge.gpu.amount)), charge.gpu.product, charge.gpu.resource] if charge.gpu else ["0", "", ""]
    )
    memory = _plain(rounded(charge.memory / 2**30, 4))
    return [_plain(charge.cpu), *gpu], [memory, charge.deciding, nerc.su_type(charge.unit), _plain(charge.su_count)]


def comparison_rows(rows: Iterable[Comparison]) -> Rows:
    yield _COMPARISON.split(",")
    for row in rows:
        where = [""] * 5
        if offer := row.offer:
            where = [
                _plain(rounded(unit_price(offer), 6)),
                offer.provider,
                offer.instance_name,
                offer.region,
                offer.market,
            ]
        amounts = map(_plain, (row.gpu_hours, row.billed, row.cloud_cost))
        yield [row.month, row.project, row.su_type, row.gpu_type, *amounts, *where, row.reason or ""]


def _plain(amount: Decimal | Fraction | None) -> str:
    if isinstance(amount, Fraction):
        amount = Decimal(amount.numerator) / amount.denominator
    return "" if amount is None else f"{amount:f}"


@lru_cache(maxsize=4096)
def _hours(seconds: int) -> str:
    return _plain(rounded(Fraction(seconds, 3600), 4))


@lru_cache(maxsize=4096)
def _time(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
