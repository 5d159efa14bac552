"""The diff steps: take each rule through the versions that it has not seen, and queue what it fires."""

from gpuradar.pipeline.diff.step import availability, prices

__all__ = ["availability", "prices"]
