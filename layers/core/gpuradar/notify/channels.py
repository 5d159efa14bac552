"""Which Slack channel a rule's alerts go to."""

from __future__ import annotations

from collections.abc import Mapping

from gpuradar.notify.settings import SLACK_CHANNEL, DestinationSettings, SlackSettings

# What Slack gives in place of some conversations' names.
_NOT_NAMES = {"", "directmessage", "privategroup"}


def posts_to(settings: DestinationSettings | None, channel: str | None, variables: Mapping[str, str]) -> str | None:
    """The Slack channel, as written, in which a destination puts the alerts of a rule with this `channel`.

    A webhook's URL does not tell its channel. SLACK_CHANNEL stands for that of the default one.
    """
    if not isinstance(settings, SlackSettings):
        return None
    return channel or settings.channel or (None if settings.webhook_env else variables.get(SLACK_CHANNEL))


def is_channel(written: str | None, channel: str, name: str) -> bool:
    """Whether an id or a name from the configuration means the channel with this id and name."""
    bare = (written or "").removeprefix("#")
    return bare == channel or (name not in _NOT_NAMES and bare.lower() == name.lower())
