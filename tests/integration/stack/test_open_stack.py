import boto3
import pytest
from botocore.stub import Stubber

from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.deployment.stack import open_stack, stack_of_bucket, write_pointer
from gpuradar.deployment.stack_secrets import CACHE_SECONDS
from gpuradar.errors import InputError
from gpuradar.store.s3 import S3Blobs


def test_a_missing_stack_is_named_with_its_region(stacks):
    with pytest.raises(InputError, match="no stack 'other' in us-east-1"):
        open_stack("other")


def test_another_kind_of_stack_is_refused(stacks):
    stacks["shop"] = {"Bucket": "goods"}
    with pytest.raises(InputError, match="shop is not a gpuradar stack"):
        open_stack("shop")


@pytest.mark.parametrize(
    ("variable", "words"), [("AWS_DEFAULT_REGION", "no AWS region"), ("AWS_ACCESS_KEY_ID", "no AWS credentials")]
)
def test_a_missing_setting_is_named(monkeypatch, variable, words):
    monkeypatch.delenv(variable)
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
    with pytest.raises(InputError, match=words):
        open_stack("radar")


def test_a_bucket_leads_to_its_stack_only_while_that_stack_uses_it(stack, stacks):
    assert stack_of_bucket("s3://catalog") is None
    write_pointer(stack.blobs(), "radar", "us-east-1")
    assert stack_of_bucket("s3://catalog/") == stack

    boto3.client("s3").create_bucket(Bucket="copy")
    write_pointer(S3Blobs("s3://copy"), "radar", "us-east-1")
    assert stack_of_bucket("s3://copy") is None

    del stacks["radar"]
    assert stack_of_bucket("s3://catalog") is None


@pytest.mark.parametrize(
    ("pages", "words"),
    [
        ([[]], "deploy with AlarmEmail"),
        ([["Deleted"]], "deploy with AlarmEmail"),
        ([["PendingConfirmation"]], "confirm the subscription"),
        ([["PendingConfirmation"], ["arn:aws:sns:us-east-1:123456789012:alarms:1"]], None),
        ([], "cannot check who gets this stack's alarms: AuthorizationError"),
    ],
)
def test_only_a_confirmed_subscription_counts_as_someone(stack, monkeypatch, pages, words):
    sns = boto3.client("sns")
    monkeypatch.setattr("gpuradar.deployment.stack.client", lambda service, region: sns)
    with Stubber(sns) as replies:
        for page in pages:
            more = {} if page is pages[-1] else {"NextToken": "more"}
            replies.add_response(
                "list_subscriptions_by_topic", {"Subscriptions": [{"SubscriptionArn": arn} for arn in page], **more}
            )
        replies.add_client_error("list_subscriptions_by_topic", "AuthorizationError")
        warning = stack.alarm_warning()
    assert words in warning if words else warning is None


def test_a_key_switches_its_provider_on_until_it_is_removed(stack):
    secrets = stack.secrets()
    secrets.put("lambdalabs", "LAMBDA_API_KEY", "sample-key\r\n")
    assert secrets.read("lambdalabs") == {"LAMBDA_API_KEY": "sample-key"}
    assert secrets.read("azure") == {}
    assert "lambdalabs" in stack.deployment().providers_on()
    stored = boto3.client("ssm").get_parameter(Name="/gpuradar/radar/lambdalabs/LAMBDA_API_KEY")
    assert stored["Parameter"]["Type"] == "SecureString"

    for _ in range(2):
        secrets.remove("lambdalabs", "LAMBDA_API_KEY")
    assert secrets.read("lambdalabs") == {}
    assert "lambdalabs" not in stack.deployment().providers_on()


def test_the_webhook_can_be_replaced_and_removed(stack):
    secrets = stack.secrets()
    assert secrets.read("notify") == {"SLACK_WEBHOOK_URL": SLACK_WEBHOOK, "GPURADAR_ALERT_TOPIC": stack.alert_topic}
    secrets.put("notify", "SLACK_WEBHOOK_URL", SLACK_WEBHOOK + "2")
    assert secrets.read("notify")["SLACK_WEBHOOK_URL"] == SLACK_WEBHOOK + "2"
    secrets.remove("notify", "SLACK_WEBHOOK_URL")
    assert "SLACK_WEBHOOK_URL" not in secrets.read("notify")


def test_a_secret_that_someone_else_changes_is_seen_within_a_minute(stack):
    reader = stack.secrets()
    reader.clock = lambda: 0
    reader.read("notify")
    stack.secrets().put("notify", "SLACK_BOT_TOKEN", "xoxb-1")
    assert "SLACK_BOT_TOKEN" not in reader.read("notify")
    reader.clock = lambda: CACHE_SECONDS
    assert reader.read("notify")["SLACK_BOT_TOKEN"] == "xoxb-1"


@pytest.mark.parametrize(
    ("scope", "name", "value", "words"),
    [
        ("lambdalab", "LAMBDA_API_KEY", "hunter2", "Did you mean 'lambdalabs'"),
        ("aws", "LAMBDA_API_KEY", "hunter2", "aws reads no secret"),
        ("notify", "hunter2", "x", "name of a variable"),
        ("notify", "SLACK_WEBHOOK_URL", "hunter2", "https://"),
        ("notify", "TOKEN", " \n", "1 to 4,096 bytes"),
        ("notify", "TOKEN", "hunter2" * 600, "1 to 4,096 bytes"),
    ],
    ids=["scope", "owner", "name", "webhook", "empty", "long"],
)
def test_a_wrong_secret_is_refused_without_being_quoted(stack, scope, name, value, words):
    with pytest.raises(InputError, match=words) as refusal:
        stack.secrets().put(scope, name, value)
    assert "hunter2" not in str(refusal.value)
