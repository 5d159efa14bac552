import json
import os
import re
import subprocess
import threading
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import urlsplit

import pytest
import requests

from gpuradar.catalog import layout
from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.demo.server import Response
from gpuradar.deployment.stack import NOT_FOUND_PAGE, POINTER, stack_of_bucket
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.heads import read_head
from gpuradar.store.table import Put
from tests.support import slash
from tests.support.emulator import TOOLS, Execution, Project, wait_for
from tests.support.gcp import service_account_key
from tests.support.template import RESOURCES, of_type

P4D = "p4d.24xlarge"
STACK = ("--stack", "gpuradar")
AZURE = "prices.azure.com"
H100_IN_STOCK = """
rules:
  - name: h100-in-stock
    when: in_stock
    match: {gpu_name: H100, min_gpu_count: 8}
"""


def latest(deployed):
    return json.loads(deployed.stack.blobs().get(layout.LATEST))["version"]


def head(deployed, provider):
    return read_head(deployed.stack.deployment().table, provider)


def drop(deployed, machine=P4D):
    deployed.cloud.spot_scale[machine] = Decimal("0.8")


def answer_for(deployed, host, respond):
    deployed.cloud.routes.insert(0, lambda request: respond() if request.path.startswith(host) else None)


def test_a_guided_deployment_neither_shows_nor_saves_the_webhook(deployed):
    saved = (deployed.project.folder / "samconfig.toml").read_text()
    assert deployed.cloud.url in saved
    assert SLACK_WEBHOOK not in saved + deployed.dialogue
    assert SLACK_WEBHOOK not in str(deployed.aws("lambda").list_functions())
    assert deployed.stack.secrets().read("notify")["SLACK_WEBHOOK_URL"] == SLACK_WEBHOOK
    assert stack_of_bucket(f"s3://{deployed.stack.bucket}") == deployed.stack


def test_the_deployment_collects_every_keyless_cloud_and_sends_only_the_greeting(deployed):
    assert deployed.first.name.startswith("deploy-")
    lines = deployed.log(deployed.first)
    outcomes = {line["provider"]: line["status"] for line in lines if line["message"] == "collected"}
    # The sample cloud has only these two of them, and answers 404 for the rest.
    keyless = {name: "failed" for name, provider in PROVIDERS.items() if not provider.keys}
    assert outcomes == keyless | {"aws": "ok", "azure": "ok"}
    assert [line for line in lines if line["level"] == "ERROR"] == []
    [greeting] = deployed.greetings  # also after the update
    assert "a100-spot-drops" in greeting


def test_an_update_keeps_all_data(deployed):
    before, after = deployed.data_before_update, deployed.data_after_update
    assert {layout.LATEST, ("heads", "aws"), NOT_FOUND_PAGE} <= before.keys() <= after.keys()
    lasting = [key for key in before if key[0] == "offers#aws" or str(key).startswith("catalog/offers/")]
    assert lasting
    assert [after[key] for key in lasting] == [before[key] for key in lasting]
    assert deployed.default_outputs.items() <= deployed.outputs().items()


def test_cloudfront_and_the_dashboard_exist_only_when_asked_for(deployed):
    outputs = deployed.outputs()
    assert outputs.keys() - deployed.default_outputs.keys() == {"CatalogUrl", "DashboardName", "SlashCommandUrl"}
    distribution = deployed.aws("cloudfront").get_distribution(Id=deployed.resource("Distribution"))["Distribution"]
    [origin] = distribution["DistributionConfig"]["Origins"]["Items"]
    assert outputs["CatalogUrl"] == f"https://{distribution['DomainName']}"
    assert origin["DomainName"].startswith(f"{outputs['Bucket']}.s3.")
    assert origin["OriginAccessControlId"] == deployed.resource("OriginAccess")
    policy = json.loads(deployed.aws("s3").get_bucket_policy(Bucket=outputs["Bucket"])["Policy"])
    [grant] = (statement for statement in policy["Statement"] if statement["Effect"] == "Allow")
    assert grant["Condition"] == {"StringEquals": {"aws:SourceArn": distribution["ARN"]}}

    body = deployed.aws("cloudwatch").get_dashboard(DashboardName=outputs["DashboardName"])["DashboardBody"]
    charted = {
        metric[1] for widget in json.loads(body)["widgets"] for metric in widget["properties"].get("metrics", ())
    }
    assert charted >= {alarm["MetricName"] for alarm in of_type("AWS::CloudWatch::Alarm").values()}


