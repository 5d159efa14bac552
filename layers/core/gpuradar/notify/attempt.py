"""What one attempt over the network has in common, whatever the destination."""

from __future__ import annotations

from gpuradar.clock import Deadline
from gpuradar.notify.destination import DeliveryError

LONGEST_WAIT = 10.0


def timeout(deadline: Deadline, service: str) -> float:
    """The wait for a connection, and again for the reply: the two together end by the deadline."""
    seconds = min(LONGEST_WAIT, deadline.remaining() / 2)
    if seconds == 0:
        raise DeliveryError(f"no time was left to send to {service}")
    return seconds


def is_passing(status: int) -> bool:
    return status in (408, 429) or status >= 500


def unreachable(service: str, error: BaseException) -> DeliveryError:
    """An error that names only the kind of failure, since a library's message may quote the URL or the token.

    Raise the result outside the `except` block, so that `error` does not become its context.
    """
    while cause := error.__cause__ or error.__context__:
        error = cause
    reason = "timed out" if isinstance(error, TimeoutError) else type(error).__name__
    return DeliveryError(f"no answer from {service}: {reason}")
