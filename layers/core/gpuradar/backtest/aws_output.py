"""Reads what `aws ec2 describe-spot-price-history` prints: JSON, text or a table, of one call or of many joined.

Text has no header, and its columns vary with the CLI's version and with --query. So a value is known by its form.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from gpuradar.backtest.history_csv import HIGHEST_PRICE
from gpuradar.errors import InputError
from gpuradar.inputs import values
from gpuradar.inputs.json_stream import JsonStream
from gpuradar.inputs.spelling import fold, quoted
from gpuradar.inputs.tables import lines
from gpuradar.inputs.text import TextFile

REMEDY = "Save the output of `aws ec2 describe-spot-price-history --product-descriptions Linux/UNIX --output json`."

_LONGEST_VALUE, _LONGEST_LINE = 100, 4096
_MOST_KEYS, _DEEPEST = 100, 4
_FORMS = {
    "AvailabilityZone": r"[a-z]{2,4}(?:-[a-z]+){1,2}-\d{1,2}(?:[a-z]|(?:-[a-z0-9]+){2,4})",
    "AvailabilityZoneId": r"[a-z]{3,8}\d{1,2}(?:-[a-z0-9]+){0,2}-(?:az|wlz)\d+",
    "InstanceType": r"[a-z][-a-z0-9]*\.[-a-z0-9]+",
    "SpotPrice": r"\d+(?:\.\d+)?(?:e[-+]?\d+)?",
    "Timestamp": r"\d{4}[-/]\d\d[-/]\d\d[t ]\d\d:\d\d\S*",
}
_FORM = re.compile("|".join(f"(?P<{key}>{form})" for key, form in _FORMS.items()), re.I | re.ASCII)
_KEYS = {fold(key): key for key in (*_FORMS, "ProductDescription")}
_WORD = re.compile(r'(?:\d{4}-\d\d-\d\d (?=\d\d:))?[^\s|,;"\ufeff]+')
_PRODUCT = re.compile(r"linux|windows|red hat|suse|ubuntu", re.I)
_JSON = re.compile(r'[\[\s]*(\{\s*["}]|\[\s*["\]])')
_MARKED = re.compile(r'^[\s|"]*(SPOTPRICEHISTORY[\s",;]|NEXTTOKEN\s|DescribeSpotPriceHistory|SpotPriceHistory:)', re.M)
# A table's rules and titles, a paging token with or without its label, a comment, or the command itself.
_NO_PRICE = re.compile(r"[-+\s]*|[\w+/=-]{20,}|None|(?-i:SpotPriceHistory)|#.*|(.*[$>] )?aws .*", re.I)


class Record(NamedTuple):
    """One change of a price. What the output leaves out is empty."""

    time: datetime
    price: Decimal
    instance_type: str
    zone_name: str
    zone_id: str
    product: str


def records(text: TextFile, warn: Callable[[str], object]) -> Iterator[Record] | None:
    """The file's records, or None if it is not such output."""
    start = next((piece for piece in text.pieces() if piece.strip()), "").lstrip()
    if _JSON.match(start) or '"SpotPriceHistory":' in start[:_LONGEST_LINE]:
        return _then_check_end(_Json(text), text.name, warn)
    words = _words(start[:_LONGEST_LINE].partition("\n")[0])
    named = set(words) if set(words) <= set(_KEYS.values()) else _by_form(words).keys()  # a header, or a first row
    is_selection = {"InstanceType", "SpotPrice", "Timestamp"} <= named
    if _MARKED.search(start[:_LONGEST_LINE]) or is_selection:
        return _then_check_end(_Text(text), text.name, warn)
    return None


class _Text:
    def __init__(self, text: TextFile) -> None:
        self._text, self._line = text, 0
        self.has_more = False

    def line(self) -> int:
        return self._line

    def __iter__(self) -> Iterator[dict[str, str]]:
        for line in lines(self._text):
            self._line += 1
            if not (words := _words(line[:_LONGEST_LINE])):
                continue
            if words[0].lower() == "nexttoken":
                self.has_more = words[1:] not in ([], ["None"])
            elif not _NO_PRICE.fullmatch(" ".join(words)) and not set(words) <= set(_KEYS.values()):
                self.has_more = False
                yield _by_form(word for word in words if word.upper() != "SPOTPRICEHISTORY")


