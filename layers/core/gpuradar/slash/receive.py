"""The public function: verify a request, hand it on and acknowledge it, inside Slack's 3 seconds."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session

from gpuradar.slash.request import BadRequestError, Command, read

log = logging.getLogger(__name__)

CACHE_SECONDS = 60  # also for a secret that is absent, so that strangers' requests do not each cost a call
NOT_TAKEN = "gpuradar could not confirm that it has your command. If no answer follows, send it again."

# The usual patience would outlast Slack's. A hand-over that is made twice is acted on once.
_HURRIED = Config(connect_timeout=1, read_timeout=1, retries={"mode": "standard", "total_max_attempts": 2})


@dataclass
class Receiver:
    parameter: str  # the path of the signing secret
    worker: str  # the function that answers
    clock: Callable[[], float] = time.time
    _cached: tuple[float, str | None] = field(default=(0, None), init=False, repr=False)

    def receive(self, event: Mapping[str, Any]) -> dict[str, Any]:
        try:
            command = read(event, self._secret, self.clock())
        except BadRequestError as refusal:
            log.warning("refused a request with %d: %s", refusal.status, refusal)
            return _response(refusal.status, str(refusal))
        # Slack shows a body to the sender alone, and nothing for an empty one.
        return _response(200, "" if command is None or self._hand_on(command) else NOT_TAKEN)

    def _secret(self) -> str | None:
        if self.clock() >= self._cached[0]:
            try:
                value = self._ssm.get_parameter(Name=self.parameter, WithDecryption=True)["Parameter"]["Value"].strip()
            except self._ssm.exceptions.ParameterNotFound:
                value = None
            except (BotoCoreError, ClientError) as error:
                log.error("cannot read %s: %s", self.parameter, error)
                raise BadRequestError(503, "the signature cannot be checked now") from None
            self._cached = (self.clock() + CACHE_SECONDS, value)
        return self._cached[1]

    def _hand_on(self, command: Command) -> bool:
        try:
            self._lambda.invoke(FunctionName=self.worker, InvocationType="Event", Payload=json.dumps(asdict(command)))
        except (BotoCoreError, ClientError) as error:
            log.error("cannot hand on run %s: %s", command.run, error)
            return False
        return True

    @cached_property
    def _session(self) -> Session:
        return Session()

    @cached_property
    def _ssm(self) -> Any:
        return self._session.create_client("ssm", config=_HURRIED)

    @cached_property
    def _lambda(self) -> Any:
        return self._session.create_client("lambda", config=_HURRIED)


def _response(status: int, text: str) -> dict[str, Any]:
    return {"statusCode": status, "headers": {"Content-Type": "text/plain; charset=utf-8"}, "body": text}
