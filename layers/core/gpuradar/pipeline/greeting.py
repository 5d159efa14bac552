"""A new stack's first message."""

from gpuradar.pipeline.needs import Stores
from gpuradar.store.blobs import Blobs


def owe(blobs: Blobs) -> None:
    """Note that this stack is new."""


def is_owed(deployment: Stores) -> bool:
    return False


def greet(deployment: Stores) -> bool:
    """Whether the greeting was owed, and is now queued."""
    return False
