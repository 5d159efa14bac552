"""Queues what follows a publish: the market rules' alerts, the digests that are due, and a new stack's greeting."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from gpuradar.lambdas.runtime import Event, deadline, deployment, logger, step
from gpuradar.pipeline import closing


@step
def handler(event: Event, context: LambdaContext) -> dict[str, int]:
    alerts = closing.close(deployment(), deadline(context))
    logger.info("compared", alerts=alerts)
    return {"alerts": alerts}
