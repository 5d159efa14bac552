"""Makes an invoice from the user's files."""

from __future__ import annotations

import gc
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from gpuradar.errors import InputError
from gpuradar.inputs.documents import read_json, read_yaml
from gpuradar.inputs.spelling import quoted
from gpuradar.invoice import nerc
from gpuradar.invoice.gpus import GpuTypes, NodeMap
from gpuradar.invoice.ledger import Ledger
from gpuradar.invoice.model import Gap, Invoice, Month
from gpuradar.invoice.outages import downtime, read_outages
from gpuradar.invoice.rates import Rates
from gpuradar.invoice.units import rounded
from gpuradar.invoice.usage import read_usage
from gpuradar.wording import first_few

MAX_NODE_MAP_BYTES = 4 * 2**20
MAX_SIZES = 200_000  # of pod, for each metrics file

FilePath = str | os.PathLike[str]


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Pause the cycle collector. Billing makes millions of tuples and no cycles: it would take a third of the run."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_cycle_collection()
def bill(
    metrics: FilePath | Iterable[FilePath],
    rates: FilePath,
    outages: FilePath | None = None,
    *,
    gpus: FilePath | None = None,
    node_map: FilePath | None = None,
    services: Collection[str] | None = None,
    class_namespaces: Collection[str] | None = None,
    bill_zero_requests: bool = False,
) -> Invoice:
    """The invoice, each month at its own rates. It writes nothing. Check `unpriced` before sending the result."""
    prices = Rates(rates)  # the small files first, so that a slip in one shows at once
    frames = read_outages(outages) if outages else []
    types = read_yaml(gpus).validate(GpuTypes) if gpus else GpuTypes()
    nodes = read_json(node_map, MAX_NODE_MAP_BYTES).validate(NodeMap) if node_map else {}
    usage = read_usage([metrics] if isinstance(metrics, str | os.PathLike) else metrics, nodes, types.kind_of)

    down = downtime(frames, services or [usage.cluster], usage.start, usage.end)
    ledgers = [Ledger(month, prices, types, bill_zero_requests) for month in _months(usage.start, usage.end)]
    with_classes, outside, sizes = {nerc.CLASS_NAMESPACE}, 0, 0
    for segment in usage.segments():
        if segment.class_name:
            with_classes.add(segment.namespace)
        outside += segment.end - segment.start
        for ledger in ledgers:
            start, end = max(segment.start, ledger.start), min(segment.end, ledger.end)
            if start < end:
                outside -= end - start
                sizes -= ledger.sizes
                ledger.add(segment._replace(start=start, end=end), down.billable(start, end))
                sizes += ledger.sizes
        if sizes > MAX_SIZES * len(usage.headers):
            raise InputError(f"the metrics are over the limit of {MAX_SIZES:,} sizes of pod a file. Split them by day.")

    periods = [(datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC)) for start, end in down.periods]
    invoice = Invoice(
        usage.cluster, [ledger.month for ledger in ledgers], periods, other_resources=usage.other_resources
    )
    for ledger in ledgers:
        ledger.close(invoice, class_namespaces or with_classes)
    invoice.warnings = [*usage.warnings, *down.warnings, *_warnings(prices, outside, invoice.unbilled)]
    invoice.warnings += _resource_warnings(invoice, {name for ledger in ledgers for name in ledger.parts})
    return invoice


def _months(start: datetime, end: datetime) -> Iterator[Month]:
    while start < end:
        following = (start.replace(day=1) + timedelta(days=32)).replace(day=1)
        yield Month(f"{start:%Y-%m}", start, min(following, end))
        start = following


def _resource_warnings(invoice: Invoice, parts: set[str]) -> Iterator[str]:
    if others := sorted({quoted(other.resource) for other in invoice.other_resources}):
        yield (
            f"requests for {first_few(others, 20)} were left unbilled, since they are not CPU, memory or a GPU. "
            "If one is a GPU, name it under `resources` in a --gpu-types file."
        )
    if parts:
        names = first_few(sorted(map(quoted, parts)), 20)
        yield f"requests for {names} were taken as a pod's part of each GPU, and not as more GPUs."


def _warnings(rates: Rates, seconds_outside: int, unbilled: list[Gap]) -> Iterator[str]:
    if rates.assumed:
        yield f"{rates.name} does not define {', '.join(sorted(rates.assumed))}, so NERC's unit sizes were used."
    if seconds_outside:
        hours = rounded(Fraction(seconds_outside, 3600), 2)
        yield f"{hours:,} pod-hours are outside the files' start_date and end_date, and were not billed."
    if unbilled:
        worst = max(unbilled, key=lambda gap: (gap.would_cost or 0, gap.gpu_hours))
        cost = sum((gap.would_cost or 0 for gap in unbilled), Decimal("0.00"))
        yield (
            f"pods that request no CPU or no memory are not billed: {sum(gap.gpu_hours for gap in unbilled):,.2f} "
            f"GPU-hours and ${cost:,} in all, most in {worst.project} ({worst.su_type}). "
            "--bill-zero-requests bills them."
        )
