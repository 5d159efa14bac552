"""What a provider tells besides its offers.

Its module may have `terms(context)` and `interruptions(context)`. Each finds the accelerator offers in
`context.previous`, and returns a SideReading, or None where it has no credentials for the call.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, TypeVar

from gpuradar.offers.interruption import Interruption
from gpuradar.terms.term import Term

Row = TypeVar("Row", Term, Interruption)


@dataclass
class SideReading(Generic[Row]):
    """All the rows that could be read. A ProviderError in its place keeps all the last good ones."""

    rows: list[Row] = field(default_factory=list)
    # Why, by region and purchase; either may be EVERYWHERE. The last good rows of that part are kept.
    failures: dict[tuple[str, str], str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    as_of: datetime | None = None  # the cloud's own date for the figures, if it gives one
    # The feed that a row comes from, by default its region and plan. One that had rows and has none counts as missing.
    feed_of: Callable[[Row], Hashable] | None = None
