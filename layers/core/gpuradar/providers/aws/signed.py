"""Signed calls to AWS, with short timeouts, a deadline and errors in our terms."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from gpuradar.endpoint import route
from gpuradar.providers.calls import Call
from gpuradar.providers.errors import ProviderError, UnreachableError
from gpuradar.providers.http import Http

if TYPE_CHECKING:
    import boto3

Service = Literal["ec2", "pricing", "service-quotas"]

ATTEMPTS = 3
_HOSTS = {"ec2": "ec2", "pricing": "api.pricing", "service-quotas": "servicequotas"}


class RefusalError(ProviderError):
    """AWS answered with an error code."""

    def __init__(self, call: str, code: str) -> None:
        super().__init__(f"{call} answered {code}")
        self.call, self.code = call, code


class NoCredentialsError(ProviderError):
    """boto3 found none."""


class AuthFailureError(RefusalError):
    """The credentials are wrong, or the account has not opted into the region: EC2 answers both alike."""


class Signed:
    """Signed calls. It is thread-safe, every failure is a ProviderError, and boto3 is imported on the first call."""

    def __init__(self, http: Http, *, reuse: bool = False) -> None:
        """`reuse` keeps each region's connections until `close`, for a caller with hundreds of calls."""
        self._http = http
        self._kept: dict[tuple[Service, str], Any] | None = {} if reuse else None
        self._creating = threading.RLock()  # a boto3 session is not safe between threads
        self._session: boto3.Session | None = None
        self._has_credentials = False

    def items(self, service: Service, region: str, operation: str, key: str, **arguments: Any) -> Iterator[Any]:
        """The items under `key` of every page."""
        with self._calling(service, region, operation) as client:
            for page in client.get_paginator(operation).paginate(**arguments):
                yield from page.get(key, [])

    def call(self, service: Service, region: str, operation: str, **arguments: Any) -> Any:
        """The reply to one request."""
        with self._calling(service, region, operation) as client:
            return getattr(client, operation)(**arguments)

    @contextmanager
    def _calling(self, service: Service, region: str, operation: str) -> Iterator[Any]:
        from botocore import exceptions, parsers

        call = f"{service.replace('-', '')}:{operation.title().replace('_', '').replace('Aws', 'AWS')}"
        try:
            with self._opened(service, region) as client:
                yield client
        except exceptions.ClientError as error:
            # Only the code: the message may name the account and the role.
            code = error.response.get("Error", {}).get("Code") or "an error"
            kind = AuthFailureError if code in ("AuthFailure", "OptInRequired") else RefusalError
            raise kind(call, code) from None
        except exceptions.ConnectionError:
            raise UnreachableError(f"cannot connect for {call}") from None
        except (exceptions.BotoCoreError, parsers.ResponseParserError, ValueError, RuntimeError) as error:
            raise ProviderError(f"{call} failed ({type(error).__name__})") from None

    def close(self) -> None:
        for client in list((self._kept or {}).values()):
            client.close()

    def _opened(self, service: Service, region: str) -> AbstractContextManager[Any]:
        if self._kept is None:
            return closing(self._client(service, region))
        with self._creating:
            if (service, region) not in self._kept:
                self._kept[service, region] = self._client(service, region)
            return nullcontext(self._kept[service, region])

    def require_credentials(self) -> boto3.Session:
        import boto3

        with self._creating:
            if self._session is None:
                self._session = boto3.Session()
                parsers = self._session._session.get_component("response_parser_factory")
                parsers.set_parser_defaults(timestamp_parser=_time_of)
                # Once, because a search that finds none waits for the instance metadata service each time.
                self._has_credentials = self._session.get_credentials() is not None
            if not self._has_credentials:
                raise NoCredentialsError("`zones` needs AWS credentials, and none were found")
            return self._session

    def _client(self, service: Service, region: str) -> Any:
        from botocore.config import Config

        with self._creating:
            session = self.require_credentials()
            config = Config(
                connect_timeout=self._within_deadline(self._http.limits.connect_timeout),
                read_timeout=self._within_deadline(self._http.limits.read_timeout),
                retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
            )
            client = session.client(service, region, endpoint_url=self._endpoint(service, region), config=config)
        client.meta.events.register("before-send", self._before_send)
        if self._http.calls is not None:
            _note_calls(client, f"https://{_HOSTS[service]}.{region}.amazonaws.com/", self._http.calls)
        return client

    def _endpoint(self, service: Service, region: str) -> str | None:
        """The service's address under GPURADAR_ENDPOINT. None leaves it to boto3, which reads its own variables."""
        own = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get(
            f"AWS_ENDPOINT_URL_{service.upper().replace('-', '_')}"
        )
        if own or not self._http.endpoint:
            return None
        return route(f"https://{_HOSTS[service]}.{region}.amazonaws.com", self._http.endpoint)

    def _before_send(self, request: Any, **_: Any) -> None:
        """Cut each page's and retry's timeout to the deadline. An older botocore keeps its client's timeout."""
        getattr(request, "context", {})["read_timeout"] = self._within_deadline(self._http.limits.read_timeout)

    def _within_deadline(self, seconds: float) -> float:
        left = self._http.deadline.remaining()
        if not left:
            raise ProviderError("time ran out during a signed call")
        return min(seconds, left)


def _note_calls(client: Any, url: str, calls: list[Call]) -> None:
    """Add each of the client's attempts to `calls`, before botocore parses the reply, which it may fail to."""
    sending = threading.local()

    def before_send(request: Any, **_: Any) -> None:
        sending.request = request

    def before_parse(response_dict: Any, **_: Any) -> None:
        reply = (response_dict[part] for part in ("status_code", "headers", "body"))
        calls.append(Call.of(sending.request, url, *reply))

    def received(exception: Exception | None, **_: Any) -> None:
        if exception:
            calls.append(Call.failed(sending.request, url, type(exception).__name__))

    for event, handler in (
        ("before-send", before_send),
        ("before-parse", before_parse),
        ("response-received", received),
    ):
        client.meta.events.register(event, handler)


def _time_of(value: Any) -> datetime:
    """A reply's time. botocore's own parser takes most of the time that a page of spot prices costs."""
    try:
        return datetime.fromisoformat(value)
    except (TypeError, ValueError):
        from botocore.utils import parse_timestamp

        return parse_timestamp(value)
