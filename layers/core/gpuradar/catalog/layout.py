"""Where things are in a store, and the version ids that name them."""

from __future__ import annotations

import os
import re
from datetime import UTC, datetime, timedelta

FORMAT = 1
LATEST = "catalog/latest.json"
STATUS = "catalog/status.json"

_TIME = "%Y%m%dT%H%M%S.%fZ"


def new_version(now: datetime, after: str | None = None) -> str:
    """An id that sorts after `after` even if the clock went back, and is unique even within a microsecond."""
    if after:
        now = max(now, time_of(after) + timedelta(microseconds=1))
    return f"{now.astimezone(UTC):{_TIME}}-{os.urandom(3).hex()}"


def is_version(text: object) -> bool:
    if not isinstance(text, str) or not re.fullmatch(r"[0-9]{8}T[0-9]{6}\.[0-9]{6}Z-[0-9a-f]+", text):
        return False
    try:
        time_of(text)
    except ValueError:
        return False
    return True


def time_of(version: str) -> datetime:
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
