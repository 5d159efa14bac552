"""The plan step: what there is to do, from a handful of reads, so that an idle tick is cheap."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpuradar.config.model import known_provider
from gpuradar.errors import InputError
from gpuradar.pipeline import backfill, capacity, closing, publish
from gpuradar.pipeline.diff.cursors import FAMILIES, rules_of
from gpuradar.pipeline.due import is_due
from gpuradar.pipeline.needs import Stores
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.diffs import read_diffed
from gpuradar.state.heads import Head, read_heads
from gpuradar.state.looks import read_looks


@dataclass(frozen=True)
class Task:
    provider: str
    collect: bool  # False: only finish its diffs and deliveries, and ask about its capacity
    unfinished: bool  # it has diffs or deliveries to finish, whatever the collection finds


@dataclass(frozen=True)
class Plan:
    tasks: list[Task]  # slow providers last
    publish: bool
    close: bool = False  # there is work after the publish, whatever the collections find


def plan(deployment: Stores, *, only_due: bool, providers: Sequence[str] | None = None) -> Plan:
    """What a tick has to do. `providers` narrows what is collected; unfinished work is picked up for all."""
    now, heads = deployment.clock(), read_heads(deployment.table)
    due = set(deployment.providers_on() if providers is None else _named(deployment, providers))
    if only_due:
        looks = read_looks(deployment.table)
        due = {name for name in due if looks.awaited(heads.get(name)) or is_due(deployment, heads.get(name), now)}

    behind = unfinished(deployment, heads) | backfill.unfinished(deployment) | capacity.due(deployment, heads)
    tasks = [Task(name, name in due, name in behind) for name in PROVIDERS if name in due | behind]
    tasks.sort(key=lambda task: task.collect and PROVIDERS[task.provider].slow)
    return Plan(
        tasks, publish=bool(due) or publish.is_behind(deployment, heads), close=closing.is_due(deployment, heads)
    )


def unfinished(deployment: Stores, heads: Mapping[str, Head]) -> set[str]:
    """The providers with a message to deliver, and those among `heads` with a diff to finish."""
    now, diffs, rules = deployment.clock(), read_diffed(deployment.table), deployment.rules()
    found = {message.provider for message in deployment.outbox.waiting() if message.is_ready(now)}
    for name, head in heads.items():
        behind = (
            diffs[name, family].is_behind(head.version, rules_of(rules, name, family), now) for family in FAMILIES
        )
        if not deployment.config.is_switched_off(name) and any(behind):
            found.add(name)
    return found


def _named(deployment: Stores, providers: Sequence[str]) -> list[str]:
    try:
        names = [known_provider(name) for name in providers]
    except ValueError as error:
        raise InputError(str(error)) from None
    for name in names:
        if deployment.config.is_switched_off(name):
            raise InputError(f"{name} is switched off by `enabled: false` in the configuration")
        if name not in deployment.providers_on():
            raise InputError(f"{name} needs a key: set {' or '.join(PROVIDERS[name].keys)}")
    return names
