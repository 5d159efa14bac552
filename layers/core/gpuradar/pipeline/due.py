"""When a provider's turn has come."""

from __future__ import annotations

from datetime import datetime

from gpuradar.pipeline.needs import Stores
from gpuradar.state.heads import Head, Health


def is_due(deployment: Stores, head: Head | None, now: datetime) -> bool:
    """Whether its interval, or a retry, asks for a collection. A stack keeps providers in step, to share executions."""
    if head is None:
        return True
    every = deployment.config.every(head.provider)
    if head.failures:
        return head.is_due(every, now)
    rescoped = head.scope != deployment.config.provider(head.provider).regions
    parts = (head, *map(_as_scheduled, head.regions.values()))
    return rescoped or any(part.is_due(every, now, in_step=not deployment.local) for part in parts)


def _as_scheduled(region: Health) -> Health:
    """Without its checks for news. One by a wrong clock would make it due, while collections skip it as fresh."""
    if region.scheduled is None or region.failures:
        return region
    return region.model_copy(update={"last_check": region.scheduled})
