"""What the steps do with damage: keep a copy, mend it, note it, and tell of all of it in one health alert."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from gpuradar.alerts.alert import Alert
from gpuradar.catalog import layout
from gpuradar.pipeline.needs import Stores
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state import damage as record
from gpuradar.state.damage import Damage
from gpuradar.state.outbox import Message
from gpuradar.store.blobs import Blobs
from gpuradar.store.errors import ConflictError
from gpuradar.wording import counted, moment

log = logging.getLogger(__name__)

SET_ASIDE = "state/damaged"
MISSING, CORRUPT = "is missing", "is corrupt"
MOST_NAMED = 8
TOLD_AT_ONCE = 20  # two writes each, in a transaction that also holds the alert's


@dataclass(frozen=True)
class Finding:
    """Damage that a check has found, and how to mend it."""

    subject: str
    problem: str
    outcome: str
    mend: Callable[[], object] | None = None  # None if the damage stays, so that it is noted only once
    data: bytes | None = None  # to set aside
    provider: str = ""
    lost: bool = False  # something is gone for good

    def noted(self, now: datetime) -> Damage:
        return Damage(subject=self.subject, problem=self.problem, outcome=self.outcome, at=now, provider=self.provider)


def of_file(
    key: str,
    data: bytes | None,
    outcome: str,
    mend: Callable[[], object] | None = None,
    *,
    provider: str = "",
    lost: bool = False,
) -> Finding:
    return Finding(key, MISSING if data is None else CORRUPT, outcome, mend, data, provider, lost)


def set_aside(blobs: Blobs, finding: Finding) -> None:
    log.warning("%s %s. %s", finding.subject, finding.problem, finding.outcome)
    if finding.data is not None:
        blobs.put(f"{SET_ASIDE}/{finding.subject}", finding.data)


def mend(deployment: Stores, findings: Iterable[Finding], *, told: bool = False) -> list[Finding]:
    """Those that were new. Each is mended before the next is looked for, so a later check can rely on an earlier."""
    done = []
    for finding in findings:
        if is_new(deployment, finding):
            with suppress(ConflictError):  # another run has changed it meanwhile
                set_aside(deployment.blobs, finding)
                if finding.mend:
                    finding.mend()
                deployment.table.commit(finding.noted(deployment.clock()).put(told=told))
                done.append(finding)
    return done


def lost_body(message: Message, data: bytes | None) -> Finding:
    about = f"the rule {message.rule}" if message.rule else "health"
    outcome = f"A message from {about}, queued {moment(message.queued_at)}, is lost."
    return of_file(message.body, data, outcome, provider=message.provider, lost=True)


def note_lost_body(deployment: Stores, message: Message) -> None:
    finding = lost_body(message, deployment.blobs.get(message.body))
    deployment.table.commit(finding.noted(deployment.clock()).put())


def is_new(deployment: Stores, finding: Finding) -> bool:
    return finding.mend is not None or not record.is_noted(deployment.table, finding.subject, finding.outcome)


def announce(deployment: Stores) -> str | None:
    """Queue one health alert for all the damage that is untold. Returns the provider whose deliveries it goes with."""
    untold, now, audience = record.untold(deployment.table), deployment.clock(), deployment.config.health
    if not untold:
        return None
    providers = {one.provider for one in untold}
    more = [f"And {counted(len(untold) - MOST_NAMED, 'more file')}."] if len(untold) > MOST_NAMED else []
    lines = ["The store was damaged.", *map(str, untold[:MOST_NAMED]), *more]
    alert = Alert(
        id=layout.new_version(now),
        kind="notice",
        rule="",
        provider=providers.pop() if len(providers) == 1 else "",
        seen_at=now,
        text="\n".join([*lines, f"`gpuradar status` lists it all. Copies are kept under {SET_ASIDE}/."]),
        mention=audience.mention,
        channel=audience.channel,
    )
    # Messages are delivered in a provider's branch, so one about the whole store needs a provider to carry it.
    carrier = alert.provider or next(iter(PROVIDERS))
    queued = deployment.outbox.prepare(alert, audience.to, now)
    writes = [put._replace(data=put.data | {"provider": carrier}) for put in queued]
    with suppress(ConflictError):
        for start in range(0, len(untold), TOLD_AT_ONCE):
            told = (write for one in untold[start : start + TOLD_AT_ONCE] for write in one.as_told())
            deployment.table.commit(*told, *(() if start else writes))
    return carrier
