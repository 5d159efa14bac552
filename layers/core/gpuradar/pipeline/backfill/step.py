"""One run of the backfill: what is left to read, from its claim to its commit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from gpuradar.alerts.steps import rule_watches
from gpuradar.catalog import layout
from gpuradar.catalog.backfill.format import AWS, PROVIDERS, part_of
from gpuradar.catalog.backfill.writer import BackfillWriter
from gpuradar.catalog.files import read_file
from gpuradar.clock import Deadline
from gpuradar.errors import GpuradarError
from gpuradar.offers.regions import in_scope
from gpuradar.pipeline.backfill.fetch import Fetched, Part, fetch
from gpuradar.pipeline.needs import Connected, Stores
from gpuradar.providers import registry
from gpuradar.state.backfill import Progress, Setback, has_come, read_progress
from gpuradar.state.heads import Head, read_head
from gpuradar.state.versions import read_log
from gpuradar.store.claims import Claim
from gpuradar.store.errors import ConflictError
from gpuradar.wording import first_few

OPEN_FOR = timedelta(days=7)  # after the first collection, in which an offer that turns up late gets its past too
READING_SECONDS = 90  # alerts and the publish wait for it
STORING_SECONDS = 60
EAGER_TRIES = 3  # of a region, which a new collection brings forward


def advance(deployment: Connected, provider: str, deadline: Deadline) -> list[str]:
    """Read on for a minute or so, and return any warnings. No fault is an error, since only history is shorter."""
    if provider not in PROVIDERS or not _is_on(deployment, provider):
        return []
    try:
        return _advance(deployment, provider, deadline)
    except ConflictError:  # another run is at it
        return []
    except GpuradarError as error:
        return [f"{provider}: the prices from before the first collection are left to a later run: {error}"]


def unfinished(deployment: Stores) -> set[str]:
    """The providers for which `advance` has something to do now."""
    begun = {name: read_progress(deployment.table, name) for name in PROVIDERS if _is_on(deployment, name)}
    return {name for name, progress in begun.items() if progress and progress.is_due(deployment.clock())}


def _is_on(deployment: Stores, provider: str) -> bool:
    zones = deployment.config.provider(AWS).zones if provider == AWS else True  # AWS's past takes signed calls
    return not deployment.config.is_switched_off(provider) and (not deployment.local if zones is None else zones)


def _advance(deployment: Connected, provider: str, deadline: Deadline) -> list[str]:
    table, now = deployment.table, deployment.clock()
    progress = read_progress(table, provider) or _begin(deployment, provider)
    if progress is None or progress.until is None or progress.is_claimed(now):
        return []
    if not progress.is_due(now) and (now - progress.until > OPEN_FOR or progress.unfinished >= EAGER_TRIES):
        return []
    seconds = min(READING_SECONDS, deadline.remaining() * 3 / 4)
    # Counted beforehand, so that runs which die or cannot store are spaced out, and given up, as a region is.
    stalled = Setback(failures=progress.unfinished + 1, at=now)
    claim = Claim.take(layout.new_version(now), now, seconds + STORING_SECONDS, local=deployment.local)
    claimed = progress.model_copy(update={"due": stalled.retry_at, "unfinished": stalled.failures, "claim": claim})
    progress.revision = table.commit(claimed.put(provider))
    warnings = _read_on(deployment, provider, progress, progress.until, seconds)
    progress.claim, progress.unfinished = None, 0
    table.commit(progress.put(provider))
    return warnings


def _begin(deployment: Stores, provider: str) -> Progress | None:
    """The progress before the first run, or None before the first collection."""
    log, now = read_log(deployment.table, provider, None, 1), deployment.clock()
    if not log:
        return None
    if index := BackfillWriter(deployment.blobs, provider).index:  # the table was lost
        return Progress(until=datetime.fromtimestamp(index["until"], UTC), due=now)
    first = min(layout.time_of(log[0].version), now)
    if log[0].before or now - first > OPEN_FOR:  # it has a history of its own
        deployment.table.commit(Progress().put(provider))
        return None
    return Progress(until=first)


def _read_on(deployment: Connected, provider: str, progress: Progress, first: datetime, seconds: float) -> list[str]:
    """Read and store what the time allows, and bring `progress` up to date."""
    writer, head = BackfillWriter(deployment.blobs, provider), read_head(deployment.table, provider)
    now, kept = deployment.clock(), timedelta(days=registry.PROVIDERS[provider].past_days)
    oldest = int((now - min(kept, deployment.config.retention.versions or kept)).timestamp())
    start, until = (writer.index["start"], writer.index["until"]) if writer.index else (oldest, int(first.timestamp()))
    left = _unread(deployment, head, writer.parts()) if oldest < until else []
    ready = [part for part in left if _is_ready(progress.setbacks.get(part[0].region), head, now)]
    fetched = fetch(deployment, ready, start, until, seconds)
    if fetched.read:
        writer.add(start, until, fetched.read)

    now, regions = deployment.clock(), {part[0].region for part in left if part[0] not in fetched.read}
    progress.setbacks = _setbacks(progress.setbacks, regions, fetched, now)
    times = (progress.setbacks[region].retry_at if region in progress.setbacks else now for region in regions)
    progress.due = min(filter(None, times), default=None)
    return list(_warnings(provider, fetched, progress))


def _unread(deployment: Stores, head: Head, read: set[str]) -> list[Part]:
    """The parts that are left. Those that a rule watches come first, so that its peaks are there from the start."""
    scope, parts = deployment.config.provider(head.provider).regions, defaultdict(list)
    for offer in read_file(deployment.blobs, head.entry["files"].get("gpu") if head.entry else None):
        has_past = offer.spot and (offer.zone or head.provider != AWS)
        if has_past and in_scope(offer.region, scope) and part_of(offer) not in read:
            parts[part_of(offer)].append(offer)
    rules = deployment.rules() if parts else []

    def turn(part: Part) -> tuple[bool, str, str]:
        is_watched = any(rule_watches(rule, offer) for rule in rules for offer in part)
        return not is_watched, part[0].instance_name, part[0].region  # EC2 throttles each region by itself

    return sorted(parts.values(), key=turn)


def _is_ready(setback: Setback | None, head: Head, now: datetime) -> bool:
    if setback is None:
        return True
    is_collected_since = head.last_success is not None and head.last_success > setback.at
    return has_come(setback.retry_at, now) or (is_collected_since and setback.failures < EAGER_TRIES)


def _setbacks(old: dict[str, Setback], regions: set[str], fetched: Fetched, now: datetime) -> dict[str, Setback]:
    """Those of the regions that are left. One that gave anything, as when it throttles, starts its count again."""
    answered = {offer.region for offer in fetched.read}
    setbacks = {region: setback for region, setback in old.items() if region in regions - answered}
    for region in fetched.failures:
        setbacks[region] = Setback(failures=1 + (setbacks[region].failures if region in setbacks else 0), at=now)
    return setbacks


def _warnings(provider: str, fetched: Fetched, progress: Progress) -> Iterable[str]:
    regions: dict[tuple[str, str], list[str]] = defaultdict(list)
    for region, reason in sorted(fetched.failures.items()):
        regions["are left to a later run" if progress.setbacks[region].retry_at else "are given up", reason] += [region]
    for (outcome, reason), names in regions.items():
        yield f"{provider}: the prices from before the first collection {outcome} in {first_few(names, 5)}: {reason}"
