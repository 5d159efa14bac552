import subprocess
import sys

import pytest

from gpuradar.slash.request import MAX_BYTES, BadRequestError, read
from tests.support.slash import DEALS, SECRET, event, form
from tests.support.template import ROOT

NOW = 1_790_000_000


def status(request, secret=SECRET):
    try:
        read(request, lambda: secret, NOW)
    except BadRequestError as refusal:
        return refusal.status
    return 200


def signed(body, **options):
    return event(body, **{"timestamp": NOW} | options)


@pytest.mark.parametrize("encoded", [True, False])
def test_a_signed_request_gives_its_command(encoded):
    command = read(signed(form("h100 &lt; 2 é"), encoded=encoded), lambda: SECRET, NOW)
    assert (command.text, command.channel, command.channel_name, command.sent) == ("h100 < 2 é", DEALS, "deals", NOW)
    assert "hooks.slack.com" not in repr(command)


def test_only_copies_of_one_request_share_an_id():
    body = form("status")
    requests = (signed(body), signed(body, encoded=False), signed(form("status")))
    first, copy, other = (read(request, lambda: SECRET, NOW).run for request in requests)
    assert first == copy != other


@pytest.mark.parametrize(("offset", "expected"), [(-301, 401), (-300, 200), (300, 200), (301, 401)])
def test_a_timestamp_may_be_five_minutes_off(offset, expected):
    assert status(signed(form("status"), timestamp=NOW + offset)) == expected


@pytest.mark.parametrize("timestamp", ["", "now", "nan", f"{NOW}.0", f" {NOW}", "9" * 5000, "١٧٩٠٠٠٠٠٠٠"])
def test_a_timestamp_that_is_no_number_is_refused_though_signed(timestamp):
    assert status(signed(form("status"), timestamp=timestamp)) == 401


@pytest.mark.parametrize("signature", ["", "v0=", "v0=" + "é" * 64, "v1=" + "0" * 64])
def test_a_request_without_a_signature_costs_no_look_at_the_secret(signature):
    request = signed(form("status"))
    request["headers"]["x-slack-signature"] = signature
    with pytest.raises(BadRequestError) as refused:
        read(request, lambda: pytest.fail("the secret was read"), NOW)
    assert refused.value.status == 401


def test_the_signature_covers_the_secret_the_body_and_the_time():
    assert status({}) == status(signed(form("status"), secret="another")) == 401
    assert status(signed(form("status"), encoded=False) | {"body": form("unwatch all")}) == 401
    moved = signed(form("status"))
    moved["headers"]["x-slack-request-timestamp"] = str(NOW + 1)
    assert status(moved) == 401


@pytest.mark.parametrize("stored", [None, ""])
def test_with_no_secret_stored_every_request_is_refused(stored):
    assert status(signed(form("status")), stored) == 401


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("", 400),
        ('{"command": "/gpu"}', 400),
        (form("status", channel="c#1"), 400),
        (form("status", user_id="<!here>"), 400),
        (form("status") + "&channel_id=C0OTHER", 400),
        (form("status") + "&more=%ff", 400),
        (form("x" * MAX_BYTES), 413),
    ],
    ids=["empty", "json", "channel", "user", "twice", "not-utf-8", "oversized"],
)
def test_a_malformed_request_is_refused_and_its_signature_is_judged_first(body, expected):
    assert status(signed(body)) == expected
    assert status(signed(body, secret="another")) == 401


def test_a_get_and_a_body_that_is_not_base64_are_refused():
    assert status(signed(form("status"), method="GET")) == 405
    assert status(signed(form("status")) | {"body": "é!"}) == 400


@pytest.mark.parametrize(
    "url",
    [
        "",
        "http://hooks.slack.com/commands/1",
        "https://example.com/hooks.slack.com/1",
        "https://hooks.slack.com.example.com/1",
        "https://hooks.slack.com@example.com/1",
        "https://hooks.slack.com:8443/1",
        "https://hooks.slack.com/../example.com/1",
        "https://hooks.slack.com/%2e%2e/example.com/1",
        "https://hooks.slack.com/commands/1\n",
    ],
)
def test_an_answer_goes_only_to_slack_s_own_host(url):
    assert status(signed(form("status", response_url=url))) == 400


def test_slack_s_certificate_check_is_no_command():
    assert read(signed("ssl_check=1&token=sample"), lambda: SECRET, NOW) is None


def test_the_public_function_imports_none_of_the_heavy_packages():
    code = "import sys, functions.slash_receive.app; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split())
    assert "botocore" in loaded
    heavy = {"pydantic", "slack_sdk", "requests", "tenacity", "yaml", "aws_lambda_powertools", "gpuradar.pipeline"}
    assert not loaded & heavy
