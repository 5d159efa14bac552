"""What the state machine is told to do next.

Where it can be, a choice is a list with one item or none, for a Map to run over: an empty Map ends its branch in one
transition, where a Choice and a Succeed take two.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from gpuradar.deployment.model import Deployment
from gpuradar.errors import GpuradarError, InputError
from gpuradar.pipeline import closing, greeting
from gpuradar.pipeline.plan import plan, unfinished
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.heads import read_head, read_heads

Items = list[dict[str, Any]]


class StepsFailedError(GpuradarError):
    """Fails the execution once all else is done, so that a caught error still raises the alarm."""


def work(deployment: Deployment, run: str, request: object, collectors: Mapping[str, str]) -> Items:
    """The tick's work, if any, for the execution's input. `collectors` has an ARN for each `Provider.function`."""
    scheduled, providers = _parse(request)
    todo = plan(deployment, only_due=scheduled, providers=providers)
    tasks = [
        {
            "run": run,
            "provider": task.provider,
            "function": collectors[PROVIDERS[task.provider].function],
            "collect": task.collect,
            "only_due": scheduled,
        }
        for task in todo.tasks
    ]
    return [{"run": run, "tasks": tasks, "scheduled": scheduled}] if tasks or todo.publish or todo.close else []


def follow_up(deployment: Deployment, provider: str, run: str) -> Items:
    """The provider, if it has a diff or a delivery to do. A retried or failed collection may have left one."""
    behind = unfinished(deployment, {provider: read_head(deployment.table, provider)})
    return [{"run": run, "provider": provider}] if provider in behind else []


def needs_closing(deployment: Deployment, results: object) -> bool:
    """Whether the steps after the publish have work, if only to fail the execution for an error that was caught."""
    has_failed = any(_failures(results))
    return has_failed or greeting.is_owed(deployment) or closing.is_due(deployment, read_heads(deployment.table))


def raise_caught(results: object) -> None:
    """Raise if any step ended with an error that the state machine caught."""
    if failed := sorted(set(_failures(results))):
        raise StepsFailedError(f"{', '.join(failed)} failed: the log has the causes, under this run's id")


def _failures(value: object) -> Iterator[str]:
    if isinstance(value, dict) and "failed" in value:
        yield value["failed"]
    if isinstance(value, dict):  # a Catch puts the error under the step's name
        yield from (name for name, part in value.items() if isinstance(part, dict) and "Error" in part)
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _failures(part)


def _parse(request: object) -> tuple[bool, list[str] | None]:
    # The console offers {"Comment": ...} as an execution's input.
    if isinstance(request, dict) and request.keys() <= {"scheduled", "providers", "Comment"}:
        scheduled, providers = request.get("scheduled", False), request.get("providers")
        named = (
            isinstance(providers, list)
            and (providers or scheduled)
            and all(isinstance(name, str) for name in providers)
        )
        if isinstance(scheduled, bool) and (providers is None or named):
            return scheduled, providers
    raise InputError('an execution\'s input is {}, {"providers": ["aws", ...]} or {"scheduled": true}')
