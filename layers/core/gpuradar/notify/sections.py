"""The sections of a digest or a greeting: safe to print, and cut to a destination's size."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence

from gpuradar import wording
from gpuradar.alerts.alert import Alert, Section

MOST_SECTIONS = 20
MOST_LINES = 200
LONGEST_LINE = 500
DEEPEST_INDENT = 8
MOST_BYTES = 100_000  # with the rest of a message, under the limits of SNS and EventBridge


def _is_small(sections: Sequence[Section]) -> bool:
    return sum(len(section.model_dump_json().encode()) for section in sections) <= MOST_BYTES


def shown(alert: Alert, fits: Callable[[Sequence[Section]], bool] = _is_small) -> list[Section]:
    """As much of them as fits. The longest lose lines first, so that a short last section is still read."""
    if not alert.sections:
        return []
    whole = [
        Section(heading=wording.clean(section.heading, LONGEST_LINE), lines=tuple(map(_line, section.lines)))
        for section in alert.sections
    ]
    whole = [section for section in whole if section.heading or any(section.lines)]
    sizes = [(MOST_SECTIONS, lines) for lines in range(MOST_LINES, 1, -1)]
    sizes += [(count, 1) for count in range(MOST_SECTIONS, -1, -1)]
    first = bisect_left(sizes, True, hi=len(sizes) - 1, key=lambda size: fits(_cut(whole, *size)))
    return _cut(whole, *sizes[first])


def paragraph(section: Section) -> str:
    return "\n  ".join([section.heading, *section.lines]).strip("\n")


def _line(words: str) -> str:
    indent = min(DEEPEST_INDENT, len(words) - len(words.lstrip(" ")))
    return (" " * indent + wording.clean(words, LONGEST_LINE)).rstrip()


def _cut(sections: list[Section], count: int, lines: int) -> list[Section]:
    kept = [
        Section(heading=one.heading, lines=(*one.lines[:lines], *_rest(len(one.lines) - lines, "more line")))
        for one in sections[:count]
    ]
    return kept + [Section(heading=words, lines=()) for words in _rest(len(sections) - count, "more section")]


def _rest(left: int, noun: str) -> list[str]:
    return [f"And {wording.counted(left, noun)}."] if left > 0 else []
