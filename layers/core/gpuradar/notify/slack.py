"""Slack, by incoming webhook or bot token."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any, NamedTuple, cast

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError, SlackClientError

from gpuradar import wording
from gpuradar.alerts.alert import Alert
from gpuradar.clock import Deadline
from gpuradar.endpoint import route
from gpuradar.notify import attempt
from gpuradar.notify.destination import DeliveryError, NotConfiguredError
from gpuradar.notify.settings import SLACK_CHANNEL, SLACK_TOKEN
from gpuradar.notify.slack_message import Json, message
from gpuradar.retries import retry_after

_BLOCKS_REFUSED = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "invalid_payload"}
_PASSING = {"ratelimited", "rate_limited", "service_unavailable", "fatal_error", "internal_error", "request_timeout"}
_ADVICE = {
    "channel_not_found": "check the channel's name, and invite the bot if it is private",
    "not_in_channel": "invite the bot to the channel",
    "missing_scope": "give the bot the chat:write scope",
    "invalid_auth": f"check {SLACK_TOKEN}",
    "no_service": "the webhook was removed or its URL is wrong",
}

# Some versions of the SDK log the webhook's URL. This logger is outside the hierarchy, so no setting turns it on.
_SILENT = logging.Logger(__name__)
_SILENT.disabled = True


class _SlackAnswer(NamedTuple):
    status: int
    word: str  # "ok", or Slack's name for the error; empty if the body is not Slack's
    headers: Mapping[str, Any]


@dataclass(frozen=True)
class Slack:
    """Posts as the bot when the rule or `channel` names a channel, and otherwise to the webhook."""

    webhook: str | None = field(repr=False)
    token: str | None = field(repr=False)
    channel: str | None
    endpoint: str | None

    def send(self, alert: Alert, deadline: Deadline) -> None:
        channel = alert.channel or self.channel
        if channel and not self.token:
            raise NotConfiguredError(
                SLACK_TOKEN, f"posting to {wording.name(channel)} needs a bot, since a webhook has a fixed channel"
            )
        if not channel and not self.webhook:
            raise NotConfiguredError(SLACK_CHANNEL, "neither the rule nor the destination gives the bot a channel")
        payload = message(alert)
        reply = self._post(payload, channel, deadline)
        if reply.word in _BLOCKS_REFUSED:
            del payload["blocks"]
            reply = self._post(payload, channel, deadline)
        if not (200 <= reply.status < 300 and reply.word == "ok"):
            raise _refusal(reply, channel)

    def _post(self, payload: Json, channel: str | None, deadline: Deadline) -> _SlackAnswer:
        timeout = cast(int, attempt.timeout(deadline, "Slack"))  # the SDK hands it to urllib, which takes a float
        try:
            return self._as_bot(payload, channel, timeout) if channel else self._to_webhook(payload, timeout)
        except (OSError, HTTPException, SlackClientError, ValueError, LookupError, AttributeError) as error:
            # The last three are the SDK's answer to a body that it cannot decode, or to JSON that is no object.
            failure = attempt.unreachable("Slack", error)
        raise failure

    def _to_webhook(self, payload: Json, timeout: int) -> _SlackAnswer:
        url = route(self.webhook or "", self.endpoint)
        reply = WebhookClient(url, timeout=timeout, retry_handlers=[], logger=_SILENT).send_dict(payload)
        return _SlackAnswer(reply.status_code, _webhook_word(reply.body), reply.headers)

    def _as_bot(self, payload: Json, channel: str, timeout: int) -> _SlackAnswer:
        url = route(WebClient.BASE_URL, self.endpoint)
        client = WebClient(self.token, url, timeout=timeout, retry_handlers=[], logger=_SILENT)
        try:
            client.chat_postMessage(channel=channel, **payload)
        except SlackApiError as error:
            reply = error.response
            if isinstance(reply, dict):  # older SDKs, when the body is not JSON
                return _SlackAnswer(reply["status"], "", reply["headers"])
            word = reply.data.get("error") if isinstance(reply.data, dict) else None
            return _SlackAnswer(reply.status_code, error_word(word), reply.headers)
        return _SlackAnswer(200, "ok", {})


def _webhook_word(body: str) -> str:
    """What a webhook's reply says. Slack's workflows, and servers like Slack, each say "ok" in their own way."""
    if body.strip().lower() in ("", "ok", "success", "accepted", "1"):
        return "ok"
    try:
        said = json.loads(body)
        return (
            "ok" if said.get("ok", said.get("success", "error" not in said)) is True else error_word(said.get("error"))
        )
    except (ValueError, AttributeError):
        return error_word(body)


def error_word(body: object) -> str:
    """The body if it is one of Slack's short codes, and otherwise empty: a proxy's error page may quote the URL."""
    return body.strip() if isinstance(body, str) and re.fullmatch(r"[a-z_]{1,60}", body.strip()) else ""


def _refusal(reply: _SlackAnswer, channel: str | None) -> DeliveryError:
    not_slack = 200 <= reply.status < 300 and not reply.word
    passing = attempt.is_passing(reply.status) or reply.word in _PASSING or not_slack
    word = "" if reply.word == "ok" else reply.word  # as for an empty body with a failing status
    cause = word or ("an unexpected reply" if not_slack else "no reason given")
    advice = f"; {_ADVICE[reply.word]}" if reply.word in _ADVICE else ""
    target = f" to {wording.name(channel)}" if channel else ""
    return DeliveryError(
        f"Slack did not take the message{target}: {cause} (HTTP {reply.status}){advice}",
        permanent=not passing,
        retry_after=retry_after(reply.headers),
    )
