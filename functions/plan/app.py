"""Says what this tick has to do, and reports the metrics that the alarms watch."""

import os
from datetime import timedelta

from aws_lambda_powertools.utilities.typing import LambdaContext

from gpuradar.lambdas import flow, gauges
from gpuradar.lambdas.runtime import Event, deployment, logger, step


@step
def handler(event: Event, context: LambdaContext) -> flow.Items:
    stack = deployment()
    gauges.report(stack, timedelta(minutes=int(os.environ["GPURADAR_TICK_MINUTES"])))
    work = flow.work(stack, event["run"], event["input"], event["collectors"])
    logger.info("planned", providers=[task["provider"] for item in work for task in item["tasks"]])
    return work
