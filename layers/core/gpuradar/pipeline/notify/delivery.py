"""Sends each waiting message, and records what became of it."""

from __future__ import annotations

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import timedelta

from gpuradar.alerts.alert import Alert
from gpuradar.alerts.rules import WATCH_PREFIX
from gpuradar.clock import Deadline
from gpuradar.deployment.secrets import NOTIFY, redact
from gpuradar.notify.channels import is_channel, posts_to
from gpuradar.notify.connect import connect
from gpuradar.notify.destination import DeliveryError, NotConfiguredError
from gpuradar.notify.settings import SLACK_WEBHOOK, DestinationSettings, SlackSettings
from gpuradar.pipeline.needs import Sending
from gpuradar.retries import with_backoff
from gpuradar.state import mutes, watches
from gpuradar.state.outbox import Message
from gpuradar.store.claims import Claim
from gpuradar.store.errors import ConflictError, StoreError, UnreachableStoreError

log = logging.getLogger(__name__)

ATTEMPTS = 3  # in one run; later runs try again
BACKOFF = 0.5
LONGEST_WAIT = 10  # a longer Retry-After is left to a later run
SENDING_SECONDS = 45  # for all of a message's attempts, and well inside its claim
CLAIM_SECONDS = 120
LEAST_SECONDS = 2  # a send with less time might arrive without our hearing so, and be repeated
GIVE_UP_AFTER = timedelta(days=1)
GIVE_UP_ATTEMPTS = 10
LONGEST_POSTPONEMENT = 3600

Send = Callable[[Alert, Deadline], None]


class _UnexpectedError(DeliveryError):
    """A fault of ours, which may lie in one alert alone."""


class _UnwantedError(DeliveryError):
    """Its channel has muted the rule, or removed the watch."""


@dataclass
class Delivery:
    sent: int = 0
    postponed: int = 0
    dead: int = 0
    errors: list[str] = field(default_factory=list)

    @classmethod
    def total(cls, parts: Iterable[Delivery]) -> Delivery:
        whole = cls()
        for part in parts:
            whole.sent += part.sent
            whole.postponed += part.postponed
            whole.dead += part.dead
            whole.errors += [error for error in dict.fromkeys(part.errors) if error not in whole.errors]
        return whole


def deliver(deployment: Sending, deadline: Deadline, provider: str | None = None) -> Delivery:
    """What became of the waiting messages. Destinations are served side by side, each oldest first."""
    queues: dict[str, list[Message]] = defaultdict(list)
    for message in deployment.outbox.waiting():
        if provider in (None, message.provider):
            queues[message.destination].append(message)
    with ThreadPoolExecutor(max(1, min(len(queues), 32))) as pool:
        return Delivery.total(pool.map(lambda queue: _drain(deployment, queue, deadline), queues.values()))


def sender(deployment: Sending, name: str, settings: DestinationSettings | None = None) -> Send:
    """The function that sends to a destination. Raises a permanent DeliveryError if that is not set up."""
    settings = settings or deployment.config.all_destinations().get(name)
    if settings is None:
        raise DeliveryError("it is no longer in the configuration", permanent=True)
    secrets = deployment.secrets.read(NOTIFY)
    try:
        return connect(settings, secrets, deployment.endpoint).send
    except NotConfiguredError:
        no_slack = not any(variable in secrets for variable in (*settings.variables, SLACK_WEBHOOK))
        if name == "slack" and isinstance(settings, SlackSettings) and no_slack and (show := deployment.show):
            return lambda alert, _: show(alert)
        raise


def _drain(deployment: Sending, queue: list[Message], deadline: Deadline) -> Delivery:
    outbox, delivery = deployment.outbox, Delivery()
    for position, waiting in enumerate(queue):
        now = deployment.clock()
        if waiting.claim and waiting.claim.holds(now):
            continue
        if deadline.remaining() < LEAST_SECONDS or not waiting.is_ready(now):
            delivery.postponed += len(queue) - position
            break
        try:
            message = outbox.claim(waiting, Claim.take(NOTIFY, now, CLAIM_SECONDS, local=deployment.local))
            error = _attempt(deployment, message, Deadline(min(SENDING_SECONDS, deadline.remaining())))
            if error is None:
                outbox.delivered(message, deployment.clock())
                delivery.sent += 1
            elif isinstance(error, _UnwantedError):
                log.info("%s: dropped alert %s: %s", message.destination, message.alert, error)
                outbox.drop(message)
            elif _settle(deployment, message, error, delivery) and not isinstance(error, _UnexpectedError):
                delivery.postponed += len(queue) - position - 1  # the rest would meet the same fault
                break
        except ConflictError:
            continue  # another run has it
    return delivery


def _attempt(deployment: Sending, message: Message, deadline: Deadline) -> DeliveryError | None:
    try:
        alert = deployment.outbox.alert(message)
    except UnreachableStoreError:
        raise
    except StoreError as error:
        return DeliveryError(str(error), permanent=True)
    settings = deployment.config.all_destinations().get(message.destination)
    if alert.rule.startswith(WATCH_PREFIX):
        if not watches.exists(deployment.table, alert.rule):
            return _UnwantedError("its watch was removed")
        # By the bot or not at all, whatever the file has made of the destination `slack`.
        settings = SlackSettings(type="slack", channel=alert.channel)
    if alert.rule and isinstance(settings, SlackSettings) and _is_muted(deployment, message, settings, alert.channel):
        return _UnwantedError("its rule is muted in that channel")
    retrying = with_backoff(
        DeliveryError,
        attempts=lambda error: 1 if error.permanent else ATTEMPTS,
        backoff=BACKOFF,
        longest_wait=LONGEST_WAIT,
        time_left=lambda: deadline.remaining() - LEAST_SECONDS,
        sleep=time.sleep,
    )
    try:
        retrying(lambda: sender(deployment, message.destination, settings)(alert, deadline))
    except DeliveryError as error:
        return error
    except Exception as error:
        # One alert that cannot be rendered must not hold up the rest. Only the type: the text may hold a URL.
        return _UnexpectedError(f"unexpected {type(error).__name__}")
    return None


def _is_muted(deployment: Sending, message: Message, settings: SlackSettings, channel: str | None) -> bool:
    """Whether the rule is muted where the message would go now. A rule that moves leaves its mute behind."""
    return any(
        mute.rule == message.rule
        and mute.silences(message.queued_at, deployment.clock())
        and is_channel(posts_to(settings, channel, deployment.secrets.read(NOTIFY)), mute.channel, mute.channel_name)
        for mute in mutes.read_mutes(deployment.table)
    )


def _settle(deployment: Sending, message: Message, error: DeliveryError, delivery: Delivery) -> bool:
    """Record a failure, and return whether the message will be tried again."""
    now, reason = deployment.clock(), redact(str(error), ())
    log.warning("%s: could not deliver alert %s: %s", message.destination, message.alert, reason)
    delivery.errors.append(f"{message.destination}: {reason}")
    if error.permanent or (message.attempts >= GIVE_UP_ATTEMPTS and now > message.queued_at + GIVE_UP_AFTER):
        deployment.outbox.bury(message, reason)
        delivery.dead += 1
        return False
    wait = min(error.retry_after or 0, LONGEST_POSTPONEMENT)
    deployment.outbox.postpone(message, reason, now + timedelta(seconds=wait) if wait else None)
    delivery.postponed += 1
    return True
