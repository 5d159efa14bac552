"""Rebuilds a rule's state by taking its detector through the past again. What fires on the way was told before."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import ceil, inf
from typing import TypeVar

from gpuradar.alerts import head_start
from gpuradar.alerts.detectors import next_wake
from gpuradar.alerts.head_start import detect
from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Firing, Snapshot, State, Step, changes_between, first_look, snapshot
from gpuradar.catalog import layout
from gpuradar.catalog.backfill.format import PROVIDERS
from gpuradar.catalog.backfill.reader import Backfill
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import read_file
from gpuradar.catalog.series.reader import Series
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import published
from gpuradar.pipeline.diff.past import from_backfill, from_catalog
from gpuradar.pipeline.needs import Stores
from gpuradar.state.cursors import Cursor
from gpuradar.state.versions import read_log

LEAST_REACH = timedelta(days=2)
MOST_READ = 120  # versions that are read whole because the series lacks them. More are thinned, to end in time
# What a detector raises on JSON that is not its state.
UNUSABLE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)

Version = TypeVar("Version")


def rebuilt(deployment: Stores, provider: str, rule: Rule, cursor: Cursor, offers: Snapshot | None = None) -> State:
    """The state that the rule had at this cursor. `offers` are those at the cursor, in case the past is lost too."""
    backfill = backfill_for(deployment, provider, rule, cursor)
    if backfill and not cursor.since:  # the table was lost. The rule may have been there from the first collection
        first = layout.backfilled_version(backfill.until + timedelta(seconds=1))
        cursor = cursor.model_copy(update={"since": min(first, cursor.version)})
    return replayed(deployment, provider, rule, cursor, offers, backfill)[0]


def backfill_for(deployment: Stores, provider: str, rule: Rule, cursor: Cursor) -> Backfill | None:
    """The backfill, unless it has nothing for this rule or ended a whole window before the rule's first look."""
    if provider not in PROVIDERS or rule.when not in head_start.KINDS:
        return None
    backfill = Backfill.read(Source(deployment.blobs, cached=False), provider)
    if backfill and cursor.since and layout.time_of(cursor.since) - backfill.until >= rule.window:
        return None
    return backfill if backfill and backfill.extent(rule.watches.models) else None


def replayed(
    deployment: Stores, provider: str, rule: Rule, cursor: Cursor, offers: Snapshot | None, backfill: Backfill | None
) -> tuple[State, list[Firing]]:
    """The state at this cursor, and what fired on the way."""
    now = deployment.clock()
    end = min(layout.time_of(cursor.version), now)  # a wrong clock may have made the version
    # Twice the reach, since whether a peak still counts depends on what fired before it.
    start = earlier(end, max(2 * rule.reach, LEAST_REACH))
    if cursor.since and start < layout.time_of(cursor.since) <= end:
        start = layout.time_of(cursor.since)
    else:
        backfill = None
    state: State = {}
    last: Step | None = None
    firings: list[Firing] = []
    if backfill:
        unwatched = _unwatched(deployment, provider, rule, backfill, cursor)
        state = head_start.learned(rule, (last := step for step in unwatched), backfill.extent(rule.watches.models))
    for step in _past(deployment, provider, rule, (start, end), cursor.version):
        if last is None or step.time <= start:
            state, step = state if backfill else {}, replace(step, changes=first_look(step.offers))
        else:
            state = _woken(rule, state, last, step.time.timestamp())
        (state, fired), last = detect(rule, state, step), step
        firings += fired
    if offers is not None:
        last = Step(end, changes_between(last.offers, offers) if last else first_look(offers), offers)
        state = detect(rule, state, last)[0]
    looked = min(cursor.time or (0 if cursor.wake else inf), now.timestamp())
    return _woken(rule, state, last, looked) if last else state, firings


def is_usable(rule: Rule, state: object, time: datetime) -> bool:
    """Whether the detector can use this as its state. An empty one is never stored."""
    if not (isinstance(state, dict) and state):
        return False
    try:
        float(next_wake(state) or 0)
        detect(rule, state, Step(time, [], {}))
    except UNUSABLE:
        return False
    return True


def _woken(rule: Rule, state: State, last: Step, until: float) -> State:
    """The state after the looks that it asked for between the last step and `until`."""
    previous = 0.0
    while (wake := next_wake(state)) and previous < wake <= until:
        time = datetime.fromtimestamp(wake, UTC) + timedelta(microseconds=1)
        state, previous = detect(rule, state, replace(last, time=time, changes=[]))[0], wake
    return state


def earlier(time: datetime, length: timedelta) -> datetime:
    """That much earlier, but not before 1970, since a window may be of any length."""
    return time - min(length, time - datetime.fromtimestamp(0, UTC))


def _unwatched(deployment: Stores, provider: str, rule: Rule, backfill: Backfill, cursor: Cursor) -> Iterator[Step]:
    """The steps of the window that ends with the rule's first look: the backfill's, and then our own."""
    end = layout.time_of(since := str(cursor.since))
    start = earlier(end, rule.window)
    before: Snapshot | None = None
    for _, step in from_backfill(backfill, rule, start):
        before = step.offers
        yield step
    for step in _past(deployment, provider, rule, (start, end), since):
        yield replace(step, changes=changes_between(before, step.offers)) if before else step
        before = None


def _past(
    deployment: Stores, provider: str, rule: Rule, period: tuple[datetime, datetime], until: str
) -> Iterator[Step]:
    """The provider's steps from the one in force at the start: from the catalog, and from the log where that ends."""
    (start, end), last = period, None
    with suppress(CatalogError):
        for step in _published(Source(deployment.blobs, cached=False), provider, rule, start):
            if step.time > end:
                break
            yield (last := replace(step, offers=dict(step.offers)))
    if last and last.time == end and last.changes:  # a version whose manifest is lost shows none
        return
    log = [logged for logged in read_log(deployment.table, provider, None) if logged.version <= until]
    log = log[max(0, sum(layout.time_of(logged.version) <= start for logged in log) - 1) :]
    before: Snapshot = last.offers if last else {}
    later = [logged for logged in log if not last or layout.time_of(logged.version) > last.time]
    for logged in _thinned(later or log[-1:]):
        try:
            after = snapshot(o for kind in rule.kinds for o in read_file(deployment.blobs, logged.files.get(kind)))
        except CatalogError:
            continue
        changes = changes_between(before, after, logged.quiet, logged.glitches)
        yield Step(min(layout.time_of(logged.version), end), changes, after, last.elsewhere if last else tuple)
        before = after


def _published(source: Source, provider: str, rule: Rule, start: datetime) -> Iterator[Step]:
    listed = []
    for time, entry in published(source, source.latest()):
        if not set(rule.kinds).isdisjoint(entry["changed"].get(provider, ())):
            listed.append(entry)
            if time <= start:
                break
    series = Series(source)
    slow = [e["version"] for e in reversed(listed) if "cpu" in rule.kinds or not series.segment_of(e["version"])]
    skipped = set(slow).difference(_thinned(slow))
    versions = [entry for entry in reversed(listed) if entry["version"] not in skipped]
    return (step for name, step in from_catalog(source, versions, [rule], forgiving=True) if name == provider)


def _thinned(versions: Sequence[Version]) -> list[Version]:
    """At most about MOST_READ of them, evenly spread, with the first and the last."""
    return [*versions[:-1][:: ceil(len(versions) / MOST_READ) or 1], *versions[-1:]]
