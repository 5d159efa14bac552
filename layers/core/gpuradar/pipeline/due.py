"""When a provider's turn has come."""

from __future__ import annotations

from datetime import datetime

from gpuradar.pipeline.needs import Stores
from gpuradar.state.heads import Head


def is_due(deployment: Stores, head: Head | None, now: datetime) -> bool:
    """Whether its interval, or a retry, asks for a collection. A stack keeps providers in step, to share executions."""
    if head is None:
        return True
    every = deployment.config.every(head.provider)
    if head.failures:
        return head.is_due(every, now)
    rescoped = head.scope != deployment.config.provider(head.provider).regions
    return rescoped or any(h.is_due(every, now, in_step=not deployment.local) for h in (head, *head.regions.values()))
