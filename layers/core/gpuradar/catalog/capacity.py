"""Reads the account's placement scores, blocks and quota, which are never served."""

from __future__ import annotations

from gpuradar.catalog.source import Source
from gpuradar.terms.capacity import Fact


def read_facts(source: Source) -> list[Fact]:
    """The latest of each. There are none over HTTPS."""
    return []
