"""Sends each waiting message, and records what became of it."""

from __future__ import annotations

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from gpuradar.alerts.alert import Alert
from gpuradar.alerts.rules import HEALTH_KINDS, WATCH_PREFIX
from gpuradar.clock import EARLIEST, Deadline, is_future
from gpuradar.deployment.secrets import NOTIFY, redact
from gpuradar.notify.channels import is_channel, posts_to
from gpuradar.notify.connect import connect
from gpuradar.notify.destination import DeliveryError, NotConfiguredError
from gpuradar.notify.settings import SLACK_WEBHOOK, DestinationSettings, SlackSettings
from gpuradar.pipeline import damage
from gpuradar.pipeline.needs import Sending
from gpuradar.pipeline.notify import backlog, reports
from gpuradar.retries import with_backoff
from gpuradar.state import mutes, watches
from gpuradar.state.outbox import Message
from gpuradar.state.uptime import read_uptime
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
MOST_MERGED = 500  # messages in one, so that reading them takes a small part of the claim
REPORTS = ("digest", "greeting")

Send = Callable[[Alert, Deadline], None]


class _UnexpectedError(DeliveryError):
    """A fault of ours, which may lie in one alert alone."""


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
    now = deployment.clock()
    for message in deployment.outbox.waiting():
        if not message.held_until(now):
            queues[message.destination].append(message)
    current = backlog.Current(deployment)

    def serve(queue: list[Message]) -> Delivery:
        ours = [batch for batch in _batches(deployment, queue) if provider in (None, *(m.provider for m in batch))]
        return _drain(deployment, ours, current, deadline)

    with ThreadPoolExecutor(max(1, min(len(queues), 32))) as pool:
        return Delivery.total(pool.map(serve, queues.values()))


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


def _batches(deployment: Sending, queue: list[Message]) -> list[list[Message]]:
    """One destination's messages, as they will be sent: singly, or all of a topic's if any has waited for people."""
    now = deployment.clock()

    def has_waited(message: Message) -> bool:
        is_late = message.error or message.queued_at < now - backlog.LATE
        return bool(message.held_for(now) or (is_late and _is_news_for_people(deployment, message)))

    waited = set(map(_topic, filter(has_waited, queue)))
    batches: dict[object, list[Message]] = defaultdict(list)
    for message in queue:
        batches[_topic(message) if _topic(message) in waited else message.key].append(message)
    return list(batches.values())


def _topic(message: Message) -> tuple[str, str]:
    """What may be merged: one rule's alerts, one digest's issues, or the health alerts."""
    return message.kind if message.kind in REPORTS else "", message.rule


def _is_news_for_people(deployment: Sending, message: Message) -> bool:
    """Whether it goes to Slack or e-mail, and is about prices, which age."""
    for_people = deployment.config.is_for_people(message.destination) or message.rule.startswith(WATCH_PREFIX)
    return (bool(message.rule) or message.kind in REPORTS) and for_people


def _drain(deployment: Sending, batches: list[list[Message]], current: backlog.Current, deadline: Deadline) -> Delivery:
    outbox, delivery = deployment.outbox, Delivery()
    while batches:
        now, first = deployment.clock(), batches[0][0]
        if (first.claim and first.claim.holds(now)) or first.held_until(now):
            del batches[0]
            continue
        if deadline.remaining() < LEAST_SECONDS or not first.is_ready(now):
            break
        with suppress(ConflictError):  # another run has it
            alerts = _claim(deployment, batches.pop(0), delivery)
            if not alerts:
                continue
            messages = [message for message, _ in alerts]
            sending = Deadline(min(SENDING_SECONDS, deadline.remaining()))
            alert = _as_one(deployment, alerts, current)
            error = _attempt(deployment, messages[0], current.bands.added_to(alert), sending) if alert else None
            # A stack that has no Slack yet must not begin with a dead letter and its alarm.
            if alert is None or (alert.kind == "greeting" and isinstance(error, NotConfiguredError)):
                log.info("%s: dropped alert %s: %s", first.destination, first.alert, error or "its news is over")
                for message in reversed(messages):
                    outbox.drop(message)
            elif error is None:
                for message in reversed(messages):  # the first one last, since its claim keeps other runs off the rest
                    outbox.delivered(message, deployment.clock())
                delivery.sent += len(messages)
            elif _settle(deployment, messages, error, delivery) and not isinstance(error, _UnexpectedError):
                break  # the rest would meet the same fault
    for message in (message for batch in batches for message in batch):
        delivery.postponed += 1
        if delivery.errors and not (message.error or message.claim) and _is_news_for_people(deployment, message):
            with suppress(ConflictError):
                outbox.postpone(message, "it waits behind a message that could not be delivered", None)
    return delivery


