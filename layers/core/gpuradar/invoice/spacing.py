"""Tells a metrics file's step, the time that one sample stands for, from how far apart its samples are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

from gpuradar.inputs.spelling import quoted

USUAL_STEP = 900  # NERC's
LONGEST_STEP = 86400
LATE = 1.5  # steps. A shorter gap has no sample missing
_JITTER = 0.1
_REPEATS = 4  # of one gap in a series, beyond which it is no chance


class Step(NamedTuple):
    seconds: int
    is_sure: bool  # or else another file's step is a better guess
    doubt: str = ""  # for a warning, after the file's name


class Spacing:
    """The gaps between the samples of each series in a file."""

    def __init__(self) -> None:
        self._gaps: Counter[int] = Counter()
        self._has_pattern = False  # two samples may be far apart by chance
        self._sparsest = 0, ""  # the longest gap that a series keeps to, and its pod

    def add(self, gaps: Mapping[int, int], namespace: str, pod: str) -> None:
        """Count one series' gaps, which are given by their length."""
        total = 0
        for gap, times in gaps.items():
            if gap <= LONGEST_STEP * LATE:
                self._gaps[gap] += times
                total += times
        if total > 2 or (total == 2 and len(gaps) == 1):
            self._has_pattern = True
            span = sum(gap * times for gap, times in gaps.items())
            # The interval may change partway, so a gap that fills a quarter of the series counts too.
            kept_to = [gap for gap, times in gaps.items() if times >= _REPEATS and gap * times * 4 >= span]
            if (longest := max(kept_to, default=min(gaps))) > self._sparsest[0]:
                self._sparsest = longest, f"{namespace}/{pod}"

    def step(self, stated: int | None) -> Step:
        """The step that the samples show. `stated` is the file's own word, which holds where they show too little."""
        if not self._gaps:
            return Step(stated or USUAL_STEP, bool(stated), "no series has two samples to tell the interval from")
        expected = stated or USUAL_STEP
        seen = expected if self._share_near(expected) >= 0.1 else self._usual_gap()
        if stated and seen > stated and not self._has_pattern:
            doubt = f"interval_minutes is {minutes(stated)}, but the few samples are {minutes(seen)} minutes apart"
            return Step(stated, True, doubt)
        if not stated and not self._has_pattern and seen != expected:
            return Step(seen, False, "there is no interval_minutes, and too few samples to be sure of the interval")
        return Step(seen, True, "; ".join(self._doubts(seen, stated)))

    def _doubts(self, seen: int, stated: int | None) -> Iterator[str]:
        if seen != (stated or USUAL_STEP):
            said = f"interval_minutes is {minutes(stated)}, but" if stated else "there is no interval_minutes, and"
            yield f"{said} the samples are {minutes(seen)} minutes apart"
        if self._share_on_grid(seen) < 0.9:
            yield "the samples are spaced irregularly, so the interval is uncertain"
        gap, pod = self._sparsest
        if gap >= seen * LATE:
            yield f"pod {quoted(pod)} has samples {minutes(gap)} minutes or more apart, so it may be billed short"

    def _usual_gap(self) -> int:
        """The shortest common gap, if the others are its multiples, as when pods come and go. Else the median."""
        lengths = sorted(self._gaps)
        reached = list(zip(accumulate(map(self._gaps.__getitem__, lengths)), lengths, strict=True))
        total = self._gaps.total()
        deciles = [next(gap for count, gap in reached if count * 10 >= total * tenth) for tenth in range(1, 6)]
        common = (gap for gap in deciles if self._share_near(gap) >= 0.2 and self._share_on_grid(gap) >= 0.8)
        usual = next(common, deciles[-1])
        near = {gap: times for gap, times in self._gaps.items() if abs(gap - usual) <= usual * 2 * _JITTER}
        if near[usual] * 2 > sum(near.values()):
            return usual
        mean = sum(gap * times for gap, times in near.items()) / sum(near.values())
        round_ones = (unit * round(mean / unit) for unit in (300, 60, 1))  # as people choose their intervals
        return next((each for each in round_ones if abs(each - mean) <= mean * _JITTER / 2), round(mean))

    def _share_near(self, step: int) -> float:
        return sum(n for gap, n in self._gaps.items() if abs(gap - step) <= step * _JITTER) / self._gaps.total()

    def _share_on_grid(self, step: int) -> float:
        off = (n for gap, n in self._gaps.items() if abs(gap - max(round(gap / step), 1) * step) > step * _JITTER)
        return 1 - sum(off) / self._gaps.total()


def minutes(seconds: int) -> str:
    return f"{round(seconds / 60, 2):g}"
