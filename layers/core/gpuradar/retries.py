"""The retry policy for calls to other people's services: back off, honour Retry-After, and keep to a deadline."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from typing import Protocol, TypeVar, cast

from tenacity import RetryCallState, Retrying, retry_if_exception_type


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

    def failure(state: RetryCallState) -> Failure:
        return cast(Failure, state.outcome and state.outcome.exception())

    def wait(state: RetryCallState) -> float:
        asked, jitter = failure(state).retry_after, random.uniform(0.5, 1) * backoff
        return jitter * 2.0 ** (state.attempt_number - 1) if asked is None else asked + jitter

    def stop(state: RetryCallState) -> bool:
        too_long = state.upcoming_sleep >= min(longest_wait, time_left())
        return too_long or state.attempt_number >= attempts(failure(state))

    retry = retry_if_exception_type(cast(type[Exception], kind))
    return Retrying(retry=retry, wait=wait, stop=stop, sleep=sleep, reraise=True)
