"""Reads single values as people write them. Each function takes text, or what YAML or JSON made of it.

A fault is an InputError that names the value and the fix; the caller adds the place. InputError is a ValueError, so
these also serve as pydantic validators.
"""

from __future__ import annotations

import re
from datetime import timedelta
from decimal import Decimal
from typing import Literal

from gpuradar.errors import InputError
from gpuradar.inputs.dates import DateOrder, moment
from gpuradar.inputs.spelling import narrow, quoted

__all__ = [
    "DateOrder",
    "DecimalMark",
    "boolean",
    "duration",
    "gigabytes",
    "hours",
    "moment",
    "money",
    "number",
    "percent",
]

DecimalMark = Literal[".", ","]

_LONGEST = 100
_LARGEST_EXPONENT = 24
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.I)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_MARK = {
    ".": re.compile(r"[+-]?([1-9]\d{0,2}(?P<group>[, '_])(\d{2,3}(?P=group))*\d{3}|\d*)(\.\d*)?(e[+-]?\d{1,3})?", re.I),
    ",": re.compile(r"[+-]?([1-9]\d{0,2}(?P<group>[. '_])(\d{3}(?P=group))*\d{3}|\d*)(,\d+)?(e[+-]?\d{1,3})?", re.I),
}
_LOOKALIKES = str.maketrans({"\u2212": "-", "\u2019": "'"})
_DOLLARS = re.compile(r"us\$|usd|\$|dollars?|(/|per )\s?(hour|hr|h)$", re.I)
_OTHER_CURRENCY = re.compile(r"[€£¥₹₩]|\b(eur|gbp|jpy|cny|inr|chf|cad|aud)\b|^[acr]\$", re.I)
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), 7 * 86400),
}
_MONTH = 730 * 3600
_LONG_SECONDS = {
    **{unit: seconds for unit, seconds in _SECONDS.items() if unit != "m"},
    **dict.fromkeys(("mo", "mos", "mon", "mth", "mths", "month", "months"), _MONTH),
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), 12 * _MONTH),
}
_DURATION_PART = re.compile(r"(\d+(?:[.,]\d+)?|\.\d+) ?([a-z]+)(?:,? and |, | )?")
_LONGEST_DURATION = timedelta(days=36500)
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "t", "on", "1", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "no", "n", "f", "off", "0", "falsch", "faux", "falso"), False),
}
_GIGABYTES = {"k": Decimal(1) / 2**20, "m": Decimal(1) / 2**10, "g": Decimal(1), "t": Decimal(2**10)}


def number(value: object, mark: DecimalMark | None = None) -> Decimal:
    """A number such as `1234.5`, `1.234,5` or `2,5`. `mark` is the file's decimal mark, which settles `1,234`."""
    return _number(_text(value), value, mark, "a number. Write it like 8 or 2.5")


def money(value: object, mark: DecimalMark | None = None) -> Decimal:
    """US dollars: `2.50`, `$2.50`, `2.50 USD`, `2,50` or `$2.50/hr`. The caller checks the sign."""
    text = _text(value)
    if _OTHER_CURRENCY.search(text):
        raise InputError(f"{quoted(value)} is not in US dollars. Convert it, and write it like 2.50.")
    text = _DOLLARS.sub("", text).strip()
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1].strip()
    return _number(text, value, mark, "an amount of money. Write it like 2.50 or $2.50")


def percent(value: object, mark: DecimalMark | None = None) -> Decimal:
    """A fraction: `10` and `10%` give 0.1. The caller checks the range."""
    text, signs = re.subn(r" ?(%|percent|per cent|pct)$", "", _text(value), flags=re.I)
    amount = _number(text, value, mark, "a percentage. Write it like 10%")
    if not signs and (0 < abs(amount) < 1 or (amount == 1 and not text.isdigit())):
        raise InputError(f"{quoted(value)} is ambiguous. Write {(amount * 100).normalize():f}% or {amount:f}%.")
    return amount / 100


def duration(value: object) -> timedelta:
    """A length of time such as `15m`, `6h`, `30d`, `2w`, `1h30m` or `7 days`."""
    if isinstance(value, timedelta):
        return value
    text = _text(value).lower()
    if _PLAIN.fullmatch(text):
        if Decimal(text) == 0:
            return timedelta()
        raise InputError(f"{quoted(value)} has no unit. Write it like 15m, 6h or 30d.")
    return timedelta(seconds=float(_seconds(text, value, _SECONDS, "s, m, h, d or w, like 15m, 1h30m or 30d")))


