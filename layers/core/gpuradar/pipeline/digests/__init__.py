"""Messages that go out by the calendar."""

from gpuradar.pipeline.needs import Stores


def queue_due(deployment: Stores) -> int:
    """The number of digests that were due, and are now queued."""
    return 0


def is_due(deployment: Stores) -> bool:
    """Whether `queue_due` has anything to do."""
    return False
