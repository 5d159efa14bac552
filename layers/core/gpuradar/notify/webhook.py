"""The event by HTTPS POST, signed as the Standard Webhooks specification says.

It uses urllib, because urllib3 logs each request's path, and a webhook's path is often a secret.
"""

from __future__ import annotations

import hmac
import string
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote, unquote_to_bytes, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from gpuradar.alerts.alert import Alert
from gpuradar.clock import Deadline, utcnow
from gpuradar.endpoint import route
from gpuradar.notify import attempt, event
from gpuradar.notify.destination import DeliveryError
from gpuradar.retries import retry_after

PREFIX = "whsec_"


def signing_key(secret: str) -> bytes:
    """The base64 after `whsec_`. A secret without that prefix is the key as it stands."""
    if not secret.startswith(PREFIX):
        return secret.encode(errors="surrogateescape")
    encoded = secret.removeprefix(PREFIX).rstrip("=")
    try:
        key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        raise ValueError(f"must have base64 after {PREFIX}")
    return key


def signature(key: bytes, message_id: str, timestamp: int, body: bytes) -> str:
    return "v1," + b64encode(hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")).decode()


class _NoRedirects(HTTPRedirectHandler):
    def http_error_302(self, *_: object, **__: object) -> None:
        return None

    http_error_301 = http_error_303 = http_error_307 = http_error_308 = http_error_302


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)
    key: bytes = field(repr=False)
    endpoint: str | None

    def send(self, alert: Alert, deadline: Deadline) -> None:
        wait = attempt.timeout(deadline, "the webhook")
        request = self._request(alert)
        try:
            build_opener(_NoRedirects).open(request, timeout=wait).close()
        except HTTPError as error:
            error.close()
            advice = "; redirects are not followed, so give the final URL" if error.code < 400 else ""
            failure = DeliveryError(
                f"the webhook answered HTTP {error.code}{advice}",
                permanent=not attempt.is_passing(error.code),
                retry_after=retry_after(dict(error.headers.items())),
            )
        except (OSError, HTTPException, ValueError) as error:
            failure = attempt.unreachable("the webhook", error)
        else:
            return
        raise failure

    def _request(self, alert: Alert) -> Request:
        body, now = event.encode(alert), int(utcnow().timestamp())
        message_id = quote(alert.id, safe=string.punctuation)  # a header holds ASCII only
        headers = {
            "content-type": "application/json",
            "user-agent": "gpuradar",
            "webhook-id": message_id,
            "webhook-timestamp": str(now),
            "webhook-signature": signature(self.key, message_id, now, body),
        }
        parts = urlsplit(self.url)
        login, _, host = parts.netloc.rpartition("@")
        if login:
            pair = unquote_to_bytes(login if ":" in login else f"{login}:")
            headers["authorization"] = f"Basic {b64encode(pair).decode()}"
        return Request(route(parts._replace(netloc=host).geturl(), self.endpoint), body, headers, method="POST")
