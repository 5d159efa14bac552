"""One call to an AWS service, with its failures as DeliveryErrors."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    ConnectionError,
    CredentialRetrievalError,
    HTTPClientError,
)
from botocore.parsers import ResponseParserError

from gpuradar import wording
from gpuradar.clock import Deadline
from gpuradar.notify import attempt
from gpuradar.notify.destination import DeliveryError

_PASSING = ("Throttl", "Internal", "ServiceUnavailable", "RequestTimeout", "ExpiredToken", "RequestExpired")


def is_passing(code: str) -> bool:
    return any(part in code for part in _PASSING)


@contextmanager
def client(service: Any, target: str, deadline: Deadline) -> Iterator[Any]:
    """A client that does not retry, in the region of `target` if that is an ARN."""
    wait = attempt.timeout(deadline, target)
    config = Config(connect_timeout=wait, read_timeout=wait, retries={"mode": "standard", "total_max_attempts": 1})
    region = target.split(":")[3] if target.startswith("arn:") else None
    action = f"cannot send to {service} {target}"
    try:
        # A session of its own, because the default one is not safe between threads.
        with closing(boto3.Session().client(service, region_name=region, config=config)) as made:
            yield made
    except ClientError as error:
        fault, status = error.response.get("Error", {}), error.response["ResponseMetadata"]["HTTPStatusCode"]
        code = fault.get("Code", "")
        # A signature error's message quotes the signed request, session token included.
        detail = "" if "Signature" in code else wording.clean(fault.get("Message") or "", 400)
        passing = attempt.is_passing(status) or is_passing(code)
        raise DeliveryError(f"{action}: {code} {detail}".rstrip(), permanent=not passing) from None
    except (ConnectionError, HTTPClientError, CredentialRetrievalError, ResponseParserError) as error:
        raise DeliveryError(f"{action}: no usable answer from AWS ({type(error).__name__})") from None
    except BotoCoreError as error:
        raise DeliveryError(f"{action}: {error}", permanent=True) from None
