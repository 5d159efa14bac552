"""The two /gpu functions against moto. test_handlers.py holds the second one's calls to its role."""

import json

import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from benchmarks.cost.resources import Resources
from gpuradar.deployment.stack_secrets import SIGNING_SECRET, scope_of
from gpuradar.errors import InputError
from gpuradar.slash.receive import CACHE_SECONDS, NOT_TAKEN, Receiver
from gpuradar.slash.request import Command
from tests.support import roles
from tests.support.slash import SECRET
from tests.support.template import ROOT, TEMPLATE, of_type, statements

EVENT = json.loads((ROOT / "events/slash_receive.json").read_text())
SIGNED_AT = int(EVENT["headers"]["x-slack-request-timestamp"])


class Door:
    def __init__(self, stack, monkeypatch):
        self.now, self.calls, self.handed_on, self.failing = SIGNED_AT, [], [], None
        self.receiver = Receiver(f"{stack.parameter_prefix}/slash/{SIGNING_SECRET}", "worker", lambda: self.now)
        send = BaseClient._make_api_call

        def answer(client, operation, request):
            self.calls.append(operation)
            if operation == self.failing:
                raise ClientError({"Error": {"Code": "ThrottlingException"}}, operation)
            return self.handed_on.append(request) if operation == "Invoke" else send(client, operation, request)

        monkeypatch.setattr(BaseClient, "_make_api_call", answer)

    def knock(self):
        response = self.receiver.receive(EVENT)
        return response["statusCode"], response["body"]


@pytest.fixture
def door(stack, monkeypatch):
    return Door(stack, monkeypatch)


def store(stack, value=SECRET):
    stack.secrets().put(scope_of(SIGNING_SECRET), SIGNING_SECRET, value)


def test_requests_are_refused_until_a_secret_is_stored_and_then_handed_on(door, stack):
    assert [door.knock()[0] for _ in range(3)] == [401] * 3
    assert door.calls == ["GetParameter"]
    store(stack)
    door.now += CACHE_SECONDS
    assert door.knock() == (200, "")
    [call] = door.handed_on
    assert call["InvocationType"] == "Event"
    assert Command(**json.loads(call["Payload"])).text == "watch h100:8 under 2.50"

    stack.secrets().remove(scope_of(SIGNING_SECRET), SIGNING_SECRET)
    door.now += CACHE_SECONDS
    assert door.knock()[0] == 401


def test_a_fault_at_aws_lets_nothing_through_and_is_told(door, stack):
    store(stack)
    door.failing = "GetParameter"
    assert door.knock()[0] == 503
    door.failing = "Invoke"
    assert door.knock() == (200, NOT_TAKEN)
    assert door.handed_on == []


def test_a_token_is_not_taken_for_the_signing_secret(stack):
    with pytest.raises(InputError, match="Basic Information"):
        store(stack, "xoxb-sample")


def test_only_the_public_function_reads_the_signing_secret_and_it_may_do_one_thing_more(stack):
    store(stack)
    assert SIGNING_SECRET not in stack.secrets().read("notify")
    functions = of_type("AWS::Serverless::Function")
    readers = [name for name in functions if roles.allows(name, "ssm:GetParameter", f"slash/{SIGNING_SECRET}")]
    assert readers == ["SlashReceiveFunction"]
    assert [s["Action"] for s in statements("SlashReceiveFunction")] == ["ssm:GetParameter", "lambda:InvokeFunction"]


def test_the_command_is_off_by_default():
    assert TEMPLATE["Parameters"]["SlashCommand"]["Default"] == "DISABLED"
    assert [name for name in Resources({}).created if name.startswith("Slash")] == []
