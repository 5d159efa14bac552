"""A function's surroundings: its stack, its logs and the time that it has left."""

from __future__ import annotations

import gc
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from gpuradar.clock import Deadline
from gpuradar.config.stored import load_stored
from gpuradar.deployment.model import Deployment
from gpuradar.deployment.stack_secrets import StackSecrets
from gpuradar.store.dynamodb import DynamoTable
from gpuradar.store.s3 import S3Blobs

REPORTING_SECONDS = 2  # kept back, so that a step that meets its deadline can still answer

Event = dict[str, Any]
Handler = Callable[[Event, LambdaContext], Any]

gc.set_threshold(50_000)  # offers are many and hold no cycles, so the default spends a fifth of the CPU in vain
logger = Logger()
logging.getLogger("urllib3").setLevel(logging.ERROR)  # its warnings quote URLs, and a webhook's is a secret


def step(handler: Handler) -> Handler:
    """Every line that the handler logs carries the run's id and the provider, and so does an error that ends it."""

    def logged(event: Event, context: LambdaContext) -> Any:
        logger.append_keys(run=event.get("run"), provider=event.get("provider"))
        try:
            with _package_logs():
                return handler(event, context)
        except Exception:
            logger.exception("the step failed")
            raise

    wrapped: Handler = logger.inject_lambda_context(logged, clear_state=True)
    return wrapped


def deployment() -> Deployment:
    """This stack, with its configuration and secrets read anew, so that a token stored just now counts."""
    blobs, secrets = _clients()
    secrets.forget()
    page = os.environ.get("GPURADAR_PAGE") or None
    config = load_stored(blobs).in_stack(watching=os.environ.get("GPURADAR_WATCH") == "ENABLED")
    return Deployment(blobs, secrets.table, config, secrets, local=False, page=page)


def deadline(context: LambdaContext) -> Deadline:
    return Deadline(context.get_remaining_time_in_millis() / 1000 - REPORTING_SECONDS)


@contextmanager
def _package_logs() -> Iterator[None]:
    """Gives the package's own lines our format. Other libraries stay out: theirs can quote a URL with a secret."""
    package = logging.getLogger("gpuradar")
    before = (package.handlers, package.propagate, package.level)
    package.handlers, package.propagate = [logger.registered_handler], False
    package.setLevel(logger.log_level)
    try:
        yield
    finally:
        package.handlers, package.propagate, level = before
        package.setLevel(level)


@cache
def _clients() -> tuple[S3Blobs, StackSecrets]:
    env = os.environ
    table = DynamoTable(env["GPURADAR_TABLE"])
    names = (env["GPURADAR_PARAMETER_PREFIX"], env["GPURADAR_SLACK_SECRET"], env["GPURADAR_ALERT_TOPIC"])
    return S3Blobs(f"s3://{env['GPURADAR_BUCKET']}"), StackSecrets(table, *names)
