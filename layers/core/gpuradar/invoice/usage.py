"""Joins metrics files into each pod's segments, so that no moment of a pod is counted twice."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import groupby, pairwise
from typing import NamedTuple

from gpuradar.clock import stamp
from gpuradar.errors import InputError
from gpuradar.inputs.spelling import quoted
from gpuradar.invoice.metrics import MetricsFile, MetricsHeader, ResourceRequest, Span, Track, read_metrics
from gpuradar.invoice.nerc import UNKNOWN_CLUSTER
from gpuradar.invoice.resources import CPU, GPU, MEMORY, OTHER, PART
from gpuradar.invoice.spacing import minutes
from gpuradar.wording import first_few

_DAY = timedelta(days=1)
_NOTHING = ResourceRequest(Decimal(0), "", "", "", "")


class GpuRequest(NamedTuple):
    resource: str
    product: str
    amount: Decimal


class Requests(NamedTuple):
    cpu: Decimal
    memory: Decimal  # bytes
    gpus: tuple[GpuRequest, ...]
    parts: tuple[GpuRequest, ...] = ()  # how much of each GPU's cores or memory


class OtherResource(NamedTuple):
    """A project's requests for something that no service unit covers, such as disk or a network device."""

    project: str
    resource: str
    pods: int


class Segment(NamedTuple):
    """A stretch of a pod's life with the same requests. Times are epoch seconds, and `end` is not part of it."""

    namespace: str
    pod: str
    start: int
    end: int
    requests: Requests
    node: str
    node_model: str
    class_name: str


@dataclass
class Usage:
    headers: dict[str, MetricsHeader] = field(default_factory=dict)
    tracks: dict[Track, list[Span]] = field(default_factory=dict)
    steps: dict[str, int] = field(default_factory=dict)  # in seconds, by file
    others: defaultdict[tuple[str, str], set[str]] = field(default_factory=lambda: defaultdict(set))  # their pods
    warnings: list[str] = field(default_factory=list)

    @property
    def start(self) -> datetime:
        return datetime.combine(min(header.start_date for header in self.headers.values()), time(), UTC)

    @property
    def end(self) -> datetime:
        return datetime.combine(max(header.end_date for header in self.headers.values()), time(), UTC) + _DAY

    @property
    def cluster(self) -> str:
        return next((h.cluster_name for h in self.headers.values() if h.cluster_name), UNKNOWN_CLUSTER)

    @property
    def other_resources(self) -> list[OtherResource]:
        return [OtherResource(*key, len(pods)) for key, pods in sorted(self.others.items())]

    def take(self, file: MetricsFile, step: int) -> None:
        self.steps[file.name] = step
        for track, spans in file.tracks.items():
            if track.kind != OTHER:
                self.tracks.setdefault(track, []).extend(spans)
            elif any(span.request.amount for span in spans):
                self.others[track.namespace, track.resource].add(track.pod)

    def segments(self) -> Iterator[Segment]:
        """Every segment, by namespace, pod and time, whatever the order of the files. It empties `tracks`."""
        for (namespace, pod), tracks in groupby(sorted(self.tracks), lambda track: track[:2]):
            yield from _segments(namespace, pod, {t: _timeline(t, self.tracks.pop(t), self.steps) for t in tracks})


def read_usage(
    paths: Iterable[str | os.PathLike[str]], node_map: Mapping[str, str], kind_of: Callable[[str], str]
) -> Usage:
    usage, unsure, doubts = Usage(), [], {}
    for path in dict.fromkeys(paths):
        file = read_metrics(path, node_map, kind_of)
        for name, header in usage.headers.items():
            _check_agreement(name, header, file.name, file.header)
        usage.headers[file.name] = file.header
        doubts[file.name] = file.step.doubt if file.tracks else ""
        if file.step.is_sure:
            usage.take(file, file.step.seconds)
        else:
            unsure.append(file)
        if file.contested:
            usage.warnings.append(
                f"{file.name} gives two requests at one time for {len(file.contested)} of its pods, such as "
                f"{quoted('/'.join(min(file.contested)))}. The later series was billed."
            )
    if not usage.headers:
        raise InputError("name at least one metrics file.")
    known = Counter(sorted(usage.steps.values()))
    for file in filter(lambda file: file.tracks, unsure):
        step = max(known, key=known.__getitem__, default=file.step.seconds)
        file.settle(step)
        usage.take(file, step)
    usage.warnings += [*_step_warnings(usage.steps, doubts), *_coverage(usage.headers)]
    return usage


def _step_warnings(steps: Mapping[str, int], doubts: Mapping[str, str]) -> Iterator[str]:
    files = defaultdict(list)
    for name, step in sorted(steps.items()):
        if doubts[name]:
            files[doubts[name], step].append(name)
    for (doubt, step), names in files.items():
        yield f"{first_few(names, 2)}: {doubt}. Each sample was billed as up to {minutes(step)} minutes."


