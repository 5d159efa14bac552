"""A deployed stack, as the command line finds it."""

from __future__ import annotations

import json
from dataclasses import dataclass

import boto3
from botocore.exceptions import ClientError, NoCredentialsError

from gpuradar.config.model import Config
from gpuradar.config.stored import load_stored
from gpuradar.deployment.model import Deployment
from gpuradar.deployment.stack_secrets import StackSecrets
from gpuradar.errors import InputError
from gpuradar.store.aws import client, error_code, translated
from gpuradar.store.dynamodb import DynamoTable
from gpuradar.store.errors import StoreError
from gpuradar.store.s3 import S3Blobs
from gpuradar.store.unpacking import load_json

POINTER = "state/stack.json"
NOT_FOUND_PAGE = "site/404.txt"  # CloudFront can turn S3's 403 into a 404 only with a page to show
OUTPUTS = {
    "bucket": "Bucket",
    "table": "Table",
    "secret": "SlackSecret",
    "parameter_prefix": "ParameterPrefix",
    "state_machine": "StateMachine",
    "alert_topic": "AlertTopic",
    "alarm_topic": "AlarmTopic",
}


class NoSuchStackError(InputError):
    """The region has no stack of that name."""


@dataclass(frozen=True)
class Stack:
    name: str
    region: str
    bucket: str
    table: str
    secret: str  # the ARN of the Slack webhook's secret
    parameter_prefix: str
    state_machine: str
    alert_topic: str
    alarm_topic: str
    watching: bool = False

    def blobs(self) -> S3Blobs:
        return S3Blobs(f"s3://{self.bucket}", self.region)

    def secrets(self) -> StackSecrets:
        table = DynamoTable(self.table, self.region)
        return StackSecrets(table, self.parameter_prefix, self.secret, self.alert_topic, self.region)

    def deployment(self, config: Config | None = None) -> Deployment:
        """The stack as its functions see it, by default with the configuration that was pushed."""
        blobs, secrets = self.blobs(), self.secrets()
        config = (config or load_stored(blobs)).in_stack(watching=self.watching)
        return Deployment(blobs, secrets.table, config, secrets, local=False)

    def alarm_warning(self) -> str | None:
        """Why an alarm would reach nobody, or None."""
        try:
            with translated("check who gets this stack's alarms"):
                pages = client("sns", self.region).get_paginator("list_subscriptions_by_topic")
                found = pages.paginate(TopicArn=self.alarm_topic).search("Subscriptions[].SubscriptionArn")
                states = set(found)  # in place of an ARN, one that is not in force has a word
        except StoreError as error:
            return str(error)
        if any(state.startswith("arn:") for state in states):
            return None
        if "PendingConfirmation" in states:
            return "nobody gets this stack's alarms yet: confirm the subscription, by the link that SNS sent"
        return f"nobody gets this stack's alarms: deploy with AlarmEmail, or subscribe to {self.alarm_topic}"


def open_stack(name: str, region: str | None = None) -> Stack:
    action = f"look up the stack {name}"
    with translated(action):
        region = region or boto3.Session().region_name
        if not region:
            raise InputError(f"cannot {action}: no AWS region is set. Set AWS_DEFAULT_REGION, or run `aws configure`")
        try:
            found = client("cloudformation", region).describe_stacks(StackName=name)["Stacks"][0]
        except NoCredentialsError:
            raise InputError(f"cannot {action}: no AWS credentials. Set AWS_PROFILE, or run `aws configure`") from None
        except ClientError as error:
            if error_code(error) != "ValidationError":
                raise
            raise NoSuchStackError(f"there is no stack {name!r} in {region}: check the name and the region") from None
    outputs = {output["OutputKey"]: output["OutputValue"] for output in found.get("Outputs", [])}
    if not outputs.keys() >= set(OUTPUTS.values()):
        raise InputError(f"{name} is not a gpuradar stack that has finished deploying: it is {found['StackStatus']}")
    watching = any(
        (p["ParameterKey"], p["ParameterValue"]) == ("Watch", "ENABLED") for p in found.get("Parameters", [])
    )
    return Stack(found["StackName"], region, **{name: outputs[key] for name, key in OUTPUTS.items()}, watching=watching)


def pointer_to(name: str, region: str) -> bytes:
    return json.dumps({"name": name, "region": region}).encode()


def write_pointer(blobs: S3Blobs, name: str, region: str) -> None:
    blobs.put(POINTER, pointer_to(name, region), mutable=True)


def stack_of_bucket(url: str) -> Stack | None:
    """The stack that writes to this bucket, or None for a copy or a bucket that has outlived its stack."""
    blobs = S3Blobs(url)
    data = blobs.get(POINTER)
    if data is None:
        return None
    try:
        pointer = load_json(data)
        name, region = str(pointer["name"]), str(pointer["region"])
    except (ValueError, KeyError, TypeError):
        raise StoreError(
            f"{blobs.location}/{POINTER} is corrupt: `gpuradar repair --stack NAME` writes it again"
        ) from None
    try:
        stack = open_stack(name, region)
    except NoSuchStackError:
        return None
    return stack if blobs.location == f"s3://{stack.bucket}" else None
