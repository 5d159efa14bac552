"""A local run: the state machine's steps, in one process."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from gpuradar.catalog import layout
from gpuradar.clock import Deadline
from gpuradar.errors import GpuradarError
from gpuradar.pipeline import backfill, capacity, closing, damage, diff
from gpuradar.pipeline.collect import Outcome, collect, record_crash
from gpuradar.pipeline.diff.checks import rule_states
from gpuradar.pipeline.lost_heads import require_heads
from gpuradar.pipeline.needs import Sending
from gpuradar.pipeline.notify import Delivery, deliver
from gpuradar.pipeline.plan import Task, plan
from gpuradar.pipeline.publish import PageWriter, publish, tidy
from gpuradar.pipeline.publish.sweeping import sweep

STEP_SECONDS = 900  # what Lambda allows


@dataclass(frozen=True)
class Report:
    outcomes: list[Outcome]
    alerts: int
    delivery: Delivery
    version: str | None  # None if nothing was published
    errors: list[str]  # from the steps after collect
    warnings: list[str] = field(default_factory=list)  # faults that leave the catalog and the alerts whole


@dataclass(frozen=True)
class Watcher:
    """What a caller wants to hear of a run as it goes. It is called from the providers' threads."""

    progress: Callable[[str, int, int], None] = lambda provider, done, total: None
    collected: Callable[[Outcome], None] = lambda outcome: None


def run(
    deployment: Sending,
    providers: Sequence[str] | None = None,
    *,
    only_due: bool = False,
    watcher: Watcher | None = None,
    run_id: str | None = None,
    page: PageWriter | None = None,
) -> Report:
    require_heads(deployment)
    todo = plan(deployment, only_due=only_due, providers=providers)
    branch = partial(
        _branch, deployment, run_id or layout.new_version(deployment.clock()), only_due, watcher or Watcher()
    )
    pool = ThreadPoolExecutor(max(1, len(todo.tasks)))
    try:
        parts = list(pool.map(branch, todo.tasks))
    except KeyboardInterrupt:
        pool.shutdown(wait=False)  # stopping at any point is safe, so the user need not wait
        raise
    except BaseException:
        pool.shutdown()
        raise
    pool.shutdown()
    version, errors = None, [error for part in parts for error in part.errors]
    warnings = [warning for part in parts for warning in part.warnings]
    if todo.publish:
        with _noting(errors, "publish"):
            version = publish(deployment, page, warn=warnings.append, scheduled=only_due)
        with _noting(errors, "prune"):
            tidy(deployment, Deadline(STEP_SECONDS))
        sweep(deployment, Deadline(STEP_SECONDS), warnings.append)
    queued = 0
    if todo.publish or todo.close:
        with _noting(errors, "market"):
            queued = closing.close(deployment, Deadline(STEP_SECONDS))
        with _noting(errors, "notify"):
            if queued or todo.close:
                parts.append(Report([], queued, deliver(deployment, Deadline(STEP_SECONDS)), None, []))
    with _noting(errors, "repair"):
        if not only_due:
            damage.mend(deployment, rule_states(deployment))
        if carrier := damage.announce(deployment):
            parts.append(Report([], 0, deliver(deployment, Deadline(STEP_SECONDS), carrier), None, []))
    return Report(
        outcomes=[outcome for part in parts for outcome in part.outcomes],
        alerts=sum(part.alerts for part in parts),
        delivery=Delivery.total(part.delivery for part in parts),
        version=version,
        errors=errors,
        warnings=warnings,
    )


def _branch(deployment: Sending, run_id: str, only_due: bool, watcher: Watcher, task: Task) -> Report:
    """One provider's steps. As in the state machine, one that fails does not stop the later ones."""
    name, outcomes, alerts, delivery = task.provider, [], 0, Delivery()
    errors: list[str] = []
    if task.collect:
        progress = partial(watcher.progress, name)
        progress(0, 0)
        try:
            outcome = collect(deployment, name, run_id, Deadline(STEP_SECONDS), only_due=only_due, progress=progress)
        except GpuradarError as error:
            with _noting(errors, name):
                record_crash(deployment, name, run_id, str(error))
            outcome = Outcome(name, "failed", error=str(error))
        watcher.collected(outcome)
        outcomes.append(outcome)
    warnings: list[str] = []
    with _noting(errors, name):
        warnings = backfill.advance(deployment, name, Deadline(STEP_SECONDS))
    turn = capacity.advance(deployment, name, Deadline(STEP_SECONDS), only_due=only_due or not task.collect)
    alerts += turn.alerts
    for step in (diff.prices, diff.availability):
        with _noting(errors, name):
            alerts += step(deployment, name, Deadline(STEP_SECONDS))
    with _noting(errors, name):
        delivery = deliver(deployment, Deadline(STEP_SECONDS), name)
    return Report(outcomes, alerts, delivery, None, errors, [*warnings, *turn.warnings])


@contextmanager
def _noting(errors: list[str], subject: str) -> Iterator[None]:
    try:
        yield
    except GpuradarError as error:
        errors.append(f"{subject}: {error}")
