"""What follows a publish: the market rules, the digests that are due, and a new stack's greeting."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from gpuradar.clock import Deadline
from gpuradar.errors import GpuradarError
from gpuradar.pipeline import digests, greeting
from gpuradar.pipeline.diff import market
from gpuradar.pipeline.needs import Stores
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.heads import Head


def close(deployment: Stores, deadline: Deadline) -> int:
    """The number of messages queued. A part that fails is raised once the others have had their turn."""
    parts: list[Callable[[], int]] = [
        lambda: market.compare(deployment, deadline),
        lambda: digests.queue_due(deployment),
        lambda: greeting.greet(deployment),
    ]
    queued, faults = 0, []
    for part in parts:
        try:
            queued += part()
        except GpuradarError as error:
            faults.append(error)
    if faults:
        raise faults[0]
    return queued


def is_due(deployment: Stores, heads: Mapping[str, Head]) -> bool:
    """Whether a market rule is behind, a digest is due, or a message of no one provider's is ready to be sent."""
    now = deployment.clock()
    waiting = (message for message in deployment.outbox.waiting() if message.provider not in PROVIDERS)
    return market.is_behind(deployment, heads) or digests.is_due(deployment) or any(m.is_ready(now) for m in waiting)
