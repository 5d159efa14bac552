"""One month's account. Time is summed in whole seconds, and rounded once, on the invoice line."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from gpuradar.invoice import nerc
from gpuradar.invoice.gpus import GpuTypes
from gpuradar.invoice.model import Gap, GpuUse, Invoice, Line, Month, PodRow
from gpuradar.invoice.rates import Rates
from gpuradar.invoice.units import Charge, charges, rounded, waived
from gpuradar.invoice.usage import Requests, Segment


class _PodHours(NamedTuple):
    """All the time that a project's pods of one class spent with the same requests."""

    project: str
    class_name: str
    charge: Charge
    hours: Fraction
    pods: set[str]

    @property
    def su_hours(self) -> Fraction:
        return self.charge.su_count * self.hours

    @property
    def gpu_hours(self) -> Fraction:
        return Fraction(self.charge.gpu.amount if self.charge.gpu else 0) * self.hours


class Ledger:
    def __init__(self, month: Month, rates: Rates, types: GpuTypes, bill_zero_requests: bool) -> None:
        self.month, self._rates, self._types, self._bill_zero = month, rates, types, bill_zero_requests
        self.start, self.end = int(month.start.timestamp()), int(month.end.timestamp())
        self._charges: dict[Requests, list[Charge]] = {}
        self._listed: dict[Requests, list[Charge]] = {}  # as the pod report shows them
        self._seconds: Counter[tuple[str, str, Requests]] = Counter()
        self._pods: defaultdict[tuple[str, str, Requests], set[str]] = defaultdict(set)

    @property
    def sizes(self) -> int:
        """How many different requests it holds, counting each namespace's and class's apart."""
        return len(self._seconds)

    @property
    def parts(self) -> set[str]:
        """The resources by which pods asked for part of a GPU."""
        return {part.resource for requests in self._charges for part in requests.parts if part.amount}

    def add(self, segment: Segment, seconds: int) -> None:
        requests = segment.requests
        if not self._charges:
            self._rates.require(self.month.name)
        if requests not in self._charges:
            self._charges[requests] = charges(requests, self.month.name, self._rates, self._types)
            self._listed[requests] = [waived(c) if self._waives(requests, c) else c for c in self._charges[requests]]
        for charge in self._listed[requests]:
            self.month.pods.append(PodRow(segment, seconds, charge))
        key = (segment.namespace, segment.class_name, requests)
        self._seconds[key] += seconds
        self._pods[key].add(segment.pod)

    def close(self, invoice: Invoice, class_namespaces: Collection[str]) -> None:
        """Fill in the month's lines, and add its gaps and its GPU use to the invoice."""
        billed: list[_PodHours] = []
        unbilled: list[_PodHours] = []
        for key, seconds in self._seconds.items():
            project, class_name, requests = key
            for charge in self._charges[requests]:
                if seconds and charge.su_count:
                    entry = _PodHours(project, class_name, charge, Fraction(seconds, 3600), self._pods[key])
                    (unbilled if self._waives(requests, charge) else billed).append(entry)
        self.month.lines = self._lines(billed, lambda entry: entry.project)
        in_classes = [entry for entry in billed if entry.project in class_namespaces]
        self.month.class_lines = self._lines(in_classes, lambda e: f"{e.project}:{e.class_name or 'noclass'}")
        no_rate = {line.su_type for line in self.month.lines if line.rate is None}
        unpriced = [entry for entry in billed if nerc.su_type(entry.charge.unit) in no_rate]
        invoice.unpriced += self._gaps(unpriced, self._why_unpriced)
        invoice.unbilled += self._gaps(unbilled, lambda charge: "the pod requests no CPU or no memory")
        invoice.gpu_use += self._gpu_use(billed)

    def _gpu_use(self, billed: list[_PodHours]) -> Iterator[GpuUse]:
        costs = {(line.project, line.su_type): line.cost for line in self.month.lines}
        line_hours: defaultdict[tuple[str, str], Fraction] = defaultdict(Fraction)
        groups = defaultdict(list)
        for entry in billed:
            if hardware := entry.charge.hardware:
                su_type = nerc.su_type(entry.charge.unit)
                line_hours[entry.project, su_type] += entry.su_hours
                gpu_hours = entry.gpu_hours * (hardware.cards or 1)
                groups[entry.project, su_type, hardware.product, not hardware.cards].append((gpu_hours, entry.su_hours))
        for (project, su_type, product, slices), hours in sorted(groups.items()):
            gpu_hours, su_hours = (sum(column, Fraction()) for column in zip(*hours, strict=True))
            cost = costs[project, su_type]
            part = None if cost is None else rounded(Fraction(cost) * su_hours / line_hours[project, su_type], 2)
            yield GpuUse(self.month.name, project, su_type, product, gpu_hours, slices, part)

    def _waives(self, requests: Requests, charge: Charge) -> bool:
        if requests.cpu and requests.memory:
            return False
        if not charge.su_count:
            return charge.gpu is None  # a GPU request of 0 keeps its own type
        return not self._bill_zero

    def _lines(self, entries: list[_PodHours], project_of: Callable[[_PodHours], str]) -> list[Line]:
        hours: defaultdict[tuple[str, str], Fraction] = defaultdict(Fraction)
        for entry in entries:
            hours[project_of(entry), entry.charge.unit] += entry.su_hours
        lines = []
        for project, unit in sorted(hours, key=lambda key: (key[0], nerc.unit_order(key[1]))):
            whole, rate = ceil(hours[project, unit]), self._rates.rate(unit, self.month.name)
            cost = None if rate is None else rounded(Fraction(rate) * whole, 2)
            lines.append(Line(self.month.name, project, nerc.su_type(unit), whole, rate, cost))
        return lines

    def _gaps(self, entries: list[_PodHours], reason: Callable[[Charge], str]) -> Iterator[Gap]:
        groups = defaultdict(list)
        for entry in entries:
            resource, product = entry.charge.gpu[:2] if entry.charge.gpu else ("", "")
            groups[entry.project, entry.charge.unit, product, resource].append(entry)
        for (project, unit, product, resource), group in sorted(groups.items()):
            su_hours, rate = sum((e.su_hours for e in group), Fraction()), self._rates.rate(unit, self.month.name)
            yield Gap(
                self.month.name,
                project,
                nerc.su_type(unit),
                product or None,
                resource or None,
                pods=len({pod for entry in group for pod in entry.pods}),
                su_hours=rounded(su_hours, 4),
                gpu_hours=rounded(sum((entry.gpu_hours for entry in group), Fraction()), 4),
                would_cost=None if rate is None else rounded(Fraction(rate) * su_hours, 2),
                reason=reason(group[0].charge),
            )

    def _why_unpriced(self, charge: Charge) -> str:
        if charge.unit not in nerc.PLACEHOLDERS:
            return f"{self._rates.name} has no '{charge.unit} SU Rate' for {self.month.name}"
        if charge.hardware and charge.hardware.product == nerc.UNKNOWN_PRODUCT:
            return "the GPU has no product label: add its node to the --node-map file"
        if charge.hardware and charge.hardware.is_shared and not charge.hardware.cards:
            return "the pod's part of the shared GPU is not known: give it under `shared` in a --gpu-types file"
        if charge.unit == nerc.UNKNOWN_MIG:
            return "the MIG slice has no priced unit: give its size under `mig` in a --gpu-types file"
        return f"the GPU has no priced unit: add one to {self._rates.name}, and map the GPU to it in a --gpu-types file"
