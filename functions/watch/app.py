"""Runs each minute. Starts an execution if a tick finds work or a look finds news, and reports the alarms' metrics."""

import os
from datetime import timedelta

from aws_lambda_powertools.utilities.typing import LambdaContext

from gpuradar.lambdas import executions, gauges
from gpuradar.lambdas.runtime import Event, deployment, logger, step
from gpuradar.pipeline.watch import Lookout

lookout = Lookout()


@step
def handler(event: Event, context: LambdaContext) -> dict[str, list[str]]:
    stack, tick = deployment(), timedelta(minutes=int(os.environ["GPURADAR_TICK_MINUTES"]))
    looking, started = os.environ["GPURADAR_WATCH"] == "ENABLED", []

    def start(name: str, providers: list[str]) -> None:
        executions.start(os.environ["GPURADAR_STATE_MACHINE"], name, providers)
        logger.info("started", run=name, providers=providers)
        started.append(name)

    # The tick comes first, so that no fault in a look can stop the collections.
    if executions.tick(stack, tick, start, looking=looking):
        gauges.report(stack, tick)
    if looking:
        executions.for_news(lookout.look(stack, per_day=int(os.environ["GPURADAR_WATCH_BUDGET"])), start, stack.clock())
    return {"started": started}
