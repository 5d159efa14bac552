"""Region patterns, as filters and the configuration write them."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase


def in_scope(place: str, patterns: Iterable[str] | None) -> bool:
    """Whether a region or zone matches one of the patterns (`us-*`), in any letter case. None matches all."""
    return patterns is None or any(fnmatchcase(place.lower(), pattern.lower()) for pattern in patterns)


def is_pattern(region: str) -> bool:
    return bool(set(region) & set("*?["))


def region_of(zone: str) -> str:
    """The region of a GCP zone: `us-central1-a` is in `us-central1`."""
    return zone.rpartition("-")[0]
