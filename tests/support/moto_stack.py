"""A stack's data in moto, which cannot deploy the template."""

import boto3
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.deployment.stack import OUTPUTS, open_stack


@pytest.fixture
def stacks(monkeypatch):
    """Outputs by stack name, which DescribeStacks answers from. The emulator's tests make the real call."""
    known, send = {}, BaseClient._make_api_call

    def answer(client, operation, request):
        if operation != "DescribeStacks":
            return send(client, operation, request)
        name = request["StackName"]
        if name not in known:
            raise ClientError({"Error": {"Code": "ValidationError"}}, operation)
        outputs = [{"OutputKey": key, "OutputValue": value} for key, value in known[name].items()]
        return {"Stacks": [{"StackName": name, "StackStatus": "CREATE_COMPLETE", "Outputs": outputs}]}

    monkeypatch.setattr(BaseClient, "_make_api_call", answer)
    return known


def create_stack(stacks, name, **outputs):
    boto3.client("s3").create_bucket(Bucket="catalog")
    boto3.client("dynamodb").create_table(
        TableName="state",
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
        AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"} for key in ("pk", "sk")],
    )
    secret = boto3.client("secretsmanager").create_secret(Name="slack", SecretString=SLACK_WEBHOOK)["ARN"]
    values = {"Bucket": "catalog", "Table": "state", "SlackSecret": secret, "ParameterPrefix": f"/gpuradar/{name}"}
    stacks[name] = {key: f"arn-of-{key}" for key in OUTPUTS.values()} | values | outputs
    return open_stack(name)
