"""Turns Prometheus samples into runs of one value.

A month of a large cluster is 60 million samples, nearly all in series that share their times with thousands of others.
So a `values` list is taken as text, and each set of times is parsed once.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from itertools import count, groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from gpuradar.errors import InputError
from gpuradar.inputs.json_stream import JsonStream
from gpuradar.inputs.spelling import quoted
from gpuradar.inputs.values import moment, number
from gpuradar.invoice.spacing import LATE

_OPENING = re.compile(r'\[\s*\[\s*\d{1,11}\s*,\s*"[\d.e+]+"\s*\]')
_CLOSING = re.compile(r"\]\s*\]")
_KEPT_CHARACTERS = 16 * 2**20  # of sets of times
_LONGEST_AMOUNT = 1000
_YEAR_3000 = 32503680000


class Run(NamedTuple):
    """Samples of one value, from the first to one step after the last."""

    start: int
    end: int
    amount: Decimal


class EvenSamples(NamedTuple):
    """Samples that are equally far apart, with their values as written."""

    start: int
    gap: int
    amounts: list[str]


class SampleReader:
    """Reads one file's `values` lists, for `runs`."""

    def __init__(self) -> None:
        self._times: dict[str, tuple[int, int]] = {}  # the start and the gap, by a list's text without its values
        self._kept = 0
        self._looks_ahead = True

    def read(self, stream: JsonStream) -> Any:
        if not (self._looks_ahead and (written := stream.ahead(_OPENING, _CLOSING))):
            return stream.value()
        parts = written.split('"')
        shape, amounts = '"'.join(parts[::2]), parts[1::2]
        if (times := self._times.get(shape)) and "\\" not in written:
            stream.skip(written)
            return EvenSamples(*times, amounts)
        start, samples = stream.offset, stream.value()
        self._looks_ahead = stream.offset - start == len(written)  # or each series might search the rest of the file
        if (times := _even_times(samples, amounts)) is None:
            return samples
        if self._kept > _KEPT_CHARACTERS:
            self._times, self._kept = {}, 0
        self._times[shape] = times
        self._kept += len(shape) + 200  # and what an entry itself takes
        return EvenSamples(*times, amounts)


def runs(values: Any, step: int) -> tuple[list[Run], Mapping[int, int]]:
    """The runs in what `SampleReader.read` gave, and how many gaps of each length lie between its samples."""
    if not isinstance(values, EvenSamples):
        return _runs(values, step)
    start, gap, amounts = values
    if not 0 < gap <= step:
        return _runs(list(zip(count(start, gap), amounts)), step)
    found: list[Run] = []
    for value, same in groupby(amounts):
        end, amount = start + len(list(same)) * gap, _amount(value)
        found.append(Run(found.pop().start if found and found[-1].amount == amount else start, end, amount))
        start = end
    if gap < step:  # the last sample stands for a whole step
        found[-1] = found[-1]._replace(end=start - gap + step)
    return found, {gap: len(amounts) - 1}


def _even_times(samples: list[Any], amounts: list[str]) -> tuple[int, int] | None:
    """The first time and the gap, if the samples are exactly these values, equally far apart."""
    match samples:
        case [[int(start), _], [int(second), _], *_] if start < _YEAR_3000:
            if samples == list(map(list, zip(count(start, second - start), amounts))):
                return start, second - start
    return None


def _runs(values: Any, step: int) -> tuple[list[Run], Mapping[int, int]]:
    if not isinstance(values, list):
        raise InputError('this has to be a list of samples, like [[1735689600, "4"]].')
    try:
        samples = [
            (time if type(time) is int and 0 <= time < _YEAR_3000 else _time(time), _amount(value))
            for time, value in values
        ]
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError('each sample has to be a time and a value, like [1735689600, "4"].') from None
    samples.sort(key=itemgetter(0))
    if not samples:
        return [], {}
    runs = []
    start, amount = samples[0]
    last = start
    for time, value in samples:
        if value != amount or time - last >= step * LATE:
            if time == last:
                raise InputError(f"there are two values at time {time}. Keep one.")
            runs.append(Run(start, time if time - last < step * LATE else last + step, amount))
            start, amount = time, value
        last = time
    gaps = Counter(later - earlier for (earlier, _), (later, _) in pairwise(samples) if later > earlier)
    return [*runs, Run(start, last + step, amount)], gaps


def _time(value: object) -> int:
    if isinstance(value, Decimal) and 0 <= value < _YEAR_3000:
        return int(value)
    if not 0 <= (seconds := int(moment(value).timestamp())) < _YEAR_3000:
        raise InputError(f"{quoted(value)} is not a sample's time. Write epoch seconds.")
    return seconds


@lru_cache(maxsize=65536, typed=True)
def _amount(value: object) -> Decimal:
    if len(str(value)) > _LONGEST_AMOUNT:  # spaces around a number would fill the cache
        raise InputError(f"{quoted(value)} is too long for a value. The limit is 100 characters.")
    if (amount := number(value)) < 0:
        raise InputError(f"{quoted(value)} is negative, which no request can be.")
    return amount
