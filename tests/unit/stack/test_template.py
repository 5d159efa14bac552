"""What the emulator does not enforce."""

import re
import tomllib
from fnmatch import fnmatchcase

import pytest

from gpuradar.deployment.stack import OUTPUTS
from gpuradar.providers.registry import PROVIDERS
from tests.support import roles
from tests.support.template import DEFINITION, RESOURCES, ROOT, TEMPLATE, listed, of_type, statements

FUNCTIONS = of_type("AWS::Serverless::Function")
ALARMS = of_type("AWS::CloudWatch::Alarm")


def machines(machine=DEFINITION):
    yield machine
    for state in machine["States"].values():
        for inner in state.get("Branches", listed(state.get("ItemProcessor", []))):
            yield from machines(inner)


STATES = {name: state for machine in machines() for name, state in machine["States"].items()}
TASKS = {name: state for name, state in STATES.items() if state["Type"] == "Task"}


def test_every_state_is_reached_and_every_next_exists():
    for machine in machines():
        states = machine["States"].values()
        targets = {
            step["Next"]
            for state in states
            for step in (state, *state.get("Catch", ()), *state.get("Choices", ()))
            if "Next" in step
        }
        targets |= {state["Default"] for state in states if "Default" in state}
        assert targets | {machine["StartAt"]} == machine["States"].keys()
        assert all(
            ("Next" in state) != state.get("End", False)
            for state in states
            if state["Type"] not in ("Choice", "Succeed")
        )
    assert len(STATES) == sum(len(machine["States"]) for machine in machines())  # AWS wants names unique throughout


@pytest.mark.parametrize("name", TASKS)
def test_a_task_retries_lambda_s_own_errors_and_outlasts_its_function(name):
    task = TASKS[name]
    retried = {error for retry in task["Retry"] for error in retry["ErrorEquals"]}
    assert {"Lambda.TooManyRequestsException", "Lambda.ServiceException"} <= retried
    assert all(error.startswith("Lambda.") and error != "Lambda.Unknown" for error in retried)
    called = [function for function in FUNCTIONS if function.startswith(name.removesuffix("All"))]
    assert task["TimeoutSeconds"] > max(FUNCTIONS[function]["Timeout"] for function in called)


def test_every_task_between_the_first_and_the_last_is_caught():
    assert STATES["Providers"]["MaxConcurrency"] == 4
    caught = {name for name, task in TASKS.items() if task.get("Catch", [{}])[0].get("ErrorEquals") == ["States.ALL"]}
    assert TASKS.keys() - caught == {"Plan", "NotifyAll"}


def test_the_state_machine_may_call_just_the_functions_that_it_names():
    named = set(re.findall(r"\$\{(\w+Function)\}", str(DEFINITION)))
    given = RESOURCES["StateMachine"]["Properties"]["DefinitionSubstitutions"]
    [allowed] = statements("StateMachine")
    assert {given[name] for name in named} == set(allowed["Resource"]) == {f"{name}.Arn" for name in named}


def test_every_provider_has_a_collect_function():
    collectors = TASKS["Plan"]["Parameters"]["Payload"]["collectors"]
    assert {provider.function for provider in PROVIDERS.values()} <= collectors.keys()
    assert {name for name, f in FUNCTIONS.items() if "Layers" in f} == {"CollectAzureFunction", "CollectGcpFunction"}


