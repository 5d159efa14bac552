"""The protocol of a destination, and the errors that sending raises."""

from __future__ import annotations

from typing import Protocol

from gpuradar.alerts.alert import Alert
from gpuradar.clock import Deadline
from gpuradar.errors import GpuradarError


class DeliveryError(GpuradarError):
    """The message did not arrive. The text names the cause and holds no secret."""

    def __init__(self, message: str, *, permanent: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.retry_after = retry_after


class NotConfiguredError(DeliveryError):
    """A variable that the destination needs is not set."""

    def __init__(self, variable: str, why: str) -> None:
        super().__init__(f"{variable} is not set: {why}", permanent=True)
        self.variable = variable


class Destination(Protocol):
    def send(self, alert: Alert, deadline: Deadline) -> None:
        """Make one attempt, or raise DeliveryError. Whether and when to try again is the caller's choice."""
