"""Tries the destinations, outside the outbox."""

from __future__ import annotations

from gpuradar.alerts.alert import Alert
from gpuradar.catalog import layout
from gpuradar.clock import Deadline
from gpuradar.deployment.secrets import NOTIFY
from gpuradar.notify.connect import connect
from gpuradar.notify.destination import DeliveryError
from gpuradar.pipeline.needs import Connected

SECONDS = 15


def try_destinations(deployment: Connected) -> dict[str, str | None]:
    """The error, or None, for each destination and each Slack channel that is named."""
    settings, secrets = deployment.config.all_destinations(), deployment.secrets.read(NOTIFY)
    results: dict[str, str | None] = {}
    for name, channel in _targets(deployment):
        now, label = deployment.clock(), f"{name} {channel}" if channel else name
        text = f"This is a test of the destination {name}. Alerts will arrive here."
        alert = Alert(
            id=layout.new_version(now), kind="test", rule="", provider="", seen_at=now, text=text, channel=channel
        )
        try:
            connect(settings[name], secrets, deployment.endpoint).send(alert, Deadline(SECONDS))
        except DeliveryError as error:
            results[label] = str(error)
        else:
            results[label] = None
    return results


def unready_destinations(deployment: Connected) -> list[str]:
    """A line for each destination that lacks a secret. Sends nothing."""
    settings, secrets = deployment.config.all_destinations(), deployment.secrets.read(NOTIFY)
    faults = []
    for name in dict.fromkeys(name for name, _ in _targets(deployment)):
        try:
            connect(settings[name], secrets, deployment.endpoint)
        except DeliveryError as error:
            faults.append(f"destination {name}: {error}")
    return faults


def _targets(deployment: Connected) -> list[tuple[str, str | None]]:
    config = deployment.config
    settings = config.all_destinations()
    used = [
        (name, audience.channel if settings[name].type == "slack" else None)
        for audience in (*deployment.rules(), *config.digests, config.health)
        for name in audience.to
    ]
    unused = [(name, None) for name in config.destinations if name not in dict(used)]
    return list(dict.fromkeys([*used, *unused]))