def test_data_outlives_the_stack():
    for name in ("Bucket", "BucketPolicy", "Table"):
        assert RESOURCES[name]["DeletionPolicy"] == "RetainExceptOnCreate"
        assert RESOURCES[name]["UpdateReplacePolicy"] == "Retain"
    table = RESOURCES["Table"]["Properties"]
    assert table["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
    assert table["TimeToLiveSpecification"] == {"AttributeName": "ttl", "Enabled": True}


def test_no_tick_fills_the_bucket_while_glue_or_cloudfront_can_still_roll_the_stack_back():
    machine = RESOURCES["StateMachine"]
    assert {"Setup", "BucketPolicy"} <= set(machine["DependsOn"])
    assert machine["Properties"]["Tags"]["GlueTable"][:2] == [RESOURCES["GlueTable"]["Condition"], "GlueTable"]
    assert "${Distribution}" in str(RESOURCES["BucketPolicy"])


def test_the_docs_list_every_parameter():
    rows = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/deploying.md").read_text(), re.MULTILINE)
    assert set(TEMPLATE["Parameters"]) <= set(rows)


def test_the_bucket_is_private_encrypted_and_for_tls_only():
    bucket = RESOURCES["Bucket"]["Properties"]
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    only, *optional = RESOURCES["BucketPolicy"]["Properties"]["PolicyDocument"]["Statement"]
    assert {condition for condition, _, _ in optional} == {"IsPublic"}
    plain_http = {"Bool": {"aws:SecureTransport": "false"}, "NotIpAddress": {"aws:SourceIp": "127.0.0.1/32"}}
    assert (only["Effect"], only["Action"], only["Condition"]) == ("Deny", "s3:*", plain_http)


def test_two_stacks_can_share_a_new_account():
    tick = RESOURCES["WatchFunction"]["Properties"]["Events"]["Tick"]
    for resource in (*RESOURCES.values(), tick):
        for key, value in resource.get("Properties", {}).items():
            assert key != "ReservedConcurrentExecutions"
            assert not key.endswith("Name") or key == "MetricName" or "AWS::StackName" in value or value in RESOURCES


def test_logs_expire():
    group = TEMPLATE["Globals"]["Function"]["LoggingConfig"]["LogGroup"]
    assert "RetentionInDays" in RESOURCES[group]["Properties"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_role_names_its_actions_its_resources_and_its_partitions(name):
    for statement in statements(name):
        for action in listed(statement["Action"]):
            assert "*" not in action or action == "kms:GenerateDataKey*"  # as SNS documents it
            assert (statement["Resource"] == "*") == action.startswith(("ec2:", "pricing:", "servicequotas:"))
            assert not action.startswith("dynamodb:") or "dynamodb:LeadingKeys" in str(statement["Condition"])
        assert "${Bucket.Arn}/*" not in listed(statement["Resource"])


@pytest.mark.parametrize("name", [*FUNCTIONS, "StateMachine"])
def test_no_role_can_buy_launch_or_raise_a_quota(name):
    own = ("s3:", "dynamodb:", "ssm:GetParameter", "secretsmanager:Get", "kms:", "sns:Publish", "events:PutEvents")
    own += ("lambda:InvokeFunction", "states:StartExecution")
    reading = ("ec2:Describe", "ec2:GetSpotPlacementScores", "pricing:Get", "servicequotas:Get")
    for statement in statements(name):
        assert [action for action in listed(statement["Action"]) if not action.startswith(own + reading)] == []


def test_a_cloud_s_capacity_is_written_by_its_collector_read_by_gpu_and_never_served():
    key = "private/capacity/aws.json"
    assert [name for name in FUNCTIONS if roles.allows(name, "s3:PutObject", key)] == ["CollectAwsFunction"]
    assert roles.allows("SlashAnswerFunction", "s3:GetObject", key)
    policy = RESOURCES["BucketPolicy"]["Properties"]["PolicyDocument"]["Statement"]
    grants = [item[1] if isinstance(item, list) else item for item in policy]
    served = [name for grant in grants if grant["Effect"] == "Allow" for name in listed(grant["Resource"])]
    assert served
    assert not any(fnmatchcase(f"${{Bucket.Arn}}/{key}", pattern) for pattern in served)


def test_the_webhook_is_the_only_secret_parameter():
    parameters = TEMPLATE["Parameters"]
    special = [name for name, parameter in parameters.items() if parameter.get("NoEcho")]
    assert special == ["SlackWebhookUrl"]
    assert [name for name, resource in RESOURCES.items() if "SlackWebhookUrl" in str(resource)] == ["SlackSecret"]
    assert "SlackWebhookUrl" not in str(tomllib.loads((ROOT / "samconfig.toml").read_text()))


def test_cloudwatch_can_publish_every_alarm():
    assert {alarm["MetricName"]: alarm["TreatMissingData"] for alarm in ALARMS.values()} == {
        "Staleness": "breaching",
        "DeadLetters": "notBreaching",
        "ExecutionsFailed": "notBreaching",
    }
    assert all(alarm["AlarmActions"] == ["AlarmTopic"] for alarm in ALARMS.values())
    assert of_type("AWS::SNS::Topic")["AlarmTopic"].get("KmsMasterKeyId") != "alias/aws/sns"
    [grant] = RESOURCES["AlarmTopicPolicy"]["Properties"]["PolicyDocument"]["Statement"]
    assert (grant["Principal"], grant["Action"]) == ({"Service": "cloudwatch.amazonaws.com"}, "sns:Publish")


def test_the_outputs_are_those_that_the_command_line_reads():
    assert set(OUTPUTS.values()) <= TEMPLATE["Outputs"].keys()


def test_the_layers_have_the_versions_that_are_tested():
    tested = {line.partition(" ")[0] for line in (ROOT / "requirements/dev.txt").read_text().splitlines()}
    for layer in ("core", "cloud-sdks"):
        assert set((ROOT / f"requirements/layer-{layer}.txt").read_text().split()) <= tested
