"""Delivers one provider's waiting alerts or, as an execution's last step, all."""

from dataclasses import asdict

from aws_lambda_powertools.utilities.typing import LambdaContext

from gpuradar.lambdas import flow
from gpuradar.lambdas.runtime import Event, deadline, deployment, logger, step
from gpuradar.pipeline.notify import deliver


@step
def handler(event: Event, context: LambdaContext) -> dict[str, int]:
    delivery = deliver(deployment(), deadline(context), event["provider"])
    logger.info("delivered", extra=asdict(delivery))
    flow.raise_caught(event.get("results"))
    return {"sent": delivery.sent, "postponed": delivery.postponed, "dead": delivery.dead}
