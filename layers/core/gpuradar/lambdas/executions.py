"""When the watch starts an execution: at a tick that finds work, and for news.

An execution is named for its cause, and Step Functions starts none twice under one name. So a watch that is killed
at any point can simply ask again.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from gpuradar.deployment.model import Deployment
from gpuradar.pipeline.plan import plan
from gpuradar.state.heads import EPOCH, read_heads
from gpuradar.state.leases import leased
from gpuradar.state.looks import News, read_looks
from gpuradar.store.aws import client, translated
from gpuradar.store.errors import ConflictError

AGAIN = timedelta(minutes=5)  # news that no collection has followed gets another execution
MINUTE = timedelta(minutes=1)

Start = Callable[[str, list[str]], None]  # takes the execution's name, and the providers to collect


def tick(deployment: Deployment, every: timedelta, start: Start, *, looking: bool) -> bool:
    """Whether this call was a tick. Without `looking` they all are, since the schedule then calls only that often."""
    table, now = deployment.table, deployment.clock()
    looks, turn = read_looks(table), now - (now - EPOCH) % (every if looking else MINUTE)
    if looks.ticked == turn:
        return False
    todo, heads = plan(deployment, only_due=True), read_heads(table)
    in_hand = leased(table, now)
    if looking:  # news has an execution of its own, unless every watch since has died in its looks
        in_hand |= {task.provider for task in todo.tasks if _is_recent(looks.awaited(heads.get(task.provider)), now)}
    tasks = [task for task in todo.tasks if task.provider not in in_hand]
    # An execution that is under way ends with a publish and all that follows it.
    if tasks or (not in_hand and (todo.publish or todo.close)):
        start(f"tick-{turn:%Y%m%dT%H%M}", [task.provider for task in tasks if task.collect])
    looks.ticked, looks.tick_minutes, looks.looking = turn, every // MINUTE, looking
    with suppress(ConflictError):
        looks.save(table)
    return True


def _is_recent(news: News | None, now: datetime) -> bool:
    return news is not None and abs(now - news.at) < 2 * AGAIN


def for_news(waiting: Mapping[str, News], start: Start, now: datetime) -> None:
    """Start one execution for the news of each round of looks."""
    for seen in sorted({news.at for news in waiting.values()}):
        name = f"news-{seen:%Y%m%dT%H%M%S}-{abs(now - seen) // AGAIN}"
        start(name, [provider for provider, news in waiting.items() if news.at == seen])


def start(machine: str, name: str, providers: list[str]) -> None:
    request = json.dumps({"scheduled": True, "providers": providers})
    with translated("start an execution"), suppress(_states().exceptions.ExecutionAlreadyExists):
        _states().start_execution(stateMachineArn=machine, name=name, input=request)


@cache
def _states() -> Any:
    return client("stepfunctions")