def test_the_glue_table_projects_the_clouds_onto_the_stack_s_bucket(deployed):
    table = deployed.aws("glue").get_table(DatabaseName=deployed.outputs()["GlueDatabase"], Name="offers")["Table"]
    assert table["Parameters"]["projection.cloud.values"].split(",") == [
        name for name in PROVIDERS if not PROVIDERS[name].private
    ]
    folder = f"s3://{deployed.stack.bucket}/catalog/offers/"
    assert table["Parameters"]["storage.location.template"] == folder + "${cloud}/${kind}/${day}/"


def test_a_second_stack_shares_the_account_and_leaves_its_data_when_deleted(deployed):
    name, options = "Second-Stack", ("Schedule=DISABLED", "PublicCatalog=ENABLED", "Dashboard=ENABLED")
    parameters = ("SlackWebhookUrl=none", f"Endpoint={deployed.cloud.url}", *options)
    deployed.project.sam("deploy", "--stack-name", name, "--parameter-overrides", *parameters)
    first, second = deployed.outputs(), deployed.outputs(name)
    assert not first.items() & second.items()
    assert re.fullmatch("[a-z][a-z0-9_]*", second["GlueDatabase"])
    assert deployed.executions(name) == []  # its schedule is disabled

    Execution(deployed.steps, second["StateMachine"], {"providers": ["aws"]}).finish()
    assert layout.LATEST not in deployed.data(first)
    data, stacks = deployed.data(second), deployed.aws("cloudformation")
    assert layout.LATEST in data
    stacks.delete_stack(StackName=name)
    stacks.get_waiter("stack_delete_complete").wait(StackName=name, WaiterConfig={"Delay": 1})
    assert deployed.data(second) == {k: v for k, v in data.items() if k not in (POINTER, NOT_FOUND_PAGE)}


def test_gcp_is_collected_with_a_key_and_rules_from_the_command_line(deployed, tmp_path):
    key, config = tmp_path / "key.json", tmp_path / "gpuradar.yaml"
    key.write_text(service_account_key())
    config.write_text("rules: [{name: gcp-drops, when: price_drop, match: {provider: gcp, gpu_name: A100}}]")
    deployed.command("secret", "set", "GCP_CREDENTIALS_JSON", "--file", key, *STACK)
    deployed.command("config", "push", config, *STACK)
    assert [rule["name"] for rule in deployed.gpuradar("config", "show", *STACK)["rules"]] == ["gcp-drops"]

    first = deployed.run(providers=["gcp"])
    assert [(line["status"], line.get("error")) for line in deployed.log(first, "CollectGcp")] == [("ok", None)]
    drop(deployed, "a2-highgpu-1g")
    deployed.run(providers=["gcp"])
    assert ["a2-highgpu-1g" in message for message in deployed.messages()] == [True]

    function = deployed.aws("lambda").get_function_configuration(FunctionName=deployed.resource("CollectGcpFunction"))
    assert function["Role"].endswith(f"/{deployed.outputs()['GcpRoleName']}")


def test_status_warns_until_someone_subscribes_to_the_alarms(deployed):
    assert "nobody gets this stack's alarms" in deployed.command("status", *STACK).stderr
    queue = deployed.aws("sqs").create_queue(QueueName="on-call")["QueueUrl"]
    arn = deployed.aws("sqs").get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]
    deployed.aws("sns").subscribe(TopicArn=deployed.stack.alarm_topic, Protocol="sqs", Endpoint=arn["QueueArn"])
    assert deployed.stack.alarm_warning() is None


def test_an_a100_spot_drop_reaches_slack_once_and_both_versions_can_be_read(deployed):
    first = deployed.run()
    assert [line for line in deployed.log(first) if line["level"] == "ERROR"] == []
    before = latest(deployed)
    assert deployed.messages() == []

    drop(deployed)
    second = deployed.run(providers=["aws"])
    [message] = deployed.messages()
    assert P4D in message
    assert "20%" in message
    after = latest(deployed)

    deployed.run(providers=["aws", "azure"])
    assert (len(deployed.messages()), latest(deployed)) == (1, after)

    def spot_price(offers):
        [price] = (
            o["price"] for o in offers if (o["instance_name"], o["region"], o["spot"]) == (P4D, "us-east-1", True)
        )
        return price

    query = ("query", "--store", f"s3://{deployed.stack.bucket}", "--gpu", "A100")
    assert spot_price(deployed.gpuradar(*query)) == 9.6
    assert spot_price(deployed.gpuradar(*query, "--version", before)) == 12
    table = deployed.stack.deployment().table
    assert spot_price(item.data for item in table.query("offers#aws")) == 9.6
    assert table.query("offers#azure")

    # The emulator would take states of any size; AWS stops at 256 KB.
    assert max(len(json.dumps(event, default=str)) for run in (first, second) for event in run.history()) < 32_000


