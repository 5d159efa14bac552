"""The `gpuradar` command. Only the module of the command that is named gets imported."""

import atexit
import errno
import gc
import io
import logging
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

from gpuradar.cli import memory
from gpuradar.cli.output import FAILED, WRONG_INPUT, complain, say
from gpuradar.cli.parsing import TextCommand
from gpuradar.errors import GpuradarError, InputError

# Each command's help, by panel. The module of its name has a function of that name or, for a group, an `app`.
COMMANDS = {
    "Collect": {
        "demo": "Watch an alert happen, offline, on a built-in sample cloud.",
        "run": "Collect now, send the alerts and publish a version.",
        "collect": "Write one provider's offers, as they are now, in gpuhunt's CSV columns. Uses no store.",
        "status": "Show each provider's state, the watches and mutes from Slack, and any message that has not been "
        "delivered.",
        "repair": "Check every file and item of a store, rebuild what is damaged, and say what was lost.",
        "secret": "Keep a provider's key, or a destination's secret, in a deployed stack.",
    },
    "Read the catalog": {
        "query": "List offers, cheapest first: gpuradar query a100 spot us",
        "cost": "What a job costs under each way to buy, and whether it can be had: gpuradar cost 64xH100 --for 3w",
        "history": "Chart the lowest price per GPU among the matching offers: gpuradar history a100 spot --since 30d",
        "digest": "Sum up a week: best prices, the largest moves, stock and failing clouds: gpuradar digest a100 h100",
        "diff": "Show what changed between two versions, by default the last two.",
        "versions": "List the catalog's versions, oldest first.",
        "export": "Write the catalog for gpuhunt, dstack or SkyPilot, as CSV or JSON, or as Prometheus metrics.",
        "report": "Write a web page of prices and their history, as one file that needs no server.",
    },
    "Alert": {
        "backtest": "Show what the rules would have sent in the past. Sends nothing.",
        "config": "Start, check, show, push and test the configuration.",
        "dead-letters": "Messages that could not be delivered.",
    },
    "Tools": {
        "fit": "List the cheapest offers that a model fits on.",
        "torchx": "List named resources for TorchX, or write them as a package or a module.",
        "invoice": "Bill a cluster's projects from OpenShift metrics. Exits 3 if some usage has no rate.",
        "find": "List the GCP zones that offer a GPU machine, with price and quota. Only --create launches anything.",
    },
}
GROUPS = ("secret", "config", "dead-letters")


def main(arguments: list[str] | None = None) -> None:
    atexit.register(gc.freeze)  # collecting garbage at exit would take a tenth of a query's time
    _set_up_logging()
    memory.economize()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no crash
    try:
        _app(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="gpuradar")
    except GpuradarError as error:
        complain(str(error))
        sys.exit(WRONG_INPUT if isinstance(error, InputError) else FAILED)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        complain(f"cannot write {error.filename or 'the output'}: {error.strerror}")
        with suppress(OSError):
            sys.stdout.close()  # or Python would try what is left again at exit
        sys.exit(FAILED)
    except (MemoryError, RuntimeError) as error:
        if not memory.ran_out(error):
            raise
    else:
        return
    gc.collect()  # only out here does the error let go of what the command had read
    complain(memory.OUT_OF_MEMORY)
    sys.exit(FAILED)


def _app(words: list[str]) -> typer.Typer:
    """The named command, among empty ones that stand for the others in --help and "Did you mean"."""
    named = next((word for word in words if not word.startswith("-")), None)  # no option before it takes a value
    starts_with_command = any(word in commands for word in words[:1] for commands in COMMANDS.values())
    app = typer.Typer(
        callback=_options,
        help="Cloud GPU prices and stock: a versioned catalog, and alerts on what changes.",
        epilog="Exit codes: 0 done, 1 failed, 2 wrong usage or input, 3 done in part.",
        no_args_is_help=True,
        add_help_option=not starts_with_command,  # typer would import pydantic to find that it is absent
        add_completion=False,
        pretty_exceptions_enable=False,  # it would print local variables, keys among them
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for panel, commands in COMMANDS.items():
        for name, text in commands.items():
            module = import_module(f"gpuradar.cli.{name.replace('-', '_')}") if name == named else None
            if name in GROUPS:
                app.add_typer(module.app if module else typer.Typer(), name=name, help=text, rich_help_panel=panel)
            else:
                register = app.command(name, cls=TextCommand, help=text, rich_help_panel=panel)
                register(getattr(module, name) if module else lambda: None)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"gpuradar {version('gpuradar')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the release.")] = False,
) -> None:
    pass


def _set_up_logging() -> None:
    """Silence all logs. GPURADAR_LOG=1 prints our own, but never a library's, which may hold a key."""
    logging.getLogger().addHandler(logging.NullHandler())
    if os.environ.get("GPURADAR_LOG"):
        ours = logging.getLogger("gpuradar")
        ours.setLevel(logging.INFO)
        ours.addHandler(logging.StreamHandler())
