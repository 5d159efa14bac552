"""gpuradar run"""

import os
import sys
from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from typing import Annotated

import typer

from gpuradar.alerts.alert import Alert
from gpuradar.catalog.layout import time_of
from gpuradar.cli.deployments import open_deployment
from gpuradar.cli.options import ConfigOption, JsonOption, ProvidersOption, StackOption, StoreOption, split
from gpuradar.cli.output import FAILED, IN_PART, INTERRUPTED, complain, console, note, print_json, say, warn
from gpuradar.cli.progress import run_what_is_due, run_with_progress
from gpuradar.deployment.model import Deployment
from gpuradar.errors import InputError
from gpuradar.notify.text import plain
from gpuradar.pipeline.run import Report
from gpuradar.pipeline.scheduler import keep_ticking
from gpuradar.pipeline.watch import Lookout
from gpuradar.store.errors import StoreError
from gpuradar.web.site import PAGE
from gpuradar.wording import counted


def run(
    providers: ProvidersOption = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep running: collect what is due, and look for news.")
    ] = False,
    store: StoreOption = None,
    stack: StackOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    if watch and as_json:
        raise InputError("--json prints one document, and --watch never ends: give only one of them")
    deployment = open_deployment(store, stack, config, create=True)

    def show(alert: Alert) -> None:
        # On a terminal, only the console that draws the bars can print without leaving one behind.
        console(stderr=as_json or (sys.stdout.isatty() and sys.stderr.isatty())).print(f"\n{plain(alert)}\n")

    deployment.show, started = show, deployment.clock()
    try:
        if watch:
            note("Watching: each provider is collected at its interval, and sooner if it has news. Ctrl-C stops.")
            keep_ticking(partial(_tick, deployment, Lookout(), split(providers)))
        report = run_with_progress(deployment, split(providers))
    except KeyboardInterrupt:
        note("Stopped. The next run picks up whatever was unfinished.")
        sys.stdout.flush()
        os._exit(INTERRUPTED)  # without waiting for requests in flight
    if as_json:
        print_json(asdict(report))
    _summarize(report, deployment.blobs.location, started, quiet=as_json)
    if report.version and not as_json:
        note(f"The web page is {deployment.blobs.location}/{PAGE}")
    raise typer.Exit(exit_code(report))


def exit_code(report: Report) -> int:
    statuses = {outcome.status for outcome in report.outcomes}
    if statuses == {"failed"}:
        return FAILED
    undelivered = report.delivery.postponed or report.delivery.dead
    return IN_PART if statuses & {"failed", "partial"} or report.errors or undelivered else 0


def _tick(deployment: Deployment, lookout: Lookout, providers: list[str] | None, overlapping: bool) -> None:
    started = deployment.clock()
    try:
        lookout.look(deployment, providers)
        report = run_what_is_due(deployment, providers, announce=not overlapping)
    except StoreError as error:
        complain(str(error))
        return
    report = replace(report, outcomes=[outcome for outcome in report.outcomes if outcome.status != "busy"])
    if report.outcomes or report.alerts or report.errors or report.delivery.sent or report.delivery.errors:
        _summarize(report, deployment.blobs.location, started, quiet=False)


def _summarize(report: Report, location: str, started: datetime, *, quiet: bool) -> None:
    delivery = report.delivery
    for error in (*report.errors, *report.warnings, *delivery.errors):
        warn(error)
    if delivery.postponed:
        warn(f"{counted(delivery.postponed, 'message')} not delivered yet; the next run tries again")
    if delivery.dead:
        warn(f"{counted(delivery.dead, 'message')} could not be delivered: see `gpuradar dead-letters list`")
    if report.outcomes and all(outcome.unreachable for outcome in report.outcomes):
        complain("no cloud could be reached, so there seems to be no network. `gpuradar demo` works offline.")
    elif report.version and not quiet:
        # A provider that was switched off, or what a killed run collected, makes a version too.
        changed = any(outcome.changed for outcome in report.outcomes) or time_of(report.version) > started
        collected = any(outcome.status in ("ok", "partial") for outcome in report.outcomes)
        unchanged = "No offer changed" if collected else "Nothing was collected"
        what = "Published version" if changed else f"{unchanged}: still version"
        say(f"{what} {report.version} in {location}. {counted(report.alerts, 'alert')}.")