def test_ticks_that_find_nothing_take_few_states(deployed):
    deployed.run(scheduled=True)
    deployed.cloud.requests.clear()
    idle = deployed.run(scheduled=True)
    assert (idle.states(), idle.invocations()) == (["Plan", "IfAnyWork"], 1)
    assert deployed.cloud.requests == []

    unchanged = deployed.run(providers=["aws"])
    assert unchanged.invocations() == 3
    assert [line["message"] for line in deployed.log(unchanged)] == ["planned", "collected", "published"]
    assert not any(request.path.startswith(AZURE) for request in deployed.cloud.requests)


def test_the_schedule_calls_the_watch_which_starts_what_is_due(deployed):
    scheduler = deployed.aws("scheduler")
    found = scheduler.get_schedule(Name="gpuradar-watch")
    assert (found["ScheduleExpression"], found["State"]) == ("rate(1 minute)", "DISABLED")

    known, same = len(deployed.executions()), {key: found[key] for key in ("Target", "FlexibleTimeWindow")}
    scheduler.create_schedule(Name="once", ScheduleExpression=f"at({datetime.now(UTC):%Y-%m-%dT%H:%M:%S})", **same)
    [tick] = wait_for(lambda: deployed.executions()[known:], "the tick")
    tick.finish()
    assert json.loads(tick.describe()["input"]) == {"scheduled": True, "providers": ["aws", "azure"]}
    assert head(deployed, "aws").offers > 0


def test_the_watch_starts_one_execution_for_news_and_a_market_rule_follows_the_publish(deployed):
    rules = "  - {name: best, when: best_price_drop, match: a100 spot aws}"
    deployed.push(H100_IN_STOCK + rules, on=["aws", "lambdalabs"])
    deployed.stack.secrets().put("lambdalabs", "LAMBDA_API_KEY", "sample-key")
    deployed.run()
    known = len(deployed.executions())
    drop(deployed)
    deployed.cloud.stock["gpu_8x_h100_sxm5"] = ["us-west-3"]
    for _ in range(2):
        reply = deployed.aws("lambda").invoke(FunctionName=deployed.resource("WatchFunction"), Payload="{}")
        assert "FunctionError" not in reply, reply["Payload"].read()
    [news] = deployed.executions()[known:]
    assert news.name.startswith("news-")
    assert [line["message"] for line in deployed.log(news.finish())][-3:] == ["published", "compared", "delivered"]
    stock, best = deployed.messages()
    assert ("gpu_8x_h100_sxm5" in stock, P4D in best, deployed.outputs()["CatalogUrl"] in best) == (True,) * 3
    status = deployed.gpuradar("status", *STACK)
    assert [one["every"] for one in status["providers"] if one["on"]] == ["2h", "3h"]
    within = {rule["name"]: rule["news_within"] for rule in status["rules"]}
    assert (within["h100-in-stock"]["lambdalabs"]["seconds"], within["best"]["aws"]["seconds"]) == (60, 240)


def test_a_publish_that_fails_stops_no_market_rule_but_fails_the_execution(deployed):
    deployed.push("rules: [{name: best, when: best_price_drop, match: a100 spot}]", on=["aws"])
    deployed.run()
    deployed.stack.blobs().put(layout.LATEST, b'{"format": 99}', mutable=True)
    drop(deployed)
    assert "publish failed" in deployed.start().finish("FAILED").describe()["cause"]
    assert [P4D in message for message in deployed.messages()] == [True]


def test_a_failing_provider_keeps_its_offers_and_is_reported_while_the_other_alerts(deployed):
    deployed.run()
    version = head(deployed, "azure").version
    answer_for(deployed, AZURE, lambda: Response("no", 403))
    drop(deployed)
    deployed.run()
    [message] = deployed.messages()
    assert P4D in message

    for _ in range(2):
        deployed.run(providers=["azure"])
    [_, health] = deployed.messages()  # queued without a new version
    assert "azure" in health.lower()
    assert head(deployed, "azure").version == version


def test_a_hanging_provider_does_not_delay_the_other_s_alert(deployed):
    deployed.run()
    asked, released = threading.Event(), threading.Event()

    def hang():
        asked.set()
        released.wait()

    answer_for(deployed, AZURE, hang)
    drop(deployed)
    execution = deployed.start()
    try:
        wait_for(lambda: asked.is_set() and deployed.messages(), "the alert")
        assert [line["provider"] for line in deployed.log(execution, "Collect")] == ["aws"]
    finally:
        released.set()
    execution.finish()
    [message] = deployed.messages()
    assert P4D in message


