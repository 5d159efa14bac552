"""Reads one version's side files."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime

from gpuradar.catalog.manifest import Entry
from gpuradar.catalog.source import Source
from gpuradar.offers.interruption import Interruption
from gpuradar.offers.offer import Offer
from gpuradar.terms.term import Term


class SideFiles:
    """Each file is read once. One that cannot be read is a warning, and counts as never collected."""

    def __init__(self, source: Source, entries: Mapping[str, Entry]) -> None:
        self._source, self._entries = source, entries

    def terms_of(self, offer: Offer) -> list[Term]:
        """The terms of an on-demand offer's machine."""
        return []

    def interruption_of(self, offer: Offer) -> Interruption | None:
        """The band of a spot offer, if its cloud gives one."""
        return None

    def as_of(self, provider: str, kind: str) -> datetime | None:
        """The date of a provider's "terms" or "interruptions", or None if it has none here."""
        return None
