"""An expiring claim on a piece of work, kept inside an item."""

from __future__ import annotations

import os
import socket
from datetime import datetime, timedelta

from pydantic import BaseModel

LONGEST = timedelta(hours=2)  # no step takes as long, so a claim that ends later was taken by a wrong clock


class Claim(BaseModel):
    holder: str
    until: datetime
    host: str | None = None
    pid: int | None = None

    @classmethod
    def take(cls, holder: str, now: datetime, seconds: float, *, local: bool) -> Claim:
        """A new claim. A local one names its process, so that the next run need not wait for one that was killed."""
        until = now + timedelta(seconds=seconds)
        return cls(holder=holder, until=until, host=socket.gethostname() if local else None, pid=os.getpid())

    def holds(self, now: datetime) -> bool:
        return timedelta() < self.until - now <= LONGEST and not self._process_died()

    def _process_died(self) -> bool:
        if self.host != socket.gethostname() or self.pid is None or os.name != "posix":
            return False
        try:
            os.kill(self.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False
