"""Shows a run as it goes: bars on a terminal, and a line for each provider as it ends."""

import threading
from contextlib import nullcontext

from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

from gpuradar.cli.output import console, note, warn
from gpuradar.deployment.model import Deployment
from gpuradar.pipeline.collect import Outcome
from gpuradar.pipeline.run import Report, Watcher, run
from gpuradar.web import site
from gpuradar.wording import counted

WARNINGS_SHOWN = 3


def run_with_progress(deployment: Deployment, providers: list[str] | None) -> Report:
    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    err = console(stderr=True)
    bars = Progress(*columns, console=err, transient=True, disable=not err.is_terminal, redirect_stdout=False)
    tasks: dict[str, TaskID] = {}
    lock = threading.Lock()

    def progress(provider: str, done: int, total: int) -> None:
        with lock:
            if provider not in tasks:
                tasks[provider] = bars.add_task(provider, total=None)
                if bars.disable:
                    note(f"{provider}: collecting")
            bars.update(tasks[provider], completed=done, total=total or None)

    def collected(outcome: Outcome) -> None:
        with lock:
            bars.update(tasks[outcome.provider], visible=False)
            describe(outcome)

    with nullcontext() if bars.disable else bars:
        return run(deployment, providers, watcher=Watcher(progress, collected), page=site.update)


def run_what_is_due(deployment: Deployment, providers: list[str] | None, *, announce: bool) -> Report:
    """Run one tick of --watch. It prints lines, not bars, since ticks may overlap."""
    announced: set[str] = set()

    def progress(provider: str, _done: int, _total: int) -> None:
        if announce and provider not in announced:
            announced.add(provider)
            note(f"{provider}: collecting")

    def collected(outcome: Outcome) -> None:
        if announce or outcome.status != "busy":
            describe(outcome)

    return run(deployment, providers, only_due=True, watcher=Watcher(progress, collected), page=site.update)


def describe(outcome: Outcome) -> None:
    name, offers = outcome.provider, counted(outcome.offers, "offer")
    if outcome.status == "busy":
        note(f"{name}: another run is collecting it")
    elif outcome.status == "failed":
        note(f"{name}: failed: {outcome.error}" + (f"; kept the last good {offers}" if outcome.offers else ""), "red")
    elif outcome.status == "partial":
        note(f"{name}: {offers}; failed in {outcome.error}", "yellow")
    else:
        note(f"{name}: {offers}" + ("" if outcome.changed else ", unchanged"), "green")
    for warning in outcome.warnings[:WARNINGS_SHOWN]:
        warn(f"{name}: {warning}")
    if (more := len(outcome.warnings) - WARNINGS_SHOWN) > 0:
        warn(f"{name}: {more} more in `gpuradar status`")