def test_a_collect_function_that_dies_is_counted_and_stops_nothing(deployed):
    deployed.run()
    deployed.stack.blobs().delete(head(deployed, "azure").entry["files"]["cpu"]["path"])
    answer_for(deployed, AZURE, lambda: Response("", 404))  # so the lost file cannot be replaced either
    drop(deployed)
    assert deployed.log(deployed.run(), "RecordCrash")
    assert len(deployed.messages()) == 1
    azure = head(deployed, "azure")
    assert azure.failures == 1
    assert "did not finish" in azure.error


def test_a_failing_diff_stops_nothing_else_but_fails_the_execution(deployed):
    deployed.run()
    before, table, where = latest(deployed), deployed.stack.deployment().table, "cursors#azure#prices"
    [cursor] = table.query(where)
    table.commit(Put(where, cursor.key, {"damaged": True}))
    drop(deployed)
    drop(deployed, "Standard_ND96asr_v4")

    failed = deployed.start().finish("FAILED")
    assert "diff_prices of azure failed" in failed.describe()["cause"]
    assert {line.get("provider") for line in deployed.log(failed, "Notify")} == {"aws", "azure", None}
    assert len(deployed.messages()) == 1
    assert latest(deployed) > before

    table.commit(Put(where, cursor.key, cursor.data))
    deployed.run(scheduled=True)
    assert "Standard_ND96asr_v4" in deployed.messages()[1]


@pytest.mark.parametrize("refusals", [(), (429, 500)], ids=["at-once", "after-429-and-500"])
def test_an_offer_coming_into_stock_reaches_slack(deployed, refusals):
    deployed.push(H100_IN_STOCK, on=["lambdalabs"])
    deployed.command("secret", "set", "LAMBDA_API_KEY", *STACK, stdin="sample-key\n")
    deployed.run(providers=["lambdalabs"])
    assert deployed.messages() == []
    assert deployed.cloud.requests[0].headers["authorization"] == "Bearer sample-key"

    replies = iter(Response("later", status, {"Retry-After": "1"}) for status in refusals)
    answer_for(deployed, "hooks.slack.com", lambda: next(replies, None))
    deployed.cloud.stock["gpu_8x_h100_sxm5"] = ["us-west-3"]
    execution = deployed.run(providers=["lambdalabs"])

    [message] = deployed.messages()
    assert "gpu_8x_h100_sxm5" in message
    assert sum(request.path.startswith("hooks.") for request in deployed.cloud.requests) == len(refusals) + 1
    assert [line["alerts"] for line in deployed.log(execution, "DiffAvailability")] == [1]
    assert deployed.stack.deployment().outbox.waiting() == []


def test_alerts_reach_the_stack_s_topic_and_the_default_bus_while_slack_s_is_a_dead_letter(deployed):
    deployed.push(
        "destinations: {mail: {type: sns}, bus: {type: eventbridge}}\n"
        "rules: [{name: drops, when: price_drop, match: {gpu_name: A100}, to: [slack, mail, bus]}]"
    )
    answer_for(deployed, "hooks.slack.com", lambda: Response("no_service", 404))
    deployed.run(providers=["aws"])
    drop(deployed)
    deployed.run(providers=["aws"])
    outbox = deployed.stack.deployment().outbox
    assert {entry.destination for entry in outbox.sent()} == {"mail", "bus"}
    status = deployed.gpuradar("status", *STACK)
    assert [one["provider"] for one in status["providers"] if one["offers"]] == ["aws"]
    assert [letter["destination"] for letter in status["dead_letters"]] == ["slack"]
    assert deployed.gpuradar("dead-letters", "list", *STACK) == status["dead_letters"]

    del deployed.cloud.routes[0]
    deployed.command("dead-letters", "resend", *STACK)
    assert (len(deployed.messages()), outbox.dead()) == (1, [])


