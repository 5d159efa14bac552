"""The HTTP client that every provider uses.

It does not use urllib3's Retry, which neither knows a deadline nor repeats a request whose body broke off.
"""

from __future__ import annotations

import gzip
import io
import json
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError, ProtocolError, ReadTimeoutError

from gpuradar.clock import Deadline
from gpuradar.endpoint import route
from gpuradar.providers.calls import Call
from gpuradar.providers.errors import NotTriedError, ProviderError, StatusError, UnreachableError
from gpuradar.retries import retry_after, with_backoff

AZURE_RETRY_AFTER = "x-ms-ratelimit-retailprices-retry-after"
RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
MAX_REDIRECTS = 3
GRACE = 0.25  # seconds past the deadline, so that a socket's own timeout can name the cause first


@dataclass(frozen=True)
class Limits:
    connect_timeout: float = 5
    read_timeout: float = 20
    attempts: int = 4
    attempts_after_timeout: int = 2  # each one costs a whole timeout
    backoff: float = 0.5
    longest_wait: float = 120
    reply_bytes: int = 64 * 2**20  # after decompression
    failures_per_host: int = 4  # requests in a row that used up their attempts, after which the host is left alone


@dataclass(frozen=True)
class Reply:
    where: str  # host and path; never the query, which may hold a key
    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self) -> Any:
        """The body as JSON. Numbers with a fraction become Decimals, so that prices stay exact."""
        try:
            return json.loads(self.body, parse_float=Decimal)
        except (ValueError, RecursionError):
            start = self.body.lstrip()[:1]
            found = {b"": "an empty body", b"<": "an HTML or XML page"}.get(start, "text that is not JSON")
            raise ProviderError(f"{self.where} answered with {found}") from None


class _PassingError(Exception):
    """A failure that another attempt may get past."""

    def __init__(self, error: ProviderError, *, retry_after: float | None = None, timed_out: bool = False) -> None:
        self.error, self.retry_after, self.timed_out = error, retry_after, timed_out


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """No target. Given one, requests reads a redirect's whole body, even when told not to follow it."""


