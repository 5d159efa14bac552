"""Reads a cloud's own record of its prices from before our first collection."""

from gpuradar.clock import Deadline
from gpuradar.pipeline.needs import Connected, Stores


def advance(deployment: Connected, provider: str, deadline: Deadline) -> list[str]:
    """Read on until the deadline, and return any warnings."""
    return []


def unfinished(deployment: Stores) -> set[str]:
    """The providers for which `advance` has something to do now."""
    return set()
