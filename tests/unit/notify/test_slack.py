import json
import logging
import threading

import pytest

from gpuradar.demo.server import Response, Server
from tests.support.network import CLOSED_PORT
from tests.unit.notify.samples import alert, crowd, everything_in, failure, send

SLACK = {"type": "slack"}
HOOK = {"SLACK_WEBHOOK_URL": "https://hooks.slack.com/services/T/B/hush\n"}
BOT = {"SLACK_BOT_TOKEN": "xoxb-hush", "SLACK_CHANNEL": "#env"}


def accept(request):
    return Response("ok" if request.path.startswith("hooks.") else {"ok": True})


def refused(error):
    return Response({"ok": False, "error": error})


@pytest.mark.parametrize(
    ("settings", "secrets", "rule", "path", "channel"),
    [
        ({}, HOOK, None, "T/B/hush", None),
        ({}, HOOK | BOT, None, "T/B/hush", None),
        ({"webhook_env": "B"}, HOOK | BOT | {"B": "https://hooks.slack.com/other"}, None, "other", None),
        ({}, BOT, None, "chat.postMessage", "#env"),
        ({"channel": "#yaml"}, HOOK | BOT, None, "chat.postMessage", "#yaml"),
        ({"channel": "#yaml"}, HOOK | BOT, "#rule", "chat.postMessage", "#rule"),
        ({}, HOOK | BOT, "#rule", "chat.postMessage", "#rule"),
    ],
)
def test_the_most_specific_channel_wins(settings, secrets, rule, path, channel):
    with Server(accept) as slack:
        send(SLACK | settings, secrets, alert(channel=rule), slack.url)
    (request,) = slack.requests
    assert request.path.endswith(path)
    assert json.loads(request.body).get("channel") == channel
    assert request.headers.get("authorization") == (channel and "Bearer xoxb-hush")


@pytest.mark.parametrize(
    "reply",
    [
        Response(""),
        Response("", 202),
        Response("", 204),
        Response("OK\n"),
        Response({"ok": True}),
        Response({"success": True}),
        Response({"result": "success", "msg": ""}),
    ],
)
def test_a_webhook_that_says_ok_in_its_own_way_has_taken_the_message(reply):
    with Server(lambda _: reply) as slack:
        send(SLACK, HOOK, alert(), slack.url)
    assert len(slack.requests) == 1


def test_a_rules_channel_is_not_sent_to_the_webhooks():
    with Server(accept) as slack:
        error = failure(SLACK, HOOK, alert(channel="#rule"), slack.url)
    assert error.permanent
    assert "SLACK_BOT_TOKEN is not set: posting to #rule" in str(error)
    assert slack.requests == []


@pytest.mark.parametrize(
    ("secrets", "reply", "permanent", "wait", "cause"),
    [
        (HOOK, Response("rate_limited", 429, {"Retry-After": "7"}), False, 7, "429"),
        (HOOK, Response("", 429, {"Retry-After": "soon"}), False, None, "429"),
        (HOOK, Response("<p>no route to /T/B/hush</p>", 502), False, None, "502"),
        (HOOK, Response("<p>sign in</p>"), False, None, "unexpected reply"),
        (HOOK, Response({"ok": False, "error": "trigger_not_found"}), True, None, "trigger_not_found"),
        (HOOK, Response({"success": False}), False, None, "unexpected reply"),
        (HOOK, Response("", 404), True, None, "no reason given"),
        (HOOK, Response(b"\xff"), False, None, "no answer"),
        (HOOK, Response("no_service", 404), True, None, "no_service"),
        (HOOK, Response("channel_is_archived", 410), True, None, "channel_is_archived"),
        (BOT, Response({"ok": False, "error": "ratelimited"}, 429, {"retry-after": "3"}), False, 3, "ratelimited"),
        (BOT, Response("xoxb-hush", 500), False, None, "500"),
        (BOT, Response([1]), False, None, "Slack"),
        (BOT, Response(""), False, None, "Slack"),
        (BOT, refused("fatal_error"), False, None, "fatal_error"),
        (BOT, refused("not_in_channel"), True, None, "invite the bot"),
        (BOT, refused("token_revoked"), True, None, "token_revoked"),
    ],
)
def test_a_failure_is_classified_after_one_request(secrets, reply, permanent, wait, cause, caplog):
    caplog.set_level(logging.DEBUG)
    with Server(lambda _: reply) as slack:
        error = failure(SLACK, secrets, endpoint=slack.url)
    assert (error.permanent, error.retry_after, len(slack.requests)) == (permanent, wait, 1)
    assert cause in str(error)
    assert "hush" not in everything_in(error) + caplog.text


@pytest.mark.parametrize(
    ("secrets", "refusal"), [(HOOK, Response("invalid_blocks", 400)), (BOT, refused("msg_blocks_too_long"))]
)
def test_refused_blocks_are_sent_again_as_text(secrets, refusal):
    with Server(lambda request: refusal if "blocks" in json.loads(request.body) else None, accept) as slack:
        send(SLACK, secrets, endpoint=slack.url)
    first, second = (json.loads(request.body) for request in slack.requests)
    assert second["text"] == first["text"]


@pytest.mark.parametrize("secrets", [HOOK, BOT])
def test_no_connection_and_no_reply_are_passing(secrets, caplog):
    caplog.set_level(logging.DEBUG)
    release = threading.Event()
    with Server(lambda _: release.wait(30) and None) as slack:
        errors = [failure(SLACK, secrets, endpoint=url, seconds=0.4) for url in (CLOSED_PORT, slack.url)]
        release.set()
    assert [str(error).split(": ")[1] for error in errors] == ["ConnectionRefusedError", "timed out"]
    assert not any(error.permanent or error.__context__ for error in errors)
    assert "hush" not in caplog.text


def test_nothing_is_sent_after_the_deadline():
    with Server(accept) as slack:
        assert not failure(SLACK, HOOK, endpoint=slack.url, seconds=0).permanent
    assert slack.requests == []


def test_a_crowded_message_passes_the_replay_inbox(replay):
    send(SLACK, HOOK, crowd("&" * 200), replay.url)
    assert ["blocks" in posted for posted in replay.slack] == [True]
