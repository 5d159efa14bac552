"""Asks the hyperscalers about the `capacity` entries, and fires the rules that follow them."""

from gpuradar.pipeline.capacity.step import Turn, advance
from gpuradar.pipeline.capacity.turns import due

__all__ = ["Turn", "advance", "due"]
