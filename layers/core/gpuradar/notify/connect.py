"""From a destination's settings and secrets to something that sends. A library is imported only if it is needed."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from gpuradar.notify import settings as known
from gpuradar.notify.destination import DeliveryError, Destination, NotConfiguredError

T = TypeVar("T")


def connect(settings: known.DestinationSettings, secrets: Mapping[str, str], endpoint: str | None) -> Destination:
    """The destination, untried. A missing variable raises NotConfiguredError; a bad one, a permanent DeliveryError."""
    match settings:
        case known.SlackSettings():
            return _slack(settings, secrets, endpoint)
        case known.SnsSettings():
            from gpuradar.notify.sns import Sns

            why = "give it, or topic_arn, the ARN of an SNS topic"
            return Sns(settings.topic_arn or _required(secrets, known.ALERT_TOPIC, known.check_topic, why))
        case known.EventBridgeSettings():
            from gpuradar.notify.eventbridge import EventBridge

            return EventBridge(settings.bus)
        case known.WebhookSettings():
            from gpuradar.notify.webhook import Webhook, signing_key

            url = settings.url or _required(secrets, settings.url_env or "", known.check_url, "it holds the URL")
            key = _required(secrets, settings.secret_env, signing_key, "it holds the key that signs each message")
            return Webhook(url, key, endpoint)


def _slack(settings: known.SlackSettings, secrets: Mapping[str, str], endpoint: str | None) -> Destination:
    token = _optional(secrets, known.SLACK_TOKEN, _check_token)
    webhook, channel = None, settings.channel
    if settings.webhook_env:
        webhook = _required(secrets, settings.webhook_env, known.check_url, "it holds the Slack webhook's URL")
    elif channel:
        if not token:
            raise NotConfiguredError(known.SLACK_TOKEN, f"posting to {channel} needs a bot; a webhook cannot choose")
    elif not (webhook := _optional(secrets, known.SLACK_WEBHOOK, known.check_url)):
        if not token:
            raise NotConfiguredError(known.SLACK_WEBHOOK, f"set it, or {known.SLACK_TOKEN} and {known.SLACK_CHANNEL}")
        channel = _optional(secrets, known.SLACK_CHANNEL, known.check_channel)

    from gpuradar.notify.slack import Slack

    return Slack(webhook, token, channel, endpoint)


def _check_token(token: str) -> str:
    if not re.fullmatch(r"[\w.-]+", token, re.ASCII):
        raise ValueError("must be a bot token, such as xoxb-…")
    return token


def _optional(secrets: Mapping[str, str], variable: str, check: Callable[[str], T]) -> T | None:
    if not (value := secrets.get(variable, "").strip()):
        return None
    try:
        return check(value)
    except ValueError as error:
        fault = f"{variable} {error}"
    raise DeliveryError(fault, permanent=True)


def _required(secrets: Mapping[str, str], variable: str, check: Callable[[str], T], why: str) -> T:
    if (value := _optional(secrets, variable, check)) is None:
        raise NotConfiguredError(variable, why)
    return value
