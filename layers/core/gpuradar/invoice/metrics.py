"""Reads one metrics file: what each pod requested, and when."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cache, lru_cache
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

from gpuradar.errors import InputError
from gpuradar.inputs.documents import Document
from gpuradar.inputs.spelling import fold, quoted
from gpuradar.inputs.text import TextFile, open_text, weight
from gpuradar.inputs.values import moment, number
from gpuradar.invoice.metrics_json import MetricsJson, TooManySeriesError
from gpuradar.invoice.nerc import UNKNOWN_PRODUCT
from gpuradar.invoice.resources import CPU, GPU, MEMORY, OTHER, PART
from gpuradar.invoice.samples import runs
from gpuradar.invoice.spacing import USUAL_STEP, Spacing, Step

MAX_BYTES = 256 * 2**20
MAX_RUNS = 1_000_000
MAX_LABEL_BYTES = 64 * 2**20

_KINDS = {fold(kind): kind for kind in (CPU, MEMORY, GPU)}
_INSTANT = 1  # the step of a file that waits for the others' step, so that each sample stays a span of its own
_LONGEST_KEYS = 4096  # of an object whose spellings are remembered
_PRODUCT, _MACHINE = "label_nvidia_com_gpu_product", "label_nvidia_com_gpu_machine"
_CLASS = "label_nerc_mghpcc_org_class"
_LABELS = ("namespace", "pod", "node", "resource", _PRODUCT, _MACHINE, _CLASS)


class Track(NamedTuple):
    """The key of one pod's requests for one resource."""

    namespace: str
    pod: str
    kind: str
    resource: str  # empty for CPU and memory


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
    interval_minutes: Annotated[int, Field(ge=1, le=1440), BeforeValidator(lambda value: number(value))] | None = None
    cluster_name: str | None = None


class MetricsFile(NamedTuple):
    name: str
    header: MetricsHeader
    tracks: dict[Track, list[Span]]
    contested: set[tuple[str, str]]  # pods with two series that disagree
    step: Step

    def settle(self, step: int) -> None:
        """Give each sample its length, in a file whose own step is not sure."""
        for spans in self.tracks.values():
            spans[:] = [span._replace(end=span.end - _INSTANT + step) for span in spans]


@dataclass
class _SeriesList:
    """What one of a file's lists holds, up to its first fault."""

    step: int
    tracks: dict[Track, list[Span]] = field(default_factory=dict)
    contested: set[tuple[str, str]] = field(default_factory=set)
    fault: InputError | None = None

    def add(self, track: Track, spans: list[Span]) -> None:
        """Add a series to a track. Where two cover one time the later one holds, as upstream."""
        held = self.tracks.setdefault(track, spans)
        if held is spans:
            return
        step = self.step
        for new in spans:
            kept = []
            for old in held:
                overlap = min(old.end, new.end) - max(old.start, new.start)
                if overlap < step:  # less than a sample: whichever starts later takes over, once all files are read
                    kept.append(old)
                    continue
                if track.kind != OTHER and not old.request.same_charge(new.request):
                    self.contested.add((track.namespace, track.pod))
                kept += [s for s in (old._replace(end=new.start), old._replace(start=new.end)) if s.start < s.end]
            held = [*kept, new]
        self.tracks[track] = held


def read_metrics(
    path: str | os.PathLike[str], node_map: Mapping[str, str], kind_of: Callable[[str], str]
) -> MetricsFile:
    """A file's requests. `kind_of` says what a resource is. Call `settle` on the result unless its step is sure."""
    with open_text(path, MAX_BYTES) as text:
        reading = _Reading(text, node_map, kind_of)
        document, found = reading.read()
        keys, header = _list_keys(document), _header(document)
        step = reading.spacing.step(header.interval_minutes and header.interval_minutes * 60)
        whole = _SeriesList(step.seconds if step.is_sure else _INSTANT)
        if any(each.step != whole.step for each in found.values()):  # it is known only once the series are read
            found.clear()
            reading = _Reading(text, node_map, kind_of)
            _, found = reading.read(whole.step)
    for each in filter(None, map(found.get, keys)):
        if each.fault:
            raise each.fault
        whole.contested |= each.contested
        for track, spans in each.tracks.items():
            whole.add(track, spans)
    return MetricsFile(text.name, header, whole.tracks, whole.contested, step)


