"""A script that prints which execution inputs and /gpu subcommands a release's handlers take, on a mocked AWS."""

import json
import os
import runpy
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import boto3
from moto import mock_aws

from gpuradar.demo.cloud import SampleCloud

SOURCE = Path(sys.argv[1])
STORE = SOURCE / "tests/stored/format-1"
INPUTS = ({}, {"providers": ["aws"]}, {"scheduled": True}, {"Comment": "Insert your JSON here"})
SUBCOMMANDS = ("a100 spot us-*", "watch h100:8 under 2.50", "watch h100 in-stock", "watch h100 sold-out")
SUBCOMMANDS += ("watch new b200", "watch a100 spot drops 15%", "watches", "list", "mute drops 2d", "unmute drops")
SUBCOMMANDS += ("unwatch all", "status")
CONTEXT = SimpleNamespace(
    function_name="step",
    memory_limit_in_mb=512,
    invoked_function_arn="arn:aws:lambda:us-east-1:123456789012:function:step",
    aws_request_id="request",
    get_remaining_time_in_millis=lambda: 300_000,
)


def make_stack():
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket="catalog")
    for path in (path for path in STORE.rglob("*") if path.is_file()):
        s3.put_object(Bucket="catalog", Key=path.relative_to(STORE).as_posix(), Body=path.read_bytes())
    boto3.client("dynamodb").create_table(
        TableName="state",
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
    )
    boto3.client("ssm").put_parameter(Name="/radar/bot/SLACK_BOT_TOKEN", Value="xoxb-sample", Type="SecureString")
    return {
        "GPURADAR_BUCKET": "catalog",
        "GPURADAR_TABLE": "state",
        "GPURADAR_PARAMETER_PREFIX": "/radar",
        "GPURADAR_SLACK_SECRET": boto3.client("secretsmanager").create_secret(Name="slack", SecretString="none")["ARN"],
        "GPURADAR_ALERT_TOPIC": "arn:aws:sns:us-east-1:123456789012:alerts",
        "GPURADAR_TICK_MINUTES": "5",
    }


def invoke(function, **changed):
    """The answer to the function's sample event, with some of its keys changed."""
    event = json.loads((SOURCE / f"events/{function}.json").read_text()) | changed
    return runpy.run_path(SOURCE / f"functions/{function}/app.py")["handler"](event, CONTEXT)


def inputs():
    for request in INPUTS:
        with suppress(ValueError):
            invoke("plan", input=request)
            yield json.dumps(request)


def subcommands(cloud):
    """Those that get something other than the help, which is the answer to what is not understood."""

    def reply(text):
        invoke("slash_answer", text=text, run=os.urandom(12).hex())
        return cloud.slack.pop()

    usage = reply("help")["blocks"][-1]
    assert usage in reply("nonsense")["blocks"], "the help no longer marks what is not understood"
    return [text for text in SUBCOMMANDS if usage not in reply(text).get("blocks", ())]


if __name__ == "__main__":
    del os.environ["AWS_ENDPOINT_URL"]  # moto answers only for AWS's own addresses
    with mock_aws(), SampleCloud() as sample:
        os.environ.update(make_stack(), GPURADAR_ENDPOINT=sample.url)
        print(json.dumps({"an execution's input": list(inputs()), "/gpu": subcommands(sample)}))
