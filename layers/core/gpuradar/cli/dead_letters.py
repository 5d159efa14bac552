"""gpuradar dead-letters list | resend | discard"""

from dataclasses import asdict
from typing import Annotated

import typer

from gpuradar.cli.deployments import open_deployment
from gpuradar.cli.options import ConfigOption, JsonOption, StackOption, StoreOption
from gpuradar.cli.output import FAILED, age, print_json, print_table, say, warn
from gpuradar.clock import Deadline, utcnow
from gpuradar.deployment.model import Deployment
from gpuradar.errors import InputError
from gpuradar.pipeline.notify import deliver
from gpuradar.state.outbox import Message
from gpuradar.wording import counted, moment

app = typer.Typer(no_args_is_help=True)

RESEND_SECONDS = 300
IdsArgument = Annotated[list[str] | None, typer.Argument(help="Alert ids, from `list`.", show_default=False)]


@app.command("list")
def list_(
    store: StoreOption = None, stack: StackOption = None, config: ConfigOption = None, as_json: JsonOption = False
) -> None:
    """Show them, each with its error."""
    entries = _chosen(open_deployment(store, stack, config), None)
    if as_json:
        print_json([summary(entry) for entry in entries])
    elif entries:
        print_entries(entries)
    else:
        say("No dead letters.")


@app.command()
def resend(
    ids: IdsArgument = None,
    store: StoreOption = None,
    stack: StackOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send them again, once the cause is mended: all of them, or those named."""
    deployment = open_deployment(store, stack, config)
    entries = _chosen(deployment, ids)
    for entry in entries:
        deployment.outbox.revive(entry, deployment.clock())
    delivery = deliver(deployment, Deadline(RESEND_SECONDS))
    for error in delivery.errors:
        warn(error)
    if as_json:
        print_json(asdict(delivery))
    else:
        say(f"Sent {counted(delivery.sent, 'message')}; {delivery.postponed} waiting, {delivery.dead} dead again.")
        if held := sum(bool(entry.held_until(deployment.clock())) for entry in deployment.outbox.waiting()):
            say(f"Quiet hours hold {counted(held, 'message')} until they end.")
    if delivery.postponed or delivery.dead:
        raise typer.Exit(FAILED)


@app.command()
def discard(
    ids: IdsArgument = None,
    everything: Annotated[bool, typer.Option("--all", help="Every dead letter.")] = False,
    store: StoreOption = None,
    stack: StackOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give up on them for good, which clears the alarm."""
    if bool(ids) == everything:
        raise InputError("name the alerts to discard, or give --all")
    deployment = open_deployment(store, stack, config)
    entries = _chosen(deployment, ids)
    for entry in entries:
        deployment.outbox.discard(entry)
    if as_json:
        print_json([summary(entry) for entry in entries])
    else:
        say(f"Discarded {counted(len(entries), 'dead letter')}.")


def summary(entry: Message) -> dict[str, object]:
    return entry.model_dump(include={"alert", "destination", "kind", "rule", "provider", "queued_at", "error"})


def print_entries(entries: list[Message]) -> None:
    rows = ((e.alert, e.destination, e.rule or e.kind, e.provider, age(e.queued_at), _why(e)) for e in entries)
    print_table(("ALERT", "DESTINATION", "RULE", "PROVIDER", "AGE", "ERROR"), rows)


def _why(entry: Message) -> str:
    until = entry.held_until(utcnow())
    return entry.error or (f"none: quiet hours hold it until {moment(until)}" if until else "")


def _chosen(deployment: Deployment, ids: list[str] | None) -> list[Message]:

    entries = deployment.outbox.dead()
    if unknown := set(ids or ()) - {entry.alert for entry in entries}:
        raise InputError(f"no dead letter has the id {min(unknown)}: see `gpuradar dead-letters list`")
    return [entry for entry in entries if not ids or entry.alert in ids]