class Http:
    """An HTTP client that retries and keeps to a deadline. It is thread-safe, and every failure is a ProviderError."""

    def __init__(
        self,
        deadline: Deadline,
        endpoint: str | None = None,
        limits: Limits | None = None,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.deadline = deadline
        self.endpoint = endpoint
        self.limits = limits or Limits()
        self.sleep = sleep
        self.calls: list[Call] | None = None  # set it to a list to be given every attempt, those of the SDKs too
        self._session = _Session()
        self._session.auth = lambda request: request  # or a ~/.netrc entry would replace the provider's key
        self._session.headers["Accept-Encoding"] = "gzip"
        self._session.headers["User-Agent"] = "gpuradar"
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=16))
        self._lock = threading.Lock()
        self._failures: Counter[str] = Counter()
        self._last_error: dict[str, ProviderError] = {}

    def close(self) -> None:
        self._session.close()

    def check_time(self) -> None:
        if self.deadline.passed():
            raise NotTriedError("time ran out before it could be asked for")

    def get(self, url: str, params: Mapping[str, Any] | None = None, headers: Mapping[str, str] | None = None) -> Reply:
        return self._request("GET", url, params=params, headers=headers)

    def pages(
        self, url: str, params: Mapping[str, Any], headers: Mapping[str, str] | None = None, *, most: int
    ) -> Iterator[Reply]:
        """Each page, until the caller stops. They are asked for by number, so no link decides where a key goes."""
        for number in range(1, most + 1):
            yield self.get(url, {"page": number, **params}, headers)
        raise ProviderError(f"{_where(url)} has more than {most} pages")

    def post(self, url: str, body: Any, headers: Mapping[str, str] | None = None) -> Reply:
        """POST JSON. It is retried, so it has to be a search or another request that changes nothing."""
        return self._request("POST", url, json=body, headers=headers)

    def post_form(
        self, url: str, form: Mapping[str, str] | bytes | str, headers: Mapping[str, str] | None = None
    ) -> Reply:
        """POST form fields, or a body that is already encoded. It is retried, like `post`."""
        return self._request("POST", url, data=form, headers=headers)

    def _request(self, method: str, url: str, **options: Any) -> Reply:
        _, host, _ = _origin(url)
        self.check_time()
        if self._failures[host] >= self.limits.failures_per_host:
            raise NotTriedError(str(self._last_error[host])) from self._last_error[host]
        limits = self.limits
        retrying = with_backoff(
            _PassingError,
            attempts=lambda failure: limits.attempts_after_timeout if failure.timed_out else limits.attempts,
            backoff=limits.backoff,
            longest_wait=limits.longest_wait,
            time_left=self.deadline.remaining,
            sleep=self.sleep,
        )
        try:
            reply = retrying(self._follow, method, url, options)
        except _PassingError as failure:
            with self._lock:
                self._last_error[host] = failure.error
                self._failures[host] += limits.failures_per_host if isinstance(failure.error, UnreachableError) else 1
            raise failure.error from None
        with self._lock:
            self._failures[host] = 0
        return reply

    def _follow(self, method: str, url: str, options: dict[str, Any]) -> Reply:
        for _ in range(MAX_REDIRECTS + 1):
            reply = self._send_noted(method, url, options)
            if not (300 <= reply.status < 400 and "Location" in reply.headers):
                return _checked(reply)
            try:
                target = urljoin(url, reply.headers["Location"])
            except ValueError:
                raise ProviderError(f"{reply.where} redirects to an address that is not valid") from None
            if _origin(target) != _origin(url):  # the request may carry a key
                raise ProviderError(f"{reply.where} redirects to another host, {urlsplit(target).hostname}")
            url, options = target, options | {"params": None}
        raise ProviderError(f"{reply.where} redirects too many times")

    def _send_noted(self, method: str, url: str, options: dict[str, Any]) -> Reply:
        if self.calls is None:
            return self._send_in_time(method, url, options)
        # Without the headers, which `prepare` may refuse: that is for `_send` to report.
        request = requests.PreparedRequest()
        try:
            request.prepare(method, url, **(options | {"headers": None}))
        except (requests.RequestException, UnicodeError):
            return self._send_in_time(method, url, options)
        request.headers.update(options.get("headers") or {})
        try:
            reply = self._send_in_time(method, url, options)
        except (_PassingError, ProviderError) as error:
            fault = error.error if isinstance(error, _PassingError) else error
            self.calls.append(Call.failed(request, request.url or url, str(fault)))
            raise
        self.calls.append(Call.of(request, request.url or url, reply.status, reply.headers, reply.body))
        return reply

    def _send_in_time(self, method: str, url: str, options: dict[str, Any]) -> Reply:
        """Send on a thread that can be left behind: no socket timeout ends a slow lookup, or headers that drip."""
        outcome: Future[Reply] = Future()

        def send() -> None:
            try:
                outcome.set_result(self._send(method, url, options))
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        try:
            return outcome.result(min(self.deadline.remaining() + GRACE, threading.TIMEOUT_MAX))
        except TimeoutError:
            raise ProviderError(f"time ran out while reading {_where(url)}") from None

    def _send(self, method: str, url: str, options: dict[str, Any]) -> Reply:
        host, where = urlsplit(url).hostname, _where(url)
        left = max(self.deadline.remaining(), 0.001)
        timeout = (min(self.limits.connect_timeout, left), min(self.limits.read_timeout, left))
        try:
            with self._session.request(
                method, route(url, self.endpoint), timeout=timeout, stream=True, allow_redirects=False, **options
            ) as response:
                return Reply(where, response.status_code, response.headers, self._read(response, where))
        except (requests.ReadTimeout, ReadTimeoutError):
            raise _PassingError(ProviderError(f"{where} did not answer in time"), timed_out=True) from None
        except requests.ConnectionError as error:
            if isinstance(error, requests.exceptions.SSLError) and "CertVerificationError" in repr(error):
                raise ProviderError(f"{host} has a TLS certificate that cannot be verified") from None
            if error.args and isinstance(error.args[0], ProtocolError):  # it did connect, so other paths may work
                raise _PassingError(ProviderError(f"the reply from {where} broke off")) from None
            unreachable = UnreachableError(f"cannot connect to {host}")
            raise _PassingError(unreachable, timed_out=isinstance(error, requests.Timeout)) from None
        except (requests.RequestException, UnicodeError) as error:
            # Only the type: the text of a bad header's error holds the key.
            raise ProviderError(f"the request to {where} is not valid ({type(error).__name__})") from None
        except (HTTPError, OSError):
            raise _PassingError(ProviderError(f"the reply from {where} broke off")) from None

    def _read(self, response: requests.Response, where: str) -> bytes:
        # urllib3 takes gzip that is cut short for the whole, so gzip is left to _gunzip.
        decode = "gzip" not in response.headers.get("Content-Encoding", "").lower()
        received = bytearray()
        # read1 returns what has arrived, so a reply that drips cannot outlast the deadline.
        while chunk := response.raw.read1(2**16, decode_content=decode):
            received += chunk
            self._check_size(len(received), where)
            if self.deadline.passed():
                raise ProviderError(f"time ran out while reading {where}")
        # AWS serves gzip without always saying so, and a mirror may compress that again.
        return self._gunzip(self._gunzip(bytes(received), where), where)

    def _gunzip(self, body: bytes, where: str) -> bytes:
        if not body.startswith(b"\x1f\x8b"):
            return body
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
                plain = file.read(self.limits.reply_bytes + 1)
        except EOFError:
            raise _PassingError(ProviderError(f"the reply from {where} broke off")) from None
        except (gzip.BadGzipFile, zlib.error):
            raise ProviderError(f"{where} answered with damaged gzip") from None
        self._check_size(len(plain), where)
        return plain

    def _check_size(self, size: int, where: str) -> None:
        if size > self.limits.reply_bytes:
            raise ProviderError(f"the reply from {where} is over the limit of {self.limits.reply_bytes:,} bytes")


def _origin(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        raise ProviderError("a link to follow is not a valid address") from None


def _where(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.hostname}{parts.path}"


def _checked(reply: Reply) -> Reply:
    if 200 <= reply.status < 300:
        return reply
    hint = {401: ": the credentials were refused", 403: ": access was refused", 429: ": too many requests"}
    message = f"{reply.where} answered HTTP {reply.status}{hint.get(reply.status, '')}"
    error = StatusError(message, reply.status, reply.body)
    if reply.status in RETRIED_STATUSES:
        asked = retry_after(reply.headers, AZURE_RETRY_AFTER)
        raise _PassingError(error, retry_after=retry_after(reply.headers) if asked is None else asked)
    raise error