def hours(value: object) -> Decimal:
    """The hours of a job or a term: `36h`, `21d`, `3 weeks`, `6mo`, `a year`. A month is 730, and a year 8,760."""
    if isinstance(value, timedelta):
        return Decimal(value // timedelta(seconds=1)) / 3600
    text = re.sub(r"(?<=\d)-(?=[a-z])", "", re.sub(r"^(an?|one) ", "1", _text(value).lower()))
    if _PLAIN.fullmatch(text):
        raise InputError(f"{quoted(value)} has no unit. Write it like 36h, 21d, 3w, 6mo or 1y.")
    if found := re.fullmatch(r"([\d.,]+) ?m", text):
        raise InputError(f"{quoted(value)} is ambiguous. Write {found[1]}mo for months, or {found[1]}min for minutes.")
    units = _LONG_SECONDS | ({"m": 60} if re.search(r"\d ?h", text) else {})  # 1h30m
    return _seconds(text, value, units, "h, d, w, mo or y, like 36h, 3w or 6mo") / 3600


def _seconds(text: str, value: object, units: dict[str, int], advice: str) -> Decimal:
    parts = _DURATION_PART.findall(text)
    if not parts or _DURATION_PART.sub("", text) or any(unit not in units for _, unit in parts):
        raise InputError(f"{quoted(value)} is not a duration. Use {advice}.")
    seconds = sum((number(amount) * units[unit] for amount, unit in parts), Decimal(0))
    if seconds > _LONGEST_DURATION.total_seconds():
        raise InputError(f"{quoted(value)} is too long. The limit is {_LONGEST_DURATION.days}d.")
    return seconds


def boolean(value: object) -> bool:
    found = _BOOLEANS.get(_text(value).lower())
    if found is None:
        raise InputError(f"{quoted(value)} is neither true nor false. Write true or false.")
    return found


def gigabytes(value: object, mark: DecimalMark | None = None) -> float:
    """A size in GB, from `80`, `80GB`, `1.5TB` or `512MiB`. Units step by 1,024, as memory is sold."""
    text, unit = _text(value).lower(), "g"
    if found := re.fullmatch(r"(.*?) ?([kmgt])i?b?", text):
        text, unit = found.groups()
    amount = _number(text, value, mark, "a size. Write it like 80, 80GB or 1.5TB")
    if amount < 0:
        raise InputError(f"{quoted(value)} is negative. Write a size like 80GB.")
    return float(amount * _GIGABYTES[unit])


def either_way(text: str) -> str | None:
    """The digits of an amount such as `$1,234`, whose mark may start a fraction or group thousands."""
    bare = _bare(text)
    return bare if _EITHER_WAY.fullmatch(bare) else None


def decimal_mark(text: str) -> DecimalMark | None:
    """The decimal mark that a written amount proves, if it proves one."""
    bare = _bare(text)
    if _EITHER_WAY.fullmatch(bare):
        return None
    point, comma = (mark in bare and bool(_WITH_MARK[mark].fullmatch(bare)) for mark in ".,")
    return "." if point else "," if comma else None


def _bare(text: str) -> str:
    return re.sub(r"^[^\d.,]+|\D+$", "", _text(text[:_LONGEST]))


def _text(value: object) -> str:
    if value is None:
        raise InputError("the value is empty. Fill it in, or leave the key out.")
    if isinstance(value, dict | list | tuple | set):
        raise InputError("this takes a single value, not a list or mapping.")
    text = " ".join(str(value).split())
    if len(text) > _LONGEST:
        raise InputError(f"{quoted(value)} is too long for a value. The limit is {_LONGEST} characters.")
    return narrow(text).translate(_LOOKALIKES)


def _number(text: str, value: object, mark: DecimalMark | None, expected: str) -> Decimal:
    if _EITHER_WAY.fullmatch(text):
        if mark is None and "," in text:
            whole, fraction = text.replace(",", ""), text.replace(",", ".")
            raise InputError(f"{quoted(value)} is ambiguous. Write {whole} or {fraction}.")
        text = _without_groups(text, mark or ".")
    elif not _PLAIN.fullmatch(text):
        text = next((_without_groups(text, each) for each, form in _WITH_MARK.items() if form.fullmatch(text)), "")
    if not _PLAIN.fullmatch(text):
        raise InputError(f"{quoted(value)} is not {expected}.")
    amount = Decimal(text)
    if amount and abs(amount.adjusted()) > _LARGEST_EXPONENT:
        raise InputError(f"{quoted(value)} is too large or too small. Check its digits.")
    return amount


def _without_groups(text: str, mark: str) -> str:
    return re.sub(r"[, '_]" if mark == "." else r"[. '_]", "", text).replace(",", ".")
