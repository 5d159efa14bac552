"""Queues each digest whose time has come, in one transaction with the note that it has."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timedelta

from gpuradar import wording
from gpuradar.alerts.alert import Alert
from gpuradar.alerts.rules import Digest
from gpuradar.catalog import layout
from gpuradar.catalog.digest import Summary, failing, summarize
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.source import Source
from gpuradar.clock import EARLIEST, is_future
from gpuradar.config.model import Config
from gpuradar.notify import digest_text
from gpuradar.pipeline.needs import Stores
from gpuradar.state.digests import Calendar, Progress, read_calendar
from gpuradar.store.errors import ConflictError

LATE = timedelta(hours=1)  # more than any tick takes to come
LONGEST_PERIOD = timedelta(days=90)


def queue_due(deployment: Stores) -> int:
    """The number of digests that were due, and are now queued."""
    config, table, now, queued = deployment.config, deployment.table, deployment.clock(), 0
    if now < EARLIEST:
        return 0
    with suppress(ConflictError):  # another run is at it
        calendar = read_calendar(table)
        if (current := _brought_up_to_date(calendar, config, now)) != calendar.digests:
            calendar.digests = current
            calendar.revision = table.commit(calendar.put())
        for digest in config.digests:
            progress = calendar.digests[digest.name]
            if due := _due(digest, progress, config, now):
                writes = deployment.outbox.prepare(_alert(deployment, digest, progress, due, now), digest.to, now)
                calendar.digests[digest.name] = Progress(schedule=progress.schedule, after=now, due=due, sent=now)
                calendar.revision = table.commit(calendar.put(), *writes)
                queued += 1
    return queued


def is_due(deployment: Stores) -> bool:
    """Whether `queue_due` has anything to do."""
    config, now = deployment.config, deployment.clock()
    if not config.digests or now < EARLIEST:
        return False
    calendar = read_calendar(deployment.table)
    if _brought_up_to_date(calendar, config, now) != calendar.digests:
        return True
    return any(_due(digest, calendar.digests[digest.name], config, now) for digest in config.digests)


def _brought_up_to_date(calendar: Calendar, config: Config, now: datetime) -> dict[str, Progress]:
    """Each digest's progress. One that is new, has other times or was dated by a wrong clock starts from now."""
    found = {}
    for digest in config.digests:
        start = Progress(schedule=f"{digest.at} {config.timezone}", after=now)
        known = calendar.digests.get(digest.name, start)
        stands = known.schedule == start.schedule and not is_future(known.after, now)
        found[digest.name] = known if stands else start.model_copy(update={"due": known.due, "sent": known.sent})
    return found


def _due(digest: Digest, progress: Progress, config: Config, now: datetime) -> datetime | None:
    latest = digest.at.latest(now, config.zone)
    return latest if progress.after < latest != progress.due else None


def _alert(deployment: Stores, digest: Digest, progress: Progress, due: datetime, now: datetime) -> Alert:
    zone, source, wanted = deployment.config.zone, Source(deployment.blobs, cached=False), digest.match.filter()
    first_owed = min(due, digest.at.following(progress.after, zone))
    since = progress.sent if progress.sent and progress.sent < now else digest.at.latest(progress.after, zone)
    since, notes = max(since, now - LONGEST_PERIOD), []
    if now - first_owed > LATE:
        when = f"{first_owed.astimezone(zone):%a %Y-%m-%d %H:%M %Z}"
        notes.append(f"This digest is {wording.span(now - first_owed)} late: it was due on {when}.")
    try:
        summary = summarize(source, wanted, since, now, deployment.config.your_discounts)
        title = digest_text.title(summary, digest.name)
    except CatalogError:  # or it would stay due, and start a run at every tick
        summary = Summary(since, now, failing=failing(source, wanted))
        title = f"{digest_text.label(digest.name)}: no prices could be read"
        notes.append("The catalog is empty or damaged: see `gpuradar status`.")
    return Alert(
        id=layout.new_version(now),
        kind="digest",
        rule=digest.name,
        provider="",
        seen_at=now,
        title=title,
        text=" ".join([digest_text.period(summary, zone), *notes]),
        sections=digest_text.sections(summary),
        mention=digest.mention,
        channel=digest.channel,
    )
