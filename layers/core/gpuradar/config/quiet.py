"""Which messages the quiet hours hold."""

from __future__ import annotations

from gpuradar.alerts.rules import HEALTH_KINDS, QuietAudience
from gpuradar.alerts.week import Quiet
from gpuradar.config.model import Config


def quiet_for(config: Config, kind: str, rule: str, destination: str) -> Quiet | None:
    """The hours that hold a message. None hold a digest, a greeting, a watch's alert, or anything for a program."""
    audience: QuietAudience | None = config.health
    if kind not in HEALTH_KINDS:
        audience = next((one for one in config.rules if one.name == rule and kind != "digest"), None)
    hours = audience and config.quiet_hours_of(audience)
    return Quiet(hours, config.zone) if hours and config.is_for_people(destination) else None
