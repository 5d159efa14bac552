"""Reads a job as people say it: `64 x H100 for 3 weeks from 5 January, 8h/day, in the us`."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from gpuradar.errors import InputError
from gpuradar.inputs import dates, values
from gpuradar.inputs.spelling import narrow, quoted
from gpuradar.offers.filters import Filters
from gpuradar.offers.names import stated

MOST_GPUS = 1_000_000

_AMOUNT = r"\d+(?:[.,]\d+)?"
_UNIT = r"(?:h|hrs?|hours?|d|days?|w|wks?|weeks?|m|mins?|minutes?|mos?|months?|y|yrs?|years?)"
_LENGTH = rf"(?:(?:{_AMOUNT}[ -]?|an? |one ){_UNIT}(?: and | ?(?=\d))?)*(?:{_AMOUNT}[ -]?|an? |one ){_UNIT}"
_DAILY = r"(?:h|hrs?|hours?)(?: ?/ ?| a | per )d(?:ay)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = rf"(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY})(?:,? 20\d\d)?|in {_LENGTH}|next \w+|[^\s,]+"
# Each has its value in the one group that matches. They are taken out of the text in this order.
_CLAUSES = {
    "hours_per_day": rf"(?:--)?hours-per-day[ =](\S+)|(?:at |for )?({_AMOUNT}) ?{_DAILY}",
    "start": rf"(?:(?:--)?start(?:ing|s)?(?: on| from)?|from)[ =]({_DATE})",
    "length": rf"(?:--)?for[ =]({_LENGTH}|[^\s,]+)|(?!\d{{4}}d\b)({_LENGTH})",  # a 4090D is a card
}
_SAID = {"hours_per_day": "hours per day are", "start": "start is", "length": "length is"}
_PURCHASE = re.compile(
    r"(?<![^\s,])(?:(?:--|\u2014)?purchase[ =:]([\w-]+)"
    r"|(reserved|committed|flex[ -]start|(?:savings[ -]plan|capacity[ -]block)s?))(?![^\s,]),?",
    re.I,
)
_LEADING = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+)(?:((?! x86\b) ?[x*] ?-?|[ -]?gpus?(?: of)?\b)|(?= |$))", re.I)
_TRAILING = re.compile(r"(?<=\w)(?: ?x ?(?=\d{3})| ?\* ?)(\d+)(?!\S)", re.I)  # the filter words lack these forms


class Request(NamedTuple):
    """What was typed, taken apart. A part that was not given is None."""

    words: str
    length: object = None
    start: object = None
    hours_per_day: object = None


def purchases(text: str) -> tuple[str, list[str]]:
    """The words, less those that name a way to buy, and those ways. `spot` and `on-demand` are filter words."""
    return _PURCHASE.sub(" ", text), [found[1] or found[2] for found in _PURCHASE.finditer(text)]


def request(text: str, **given: object) -> Request:
    """The words, less those that say when and for how long. `given` holds the parts that came as options."""
    text = " ".join(narrow(text).replace("\u00d7", "x").replace("\u2014", "--").split())  # Slack makes a dash of --
    parts = {name: value for name, value in given.items() if value is not None}
    for name, pattern in _CLAUSES.items():
        clause = re.compile(rf"(?<![^\s,])(?:{pattern})(?![^\s,]),?", re.I)
        for found in clause.finditer(text):
            if name in parts:
                raise InputError(f"the {_SAID[name]} given twice, as {quoted(parts[name])} and {quoted(found[0])}")
            parts[name] = found[found.lastindex or 0]
        text = " ".join(clause.sub("", text).split())
    return Request(text, **parts)


def gpus(words: str, parse: Callable[[str], Filters]) -> tuple[int, Filters]:
    """The number of GPUs in all, 1 if none is given, and the filters for the machines, as `parse` reads words."""
    if re.search(r"\d ?-?(nodes?|machines?|instances?|servers?|vms?)\b(?!:)", words, re.I):
        raise InputError("the count is of GPUs, not of machines. For 8 machines with 8 each, write: 64xH100 8x")
    words = " ".join(map(_singular, words.split()))
    lead = _LEADING.match(words)
    rest = words[lead.end() :].strip() if lead else words
    if lead and not _is_a_count(lead, rest):
        lead, rest = None, words
    filters: dict[str, Any] = dict(parse(_TRAILING.sub(r" x\1", rest)))
    if lead is None:
        low, high = filters.pop("min_gpu_count", None), filters.pop("max_gpu_count", None)
        count = 1 if low is high is None else low if low == high else 0
    elif filters.keys() & {"min_gpu_count", "max_gpu_count"} and not re.search(r" \d+\+?x\b", rest, re.I):
        raise InputError(f"{quoted(words)} has two counts. Give the GPUs in all, and 8x for a machine's: 64xH100 8x.")
    else:
        count = int(lead[1].replace(",", "")[:12])
    if not 1 <= count <= MOST_GPUS or count % 1:
        raise InputError(f"a job takes a whole number of GPUs from 1 to {MOST_GPUS:,}, as in 64xH100")
    if count > 1 and "instance_name" in filters and "gpu_name" not in filters and "gpu" not in words.lower():
        raise InputError(f"the count is of GPUs, not of machines. If you mean that, write: {int(count)} gpus {rest}")
    return int(count), Filters(**filters)  # type: ignore[typeddict-item]


def length(value: object) -> Decimal:
    """A job's hours."""
    if value is None:
        raise InputError("say how long the job is, as in: 64xH100 --for 3w. Also 36h, 21d, 6mo or 1y.")
    if (hours := values.hours(value)) < Decimal(1) / 60:
        raise InputError(f"{quoted(value)} is too short for a job. Write it like 36h or 3w.")
    return hours


def hours_per_day(value: object) -> Decimal:
    hours = values.number(re.sub(r"(?i) ?(h|hrs?|hours?)$", "", str(value)))
    if not 0 < hours <= 24:
        raise InputError(f"the hours per day are above 0 and at most 24, not {quoted(value)}")
    return hours


def start(value: object, now: datetime) -> datetime:
    """A day or time to come, also as `in 2w`. Yesterday passes, since it may be today where the user is."""
    if found := re.fullmatch(rf"(?:in |\+)?({_LENGTH})", str(value).strip(), re.I):
        return dates.upcoming((now + timedelta(hours=float(values.hours(found[1])))).date(), now)
    if (moment := dates.upcoming(value, now)).date() < (now - timedelta(days=1)).date():
        raise InputError(f"the start, {moment:%Y-%m-%d}, has passed. Give a day to come, or leave it out.")
    return moment


def _is_a_count(lead: re.Match[str], rest: str) -> bool:
    """Whether a leading number is the count, and not a card (`4090 x 8`) or a size (`80 GB`)."""
    if stated(lead[1]) and not stated(rest.partition(" ")[0]):
        return bool(lead[2]) and not rest[:1].isdigit()
    return not re.match(r"gi?b\b", rest, re.I)


def _singular(word: str) -> str:
    """H100 for H100s. An L40S keeps its letter."""
    found = re.fullmatch(r"(\d+[x*])?((.+?)['\u2019]?s),?", word, re.I)
    return f"{found[1] or ''}{found[3]}" if found and not stated(found[2]) and stated(found[3]) else word
