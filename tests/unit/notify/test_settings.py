import subprocess
import sys

import pytest
from pydantic import BaseModel, ValidationError

from gpuradar.notify.destination import NotConfiguredError
from gpuradar.notify.settings import DestinationSettings
from tests.unit.notify.samples import everything_in, failure, parse

HOOK = "https://hooks.slack.com/services/T/B/hush"


@pytest.mark.parametrize(
    ("settings", "variables"),
    [
        ({"type": "slack"}, ("SLACK_WEBHOOK_URL", "SLACK_BOT_TOKEN", "SLACK_CHANNEL")),
        ({"type": "slack", "channel": "#gpus"}, ("SLACK_BOT_TOKEN",)),
        ({"type": "slack", "webhook_env": "OPS_HOOK_2"}, ("OPS_HOOK_2", "SLACK_BOT_TOKEN")),
        ({"type": "sns"}, ("GPURADAR_ALERT_TOPIC",)),
        ({"type": "sns", "topic_arn": "arn:aws-us-gov:sns:us-gov-west-1:123456789012:t.fifo"}, ()),
        ({"type": "eventbridge"}, ()),
        ({"type": "webhook", "url": "http://[::1]:8080/x"}, ("GPURADAR_WEBHOOK_SECRET",)),
        ({"type": "webhook", "url_env": "URL", "secret_env": "KEY"}, ("URL", "KEY")),
    ],
)
def test_settings_list_the_variables_that_they_read(settings, variables):
    assert parse(settings).variables == variables


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"type": "slack", "chanel": "x"}, "chanel"),
        ({"type": "slack", "channel": "two words"}, "name or id"),
        ({"type": "slack", "channel": "a", "webhook_env": "B"}, "fixed channel"),
        ({"type": "sns", "topic_arn": "alerts"}, "ARN"),
        ({"type": "eventbridge", "bus": ""}, "name or ARN"),
        ({"type": "webhook"}, "either url or url_env"),
        ({"type": "webhook", "url": "https://a.example", "url_env": "B"}, "either url or url_env"),
        ({"type": "webhook", "url": "http://a.example"}, "https"),
        ({"type": "webhook", "url": "http://localhost.a.example"}, "https"),
        ({"type": "webhook", "url": "https://a.example:port"}, "https"),
        ({"type": "webhook", "url": "https://a.example/a b"}, "https"),
        ({"type": "webhook", "url": "https://"}, "https"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        parse(settings)


@pytest.mark.parametrize(
    ("kind", "key", "secret"),
    [
        ("slack", "webhook_env", HOOK),
        ("slack", "channel", "xoxb-hush"),
        ("slack", "channel", HOOK),
        ("webhook", "secret_env", "whsec_hush"),
        ("webhook", "secret_env", "AB12CD34EF56AB12CD34EF56"),
        ("webhook", "url", "https://me:hush@a.example"),
        ("webhook", "url", HOOK),
        ("slack", "token", "xoxb-hush"),
    ],
)
def test_a_pasted_secret_is_refused_and_not_quoted(kind, key, secret):
    class File(BaseModel):
        destination: DestinationSettings

    with pytest.raises(ValidationError) as caught:
        File(destination={"type": kind, key: secret})
    assert [error["loc"][-1] for error in caught.value.errors()] == [key]
    assert secret not in everything_in(caught.value) + caught.value.json()


@pytest.mark.parametrize(
    ("settings", "secrets", "variable"),
    [
        ({"type": "slack"}, {"SLACK_WEBHOOK_URL": " "}, "SLACK_WEBHOOK_URL"),
        ({"type": "slack"}, {"SLACK_BOT_TOKEN": "xoxb-1"}, "SLACK_CHANNEL"),
        ({"type": "slack", "channel": "a"}, {"SLACK_WEBHOOK_URL": HOOK}, "SLACK_BOT_TOKEN"),
        ({"type": "slack", "webhook_env": "OTHER"}, {"SLACK_WEBHOOK_URL": HOOK}, "OTHER"),
        ({"type": "sns"}, {}, "GPURADAR_ALERT_TOPIC"),
        ({"type": "webhook", "url": "http://127.0.0.1:9"}, {}, "GPURADAR_WEBHOOK_SECRET"),
        ({"type": "webhook", "url_env": "URL"}, {"GPURADAR_WEBHOOK_SECRET": "k"}, "URL"),
    ],
)
def test_a_missing_variable_is_named(settings, secrets, variable):
    error = failure(settings, secrets, endpoint="http://127.0.0.1:9")
    assert isinstance(error, NotConfiguredError)
    assert error.permanent
    assert str(error).startswith(f"{variable} is not set")


@pytest.mark.parametrize(
    ("settings", "variable", "value"),
    [
        ({"type": "slack"}, "SLACK_WEBHOOK_URL", "hooks.slack.com/hush"),
        ({"type": "slack"}, "SLACK_BOT_TOKEN", "xoxb-hush\nmore"),
        ({"type": "sns"}, "GPURADAR_ALERT_TOPIC", "hush"),
        ({"type": "webhook", "url": "http://127.0.0.1:9"}, "GPURADAR_WEBHOOK_SECRET", "whsec_hush!"),
    ],
)
def test_a_malformed_variable_is_named_and_not_quoted(settings, variable, value):
    error = failure(settings, {variable: value}, endpoint="http://127.0.0.1:9")
    assert error.permanent
    assert str(error).startswith(f"{variable} must")
    assert "hush" not in everything_in(error)


def test_reading_settings_loads_no_sdk():
    code = "import sys, gpuradar.notify.connect, gpuradar.notify.text; print({'boto3', 'slack_sdk'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
