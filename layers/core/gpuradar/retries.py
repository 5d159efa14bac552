"""The two retry policies: one for calls to other people's services, and one for writes that collide."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar, cast

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    retry_if_exception_type,
    stop_after_attempt,
    wait_random_exponential,
)
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry


class Throttled(Protocol):
    """An error that carries the seconds that the service asked us to wait, if it did."""

    @property
    def retry_after(self) -> float | None: ...


Failure = TypeVar("Failure", bound=Throttled)


def with_backoff(
    kind: type[Failure],
    *,
    attempts: Callable[[Failure], int],
    backoff: float,
    longest_wait: float,
    time_left: Callable[[], float],
    sleep: Callable[[float], None] = time.sleep,
) -> Retrying:
    """A caller that repeats a function while it raises `kind`, and raises the last error when it gives up.

    `attempts` says how many tries in all an error is worth. A wait is the error's `retry_after` plus a jittered
    `backoff`, which doubles each time if the service named no wait. One that would outlast `longest_wait` or
    `time_left`, such as `Deadline.remaining`, is not begun.
    """

    def wait(state: RetryCallState) -> float:
        asked: float | None = last_error(state).retry_after
        jitter = random.uniform(0.5, 1) * backoff
        return jitter * 2.0 ** (state.attempt_number - 1) if asked is None else asked + jitter

    def stop(state: RetryCallState) -> bool:
        too_long = state.upcoming_sleep >= min(longest_wait, time_left())
        return too_long or state.attempt_number >= attempts(last_error(state))

    retry = retry_if_exception_type(cast(type[Exception], kind))
    return Retrying(retry=retry, wait=wait, stop=stop, sleep=sleep, reraise=True)


def with_full_jitter(is_passing: Callable[[BaseException], bool], *, attempts: int, backoff: float) -> Retrying:
    """A caller for writes that collide. Each wait is anything up to a doubling `backoff`, so that they spread out."""
    stop, wait = stop_after_attempt(attempts), wait_random_exponential(backoff)
    return Retrying(retry=retry_if_exception(is_passing), wait=wait, stop=stop, reraise=True)


def last_error(state: RetryCallState) -> Any:
    """What the latest attempt raised."""
    return state.outcome and state.outcome.exception()


def retry_after(headers: Mapping[str, Any], name: str = "retry-after") -> float | None:
    """The seconds that a header, named in lower case, asks us to wait. None if it is absent or cannot be read."""
    value = next((value for key, value in headers.items() if key.lower() == name), "")
    try:
        return Retry().parse_retry_after(value)
    except (InvalidHeader, ValueError, OverflowError):
        return None