def test_a_signed_watch_alerts_its_channel_and_a_wrongly_signed_one_gets_401(deployed):
    assert "SlashCommandUrl" not in deployed.default_outputs
    host = urlsplit(deployed.outputs()["SlashCommandUrl"]).netloc
    deployed.push("rules: []", on=["aws"])
    for name, value in (("SLACK_SIGNING_SECRET", slash.SECRET), ("SLACK_BOT_TOKEN", slash.TOKEN)):
        deployed.command("secret", "set", name, *STACK, stdin=value)
    deployed.run()

    def post(channel, **signing):
        body = slash.form("watch a100:8 spot us-east-1 under 1.30", channel)
        headers = slash.headers(body, **signing) | {"Host": host}
        return requests.post(deployed.project.environment["AWS_ENDPOINT_URL"], body, headers=headers).status_code

    assert (post(slash.OTHER, secret="another"), post(slash.DEALS)) == (401, 200)
    wait_for(lambda: len(deployed.cloud.slack) == 2, "the confirmation and the note on today's price")
    assert [watch["channel"] for watch in deployed.gpuradar("status", *STACK)["watches"]] == [slash.DEALS]

    deployed.cloud.slack.clear()
    drop(deployed)
    deployed.run()
    [alert] = deployed.cloud.slack
    assert alert["channel"] == slash.DEALS
    assert "$1.50 → $1.20 per GPU" in alert["text"]


def test_the_role_refuses_no_capacity_call(deployed):
    """The emulator judges a call by the role, and only then says that it has no scores, blocks or quota."""
    deployed.push("capacity: [{name: training, match: {gpu_name: A100, region: us-east-1}}]", on=("aws",))
    execution = deployed.run()
    assert [line for line in deployed.log(execution) if line["level"] == "ERROR"] == []
    [entry] = deployed.gpuradar("status", *STACK)["capacity"]
    assert entry["clouds"]["aws"]["asked_at"]
    [p4d] = (place for place in entry["places"] if place["instance_name"] == P4D)
    assert p4d["obtainable"]["block"] is False  # by DescribeInstanceTypes, the one call that the emulator has
    assert not re.search("Unauthorized|AccessDenied|UnknownService|unexpected", str(entry["clouds"]["aws"]["warnings"]))


def test_the_roles_are_enforced(deployed):
    """Or the other tests would prove nothing about them: AWS's function may not read Lambda's key."""
    deployed.stack.secrets().put("lambdalabs", "LAMBDA_API_KEY", "sample-key")
    event = {"run": "misrouted", "provider": "lambdalabs", "collect": True, "only_due": False}
    reply = deployed.aws("lambda").invoke(
        FunctionName=deployed.resource("CollectAwsFunction"), Payload=json.dumps(event)
    )
    assert "AccessDenied" in reply["Payload"].read().decode()


@pytest.mark.parametrize("name", of_type("AWS::Serverless::Function"))
def test_a_handler_imports_from_the_built_artifacts_alone(deployed, name):
    function, built = RESOURCES[name]["Properties"], deployed.project.built
    layers = [built / layer / "python" for layer in ("CoreLayer", *function.get("Layers", ()))]
    code = f"from {function['Handler'].removesuffix('.handler')} import handler\n"
    if name == "CollectAzureFunction":
        code += "import azure.identity, azure.mgmt.compute, gpuradar.providers.azure.sdk"
    if name == "CollectGcpFunction":
        code += "from google.cloud.billing_v1 import CloudCatalogClient\n"
        code += "from google.cloud.compute_v1 import MachineTypesClient"
    if name == "CollectRestFunction":
        code += "from gpuradar.providers.registry import PROVIDERS as P\n"
        code += "[__import__('gpuradar.providers.' + n) for n, p in P.items() if p.function == 'rest']"
    environment = {"PYTHONPATH": os.pathsep.join(map(str, [built / name, *layers]))}
    subprocess.run([TOOLS / "python", "-S", "-P", "-B", "-c", code], env=environment, check=True)


def test_the_layers_have_bytecode_and_fit_in_lambda(deployed):
    files = [path for path in deployed.project.built.glob("*Layer/**/*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 225 * 2**20  # of 250
    [compiled] = deployed.project.built.glob("CoreLayer/python/gpuradar/__pycache__/clock.*.pyc")
    assert compiled.read_bytes()[4] == 1  # checked against neither the source's time nor its hash


def test_deploying_without_a_build_fails_and_says_why(deployed, tmp_path):
    unbuilt = Project(tmp_path, deployed.project.environment)
    parameters = ("SlackWebhookUrl=none", "Schedule=DISABLED", f"Endpoint={deployed.cloud.url}")
    unbuilt.sam("deploy", "--stack-name", "unbuilt", "--parameter-overrides", *parameters, succeeds=False)
    events = deployed.aws("cloudformation").describe_stack_events(StackName="unbuilt")["StackEvents"]
    assert any("run `sam build`" in event.get("ResourceStatusReason", "") for event in events)
    assert "StateMachine" not in {event["LogicalResourceId"] for event in events}
