"""Reads one metrics file: what each pod requested, and when."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

from gpuradar.errors import InputError
from gpuradar.inputs.documents import Document
from gpuradar.inputs.spelling import fold, quoted
from gpuradar.inputs.text import read_text
from gpuradar.inputs.values import moment, number
from gpuradar.invoice.nerc import UNKNOWN_PRODUCT
from gpuradar.invoice.samples import SampleReader

CPU, MEMORY, GPU = "cpu_metrics", "memory_metrics", "gpu_metrics"
_PRODUCT, _MACHINE = "label_nvidia_com_gpu_product", "label_nvidia_com_gpu_machine"
_CLASS = "label_nerc_mghpcc_org_class"
_LABELS = ("namespace", "pod", "node", "resource", _PRODUCT, _MACHINE, _CLASS)


class Track(NamedTuple):
    """The key of one pod's requests for one resource: CPU, memory or a kind of GPU."""

    namespace: str
    pod: str
    kind: str
    resource: str  # tells a pod's GPU resources apart; otherwise empty


class ResourceRequest(NamedTuple):
    amount: Decimal
    product: str
    node: str
    node_model: str
    class_name: str

    def same_charge(self, other: ResourceRequest) -> bool:
        return self.amount == other.amount and self.product == other.product


class Span(NamedTuple):
    start: int
    end: int
    request: ResourceRequest
    file: str


def _day(value: object) -> date:
    if not 1970 <= (day := moment(value).date()).year < 3000:
        raise InputError(f"{quoted(value)} is too far from today. Check the year.")
    return day


class MetricsHeader(BaseModel):
    start_date: Annotated[date, BeforeValidator(_day)]
    end_date: Annotated[date, BeforeValidator(_day)]
    interval_minutes: Annotated[int, Field(ge=1, le=1440), BeforeValidator(lambda value: number(value))] = 15
    cluster_name: str | None = None


@dataclass
class MetricsFile:
    name: str
    header: MetricsHeader
    tracks: dict[Track, list[Span]] = field(default_factory=dict)
    contested: set[tuple[str, str]] = field(default_factory=set)  # pods with two series that disagree

    def add(self, track: Track, spans: list[Span]) -> None:
        """Add a series to a track. Where two cover one time the later one holds, as upstream."""
        held = self.tracks.setdefault(track, spans)
        if held is spans:
            return
        step = self.header.interval_minutes * 60
        for new in spans:
            kept = []
            for old in held:
                overlap = min(old.end, new.end) - max(old.start, new.start)
                if overlap < step:  # less than a sample: whichever starts later takes over, once all files are read
                    kept.append(old)
                    continue
                if not old.request.same_charge(new.request):
                    self.contested.add((track.namespace, track.pod))
                kept += [s for s in (old._replace(end=new.start), old._replace(start=new.end)) if s.start < s.end]
            held = [*kept, new]
        self.tracks[track] = held


def read_metrics(path: str | os.PathLike[str], node_map: Mapping[str, str]) -> MetricsFile:
    name = os.fspath(path)
    reader = SampleReader(read_text(path), name)
    document = reader.document
    lists = _series_lists(document)
    given = {key: value for key, value in document.data.items() if value is not None and not isinstance(value, list)}
    header = Document(given, name).validate(MetricsHeader)
    if header.end_date < header.start_date:
        raise document.error(("end_date",), f"{header.end_date} is before start_date, {header.start_date}.")
    file, step = MetricsFile(name, header), header.interval_minutes * 60
    for kind, all_series in lists.items():
        for index, series in enumerate(all_series):
            part = "metric"
            try:
                labels, values = _pick(series, ("metric", "values"))
                namespace, pod, node, resource, product, machine, class_name = _labels(labels)
                part = "values"
                runs = reader.runs(values, step)
            except InputError as error:
                if str(error).startswith(name):  # a syntax error, which has its place
                    raise
                raise document.error((kind, index, part), str(error)) from None
            if kind != GPU:
                resource = product = machine = ""
            elif product in ("", UNKNOWN_PRODUCT):
                product = node_map.get(node, UNKNOWN_PRODUCT)
            spans = [
                Span(start, end, _request(amount, product, node, machine, class_name), name)
                for start, end, amount in runs
            ]
            file.add(Track(namespace, pod, kind, resource), spans)
    return file


# Equal requests share one object, which keeps a month's spans small.
_request = lru_cache(maxsize=65536)(ResourceRequest)


def _series_lists(document: Document) -> dict[str, list[Any]]:
    if not isinstance(document.data, dict):
        raise document.error((), "this has to be an object with start_date, end_date, cpu_metrics and memory_metrics.")
    lists = dict(zip((CPU, MEMORY, GPU), _pick(document.data, (CPU, MEMORY, GPU)), strict=True))
    if lists[GPU] is None:
        lists[GPU] = []
        for key, value in document.data.items():
            if fold(key).startswith("gpu") and isinstance(value, list):  # or its GPUs would go unbilled
                raise document.error((key,), f"unknown key. Did you mean {GPU!r}?")
    for kind, found in lists.items():
        if not isinstance(found, list):
            problem = "this key is required. Add it." if found is None else "this has to be a list of series."
            raise document.error((kind,), problem)
    return lists


def _labels(metric: Any) -> list[str]:
    labels = [value.strip() if type(value) is str else _not_text(value) for value in _pick(metric, _LABELS)]
    if not (labels[0] and labels[1]):
        raise InputError(f"the label {'pod' if labels[0] else 'namespace'} is required. Add it.")
    return labels


def _not_text(label: object) -> str:
    if isinstance(label, dict | list):
        raise InputError("a label has to be text, not a list or mapping.")
    return "" if label is None else str(label)


def _pick(mapping: Any, wanted: tuple[str, ...]) -> list[Any]:
    """The wanted keys' values, however the keys are spelt. A model for each series would take half of the run."""
    if not isinstance(mapping, dict):
        raise InputError(f"this has to be an object with {wanted[0]} and {wanted[1]}.")
    return list(map(mapping.get, _spellings(tuple(mapping), wanted)))


@lru_cache(maxsize=256)
def _spellings(keys: tuple[str, ...], wanted: tuple[str, ...]) -> list[str]:
    folded = {fold(key): key for key in keys}
    return [name if name in keys else folded.get(fold(name), name) for name in wanted]
