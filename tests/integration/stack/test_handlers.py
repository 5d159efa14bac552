"""The handlers on their sample events, with every call that they make held to their roles."""

import io
import json
import sys
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from importlib import import_module
from itertools import count
from types import SimpleNamespace

import boto3
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from gpuradar.catalog import layout
from gpuradar.clock import utcnow
from gpuradar.config.loader import STORED
from gpuradar.demo.server import Response, Server
from gpuradar.deployment.stack import stack_of_bucket
from gpuradar.errors import InputError
from gpuradar.lambdas import executions, flow, gauges, runtime
from gpuradar.pipeline import greeting
from gpuradar.pipeline.watch import Lookout
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.heads import read_head
from gpuradar.store import documents
from gpuradar.store.errors import StoreError
from gpuradar.store.table import Delete
from gpuradar.terms.capacity import Score
from tests.support import roles
from tests.support.lambdas import lambda_context
from tests.support.pipeline import Clock
from tests.support.template import DEFINITION, ROOT, of_type

FUNCTIONS = of_type("AWS::Serverless::Function")
CONTEXT = lambda_context(60)
CONFIG = """
providers: {aws: {zones: false}, azure: false}
rules:
  - {name: drops, when: price_drop, match: {gpu_name: A100}}
  - {name: stock, when: in_stock, match: {gpu_name: H100, min_gpu_count: 8}}
"""
USED = ["aws", "azure", "lambdalabs"]
RUNS = (f"run-{number}" for number in count())


