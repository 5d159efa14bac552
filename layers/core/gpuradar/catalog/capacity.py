"""The account's placement scores, blocks and quota: one file for each cloud, which is never served."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.source import Source
from gpuradar.store.blobs import Blobs
from gpuradar.store.errors import StoreError
from gpuradar.terms.capacity import Block, BlockQuota, Finding, NoBlock, Offered, Quota, Score

_KINDS: dict[str, Any] = {
    "score": Score,
    "block": Block,
    "quota": Quota,
    "block_quota": BlockQuota,
    "no_block": NoBlock,
    "offered": Offered,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def key_of(provider: str) -> str:
    return f"private/capacity/{provider}.json"


def read_entries(source: Source, provider: str) -> dict[str, list[Finding]]:
    """One cloud's facts, by the name of their `capacity` entry. A file that cannot be read is a warning."""
    if not source.serves_private:
        return {}
    try:
        return source.document(key_of(provider), decode) or {}
    except (CatalogError, StoreError) as error:
        source.warn(f"{provider}: capacity is unknown: {error}")
        return {}


def write_entries(blobs: Blobs, provider: str, entries: Mapping[str, Iterable[Finding]]) -> None:
    """Replace one cloud's facts."""
    document = {"format": 1, "entries": {name: list(map(_as_json, facts)) for name, facts in entries.items()}}
    blobs.put(key_of(provider), json.dumps(document, separators=(",", ":")).encode(), mutable=True)


def _as_json(fact: Finding) -> dict[str, Any]:
    written = {name: value.isoformat() for name, value in fact._asdict().items() if isinstance(value, datetime)}
    total = {"total": str(fact.total)} if isinstance(fact, Block) and fact.total is not None else {}
    return {"kind": _NAMES[type(fact)], **fact._asdict(), **written, **total}


def decode(data: bytes, where: str) -> dict[str, list[Finding]]:
    try:
        return {
            name: [_finding(row) for row in rows if row["kind"] in _KINDS]
            for name, rows in json.loads(data)["entries"].items()
        }
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise CatalogError(f"{where} is corrupt") from None


def _finding(row: dict[str, Any]) -> Any:
    kind = _KINDS[row["kind"]]
    readers = dict.fromkeys(kind._fields, _exactly(str)) | _FIELDS
    return kind(**{name: readers[name](row[name]) for name in kind._fields if name in row})


def _exactly(kind: type) -> Callable[[object], Any]:
    def checked(value: object) -> object:
        if type(value) is not kind:
            raise TypeError(value)
        return value

    return checked


def _time(text: str) -> datetime:
    if (time := datetime.fromisoformat(text)).tzinfo is None:
        raise ValueError(text)
    return time


def _total(text: str | None) -> Decimal | None:
    if (total := None if text is None else Decimal(text)) is not None and not total.is_finite():
        raise ValueError(text)
    return total


_FIELDS: dict[str, Callable[[Any], Any]] = {
    "machines": _exactly(int),
    "spot": _exactly(bool),
    "offered": _exactly(bool),
    "total": _total,
    **dict.fromkeys(("read_at", "start", "end"), _time),
}
