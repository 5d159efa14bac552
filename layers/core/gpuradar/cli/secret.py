"""gpuradar secret set | remove"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gpuradar.cli.deployments import need_stack
from gpuradar.cli.options import StackOption, StoreOption
from gpuradar.cli.output import say, warn
from gpuradar.deployment.secrets import NOTIFY
from gpuradar.deployment.stack_secrets import SLASH, scope_of
from gpuradar.errors import InputError
from gpuradar.inputs.spelling import nearest
from gpuradar.inputs.text import read_text
from gpuradar.providers.registry import PROVIDERS

app = typer.Typer(no_args_is_help=True)

LOCALLY = "A local run reads its secrets from environment variables."
NameArgument = Annotated[str, typer.Argument(help="The variable, such as LAMBDA_API_KEY.", show_default=False)]


# Extra arguments are ours to refuse, since the usual usage error would print them, and they are likely the secret.
@app.command("set", context_settings={"allow_extra_args": True})
def set_(
    context: typer.Context,
    name: NameArgument,
    file: Annotated[Path | None, typer.Option(help="Read the value from this file, such as a key file.")] = None,
    store: StoreOption = None,
    stack: StackOption = None,
) -> None:
    """Store a secret. It is asked for, or read from a pipe or a file, so it stays out of the shell's history."""
    if context.args or "=" in name:
        raise InputError("give only the variable's name. Its value is asked for, or comes from a pipe or --file")
    name, found = _variable(name), need_stack(store, stack, LOCALLY)
    scope = scope_of(name)
    if file:
        value = read_text(file, limit=2**16)
    else:
        value = typer.prompt(name, hide_input=True) if sys.stdin.isatty() else sys.stdin.read(2**16)
    found.secrets().put(scope, name, value)
    readers = {NOTIFY: "the destinations", SLASH: "/gpu, which the stack's SlashCommand parameter switches on"}
    say(f"Stored {name} in {found.name}, for {readers.get(scope, scope)}.")
    keys = [variable for provider in PROVIDERS.values() for variable in provider.variables]
    if scope == NOTIFY and not name.startswith(("SLACK_", "GPURADAR_")) and (close := nearest(name, keys)):
        warn(f"no provider reads {name}. Did you mean {close}?")


@app.command()
def remove(name: NameArgument, store: StoreOption = None, stack: StackOption = None) -> None:
    """Delete a secret. A provider that needs it is no longer collected."""
    name, found = _variable(name), need_stack(store, stack, LOCALLY)
    found.secrets().remove(scope_of(name), name)
    say(f"{found.name} no longer has {name}.")


def _variable(name: str) -> str:
    """The variable that `name` means: itself or, for a provider's name, that provider's key."""
    provider = PROVIDERS.get(name.lower())
    if provider is None:
        return name
    if not provider.keys:
        raise InputError(f"{provider.name} needs no key. It reads: {', '.join(provider.variables) or 'nothing'}")
    return provider.keys[0]
