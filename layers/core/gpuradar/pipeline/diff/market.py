"""The market rules, which look at all clouds at once."""

from __future__ import annotations

from collections.abc import Mapping

from gpuradar.clock import Deadline
from gpuradar.pipeline.needs import Stores
from gpuradar.state.heads import Head


def compare(deployment: Stores, deadline: Deadline) -> int:
    """The number of alerts that the market rules queued."""
    return 0


def is_behind(deployment: Stores, heads: Mapping[str, Head]) -> bool:
    """Whether `compare` has anything to do."""
    return False
