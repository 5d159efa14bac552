"""Publishes the catalog and its page, and then fails the execution if an earlier step's error was caught."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from gpuradar.clock import Deadline
from gpuradar.lambdas import flow
from gpuradar.lambdas.runtime import Event, deadline, deployment, logger, step
from gpuradar.pipeline.publish import publish
from gpuradar.pipeline.publish.pruning import prune
from gpuradar.pipeline.publish.sweeping import sweep
from gpuradar.web import site

SERIES_SHARE = 1 / 3  # of the function's time, while a series is being built


@step
def handler(event: Event, context: LambdaContext) -> dict[str, str | None]:
    stack = deployment()
    version = publish(stack, site.update, deadline=Deadline(deadline(context).remaining() * SERIES_SHARE))
    logger.info("published", version=version)
    if deleted := prune(stack, deadline(context)):
        logger.info("pruned", versions=deleted)
    if swept := sweep(stack, deadline(context)):
        logger.info("swept", files=swept)
    flow.raise_caught(event["results"])
    return {"version": version}
