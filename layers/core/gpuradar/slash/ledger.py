"""Makes each command's change once and in order, although requests can be replayed, repeated or overtaken."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import NamedTuple

from gpuradar.errors import InputError
from gpuradar.pipeline.deployment import Deployment
from gpuradar.retries import with_full_jitter
from gpuradar.slash.replies import Reply
from gpuradar.slash.request import Command
from gpuradar.store.errors import ConflictError, StoreError
from gpuradar.store.table import ABSENT, Put, Write, revision_of

COMMANDS = "commands"
TURN = "turn"  # every change moves this one item, so that what a command counted still holds when it is written
KEEP = timedelta(days=1)  # a signature is good for five minutes, and Lambda queues a command for fifteen
ATTEMPTS = 8
OVERTAKEN = "A later command about the same thing arrived first, so this one changed nothing."


class Change(NamedTuple):
    reply: Reply
    writes: Sequence[Write] = ()
    subjects: Sequence[str] = ()  # what it is about: of two commands on one subject, the later stands


def apply(deployment: Deployment, command: Command, decide: Callable[[], Change]) -> Change | None:
    """None for a copy of a command that has been dealt with.

    One that was refused is recorded too: replayed when things have changed, it might be accepted.
    """
    table, expires = deployment.table, (deployment.clock() + KEEP).timestamp()

    def attempt() -> Change | None:
        turn = table.get(COMMANDS, TURN)
        if table.get(COMMANDS, f"run#{command.run}"):
            return None
        try:
            change = decide()
        except InputError as refusal:
            change = Change(Reply(str(refusal)))
        keys = [f"subject#{command.channel}#{subject}" for subject in dict.fromkeys(change.subjects)]
        if any((last := table.get(COMMANDS, key)) and last.data["sent"] > command.sent for key in keys):
            change, keys = Change(Reply(OVERTAKEN)), []
        table.commit(
            Put(COMMANDS, TURN, {}, revision_of(turn)),
            Put(COMMANDS, f"run#{command.run}", {}, ABSENT, expires),
            *(Put(COMMANDS, key, {"sent": command.sent}, expires=expires) for key in keys),
            *change.writes,
        )
        return change

    retrying = with_full_jitter(lambda error: isinstance(error, ConflictError), attempts=ATTEMPTS, backoff=0.02)
    try:
        return retrying(attempt)
    except ConflictError:
        raise StoreError("other commands kept changing the watches") from None
