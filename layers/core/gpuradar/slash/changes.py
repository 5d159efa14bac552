"""Makes each command's change once and in order, although requests can be replayed, repeated or overtaken."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from gpuradar.errors import InputError
from gpuradar.retries import with_full_jitter
from gpuradar.slash.replies import Answer
from gpuradar.slash.request import Command
from gpuradar.state import commands
from gpuradar.store.errors import ConflictError, StoreError
from gpuradar.store.table import Table, Write

ATTEMPTS = 8
OVERTAKEN = "A later command about the same thing arrived first, so this one changed nothing."


class Decision(NamedTuple):
    reply: Answer
    writes: Sequence[Write] = ()
    subjects: Sequence[str] = ()  # what it is about: of two commands on one subject, the later stands


def apply(table: Table, now: datetime, command: Command, decide: Callable[[], Decision]) -> Decision | None:
    """The change that was made, or None for a copy of a command that has been dealt with.

    One that was refused is recorded too: replayed when things have changed, it might be accepted.
    """

    def attempt() -> Decision | None:
        turn = commands.take_turn(table)
        if commands.has_run(table, command.run):
            return None
        try:
            change = decide()
        except InputError as refusal:
            change = Decision(Answer(str(refusal)))
        subjects = [f"{command.channel}#{subject}" for subject in dict.fromkeys(change.subjects)]
        if any(commands.last_sent(table, subject) > command.sent for subject in subjects):
            change, subjects = Decision(Answer(OVERTAKEN)), []
        table.commit(turn, *commands.record(command.run, command.sent, subjects, now), *change.writes)
        return change

    retrying = with_full_jitter(lambda error: isinstance(error, ConflictError), attempts=ATTEMPTS, backoff=0.02)
    try:
        return retrying(attempt)
    except ConflictError:
        raise StoreError("other commands kept changing the watches") from None
