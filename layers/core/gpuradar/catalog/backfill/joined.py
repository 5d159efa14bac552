"""Every provider's backfill, as one run of versions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from gpuradar.catalog import layout
from gpuradar.catalog.backfill.format import PROVIDERS
from gpuradar.catalog.backfill.reader import Backfill
from gpuradar.catalog.manifest import IndexEntry
from gpuradar.catalog.series.updates import Scope, Update

if TYPE_CHECKING:
    from gpuradar.catalog.dating import Dated
    from gpuradar.catalog.source import Source


class Backfills(tuple[Backfill, ...]):
    __slots__ = ()

    @classmethod
    def read(cls, source: Source, providers: Iterable[str] = PROVIDERS) -> Backfills:
        return cls(filter(None, (Backfill.read(source, provider) for provider in providers)))

    def extent(self, models: set[str] | None) -> int:
        return sum(backfill.extent(models) for backfill in self)

    def among(self, newest_first: Iterable[Dated]) -> Iterator[Dated]:
        """The published versions, and then their own. Those that precede a provider's count as changing it."""
        time: datetime | None = None
        for time, entry in newest_first:
            changed = {backfill.provider: ["gpu"] for backfill in self if backfill.covers(entry["version"])}
            yield time, {**entry, "changed": changed | entry["changed"]}
        own: dict[datetime, IndexEntry] = {}
        for moment, entry in (dated for backfill in self for dated in backfill.versions(time)):
            own.setdefault(moment, entry)["changed"].update(entry["changed"])
        yield from sorted(own.items(), reverse=True)

    def added_to(self, versions: Sequence[str], published: Iterator[Update], scope: Scope) -> Iterator[Update]:
        """An update for each of these versions, given the updates of those among them that were published."""
        updates: Iterator[Update] = (
            Update(version, whole=not place) if layout.is_backfilled(version) else next(published)
            for place, version in enumerate(versions)
        )
        for backfill in self:
            updates = backfill.added_to(versions, updates, scope)
        return updates