def _check_agreement(name: str, header: MetricsHeader, other_name: str, other: MetricsHeader) -> None:
    if header.interval_minutes and other.interval_minutes and header.interval_minutes != other.interval_minutes:
        raise InputError(
            f"interval_minutes is {header.interval_minutes} in {name} but {other.interval_minutes} in {other_name}. "
            "Collect them with one interval, or bill them separately."
        )
    if header.cluster_name and other.cluster_name and header.cluster_name != other.cluster_name:
        raise InputError(
            f"cluster_name is {quoted(header.cluster_name)} in {name} but {quoted(other.cluster_name)} in "
            f"{other_name}. Bill each cluster separately."
        )


def _coverage(headers: Mapping[str, MetricsHeader]) -> Iterator[str]:
    reached: date | None = None
    repeats = []
    for start, end, name in sorted((h.start_date, h.end_date, name) for name, h in headers.items()):
        if reached and start > reached + _DAY:
            days = " to ".join(dict.fromkeys(map(str, (reached + _DAY, start - _DAY))))
            yield f"no metrics file covers {days}, so usage then may be missing from the bill."
        elif reached and start <= reached:
            repeats.append(name)
        reached = max(reached or end, end)
    if repeats:
        yield f"the days of {first_few(repeats, 1)} are also in another file. Repeated samples were billed once."


def _timeline(track: Track, spans: list[Span], steps: Mapping[str, int]) -> list[tuple[int, int, ResourceRequest]]:
    """The spans of all files, in order and with no overlap."""
    if not spans:
        return []
    spans.sort()
    line = []
    start, end, request, file = spans[0]
    for span in spans:
        if span.start > end:
            line.append((start, end, request))
            start, end, request, file = span
            continue
        if span.request != request:
            if request.same_charge(span.request):  # only a label differs
                if span.end > end:
                    line.append((start, end, request))
                    start, request = end, span.request
            elif end - span.start >= steps[file]:
                raise _disagreement(track, file, request, span)
            else:  # a sample stands for one step, or until the next sample
                line.append((start, span.start, request))
                start, end, request, file = span._replace(start=max(start, span.start))
        if span.end > end:
            end, file = span.end, span.file
    return [each for each in [*line, (start, end, request)] if each[0] < each[1]]


def _disagreement(track: Track, file: str, request: ResourceRequest, span: Span) -> InputError:
    what = quoted(track.resource) if track.kind == PART else track.kind
    one, other = (quoted(f"{each.amount:f} {each.product}".strip()) for each in (request, span.request))
    return InputError(
        f"{file} and {span.file} disagree: {what} of pod {quoted(f'{track.namespace}/{track.pod}')} at "
        f"{stamp(datetime.fromtimestamp(span.start, UTC))} is {one} in the first and {other} in the second. "
        "Leave out the file that is wrong."
    )


def _segments(
    namespace: str, pod: str, lines: Mapping[Track, list[tuple[int, int, ResourceRequest]]]
) -> Iterator[Segment]:
    changes: dict[int, dict[Track, ResourceRequest | None]] = {}
    for track, line in lines.items():
        for start, end, request in line:
            changes.setdefault(start, {})[track] = request
            changes.setdefault(end, {})[track] = None
    # The class label comes from a second query, which fails on some days: those take the pod's nearest class.
    cpu_track, memory_track = Track(namespace, pod, CPU, ""), Track(namespace, pod, MEMORY, "")
    class_name = next((r.class_name for _, _, r in lines.get(cpu_track, ()) if r.class_name), "")
    state: dict[Track, ResourceRequest | None] = dict.fromkeys(lines)
    held: Segment | None = None
    for start, end in pairwise(sorted(changes)):
        state |= changes[start]
        if not any(state.values()):
            continue
        cpu, memory = state.get(cpu_track) or _NOTHING, state.get(memory_track) or _NOTHING
        gpus = [(track.resource, request) for track, request in state.items() if request and track.kind == GPU]
        wanted = tuple(GpuRequest(resource, request.product, request.amount) for resource, request in gpus)
        parts = tuple(GpuRequest(t.resource, r.product, r.amount) for t, r in state.items() if r and t.kind == PART)
        requests, class_name = Requests(cpu.amount, memory.amount, wanted, parts), cpu.class_name or class_name
        if held and (held.end, held.requests, held.class_name) == (start, requests, class_name):
            held = held._replace(end=end)
            continue
        if held:
            yield held
        gpu = gpus[0][1] if gpus else _NOTHING
        node = gpu.node or memory.node or cpu.node
        held = Segment(namespace, pod, start, end, requests, node, gpu.node_model, class_name)
    if held:
        yield held
