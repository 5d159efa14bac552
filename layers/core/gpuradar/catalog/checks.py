"""When each cloud and region was last read, by a version's manifest and the store's status file."""

from __future__ import annotations

from datetime import datetime
from typing import Any, NamedTuple

from gpuradar.catalog import layout
from gpuradar.catalog.manifest import Manifest, is_time


class CloudCheck(NamedTuple):
    """How the reading of one cloud stands."""

    provider: str
    read_at: datetime | None  # None if no reading has succeeded
    failures: int | None  # in a row; None if not known, as for a past version


class Checks(NamedTuple):
    manifest: Manifest
    status: Any  # by provider. If it is missing or damaged, an offer looks older than it is, never newer
    as_of: datetime | None  # a pinned catalog knows of no check after this moment

    def read_at(self, provider: str, region: str | None = None) -> datetime:
        """The last successful reading of a region, or of any of the cloud's."""
        entry = self.manifest["providers"][provider]
        seen = self._last_success(provider, region, entry["version"])
        if seen and (self.as_of is None or seen <= self.as_of):
            return seen
        carried = None if region is None else (entry.get("carried") or {}).get(region)
        read = datetime.fromisoformat(carried or entry["collected_at"])
        return min(read, layout.time_of(self.manifest["version"]))  # it is the later only if its clock was ahead

    def clouds(self) -> list[CloudCheck]:
        """Each cloud that has offers or is being tried, by name."""
        published = self.manifest["providers"]
        tried = self.status if isinstance(self.status, dict) and self.as_of is None else {}
        return [
            CloudCheck(name, self.read_at(name) if name in published else None, _failures(tried.get(name)))
            for name in sorted(published.keys() | tried.keys())
        ]

    def _last_success(self, provider: str, region: str | None, version: str) -> datetime | None:
        try:
            status = self.status[provider]
            # A private provider's regions are not published.
            seen = (status["regions"][region] if region is not None and status["regions"] else status)["last_success"]
            return datetime.fromisoformat(seen) if status["version"] == version and is_time(seen) else None
        except (KeyError, TypeError):
            return None


def _failures(health: object) -> int | None:
    failures = health.get("failures") if isinstance(health, dict) else None
    return failures if type(failures) is int else None
