"""Mutes: one Slack channel's wish not to hear from one rule for a while.

The rule goes on running, and its messages to that channel are dropped. So its other destinations miss nothing, and
nothing has piled up when the mute ends.
"""

from __future__ import annotations

import logging
from datetime import datetime, timedelta

from pydantic import AwareDatetime, BaseModel, ValidationError

from gpuradar.clock import SKEW
from gpuradar.store.table import Put, Table

log = logging.getLogger(__name__)

MUTES = "mutes"
KEEP_ENDED = timedelta(days=2)  # longer than the outbox keeps trying a message that was queued meanwhile


class Mute(BaseModel):
    rule: str
    channel: str
    channel_name: str
    user: str
    since: AwareDatetime
    until: AwareDatetime

    def silences(self, queued_at: datetime, now: datetime) -> bool:
        return self.since - SKEW <= now < self.until or self.since <= queued_at < self.until

    def put(self) -> Put:
        expires = (self.until + KEEP_ENDED).timestamp()
        return Put(MUTES, f"{self.channel}#{self.rule}", self.model_dump(mode="json"), expires=expires)


def read_mutes(table: Table) -> list[Mute]:
    """Every stored mute, those that have ended too."""
    found = []
    for item in table.query(MUTES):
        try:
            found.append(Mute.model_validate(item.data))
        except ValidationError:
            log.warning("the mute %r cannot be read and is ignored", item.key)
    return found


def in_force(table: Table, now: datetime) -> list[Mute]:
    return [mute for mute in read_mutes(table) if now < mute.until]
