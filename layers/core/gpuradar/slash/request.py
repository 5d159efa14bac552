"""Slack's request: proof that it is Slack's, and the command in it. Only the standard library, for a quick start."""

from __future__ import annotations

import base64
import hashlib
import hmac
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

MOST_SKEW = 300  # seconds, either way
MAX_BYTES = 32 * 1024
MOST_FIELDS = 100

_ID = re.compile(r"[A-Z][A-Z0-9]{1,30}")
_RESPONSE_URL = re.compile(r"https://hooks\.slack\.com(/[\w-]+)+/?", re.ASCII)


class BadRequestError(Exception):
    """A request that is refused. The message goes to whoever sent it, so it quotes nothing."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Command:
    run: str  # the same for every copy of one request
    sent: int  # Slack's signed timestamp
    channel: str
    channel_name: str
    user: str
    text: str
    response_url: str = field(repr=False)  # whoever has it can post in the channel

    def __post_init__(self) -> None:
        if not (_ID.fullmatch(self.channel) and _ID.fullmatch(self.user)):
            raise BadRequestError(400, "channel_id or user_id is missing or no Slack id")
        if not _RESPONSE_URL.fullmatch(self.response_url):
            raise BadRequestError(400, "response_url is not at hooks.slack.com")


def read(event: Mapping[str, Any], secret: Callable[[], str | None], now: float) -> Command | None:
    """The command in a Function URL's event, or None for Slack's check of the certificate."""
    headers = {name.lower(): value for name, value in (event.get("headers") or {}).items()}
    timestamp, signature = headers.get("x-slack-request-timestamp", ""), headers.get("x-slack-signature", "")
    if not (re.fullmatch(r"[0-9]{1,12}", timestamp) and re.fullmatch(r"v0=[0-9a-f]{64}", signature)):
        raise BadRequestError(401, "the request is not signed")
    if abs(now - int(timestamp)) > MOST_SKEW:
        raise BadRequestError(401, "the request's timestamp is more than five minutes off")
    body, key = _body(event), secret()
    if not key or not hmac.compare_digest(signature, _sign(key, timestamp, body)):
        raise BadRequestError(401, "the signature does not match the stored SLACK_SIGNING_SECRET, or none is stored")

    if len(body) > MAX_BYTES:
        raise BadRequestError(413, f"the body is over {MAX_BYTES:,} bytes")
    if event.get("requestContext", {}).get("http", {}).get("method") != "POST":
        raise BadRequestError(405, "a command is a POST")
    form = _form(body)
    if form.get("ssl_check"):
        return None
    if not form.get("command", "").startswith("/"):
        raise BadRequestError(400, "the body is no slash command")
    return Command(
        run=hashlib.sha256(signature.encode()).hexdigest()[:24],
        sent=int(timestamp),
        channel=form.get("channel_id", ""),
        channel_name=form.get("channel_name", "")[:80],
        user=form.get("user_id", ""),
        text=form.get("text", "").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"),
        response_url=form.get("response_url", ""),
    )


def _sign(key: str, timestamp: str, body: bytes) -> str:
    return "v0=" + hmac.new(key.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256).hexdigest()


def _body(event: Mapping[str, Any]) -> bytes:
    text: str = event.get("body") or ""
    try:
        return base64.b64decode(text, validate=True) if event.get("isBase64Encoded") else text.encode()
    except ValueError:
        raise BadRequestError(400, "the body cannot be decoded") from None


def _form(body: bytes) -> dict[str, str]:
    try:
        pairs = parse_qsl(body.decode(), True, strict_parsing=True, errors="strict", max_num_fields=MOST_FIELDS)
    except ValueError:
        raise BadRequestError(400, "the body is not a form in UTF-8") from None
    if len(form := dict(pairs)) < len(pairs):
        raise BadRequestError(400, "the form has a field twice")
    return form
