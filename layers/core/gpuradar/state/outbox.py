"""The outbox: one message for each alert and destination, so that no destination waits for another."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field, InstanceOf, ValidationError

from gpuradar.alerts.alert import Alert
from gpuradar.alerts.week import Quiet
from gpuradar.store import documents
from gpuradar.store.blobs import Blobs
from gpuradar.store.claims import Claim
from gpuradar.store.errors import StoreError
from gpuradar.store.table import ABSENT, Delete, Put, Table, reading

PENDING, SENT, DEAD = "outbox", "sent", "dead"
BODIES = "state/outbox"
KEEP_SENT = timedelta(days=90)
LONGEST_DELAY = timedelta(hours=2)  # a `not_before` that is further off was set by a wrong clock


class Message(BaseModel):
    """One alert on its way to one destination."""

    alert: str  # its id, which sorts by time
    destination: str
    body: str  # the blob that holds the alert
    kind: str
    rule: str
    provider: str
    queued_at: datetime
    attempts: int = 0  # runs that tried it
    error: str | None = None
    not_before: datetime | None = None
    claim: Claim | None = None
    revision: str = Field(default="", exclude=True)
    quiet: InstanceOf[Quiet] | None = Field(default=None, exclude=True)  # never stored, so an edit counts at once

    @property
    def key(self) -> str:
        return f"{self.alert}#{self.destination}"

    def is_ready(self, now: datetime) -> bool:
        is_put_off = self.not_before and now < self.not_before <= now + LONGEST_DELAY
        return not (self.claim and self.claim.holds(now)) and not is_put_off and not self.held_until(now)

    def held_until(self, now: datetime) -> datetime | None:
        """The end of the quiet hours, if they hold it now."""
        return end if self.quiet and (end := self.quiet.end(now)) > now else None

    def held_for(self, now: datetime) -> timedelta:
        """How much of its wait was in quiet hours."""
        return self.quiet.within(self.queued_at, now) if self.quiet else timedelta()

    def data(self, **changes: Any) -> dict[str, Any]:
        return self.model_copy(update=changes).model_dump(mode="json")


@dataclass(frozen=True)
class Outbox:
    """Lists are oldest first. Changing a message raises ConflictError if another run changed it since it was read."""

    blobs: Blobs
    table: Table
    quiet_for: Callable[[str, str, str], Quiet | None] = lambda kind, rule, destination: None

    def prepare(self, alert: Alert, destinations: Iterable[str], now: datetime) -> list[Put]:
        """Store the body. The caller commits the writes together with the state change that caused the alert."""
        body = documents.save(self.blobs, BODIES, alert.model_dump(mode="json"))
        about = {"alert": alert.id, "body": body, "kind": alert.kind, "rule": alert.rule, "provider": alert.provider}
        messages = (Message.model_validate(about | {"destination": name, "queued_at": now}) for name in destinations)
        return [Put(PENDING, key, message.data(), ABSENT) for key, message in {m.key: m for m in messages}.items()]

    def waiting(self) -> list[Message]:
        messages = self._read(PENDING)
        for message in messages:
            message.quiet = self.quiet_for(message.kind, message.rule, message.destination)
        return messages

    def sent(self, after: str = "") -> list[Message]:
        return self._read(SENT, after)

    def dead(self) -> list[Message]:
        return self._read(DEAD)

    def alert(self, message: Message) -> Alert:
        try:
            return Alert.model_validate(documents.load(self.blobs, message.body))
        except ValidationError:
            raise StoreError(f"{self.blobs.location}/{message.body} is no alert that this gpuradar can read") from None

    def claim(self, message: Message, claim: Claim, *, counts: bool = True) -> Message:
        """The message, claimed. `counts` says whether this is an attempt of its own, or it only goes with another."""
        claimed = message.model_copy(update={"claim": claim, "attempts": message.attempts + counts})
        claimed.revision = self.table.commit(Put(PENDING, message.key, claimed.data(), message.revision))
        return claimed

    def delivered(self, message: Message, now: datetime) -> None:
        record = Put(SENT, message.key, message.data(claim=None, error=None), expires=(now + KEEP_SENT).timestamp())
        self.table.commit(Delete(PENDING, message.key), record)  # it arrived, whoever holds the claim by now

    def postpone(self, message: Message, error: str, not_before: datetime | None) -> None:
        data = message.data(claim=None, error=error, not_before=not_before)
        self.table.commit(Put(PENDING, message.key, data, message.revision))

    def bury(self, message: Message, error: str) -> None:
        dead = Put(DEAD, message.key, message.data(claim=None, error=error))
        self.table.commit(Delete(PENDING, message.key, message.revision), dead)

    def revive(self, message: Message, now: datetime) -> None:
        again = Put(PENDING, message.key, message.data(queued_at=now, attempts=0, not_before=None))
        self.table.commit(Delete(DEAD, message.key, message.revision), again)

    def discard(self, message: Message) -> None:
        self.table.commit(Delete(DEAD, message.key, message.revision))

    def drop(self, message: Message) -> None:
        """Take a waiting message out unsent, with no record."""
        self.table.commit(Delete(PENDING, message.key, message.revision))

    def _read(self, partition: str, after: str = "") -> list[Message]:
        with reading(partition):
            return [Message(**item.data, revision=item.revision) for item in self.table.query(partition, after)]
