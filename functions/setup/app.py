"""Runs during a deployment: refuses a stack that was not built, prepares its bucket, and starts its first collection.

Only the standard library is imported at the top. CloudFormation waits for an answer, and the layer may be missing.
"""

import json
import os
from typing import Any
from urllib.request import Request, urlopen


def handler(event: dict[str, Any], context: object) -> None:
    fault, data, properties = None, {}, event["ResourceProperties"]
    try:
        if "StateMachine" in properties:
            if event["RequestType"] == "Create":
                _start(properties["StateMachine"], f"deploy-{event['RequestId']}")
        elif event["RequestType"] == "Delete":
            _clear_up()
        else:
            data = _set_up(properties["StackName"], is_new=event["RequestType"] == "Create")
    except ImportError as error:
        fault = f"The functions cannot import their packages: run `sam build`, then deploy again ({error})"
    except Exception as error:
        fault = f"{type(error).__name__}: {error}"
    answer = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")} | {"Data": data}
    answer |= {"PhysicalResourceId": "setup", "Status": "FAILED" if fault else "SUCCESS", "Reason": (fault or "")[:900]}
    # The URL is signed for an empty content type.
    request = Request(event["ResponseURL"], json.dumps(answer).encode(), {"Content-Type": ""}, method="PUT")
    urlopen(request, timeout=20).close()


def _set_up(name: str, *, is_new: bool) -> dict[str, str]:
    import gpuradar.lambdas.runtime  # noqa: F401
    from gpuradar.catalog.privacy import is_private
    from gpuradar.deployment.stack import NOT_FOUND_PAGE, write_pointer
    from gpuradar.pipeline import greeting
    from gpuradar.providers.registry import PROVIDERS
    from gpuradar.store.s3 import S3Blobs

    blobs = S3Blobs(f"s3://{os.environ['GPURADAR_BUCKET']}")
    write_pointer(blobs, name, os.environ["AWS_REGION"])
    blobs.put(NOT_FOUND_PAGE, b"Not found\n", mutable=True)  # or a key that comes later would stay missing in caches
    if is_new:
        greeting.owe(blobs)
    # For the Glue table, so that a new cloud needs no change to the template.
    return {"Clouds": ",".join(name for name in PROVIDERS if not is_private(name))}


def _clear_up() -> None:
    """A first deployment that rolls back deletes the bucket, which S3 refuses while our files are in it."""
    try:
        from gpuradar.deployment.stack import NOT_FOUND_PAGE, POINTER
        from gpuradar.pipeline.greeting import OWED
        from gpuradar.store.s3 import S3Blobs

        blobs = S3Blobs(f"s3://{os.environ['GPURADAR_BUCKET']}")
        for key in (POINTER, NOT_FOUND_PAGE, OWED):
            blobs.delete(key)
    except Exception as error:  # an unbuilt stack has written none, and must still be deleted
        print(f"the bucket was left as it is: {type(error).__name__}: {error}")


def _start(machine: str, run: str) -> None:
    from gpuradar.lambdas.runtime import logger
    from gpuradar.store.aws import client, translated
    from gpuradar.store.errors import StoreError

    try:
        with translated("start the first collection"):
            client("stepfunctions").start_execution(stateMachineArn=machine, name=run, input='{"scheduled": true}')
    except StoreError as error:  # not worth a rollback: the first tick does the same work
        logger.warning(str(error), run=run)
