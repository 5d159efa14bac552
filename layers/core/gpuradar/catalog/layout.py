"""Where things are in a store, and the version ids that name them."""

from __future__ import annotations

import os
import re
from datetime import UTC, datetime, timedelta

FORMAT = 1
LATEST = "catalog/latest.json"
STATUS = "catalog/status.json"

TERMS, INTERRUPTIONS = SIDE_KINDS = ("terms", "interruptions")

_TIME = "%Y%m%dT%H%M%S.%fZ"
_RESTATED_LENGTH = 50
_BACKFILLED = "-bacf111"  # longer than a random ending


def new_version(now: datetime, after: str | None = None) -> str:
    """An id that sorts after `after` even if the clock went back, and is unique even within a microsecond.

    If it has to start with a time that is yet to come, its ending states the time of its making.
    """
    from gpuradar.clock import is_future  # readers do without it

    now = now.astimezone(UTC)
    place = max(now, _place_of(after) + timedelta(microseconds=1)) if after else now
    restated = f"{now:%Y%m%d%H%M%S%f}" if is_future(place, now) else ""
    return f"{place:{_TIME}}-{restated}{os.urandom(3).hex()}"


def backfilled_version(time: datetime) -> str:
    """The id that stands for a moment of the backfill. It has no manifest."""
    return f"{time:{_TIME}}{_BACKFILLED}"


def is_backfilled(version: str) -> bool:
    return version.endswith(_BACKFILLED)


def is_version(text: object) -> bool:
    if not isinstance(text, str) or not re.fullmatch(r"[0-9]{8}T[0-9]{6}\.[0-9]{6}Z-[0-9a-f]+", text):
        return False
    try:
        _place_of(text)
        time_of(text)
    except ValueError:
        return False
    return True


def time_of(version: str) -> datetime:
    """What the clock read when this id was made. After a wrong clock, a later id may have an earlier time."""
    if is_restated(version):
        return datetime.fromisoformat(f"{version[24:32]}T{version[32:38]}.{version[38:44]}Z")
    return _place_of(version)


def is_restated(version: str) -> bool:
    """Whether the id's time is in its ending, and its start only keeps the order."""
    return len(version) == _RESTATED_LENGTH and version[24:44].isdigit()


def _place_of(version: str) -> datetime:
    return datetime.fromisoformat(version.partition("-")[0])


def month_of(version: str) -> str:
    return f"{version[:4]}-{version[4:6]}"


def manifest_key(version: str) -> str:
    return f"catalog/manifests/{version}.json"


def index_key(month: str) -> str:
    return f"catalog/index/{month}.json"


def offers_key(provider: str, kind: str, version: str, *, private: bool) -> str:
    root = "private" if private else "catalog"
    return f"{root}/offers/{provider}/{kind}/{month_of(version)}-{version[6:8]}/{version}.csv.gz"


def side_key(provider: str, kind: str, version: str, *, private: bool) -> str:
    return f"{'private' if private else 'catalog'}/{kind}/{provider}/{version}.csv.gz"
