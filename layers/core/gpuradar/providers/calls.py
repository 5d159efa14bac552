"""A request to a cloud and what came of it, as `status --save` keeps them."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode


@dataclass(frozen=True)
class Call:
    """One attempt. It holds keys, so it is never logged or stored as it is."""

    method: str
    url: str = field(repr=False)  # the cloud's own, and not the one under GPURADAR_ENDPOINT
    sent_headers: Mapping[str, str] = field(repr=False)
    sent: str = field(repr=False)
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    packed: bytes = field(default=b"", repr=False)  # a sweep's replies come to hundreds of megabytes
    fault: str | None = None  # why there is no reply

    @classmethod
    def of(cls, request: Any, url: str, status: int, headers: Mapping[str, Any], body: bytes) -> Call:
        """`request` is that of requests, botocore or Azure's SDK."""
        return cls(request.method, url, *_sent(request), status, _as_text(headers), zlib.compress(body, 1))

    @classmethod
    def failed(cls, request: Any, url: str, fault: str) -> Call:
        return cls(request.method, url, *_sent(request), fault=fault)

    @property
    def body(self) -> str:
        """The reply. Encoding it with `surrogateescape` gives back its bytes."""
        return _text(zlib.decompress(self.packed)) if self.packed else ""


def _sent(request: Any) -> tuple[dict[str, str], str]:
    body = request.body if hasattr(request, "body") else request.content
    if isinstance(body, Mapping):  # a form that is yet to be encoded
        body = urlencode(body)
    return _as_text(request.headers), _text(body or "")


def _as_text(headers: Mapping[str, Any]) -> dict[str, str]:
    return {name.lower(): _text(value) for name, value in headers.items()}


def _text(value: object) -> str:
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)