def _claim(deployment: Sending, batch: list[Message], delivery: Delivery) -> list[tuple[Message, Alert]]:
    """The batch's messages that this run now holds and should send, with their alerts."""
    outbox, now = deployment.outbox, deployment.clock()
    claim = Claim.take(NOTIFY, now, CLAIM_SECONDS, local=deployment.local)
    held, alerts = [outbox.claim(batch[0], claim)], []
    for message in batch[1:MOST_MERGED]:
        with suppress(ConflictError):
            held += [outbox.claim(message, claim, counts=False)] if message.is_ready(now) else []
    for message in held:
        try:
            alert = outbox.alert(message)
        except UnreachableStoreError:
            raise
        except StoreError as error:
            _settle(deployment, [message], DeliveryError(str(error), permanent=True), delivery)
            damage.note_lost_body(deployment, message)
            continue
        if reason := _unwanted(deployment, message, alert):
            log.info("%s: dropped alert %s: %s", message.destination, message.alert, reason)
            outbox.drop(message)
        else:
            alerts.append((message, alert))
    return alerts


def _settings(deployment: Sending, message: Message, alert: Alert) -> DestinationSettings | None:
    if alert.rule.startswith(WATCH_PREFIX):  # by the bot or not at all, whatever the file has made of `slack`
        return SlackSettings(type="slack", channel=alert.channel)
    return deployment.config.all_destinations().get(message.destination)


def _unwanted(deployment: Sending, message: Message, alert: Alert) -> str | None:
    """Why nobody wants this message any more, or None."""
    if alert.rule.startswith(WATCH_PREFIX) and not watches.exists(deployment.table, alert.rule):
        return "its watch was removed"
    settings = _settings(deployment, message, alert)
    is_a_rules = alert.rule and alert.kind != "digest"
    if is_a_rules and isinstance(settings, SlackSettings) and _is_muted(deployment, message, settings, alert.channel):
        return "its rule is muted in that channel"
    return None


def _as_one(deployment: Sending, batch: list[tuple[Message, Alert]], current: backlog.Current) -> Alert | None:
    """What to send for a batch. None if it waited for quiet hours, and nothing of it is still true."""
    (message, first), alerts, now = batch[0], [alert for _, alert in batch], deployment.clock()
    was_held = any(message.held_for(now) for message, _ in batch)
    if was_held and first.kind in HEALTH_KINDS:
        return reports.health(deployment, alerts, message.destination)
    is_late = was_held or len(alerts) > 1 or message.error or now - first.first_seen > backlog.LATE
    if not (is_late and _is_news_for_people(deployment, message)):
        return first
    if first.kind in REPORTS:
        return reports.newest(alerts, now)
    if any(alert.kind == "capacity" for alert in alerts):
        return reports.capacity(alerts, now)
    if not first.hits:
        return first
    rule = next((rule for rule in deployment.rules() if rule.name == first.rule), None)
    alert = backlog.merged(alerts, rule, current, now, was_held=was_held)
    return alert if alert.hits or not was_held else None


def _attempt(deployment: Sending, message: Message, alert: Alert, deadline: Deadline) -> DeliveryError | None:
    settings, alert = _settings(deployment, message, alert), alert.model_copy(update={"page": deployment.page})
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


def _settle(deployment: Sending, messages: list[Message], error: DeliveryError, delivery: Delivery) -> bool:
    """Record a failure, and return whether any of the messages will be tried again."""
    now, reason, first = deployment.clock(), redact(str(error), ()), messages[0]
    log.warning("%s: could not deliver alert %s: %s", first.destination, first.alert, reason)
    delivery.errors.append(f"{first.destination}: {reason}")
    wait, postponed = min(error.retry_after or 0, LONGEST_POSTPONEMENT), delivery.postponed
    for message in reversed(messages):
        if message.queued_at < EARLIEST or is_future(message.queued_at, now):  # a wrong clock's, so its day starts now
            message.queued_at = now
        if error.permanent or _has_waited_enough(deployment, message, now):
            deployment.outbox.bury(message, reason)
            delivery.dead += 1
        else:
            deployment.outbox.postpone(message, reason, now + timedelta(seconds=wait) if wait else None)
            delivery.postponed += 1
    return delivery.postponed > postponed


def _has_waited_enough(deployment: Sending, message: Message, now: datetime) -> bool:
    since = message.queued_at + message.held_for(now)
    if message.attempts < GIVE_UP_ATTEMPTS or now <= since + GIVE_UP_AFTER:
        return False
    return since < read_uptime(deployment.table, now).ago(GIVE_UP_AFTER, now)
