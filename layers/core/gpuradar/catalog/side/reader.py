"""Reads one version's side files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from gpuradar.catalog.layout import INTERRUPTIONS, TERMS
from gpuradar.catalog.manifest import Entry, side_files
from gpuradar.catalog.side import format
from gpuradar.catalog.source import Source
from gpuradar.errors import GpuradarError
from gpuradar.offers.interruption import Interruption
from gpuradar.offers.offer import Offer
from gpuradar.terms.term import Term

_ByMachine = dict[tuple[str, str], list[Any]]  # by name and region


class SideFiles:
    """Each file is read once. One that cannot be read is a warning, and counts as never collected."""

    def __init__(self, source: Source, entries: Mapping[str, Entry]) -> None:
        self._source, self._entries = source, entries
        self._read: dict[tuple[str, str], _ByMachine | None] = {}

    def terms_of(self, offer: Offer) -> list[Term]:
        """The terms of an on-demand offer's machine."""
        return [] if offer.spot else [term for term in self._of(offer, TERMS) if term.variant == offer.variant]

    def interruption_of(self, offer: Offer) -> Interruption | None:
        """The band of a spot offer, if its cloud gives one."""
        return next(iter(self._of(offer, INTERRUPTIONS)), None) if offer.spot else None

    def as_of(self, provider: str, kind: str) -> datetime | None:
        """The date of a provider's "terms" or "interruptions", or None if it has none here.

        If some were kept from an earlier reading, it is the date of the oldest.
        """
        if self._rows(provider, kind) is None:
            return None
        file = side_files(self._entries[provider])[kind]
        return min(map(datetime.fromisoformat, [file["as_of"], *(file.get("carried") or {}).values()]))

    def date_of(self, row: Term | Interruption) -> datetime:
        """The date of one row that was read from here."""
        file = side_files(self._entries[row.provider])[TERMS if isinstance(row, Term) else INTERRUPTIONS]
        return datetime.fromisoformat(format.date_of(file, row))

    def _of(self, offer: Offer, kind: str) -> list[Any]:
        rows = self._rows(offer.provider, kind) if offer.has_accelerator else None
        return rows.get((offer.instance_name, offer.region), []) if rows else []

    def _rows(self, provider: str, kind: str) -> _ByMachine | None:
        if (provider, kind) not in self._read:
            self._read[provider, kind] = self._load(provider, kind)
        return self._read[provider, kind]

    def _load(self, provider: str, kind: str) -> _ByMachine | None:
        entry = self._entries.get(provider)
        if entry is None or not self._source.serves(entry) or (file := side_files(entry).get(kind)) is None:
            return None
        try:
            rows = format.read(self._source, kind, file)
        except GpuradarError as error:
            self._source.warn(f"the {kind} of {provider} are left out: {error}")
            return None
        by_machine = defaultdict(list)
        for row in rows:
            by_machine[row.instance_name, row.region].append(row)
        return by_machine
