"""Collects one provider. Every collect function runs this handler."""

from dataclasses import asdict

from aws_lambda_powertools.utilities.typing import LambdaContext

from gpuradar.lambdas import flow
from gpuradar.lambdas.runtime import Event, deadline, deployment, logger, step
from gpuradar.pipeline import backfill, capacity
from gpuradar.pipeline.collect import collect


@step
def handler(event: Event, context: LambdaContext) -> flow.Items:
    stack, provider, run = deployment(), event["provider"], event["run"]
    if event["collect"]:
        outcome = collect(stack, provider, run, deadline(context), only_due=event["only_due"])
        (logger.warning if outcome.error else logger.info)("collected", extra=asdict(outcome))
    if not run.startswith("news-"):  # its alert must not wait
        turn = capacity.advance(stack, provider, deadline(context), only_due=not event["collect"] or event["only_due"])
        for warning in (*turn.warnings, *backfill.advance(stack, provider, deadline(context))):
            logger.warning(warning)
    return flow.follow_up(stack, provider, run)
