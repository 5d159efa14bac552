"""Does what a verified command says, and answers it whatever happens."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from dataclasses import replace

from gpuradar import endpoint
from gpuradar.clock import Deadline
from gpuradar.deployment.model import Deployment
from gpuradar.deployment.secrets import BOT
from gpuradar.notify.destination import DeliveryError
from gpuradar.notify.settings import SLACK_TOKEN
from gpuradar.slash import changes, replies
from gpuradar.slash.changes import Decision
from gpuradar.slash.channel import Channel
from gpuradar.slash.cost import cost
from gpuradar.slash.market import Market, NotUnderstoodError
from gpuradar.slash.replies import Answer, Paragraph
from gpuradar.slash.request import Command
from gpuradar.slash.status import status
from gpuradar.state import watches
from gpuradar.wording import clean

log = logging.getLogger(__name__)

LONGEST_COMMAND = 500
LAST_WORD_SECONDS = 25  # kept back to say that the work is late, with every attempt that this may take

USAGE = Paragraph(
    "/gpu a100 spot us · the cheapest offers\n"
    "/gpu cost 64xH100 for 3w · what a job costs under each way to buy\n"
    "/gpu watch h100:8 under 2.50 · alert this channel. Also: in-stock, sold-out, new, drops 15%, rises 5%\n"
    "/gpu watch best a100 spot · alert only when the lowest price of all clouds falls\n"
    "/gpu watches · list them. /gpu unwatch NAME removes one\n"
    "/gpu mute RULE 2d · pause a rule here. /gpu unmute RULE ends that\n"
    "/gpu status · how fresh the prices are"
)


def answer(command: Command, open_deployment: Callable[[], Deployment], deadline: Deadline) -> None:
    """Carry out the command and reply. A failure is told to the asker and then raised, for the log."""

    def tell(trouble: str) -> None:
        text = f"{trouble} `/gpu watches` shows what is in force. The stack's log has more, under run {command.run}."
        try:
            replies.respond(command, Answer(text), endpoint.configured())
        except DeliveryError as error:
            log.error("the asker could not be told of the failure: %s", error)

    # Lambda ends a function at its timeout without a chance to speak.
    late = threading.Timer(deadline.remaining() - LAST_WORD_SECONDS, tell, ["That is taking too long, and may fail."])
    late.daemon = True
    late.start()
    try:
        deployment = open_deployment()
        if reply := _reply(deployment, command):
            replies.respond(command, reply, deployment.endpoint)
    except Exception:
        tell("Something went wrong in gpuradar, and that command may not have been carried out.")
        raise
    finally:
        late.cancel()


def _reply(deployment: Deployment, command: Command) -> Answer | None:
    text = clean(command.text.replace("`", ""))  # a name that is copied from a message may come as code
    verb, _, words = text.partition(" ")
    verb, market = verb.lower(), Market(deployment)
    channel = Channel(deployment, command, market)
    changers = {"watch": channel.watch, "unwatch": channel.unwatch, "mute": channel.mute, "unmute": channel.unmute}

    def decide() -> Decision:
        try:
            return changers[verb](words)
        except NotUnderstoodError as error:
            return Decision(Answer(str(error), [USAGE]))

    if len(text) > LONGEST_COMMAND:
        return Answer(f"That is too long: a command has at most {LONGEST_COMMAND} characters.", [USAGE])
    if verb in ("", "help", "?"):
        return Answer("GPU prices and stock across clouds.", [USAGE])
    if verb in ("watches", "list"):
        return channel.listing()
    if verb == "status":
        return status(deployment, channel)
    if verb == "cost":
        return cost(deployment, market, words)
    if verb not in changers:
        try:
            return market.cheapest(text)
        except NotUnderstoodError as error:
            return Answer(str(error), [USAGE])
    change = changes.apply(deployment.table, deployment.clock(), command, decide)
    if change is None:
        log.info("a copy of this command has been dealt with")
        return None
    return _announce(deployment, command, change, channel.notes) if verb == "watch" and change.writes else change.reply


def _announce(deployment: Deployment, command: Command, change: Decision, notes: list[str]) -> Answer | None:
    """The bot confirms a watch itself, which proves that its alerts can arrive. If they cannot, the watch goes."""
    try:
        replies.announce(command, change.reply, deployment.secrets.read(BOT)[SLACK_TOKEN], deployment.endpoint)
    except DeliveryError as error:
        if error.permanent:
            deployment.table.commit(*(watches.delete(write.key) for write in change.writes))
            return Answer(f"That watch was not added. {error}.")
        doubt = f"Whether its alerts can arrive here is not proven: {error}."
        return replace(change.reply, rows=[Paragraph(note) for note in (doubt, *notes)], public=False)
    return Answer("\n".join(notes)) if notes else None
