"""gpuradar demo"""

import os
import shlex
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from rich.panel import Panel
from rich.text import Text

from gpuradar.cli.output import console, say
from gpuradar.demo.story import ROUNDS, play
from gpuradar.errors import InputError
from gpuradar.notify.text import plain
from gpuradar.store.folder import FolderBlobs
from gpuradar.web import site
from gpuradar.wording import counted


def demo(
    store: Annotated[
        Path | None, typer.Option(help="An empty folder for the sample catalog.", show_default="a temporary one")
    ] = None,
) -> None:
    if store and store.exists() and (store.is_file() or any(store.iterdir())):
        raise InputError(f"{store} is not an empty folder, and sample prices must not mix with real ones")
    folder = store or Path(tempfile.mkdtemp(prefix="gpuradar-demo-"))
    os.environ["no_proxy"] = "*"  # a company's proxy cannot reach our loopback server

    say("gpuradar demo: the real collectors and pipeline, against a sample cloud on this machine.", "bold")
    say("All prices here are made-up samples, and nothing leaves this machine.\n")
    FolderBlobs(folder).put(site.SAMPLE, b"The prices in this store are made up.\n")
    for number, played in enumerate(play(folder, site.update), 1):
        alerts = counted(len(played.alerts), "message") if played.alerts else "no alert"
        say(f"Day {number} of {len(ROUNDS)}. {played.story} {played.offers} offers, {alerts}.")
        for alert in played.alerts:
            panel = Panel(Text(plain(alert, limit=3)), title="Slack (sample prices)", title_align="left", expand=False)
            console().print(panel, soft_wrap=False)
    say(f"\nQuery the sample catalog:  gpuradar query --gpu A100 --store {shlex.quote(str(folder))}")
    say(f"Price a job on it:         gpuradar cost 16xA100 --for 1y --store {shlex.quote(str(folder))}")
    say("Collect real prices:       gpuradar run")
    say(f"Open the sample web page:  {folder.expanduser().absolute() / site.PAGE}")
