"""A collection's warnings, and its record of the markets that have gone missing."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from datetime import datetime, timedelta

from gpuradar.clock import stamp
from gpuradar.providers.context import Context
from gpuradar.wording import first_few

CLOSED_AFTER = timedelta(days=7)
_NAMED = 6


class Warnings:
    """One line for each matter, however many regions share it. Safe to share between threads."""

    def __init__(self) -> None:
        self._subjects: dict[str, set[str]] = {}
        self._lock = threading.Lock()

    def add(self, matter: str, subjects: Iterable[str]) -> None:
        with self._lock:
            for subject in subjects:
                self._subjects.setdefault(matter, set()).add(subject)

    def lines(self) -> list[str]:
        return [f"{matter}: {first_few(sorted(names), _NAMED)}" for matter, names in sorted(self._subjects.items())]


class Absences:
    """Markets that have dropped out of their source. That is a fault until it has lasted: places do close."""

    def __init__(self, context: Context) -> None:
        self._now = context.now
        self._since: dict[str, str] = context.cache.setdefault("absent_since", {})

    def is_fault(self, region: str, market: str, *, absent: bool) -> bool:
        key = f"{region} {market}"
        if not absent:
            self._since.pop(key, None)
            return False
        self._since[key] = min(self._since.get(key, stamp(self._now)), stamp(self._now))
        return self._now - datetime.fromisoformat(self._since[key]) < CLOSED_AFTER
