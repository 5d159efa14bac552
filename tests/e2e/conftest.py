"""One emulator, one build and one stack for all tests. Keep their tests in test_stack.py: xdist would give a second
file its own worker, and so a second deployment."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from gpuradar.config.loader import STORED
from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.deployment.stack import NOT_FOUND_PAGE, POINTER, open_stack
from gpuradar.providers.registry import PROVIDERS
from tests.support.emulator import REGION, Execution, Project, aws_client, emulator, fence
from tests.support.sample_gcp import SampleCloudWithGcp

NAME = "gpuradar"


class Deployed:
    def __init__(self, project, cloud, escapes, dialogue):
        self.project, self.cloud, self.escapes, self.dialogue = project, cloud, escapes, dialogue
        self.steps = self.aws("stepfunctions")
        self.stack = None
        self.first = self.data_before_update = self.data_after_update = self.default_outputs = self.greetings = None

    def aws(self, service):
        return aws_client(self.project.environment, service)

    def resource(self, logical_id):
        found = self.aws("cloudformation").describe_stack_resources(StackName=NAME)["StackResources"]
        return next(item["PhysicalResourceId"] for item in found if item["LogicalResourceId"] == logical_id)

    def outputs(self, name=NAME):
        [found] = self.aws("cloudformation").describe_stacks(StackName=name)["Stacks"]
        return {output["OutputKey"]: output["OutputValue"] for output in found["Outputs"]}

    def executions(self, name=NAME):
        """Oldest first."""
        listed = self.steps.list_executions(stateMachineArn=self.outputs(name)["StateMachine"])["executions"]
        return [
            Execution(self.steps, None, arn=e["executionArn"]) for e in sorted(listed, key=lambda e: e["startDate"])
        ]

    def data(self, outputs):
        """A stack's objects as checksums, and its items, by key."""
        objects = self.aws("s3").list_objects_v2(Bucket=outputs["Bucket"]).get("Contents", [])
        items = self.aws("dynamodb").scan(TableName=outputs["Table"])["Items"]
        return {o["Key"]: o["ETag"] for o in objects} | {(i["pk"]["S"], i["sk"]["S"]): i for i in items}

    def start(self, **request):
        return Execution(self.steps, self.stack.state_machine, request)

    def run(self, **request):
        return self.start(**request).finish()

    def push(self, config="", on=("aws", "azure")):
        """Only the providers in `on` are left on, since each adds seconds to an execution."""
        providers = json.dumps({name: False for name in PROVIDERS if name not in on})
        self.stack.blobs().put(STORED, f"providers: {providers}\n{config}".encode(), mutable=True)

    def log(self, execution, function=""):
        """The lines that an execution's functions logged, or those of the function with this logical id."""
        pages = self.aws("logs").get_paginator("filter_log_events").paginate(logGroupName=self.resource("Logs"))
        texts = (event["message"] for page in pages for event in page["events"])
        lines = (json.loads(text) for text in texts if text.startswith("{") and execution.name in text)
        return [line for line in lines if function in line["function_name"]]

    def messages(self):
        return [json.dumps(message, ensure_ascii=False) for message in self.cloud.slack]

    def command(self, *arguments, stdin=""):
        """Runs the command line, which has to succeed."""
        command = [Path(sys.executable).with_name("gpuradar"), *arguments]
        environment = self.project.environment | {"GPURADAR_ENDPOINT": self.cloud.url}
        done = subprocess.run(
            command, env=environment, cwd=self.project.folder, input=stdin, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done

    def gpuradar(self, *arguments):
        """The command line's JSON."""
        return json.loads(self.command(*arguments, "--json").stdout)


@pytest.fixture(scope="session")
def _deployed(tmp_path_factory):
    with ExitStack() as running:
        cloud, (proxy, escapes) = running.enter_context(SampleCloudWithGcp()), running.enter_context(fence())
        environment = running.enter_context(emulator(tmp_path_factory.mktemp("emulator"), proxy))
        project = Project(tmp_path_factory.mktemp("project"), environment)
        project.build()
        dialogue = project.deploy_guided({"SlackWebhookUrl": SLACK_WEBHOOK, "Endpoint": cloud.url})
        made = Deployed(project, cloud, escapes, dialogue)
        made.first = made.executions()[0].finish()
        made.default_outputs = made.outputs()
        made.data_before_update = made.data(made.default_outputs)
        # The watch would start executions in the middle of the tests. This is also every test's proof
        # that an update keeps the webhook.
        project.sam(
            "deploy",
            "--parameter-overrides",
            "Schedule=DISABLED",
            "PublicCatalog=ENABLED",
            "Dashboard=ENABLED",
            "SlashCommand=ENABLED",
        )
        for execution in made.executions():
            execution.finish()
        made.data_after_update = made.data(made.outputs())
        made.greetings = made.messages()
        cloud.requests.clear()
        cloud.slack.clear()
        yield made


@pytest.fixture
def deployed(_deployed, isolated, monkeypatch):
    """The stack with no data and with only AWS and Azure on, and the sample cloud as it starts."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", _deployed.project.environment["AWS_ENDPOINT_URL"])
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
    stack = _deployed.stack = open_stack(NAME, REGION)
    s3, db = _deployed.aws("s3"), _deployed.aws("dynamodb")
    for item in s3.list_objects_v2(Bucket=stack.bucket).get("Contents", []):
        if item["Key"] not in (POINTER, NOT_FOUND_PAGE):
            s3.delete_object(Bucket=stack.bucket, Key=item["Key"])
    for key in db.scan(TableName=stack.table, ProjectionExpression="pk, sk")["Items"]:
        db.delete_item(TableName=stack.table, Key=key)

    _deployed.push()

    cloud = _deployed.cloud
    routes, stock = list(cloud.routes), {name: list(regions) for name, regions in cloud.stock.items()}
    yield _deployed
    cloud.routes[:] = routes
    for changed in (cloud.slack, cloud.requests, cloud.spot_scale, cloud.stock):
        changed.clear()
    cloud.stock.update(stock)
    assert _deployed.escapes == []
