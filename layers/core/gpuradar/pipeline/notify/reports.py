"""Turns digests, a greeting, capacity alerts or health alerts that waited into one message."""

from collections.abc import Sequence
from datetime import datetime

from gpuradar import wording
from gpuradar.alerts.alert import Alert, Section
from gpuradar.notify import text
from gpuradar.pipeline.needs import Stores
from gpuradar.pipeline.notify.backlog import LATE
from gpuradar.state.heads import read_head
from gpuradar.store.errors import StoreError


def newest(alerts: Sequence[Alert], now: datetime) -> Alert:
    """The last of one digest's issues, or the greeting, saying how old its prices are."""
    *earlier, last = alerts
    lines = [last.text]
    if now - last.seen_at > LATE:
        lines.append(f"It waited {wording.span(now - last.seen_at)} to be delivered, so its prices are that old.")
    if earlier:
        lines.append(f"It replaces {wording.counted(len(earlier), 'earlier digest')} that could not be delivered.")
    return last.model_copy(update={"text": " ".join(filter(None, lines))})


def capacity(alerts: Sequence[Alert], now: datetime) -> Alert:
    """One rule's capacity alerts, with the newest word on each entry, way and cloud first."""
    told: dict[str, Section] = {}
    for alert in reversed(alerts):
        for section in alert.sections:
            heading = f"{section.heading}, {wording.moment(alert.seen_at)}"
            told.setdefault(section.heading, Section(heading=heading, lines=section.lines))
    waited = f"This waited up to {wording.span(now - alerts[0].seen_at)}: `gpuradar status` shows how it stands now."
    last = next(alert for alert in reversed(alerts) if alert.kind == "capacity")
    return last.model_copy(update={"text": waited, "sections": tuple(told.values())})


def health(deployment: Stores, alerts: Sequence[Alert], destination: str) -> Alert | None:
    """One alert for those of the quiet hours, or None if every failure both began and ended in them."""
    last = {alert.provider: alert for alert in alerts if alert.kind != "notice"}

    def matters(alert: Alert) -> bool:
        if alert.kind == "notice" or read_head(deployment.table, alert.provider).alerted:
            return True
        is_the_end = alert is last[alert.provider] and alert.kind == "recovered"
        return is_the_end and _last_heard_failing(deployment, alert.provider, destination)

    kept = list(filter(matters, alerts))
    if len(kept) < 2:
        return kept[0] if kept else None
    sections = tuple(
        Section(heading=f"{text.headline(alert)}, {wording.moment(alert.seen_at)}", lines=(*alert.text.splitlines(),))
        for alert in kept
    )
    title = f"{len(kept):,} health alerts from the quiet hours"
    return kept[-1].model_copy(
        update={"kind": "notice", "provider": "", "title": title, "text": "", "sections": sections}
    )


def _last_heard_failing(deployment: Stores, provider: str, destination: str) -> bool:
    try:
        sent = [m.kind for m in deployment.outbox.sent() if (m.provider, m.destination) == (provider, destination)]
    except StoreError:  # a needless message is better than a lost one
        return True
    return [kind for kind in sent if kind in ("failing", "recovered")][-1:] == ["failing"]
