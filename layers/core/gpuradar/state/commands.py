"""The record of recent /gpu commands, by which each is carried out once and in order."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, timedelta

from gpuradar.store.table import ABSENT, Put, Table, revision_of

COMMANDS = "commands"
KEEP = timedelta(days=1)  # a signature is good for five minutes, and Lambda queues a command for fifteen


def take_turn(table: Table) -> Put:
    """A write that fails if another command commits first, so that what this one counted still holds."""
    return Put(COMMANDS, "turn", {}, revision_of(table.get(COMMANDS, "turn")))


def has_run(table: Table, run: str) -> bool:
    return table.get(COMMANDS, f"run#{run}") is not None


def last_sent(table: Table, subject: str) -> int:
    """When the latest command on this subject was sent, or 0."""
    item = table.get(COMMANDS, f"subject#{subject}")
    return item.data["sent"] if item else 0


def record(run: str, sent: int, subjects: Iterable[str], now: datetime) -> list[Put]:
    expires = (now + KEEP).timestamp()
    latest = (Put(COMMANDS, f"subject#{subject}", {"sent": sent}, expires=expires) for subject in subjects)
    return [Put(COMMANDS, f"run#{run}", {}, ABSENT, expires), *latest]