@pytest.fixture
def call(stack, cloud, monkeypatch):
    variables = {
        "GPURADAR_BUCKET": stack.bucket,
        "GPURADAR_TABLE": stack.table,
        "GPURADAR_PARAMETER_PREFIX": stack.parameter_prefix,
        "GPURADAR_SLACK_SECRET": stack.secret,
        "GPURADAR_ALERT_TOPIC": stack.alert_topic,
        "GPURADAR_TICK_MINUTES": "5",
        "GPURADAR_WATCH": "ENABLED",
        "GPURADAR_WATCH_BUDGET": "48",
        "GPURADAR_STATE_MACHINE": "machine",
        "AWS_REGION": stack.region,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    runtime._clients.cache_clear()
    stack.blobs().put(STORED, CONFIG.encode())
    needed, send = [], BaseClient._make_api_call

    def recorded(client, operation, request):
        needed.extend(roles.needs(operation, request))
        return send(client, operation, request)

    monkeypatch.setattr(BaseClient, "_make_api_call", recorded)

    def call(name, without=None, **changes):
        function = f"{name}Function"
        folder = FUNCTIONS[function]["Handler"].partition(".")[0]
        event = json.loads((ROOT / f"events/{folder}.json").read_text()) | changes
        event.pop(without, None)
        needed.clear()
        result = import_module(f"functions.{folder}.app").handler(event, CONTEXT)
        assert [need for need in needed if not roles.allows(function, *need)] == []
        return json.loads(json.dumps(result))

    return call


def tick(call, **request):
    """The state machine's path when nothing fails. Gives the number of messages sent."""
    sent = 0
    for work in call("Plan", run=next(RUNS), input=request):
        for task in work["tasks"]:
            for ids in call(task["function"].rpartition("-")[2].removesuffix("Function"), **task):
                call("DiffPrices", **ids)
                call("DiffAvailability", **ids)
                sent += call("Notify", **ids)["sent"]
        if call("Publish", run=work["run"])["close"]:
            call("Market", run=work["run"])
            sent += call("Notify", run=work["run"], provider=None)["sent"]
    return sent


def test_price_and_stock_alerts_and_a_renamed_rule_stay_within_the_roles(call, stack, cloud):
    config = CONFIG.replace("azure: false", "azure: {regions: eastus}")
    stack.blobs().put(STORED, config.encode())
    stack.secrets().put("lambdalabs", "LAMBDA_API_KEY", "sample-key")
    assert tick(call, providers=USED) == 0
    cloud.spot_scale |= {"p4d.24xlarge": Decimal("0.8"), "Standard_ND96asr_v4": Decimal("0.8")}
    cloud.stock["gpu_8x_h100_sxm5"] = ["us-west-3"]
    assert tick(call, providers=USED) == len(cloud.slack) == 3
    stack.blobs().put(STORED, config.replace("name: drops", "name: falls").encode())
    due = {"scheduled": True, "providers": USED}
    assert tick(call, **due) == 0
    assert call("Plan", input=due) == []


def test_the_watch_a_market_rule_a_digest_and_the_greeting_stay_within_the_roles(call, stack, cloud, monkeypatch):
    more = "  - {name: best, when: best_price_drop, match: a100 spot}\ndigests: [{name: daily, at: daily 09:00}]"
    stack.blobs().put(STORED, (CONFIG + more).encode())
    stack.secrets().put("lambdalabs", "LAMBDA_API_KEY", "sample-key")
    greeting.owe(stack.blobs())
    started, clock = [], Clock(utcnow())
    monkeypatch.setattr(executions, "start", lambda machine, name, providers: started.append(providers))
    monkeypatch.setattr("gpuradar.clock.datetime", SimpleNamespace(now=lambda zone: clock.now))
    monkeypatch.setattr("functions.watch.app.lookout", Lookout())
    assert tick(call, scheduled=True) == 1
    assert (call("Watch"), greeting.is_owed(stack.deployment())) == ({"started": []}, False)

    clock.advance(minutes=4)
    cloud.spot_scale["p4d.24xlarge"] = Decimal("0.8")
    cloud.stock["gpu_8x_h100_sxm5"] = ["us-west-3"]
    call("Watch")
    assert started[-1] == ["aws", "lambdalabs"]
    assert tick(call, scheduled=True, providers=started[-1]) == len(["drops", "stock", "best"])

    clock.advance(days=1)
    call("Watch")
    assert tick(call, scheduled=True, providers=[]) == len(["daily"])


def test_capacity_is_asked_and_told_within_the_roles(call, stack, cloud, monkeypatch):
    def ask(context, inquiry):
        inquiry.calls.note("score")
        for one in inquiry.questions:
            inquiry.tell(one, Score(*one.about, one.machines, "high", "9/10", context.now))

    for name in ("aws", "azure"):
        monkeypatch.setattr(import_module(f"gpuradar.providers.{name}.capacity"), "ask", ask)
    config = "providers: {aws: {zones: false}, azure: {regions: eastus}}\nrules: [{name: get-it, when: capacity}]\n"
    stack.blobs().put(STORED, f"{config}capacity: [{{name: training, match: a100}}]".encode())
    assert tick(call, providers=["aws", "azure"]) == len(cloud.slack) == 2
    stack.blobs().put(STORED, f"{config}capacity: [{{name: training, match: a100, machines: 2}}]".encode())
    assert tick(call, scheduled=True, providers=[]) == len(["aws"])  # azure has no subscription, and waits


def test_an_execution_is_started_once_under_one_name(stack):
    steps = boto3.client("stepfunctions")
    role, definition = "arn:aws:iam::123456789012:role/any", json.dumps(DEFINITION)
    machine = steps.create_state_machine(name="machine", definition=definition, roleArn=role)["stateMachineArn"]
    executions._states.cache_clear()
    for providers in (["aws"], ["aws", "azure"]):
        executions.start(machine, "news-1", providers)
    executions._states.cache_clear()
    [started] = steps.list_executions(stateMachineArn=machine)["executions"]
    request = json.loads(steps.describe_execution(executionArn=started["executionArn"])["input"])
    assert request == {"scheduled": True, "providers": ["aws"]}


def test_every_slash_command_and_a_watch_s_alert_stay_within_the_roles(call, stack, cloud):
    stack.secrets().put("notify", "SLACK_BOT_TOKEN", "xoxb-sample")
    stack.secrets().put("notify", "SLACK_CHANNEL", "#deals")
    tick(call, providers=["aws"])
    for text in ("a100", "watch a100:8 spot us-east-1 under 1.30", "mute drops 2d", "watches", "status"):
        call("SlashAnswer", run=next(RUNS), text=text)
    cloud.slack.clear()
    cloud.spot_scale["p4d.24xlarge"] = Decimal("0.8")
    tick(call, providers=["aws"])
    assert [message.get("channel") for message in cloud.slack] == ["C0DEALS"]
    assert "$1.50 → $1.20 per GPU" in cloud.slack[0]["text"]
    for text in ("unmute drops", "unwatch all"):
        call("SlashAnswer", run=next(RUNS), text=text)
    assert [rule.name for rule in stack.deployment().rules()] == ["drops", "stock"]


def test_damage_is_mended_and_told_once_within_the_roles(call, stack, cloud):
    blobs = stack.blobs()
    stack.secrets().put("lambdalabs", "LAMBDA_API_KEY", "sample-key")
    cloud.stock["gpu_8x_h100_sxm5"] = ["us-west-3"]
    for scale in ("1", "0.95"):
        cloud.spot_scale["p4d.24xlarge"] = Decimal(scale)
        tick(call, providers=["aws", "lambdalabs"])
    current = read_head(stack.deployment().table, "aws").entry["files"]["gpu"]["path"]
    derived = ("state/alerts/", "state/collect/", "state/publish/g", "catalog/index/", layout.LATEST, "site/")
    for key in [current, STORED, *(key for prefix in derived for key, _ in blobs.list(prefix))]:
        blobs.put(key, b"")
    cloud.slack.clear()
    cloud.spot_scale["p4d.24xlarge"] = Decimal("0.88")
    cloud.stock["gpu_8x_h100_sxm5"] = ["us-west-3", "us-east-1"]
    assert [tick(call, providers=["aws", "lambdalabs"]) for _ in range(2)] == [2, 1]
    assert [word in str(m) for word, m in zip(["12%", "us-east-1", "was damaged"], cloud.slack, strict=True)] == [
        True
    ] * 3


def test_a_collection_refuses_to_start_afresh_where_the_table_has_lost_a_head(call, stack, cloud):
    tick(call, providers=["aws"])
    stack.deployment().table.commit(Delete("heads", "aws"))
    for function in ("CollectAws", "Publish"):
        with pytest.raises(StoreError, match=r"lost its record of aws\. `gpuradar repair`"):
            call(function, run=next(RUNS))
    assert "aws" in json.loads(stack.blobs().get(layout.LATEST))["providers"]


def test_a_retried_collection_still_leads_to_the_diffs_and_an_unchanged_one_does_not(call):
    first = call("CollectAws")
    assert call("CollectAws") == first != []
    call("DiffPrices")
    call("DiffAvailability")
    assert call("CollectAws", run="later", only_due=False) == []


def test_the_third_crash_leads_to_an_alert_and_a_dead_letter_is_measured(call, cloud, capsys):
    assert [len(call("RecordCrash", run=run)) for run in "abc"] == [0, 0, 1]
    cloud.routes.insert(0, lambda request: Response("no_service", 404))
    assert call("Notify")["dead"] == 1

    capsys.readouterr()
    call("Plan")
    [emitted] = (json.loads(line) for line in capsys.readouterr().out.splitlines() if '"_aws"' in line)
    [declared] = emitted["_aws"]["CloudWatchMetrics"]
    alarms = [
        alarm for alarm in of_type("AWS::CloudWatch::Alarm").values() if alarm["Namespace"] == declared["Namespace"]
    ]
    assert {metric["Name"] for metric in declared["Metrics"]} == {alarm["MetricName"] for alarm in alarms}
    assert (emitted["DeadLetters"], emitted["Staleness"]) == ([1], [3])


def test_a_task_that_only_finishes_old_work_neither_collects_nor_counts_as_a_failure(call, stack, cloud):
    assert call("CollectAws", collect=False, without="only_due") == call("RecordCrash", collect=False) == []
    assert cloud.requests == []
    assert read_head(stack.deployment().table, "aws").failures == 0


def test_staleness_is_counted_in_intervals_or_in_ticks_if_those_are_longer(call, stack):
    call("CollectAws")
    deployment = stack.deployment()
    deployment.clock = lambda: utcnow() + PROVIDERS["aws"].every * 4
    assert gauges.staleness(deployment, timedelta(minutes=5)) == pytest.approx(4, abs=0.1)
    assert gauges.staleness(deployment, PROVIDERS["aws"].every * 2) == pytest.approx(2, abs=0.1)
    stack.blobs().put(STORED, b"providers: {aws: false}")
    deployment.config = stack.deployment().config
    assert gauges.staleness(deployment, timedelta(minutes=5)) == 0


def test_an_execution_does_all_its_work_before_it_fails_for_an_earlier_step(call, stack):
    call("CollectAws")
    results = [[], [{"diffs": [{"failed": "diff_prices of aws"}, {"alerts": 0}]}]]
    assert call("Publish", results=results)["close"]
    assert stack.blobs().get("catalog/latest.json")
    with pytest.raises(flow.StepsFailedError, match="diff_prices of aws, market failed"):
        call("Notify", provider=None, results={"results": results, "market": {"Error": "Timeout", "Cause": ""}})


@pytest.mark.parametrize(
    "given", [{"provider": "aws"}, {"providers": "aws"}, {"providers": []}, {"scheduled": "no"}, []]
)
def test_an_execution_s_input_is_not_guessed_at(call, given):
    with pytest.raises(InputError, match="an execution's input is"):
        call("Plan", input=given)


def test_every_log_line_carries_the_run_and_none_the_webhook(call, cloud, monkeypatch):
    monkeypatch.setattr(runtime.logger.registered_handler, "stream", log := io.StringIO())
    for run in "abc":
        call("RecordCrash", run=run)
    log.seek(log.truncate(0))
    cloud.routes.insert(0, lambda request: Response("no_service", 404))
    call("Notify", run="this-run")
    lines = [json.loads(line) for line in log.getvalue().splitlines()]
    assert [(line["run"], line["level"]) for line in lines] == [("this-run", "WARNING"), ("this-run", "INFO")]
    assert "SAMPLE" not in log.getvalue()


@pytest.fixture
def answer(call, monkeypatch):
    """What a custom resource's function tells CloudFormation."""

    def answer(name, **changes):
        with Server(lambda request: Response("")) as waiting:
            handler = waiting._server.RequestHandlerClass
            monkeypatch.setattr(handler, "do_PUT", handler.do_GET, raising=False)
            call(name, ResponseURL=waiting.url, **changes)
        return json.loads(waiting.requests[0].body)

    return answer


def test_setup_points_the_bucket_at_its_stack_and_answers_cloudformation(answer, stack):
    reply = answer("Setup", ResourceProperties={"StackName": stack.name})
    assert reply["Status"] == "SUCCESS"
    assert set(PROVIDERS) - set(reply["Data"]["Clouds"].split(",")) == {"vastai", "primeintellect"}
    assert stack_of_bucket(f"s3://{stack.bucket}") == stack


def test_a_first_deployment_that_rolls_back_leaves_a_bucket_that_can_be_deleted(answer, stack):
    stack.blobs().delete(STORED)
    for request_type, files in (("Create", 3), ("Update", 3), ("Delete", 0)):
        assert answer("Setup", RequestType=request_type)["Status"] == "SUCCESS"
        assert boto3.client("s3").list_objects_v2(Bucket=stack.bucket)["KeyCount"] == files


def test_deleting_a_stack_leaves_its_other_files(answer, stack):
    answer("Setup", RequestType="Delete")
    assert stack.blobs().get(STORED) == CONFIG.encode()


def test_an_unbuilt_stack_is_refused_and_can_still_be_deleted(answer, monkeypatch):
    monkeypatch.setitem(sys.modules, "gpuradar.deployment.stack", None)
    assert "run `sam build`" in answer("Setup")["Reason"]
    assert answer("Setup", RequestType="Delete")["Status"] == "SUCCESS"


@pytest.mark.parametrize(("request_type", "starts"), [("Create", 1), ("Update", 0), ("Delete", 0)])
def test_only_a_creation_starts_a_collection_and_a_refusal_rolls_nothing_back(
    answer, monkeypatch, request_type, starts
):
    calls = []

    def refuse(client, operation, request):
        calls.append(operation)
        raise ClientError({"Error": {"Code": "AccessDeniedException"}}, operation)

    monkeypatch.setattr(BaseClient, "_make_api_call", refuse)
    reply = answer("Start", RequestType=request_type, ResourceProperties={"StateMachine": "machine"})
    assert (reply["Status"], calls) == ("SUCCESS", ["StartExecution"] * starts)


def test_publish_deletes_old_versions_and_orphans_within_its_role(call, stack, cloud, monkeypatch):
    stack.blobs().put(STORED, f"{CONFIG}retention: {{versions: 1d}}".encode())
    made = []
    for scale in ("1", "0.99"):
        cloud.spot_scale["p4d.24xlarge"] = Decimal(scale)
        tick(call, providers=["aws"])
        made.append(json.loads(stack.blobs().get(layout.LATEST))["version"])
    orphans = [documents.save(stack.blobs(), f"state/{name}", {}) for name in ("outbox", "alerts/aws", "collect/aws")]
    for days in (1.5, 3):
        later = replace(stack.deployment(), clock=Clock(utcnow() + timedelta(days=days)))
        monkeypatch.setattr("functions.publish.app.deployment", lambda later=later: later)
        call("Publish")
    assert [stack.blobs().get(layout.manifest_key(version)) is None for version in made] == [True, False]
    assert list(map(stack.blobs().get, orphans)) == [None] * 3


@pytest.mark.parametrize(
    ("action", "key"),
    [
        ("ssm:GetParameter", "{}/KEY"),
        ("s3:PutObject", "catalog/offers/{}/gpu/file"),
        ("s3:PutObject", "state/collect/{}/file"),
        ("dynamodb:PutItem", "versions#{}"),
        ("dynamodb:BatchWriteItem", "changes#{}|machine"),
    ],
)
def test_a_collect_function_reaches_its_own_providers_and_no_others(action, key):
    owners = {name: provider.function for name, provider in PROVIDERS.items()} | {"gcp": "gcp", "newcloud": "rest"}
    for provider, owner in owners.items():
        allowed = {f for f in FUNCTIONS if roles.allows(f, action, key.format(provider))}
        keyless = (provider, action) == ("aws", "ssm:GetParameter")
        watch = {"WatchFunction"} if (owner, action) == ("rest", "ssm:GetParameter") else set()
        assert allowed == (set() if keyless else {f"Collect{owner.title()}Function", *watch})


def test_only_notify_reads_the_destinations_secrets():
    assert [f for f in FUNCTIONS if roles.allows(f, "ssm:GetParameter", "notify/KEY")] == ["NotifyFunction"]
