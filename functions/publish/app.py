"""Publishes the catalog and its page, and says whether the execution has more to do."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from gpuradar.clock import Deadline
from gpuradar.lambdas import flow
from gpuradar.lambdas.runtime import Event, deadline, deployment, logger, step
from gpuradar.pipeline import damage
from gpuradar.pipeline.publish import publish, tidy
from gpuradar.pipeline.publish.sweeping import sweep
from gpuradar.web import site

SERIES_SHARE = 1 / 3  # of the function's time, while a series is being built


@step
def handler(event: Event, context: LambdaContext) -> dict[str, str | bool | None]:
    stack = deployment()
    series_deadline = Deadline(deadline(context).remaining() * SERIES_SHARE)
    try:
        version = publish(stack, site.update, deadline=series_deadline, scheduled=event.get("scheduled", False))
        logger.info("published", version=version)
        if deleted := tidy(stack, deadline(context)):
            logger.info("pruned", versions=deleted)
    finally:
        damage.announce(stack)
    if swept := sweep(stack, deadline(context)):
        logger.info("swept", files=swept)
    return {"version": version, "close": flow.needs_closing(stack, event["results"])}