class _Json:
    """Replies, lists of them or of their records, or bare records, one after another."""

    def __init__(self, text: TextFile) -> None:
        self._stream = JsonStream(text)
        self.line = self._stream.line
        self.has_more = False

    def __iter__(self) -> Iterator[dict[str, str]]:
        while mark := self._stream.peek():
            if mark == "\ufeff":  # each of the joined files began with one
                self._stream.skip(mark)
            else:
                yield from self._value(0)

    def _value(self, depth: int) -> Iterator[dict[str, str]]:
        stream = self._stream
        if depth > _DEEPEST or (mark := stream.peek()) not in ("[", "{"):
            stream.value()
            yield {}
        elif mark == "{":
            yield from self._object(depth)
        else:
            cells: list[str] = []
            for _ in stream.items():
                if stream.peek() in ("[", "{") or len(cells) > _MOST_KEYS:
                    yield from self._value(depth + 1)
                else:
                    cells.append(_short(stream.value()))
            if cells:
                yield _by_form(cells)

    def _object(self, depth: int) -> Iterator[dict[str, str]]:
        stream, members, is_reply = self._stream, {}, False
        for count, key in enumerate(stream.members()):
            if count > _MOST_KEYS or len(key) > _LONGEST_VALUE:
                yield {}
            if stream.peek() == "[" and fold(key) == "spotpricehistory":
                is_reply = True
                for _ in stream.items():
                    record = stream.value()
                    yield _by_key(record) if isinstance(record, dict) else {}
            else:
                members[key] = _short(stream.value())
        if is_reply:
            self.has_more = any(fold(key) == "nexttoken" and token for key, token in members.items())
        else:
            yield _by_key(members)


def _then_check_end(output: _Text | _Json, name: str, warn: Callable[[str], object]) -> Iterator[Record]:
    for fields in output:
        try:
            yield _record(fields)
        except InputError as error:
            raise InputError(f"{name}:{output.line()}: {error}") from None
    if output.has_more:
        warn(f"{name} ends with a NextToken, so older prices are missing. Leave out --max-items and --no-paginate.")


def _words(line: str) -> list[str]:
    return _WORD.findall(line)


def _short(value: object) -> str:
    """A value as text, cut just past the longest that is taken."""
    return (
        "" if value is None else "..." if isinstance(value, dict | list) else str(value)[: _LONGEST_VALUE + 1].strip()
    )


def _by_key(members: dict[str, Any]) -> dict[str, str]:
    known = {name: _short(value) for key, value in members.items() if (name := _name(key[:_LONGEST_VALUE]))}
    if len(known) == len(members):
        return known
    renamed = _by_form(_short(value) for key, value in members.items() if not _name(key[:_LONGEST_VALUE]))
    return {key: value for key, value in renamed.items() if key != "other"} | known  # --query may rename keys


@lru_cache(maxsize=256)
def _name(key: str) -> str | None:
    return _KEYS.get(fold(key))


def _by_form(cells: Iterable[str]) -> dict[str, str]:
    fields: dict[str, str] = {}
    rest = []
    for cell in cells:
        if key := _form(cell[: _LONGEST_VALUE + 1]):
            fields[key] = "" if key in fields else cell  # of two, neither can be trusted
        elif cell not in ("None", ""):
            rest.append(cell)
    if rest:
        fields["ProductDescription" if any(map(_PRODUCT.match, rest)) else "other"] = " ".join(rest)
    return fields


@lru_cache(maxsize=4096)
def _form(cell: str) -> str | None:
    found = _FORM.fullmatch(cell) if len(cell) <= _LONGEST_VALUE else None
    return found and found.lastgroup


def _record(fields: dict[str, str]) -> Record:
    missing = [key for key in ("InstanceType", "SpotPrice", "Timestamp") if not fields.get(key)]
    if not (fields.get("AvailabilityZone") or fields.get("AvailabilityZoneId")):
        missing.append("AvailabilityZone")
    if missing:
        raise InputError(f"this is not one spot price: {', '.join(missing)} cannot be told. {REMEDY}")
    name, zone, zone_id = (fields.get(key, "") for key in ("InstanceType", "AvailabilityZone", "AvailabilityZoneId"))
    for key, value in (("InstanceType", name), ("AvailabilityZone", zone), ("AvailabilityZoneId", zone_id)):
        if value and _form(value) != key:
            raise InputError(f"{quoted(value)} is not an {key}. {REMEDY}")
    price = _price(fields["SpotPrice"])
    product = fields.get("ProductDescription") or fields.get("other", "")
    return Record(_time(fields["Timestamp"]), price, name.lower(), zone.lower(), zone_id.lower(), product)


@lru_cache(maxsize=4096)
def _price(text: str) -> Decimal:
    if not 0 <= (price := values.money(text, ".")) <= HIGHEST_PRICE:
        raise InputError(f"{quoted(text)} is not an hourly price. Check its digits.")
    return price


@lru_cache(maxsize=4096)
def _time(text: str) -> datetime:
    return values.moment(text)
