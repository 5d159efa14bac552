import json
import logging
import re
import threading
from base64 import b64encode
from pathlib import Path

import pytest

from gpuradar.demo.server import Response, Server
from gpuradar.notify import event
from gpuradar.notify.webhook import signature, signing_key
from tests.support.network import CLOSED_PORT
from tests.unit.notify.samples import alert, crowd, everything_in, failure, health, send

DOCS = Path(__file__).parents[3] / "docs"
WEBHOOK = {"type": "webhook", "url_env": "URL"}
SECRET = "whsec_" + b64encode(b"k" * 32).decode()


def secrets(base, secret=SECRET):
    return {"URL": f"{base}/hush", "GPURADAR_WEBHOOK_SECRET": secret}


def example(language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / "destinations.md").read_text("utf-8"), re.DOTALL)[1]


def test_the_signature_matches_the_standard_webhooks_test_vector():
    key = signing_key("whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    signed = signature(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}')
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


@pytest.mark.parametrize("secret", [SECRET, "a plain secret"])
def test_the_documented_check_accepts_our_request_and_no_other(secret):
    snippet = {}
    exec(example("python"), snippet)
    verify = snippet["verify"]
    with Server(lambda _: Response("", 204)) as server:
        send(WEBHOOK, secrets(server.url, secret))
    (request,) = server.requests
    headers, body = request.headers, request.body
    assert headers["webhook-id"] == json.loads(body)["id"] == "a1"
    assert verify(secret, headers, body)
    assert not verify(secret, headers, body + b" ")
    assert not verify("another", headers, body)
    assert not verify(secret, {}, body)
    stale = {"webhook-timestamp": "1000", "webhook-signature": signature(signing_key(secret), "a1", 1000, body)}
    assert not verify(secret, headers | stale, body)


@pytest.mark.parametrize("status", [301, 302, 307, 308, 400, 401, 404, 408, 410, 429, 500, 503])
def test_only_408_429_and_5xx_are_passing_and_no_redirect_is_followed(status, caplog):
    caplog.set_level(logging.DEBUG)
    with Server(lambda _: Response("hush", status, {"Location": "/next", "Retry-After": "5"})) as server:
        error = failure(WEBHOOK, secrets(server.url))
    assert error.permanent == (status not in (408, 429, 500, 503))
    assert (error.retry_after, len(server.requests)) == (5, 1)
    assert str(status) in str(error)
    assert "hush" not in everything_in(error) + caplog.text


def test_no_connection_and_no_reply_are_passing():
    release = threading.Event()
    with Server(lambda _: release.wait(30) and None) as server:
        errors = [failure(WEBHOOK, secrets(url), seconds=0.4) for url in (CLOSED_PORT, server.url)]
        release.set()
    assert [str(error).split(": ")[1] for error in errors] == ["ConnectionRefusedError", "timed out"]
    assert not any(error.permanent or error.__context__ for error in errors)


def test_a_login_in_the_url_becomes_basic_authentication():
    with Server(lambda _: Response("")) as server:
        send(WEBHOOK, secrets("https://me:p%40ss@a.example"), endpoint=server.url)
    (request,) = server.requests
    assert (request.path, request.headers["authorization"]) == ("a.example/hush", "Basic bWU6cEBzcw==")


def test_the_published_schema_is_the_events():
    assert json.loads((DOCS / "alert-event.schema.json").read_text("utf-8")) == event.schema()


@pytest.mark.parametrize("message", [alert(), crowd(count=2), health(), health("test", provider="")])
def test_an_event_has_exactly_the_schemas_fields(message):
    body = event.encode(message)
    assert list(json.loads(body)) == list(event.schema()["properties"])
    assert event.Event.model_validate_json(body, strict=True).model_dump() == json.loads(body)


def test_the_documented_event_is_a_real_one():
    assert json.loads(example("json")) == json.loads(event.encode(alert()))
