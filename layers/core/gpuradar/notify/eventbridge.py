"""Amazon EventBridge: the alert as a versioned event."""

from __future__ import annotations

from dataclasses import dataclass

from gpuradar import wording
from gpuradar.alerts.alert import Alert
from gpuradar.clock import Deadline
from gpuradar.notify import aws, event
from gpuradar.notify.destination import DeliveryError

SOURCE = "gpuradar"
DETAIL_TYPE = "gpuradar alert"


@dataclass(frozen=True)
class EventBridge:
    bus: str

    def send(self, alert: Alert, deadline: Deadline) -> None:
        detail = event.encode(alert).decode()
        entry = {"EventBusName": self.bus, "Source": SOURCE, "DetailType": DETAIL_TYPE, "Detail": detail}
        with aws.client("events", self.bus, deadline) as events:
            reply = events.put_events(Entries=[entry])
        result = (reply.get("Entries") or [{}])[0]
        # A refused entry comes back as HTTP 200.
        if reply.get("FailedEntryCount") or not result.get("EventId"):
            code = result.get("ErrorCode", "")
            cause = wording.clean(f"{code} {result.get('ErrorMessage', '')}", 400) or "no reason given"
            permanent = bool(code) and not aws.is_passing(code)
            raise DeliveryError(f"EventBridge bus {self.bus} did not take the event: {cause}", permanent=permanent)
