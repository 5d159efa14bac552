"""What one update of the page keeps for the next. It can be rebuilt, as far back as the catalog and the outbox go."""

from __future__ import annotations

import gzip
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, TypedDict

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.manifest import Manifest, decode, encode, is_time
from gpuradar.catalog.privacy import is_private
from gpuradar.catalog.source import Source
from gpuradar.state.outbox import Outbox
from gpuradar.store.blobs import BlobReader
from gpuradar.store.unpacking import gunzip, load_json
from gpuradar.web import closes, drops, trails
from gpuradar.web.offer_rows import OfferRows, gpu_entries, prices_of, read_rows

KEY = "state/publish/page.json.gz"
# A summary of another revision is rebuilt, which loses the days whose versions retention has deleted.
REVISION = 1


class Summary(TypedDict):
    revision: int
    parts: dict[str, OfferRows]
    history: closes.Closes
    drops: drops.Drops | None  # None if no outbox could be read


@dataclass(frozen=True)
class Present:
    """The catalog as it stands."""

    manifest: Manifest
    status: dict[str, Any]  # by provider
    private: bool  # whether providers whose terms forbid passing their data on are shown

    @classmethod
    def read(cls, blobs: BlobReader, *, private: bool = False) -> Present:
        manifest = Source(blobs, cached=False).latest()
        data, where = blobs.get(layout.STATUS), f"{blobs.location}/{layout.STATUS}"
        status = decode(data, where, "providers")["providers"] if data else {}
        if not isinstance(status, dict) or not all(isinstance(health, dict) for health in status.values()):
            raise CatalogError(f"{where} is corrupt: it has no valid 'providers'")
        return cls(manifest, status, private)

    @property
    def providers(self) -> list[str]:
        names = self.manifest["providers"].keys() | self.status.keys()
        return sorted(name for name in names if self.private or not is_private(name, self.manifest))

    @property
    def time(self) -> datetime:
        """The time of the last check or publish. Not the clock's time, which would make a dead store look watched."""
        times = [self.manifest["published_at"], *(health.get("last_check") for health in self.status.values())]
        return max(datetime.fromisoformat(time) for time in times if is_time(time))


def advance(old: Summary | None, present: Present, blobs: BlobReader, outbox: Outbox | None) -> Summary:
    """The summary of the present catalog. `old` must have been read before `present`."""
    manifest, private = present.manifest, present.private
    if old and old["history"]["version"] > manifest["version"]:
        old = None  # the catalog was restored from a backup
    if old and _is_misdated(old["history"], present.time.date()):
        old = None
    parts = read_rows(blobs, gpu_entries(manifest, private=private), old["parts"] if old else {})
    lows = {key: price for part in parts.values() for key, price in part["lows"].items()}
    source, today = Source(blobs, cached=False), present.time.date()
    recent = old["drops"] if old else None
    history = closes.advance(old["history"] if old else None, source, manifest, lows, today, private=private)
    prices = {key: price for name, part in parts.items() for key, price in prices_of(name, part).items()}
    before, backfill = old["history"].get("trails") if old else None, history.get("backfill", 0)
    history["trails"] = trails.advance(before, source, manifest, prices, lows, backfill, private=private)
    return Summary(
        revision=REVISION,
        parts=parts,
        history=history,
        drops=drops.advance(recent, outbox, present.providers, present.time) if outbox else recent,
    )


def _is_misdated(history: closes.Closes, today: date) -> bool:
    """Whether a wrong clock may have set its last day."""
    days_ago = (today - date.fromisoformat(history["end"])).days
    return days_ago < 0 or (days_ago > 1 and layout.is_restated(history["version"]))


def pack(summary: Summary) -> bytes:
    return gzip.compress(encode(summary), compresslevel=3, mtime=0)


def unpack(data: bytes | None) -> Summary | None:
    """The stored summary, or None if it has to be rebuilt."""
    try:
        summary: Summary = load_json(gunzip(data or b""))
        return summary if summary["revision"] == REVISION and summary.keys() == Summary.__required_keys__ else None
    except (ValueError, TypeError, KeyError):
        return None
