"""Messages that go out by the calendar."""

from gpuradar.pipeline.digests.step import is_due, queue_due

__all__ = ["is_due", "queue_due"]
