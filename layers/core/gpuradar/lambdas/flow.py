"""What the state machine is told to do next.

A choice is a list with one item or none, for a Map to run over: an empty Map ends its branch in one transition, where
a Choice and a Succeed take two.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from gpuradar.deployment.model import Deployment
from gpuradar.errors import GpuradarError, InputError
from gpuradar.pipeline.plan import plan, unfinished
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.heads import read_head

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
    return [{"run": run, "tasks": tasks, "scheduled": scheduled}] if tasks or todo.publish else []


def follow_up(deployment: Deployment, provider: str, run: str) -> Items:
    """The provider, if it has a diff or a delivery to do. A retried or failed collection may have left one."""
    behind = unfinished(deployment, {provider: read_head(deployment.table, provider)})
    return [{"run": run, "provider": provider}] if provider in behind else []


def raise_caught(results: object) -> None:
    """Raise if any provider's branch ended with an error that the state machine caught."""
    if failed := sorted(set(_failures(results))):
        raise StepsFailedError(f"{', '.join(failed)} failed: the log has the causes, under this run's id")


def _failures(value: object) -> Iterator[str]:
    if isinstance(value, dict) and "failed" in value:
        yield value["failed"]
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _failures(part)


def _parse(request: object) -> tuple[bool, list[str] | None]:
    # The console offers {"Comment": ...} as an execution's input.
    if isinstance(request, dict) and request.keys() <= {"scheduled", "providers", "Comment"}:
        scheduled, providers = request.get("scheduled", False), request.get("providers")
        named = isinstance(providers, list) and providers and all(isinstance(name, str) for name in providers)
        if isinstance(scheduled, bool) and (providers is None or named):
            return scheduled, providers
    raise InputError('an execution\'s input is {}, {"providers": ["aws", ...]} or {"scheduled": true}')