class _Reading:
    """One pass over a file. A series' fault waits for the end, since the JSON's and the header's come first."""

    def __init__(self, text: TextFile, node_map: Mapping[str, str], kind_of: Callable[[str], str]) -> None:
        self.spacing, self._kind_of = Spacing(), cache(kind_of)
        self._name, self._json, self._node_map = text.name, MetricsJson(text), node_map
        self._labels: dict[str, str] = {}  # so that equal ones are one object
        self._label_bytes = self._runs = 0

    def read(self, step: int | None = None) -> tuple[Document, dict[str, _SeriesList]]:
        """The file less its lists, and those by key. With no `step`, a list takes the one that is written above it."""
        found: dict[str, _SeriesList] = {}
        try:
            for key, index, series in self._json.series():
                if not index and (kind := _KINDS.get(fold(key))):
                    found[key] = _SeriesList(step or self._step_so_far())
                if kind and not found[key].fault:
                    self._add(found[key], kind, index, series)
                del series  # before the next is parsed
        except TooManySeriesError as error:
            if self._json.outline is not None:
                raise next((each.fault for each in found.values() if each.fault), error) from None
        return Document(self._json.outline, self._name), found

    def _step_so_far(self) -> int:
        [minutes] = _pick(self._json.outline, ("interval_minutes",))
        try:
            return max(int(number(minutes)), 1) * 60
        except InputError:  # it is absent, or will be reported with the header's other faults
            return USUAL_STEP

    def _add(self, found: _SeriesList, kind: str, index: int, series: Any) -> None:
        part = "metric"
        try:
            metric, values = _pick(series, ("metric", "values"))
            labels = _labels(metric)
            part = "values"
            amounts, gaps = runs(values, found.step)
        except InputError as error:
            found.fault = Document(self._json.outline, self._name).error((kind, index, part), str(error))
            return
        namespace, pod, node, resource, product, machine, class_name = map(self._shared, labels)
        self.spacing.add(gaps, namespace, pod)
        if resource:  # NERC's queries choose by unit and by prefix, so a list holds other resources too
            kind = self._kind_of(resource)
        if kind not in (GPU, PART):
            resource, product, machine = resource if kind == OTHER else "", "", ""
        elif product in ("", UNKNOWN_PRODUCT):
            product = self._node_map.get(node, UNKNOWN_PRODUCT)
        self._runs += len(amounts)
        if self._runs > MAX_RUNS:  # it waits too, since the true step may give fewer
            found.fault = InputError(
                f"{self._name} is over the limit of {MAX_RUNS:,} runs of one value. Split it by day."
            )
            return
        spans = [
            Span(start, end, _request(amount, product, node, machine, class_name), self._name)
            for start, end, amount in amounts
        ]
        found.add(Track(namespace, pod, kind, resource), spans)

    def _shared(self, label: str) -> str:
        if label not in self._labels:
            self._label_bytes += weight(label)
            if self._label_bytes > MAX_LABEL_BYTES:
                limit = f"{MAX_LABEL_BYTES:,} bytes of different labels"
                raise InputError(f"{self._name} is over the limit of {limit}. Split it by day.")
        return self._labels.setdefault(label, label)


# Equal requests share one object, which keeps a month's spans small.
_request = lru_cache(maxsize=65536)(ResourceRequest)


def _header(document: Document) -> MetricsHeader:
    given = {key: value for key, value in document.data.items() if value is not None and not isinstance(value, list)}
    header = Document(given, document.name).validate(MetricsHeader)
    if header.end_date < header.start_date:
        raise document.error(("end_date",), f"{header.end_date} is before start_date, {header.start_date}.")
    return header


def _list_keys(document: Document) -> list[str]:
    """The keys of the lists of series, as the file spells them."""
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
    return _spellings(tuple(document.data), (CPU, MEMORY, GPU))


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
    spellings = _spellings if len("".join(mapping)) > _LONGEST_KEYS else _usual_spellings
    return list(map(mapping.get, spellings(tuple(mapping), wanted)))


def _spellings(keys: tuple[str, ...], wanted: tuple[str, ...]) -> list[str]:
    folded = {fold(key): key for key in keys}
    return [name if name in keys else folded.get(fold(name), name) for name in wanted]


_usual_spellings = lru_cache(maxsize=256)(_spellings)
