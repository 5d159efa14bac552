"""One diff of one provider: each rule's new steps go through its detector into the outbox."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from gpuradar.alerts.compose import compose
from gpuradar.alerts.detectors import next_wake, review
from gpuradar.alerts.head_start import detect
from gpuradar.alerts.restating import restated
from gpuradar.alerts.rules import Rule, rules_digest
from gpuradar.alerts.steps import Firing, State, Step, first_look
from gpuradar.catalog import layout
from gpuradar.catalog.privacy import public
from gpuradar.clock import Deadline
from gpuradar.errors import GpuradarError
from gpuradar.pipeline import damage
from gpuradar.pipeline.diff.checks import rebuild_at
from gpuradar.pipeline.diff.cursors import rebuilt_text, reconcile, require_unmoved, rules_of, state_folder
from gpuradar.pipeline.diff.rebuild import UNUSABLE, rebuilt
from gpuradar.pipeline.diff.seeding import seeded
from gpuradar.pipeline.diff.timeline import Timeline
from gpuradar.pipeline.needs import Stores
from gpuradar.state import watches
from gpuradar.state.cursors import Cursor, Cursors, cursor_key
from gpuradar.state.diffs import Diffed, read_diffed
from gpuradar.store import documents
from gpuradar.store.errors import ConflictError, UnreachableStoreError

PASSED_OVER = "Rules have done without it. `gpuradar repair` writes it again if the series has its offers."

Taken = tuple[State, list[Firing], float | None]


def prices(deployment: Stores, provider: str, deadline: Deadline) -> int:
    """The number of alerts that the price rules queued."""
    return _diff(deployment, provider, "prices", deadline)


def availability(deployment: Stores, provider: str, deadline: Deadline) -> int:
    return _diff(deployment, provider, "availability", deadline)


def _diff(deployment: Stores, provider: str, family: str, deadline: Deadline) -> int:
    table = deployment.table
    rules = rules_of(deployment.rules(), provider, family)
    cursors, mark = Cursors(table, provider, family), read_diffed(table)[provider, family]
    timeline = Timeline(deployment.blobs, table, deployment.config, provider, deployment.clock)
    now = timeline.now(mark.time)
    if not mark.is_behind(timeline.head.version, rules, now):
        return 0

    try:
        known = reconcile(cursors, rules, now)
    except ConflictError:  # going on would take a renamed rule for a new one; the mark is still behind
        return 0
    # A new rule starts at the first version that no diff has finished: after a crash, that is not the newest.
    first = timeline.first_after(mark.version)
    reached: list[Cursor] = []
    faults: list[GpuradarError] = []
    queued, digest = 0, rules_digest(rules)
    for rule in rules:
        # A watch was added in view of the prices before that, so even the very next change is news to its channel.
        start = mark.version if mark.version and isinstance(rule, watches.WatchRule) else first
        try:
            cursor = known.get(cursor_key(rule))
            if cursor is None and mark.version and mark.rules == digest:
                cursor = _restored_cursor(deployment, cursors, rule, mark.version)
            cursor, fired = _advance(deployment, timeline, cursors, rule, cursor, start)
        except ConflictError:
            pass  # another run has the rule in hand; if that one dies, the mark is still behind
        except UnreachableStoreError:
            raise
        except GpuradarError as error:  # a file that one rule needs must not silence the rest
            faults.append(error)
        else:
            reached.append(cursor)
            queued += fired
        if deadline.passed():
            break
    if faults:
        raise faults[0]
    if len(reached) == len(rules):
        done = Diffed(
            version=min((cursor.version for cursor in reached), default=timeline.version),
            rules=digest,
            wake=min((cursor.wake for cursor in reached if cursor.wake), default=None),
            time=max((cursor.time for cursor in reached if cursor.time), default=now.timestamp()),
            revision=mark.revision,
        )
        with suppress(ConflictError):
            table.commit(done.put(provider, family))
    lost = (damage.of_file(path, deployment.blobs.get(path), PASSED_OVER, provider=provider) for path in timeline.lost)
    damage.mend(deployment, lost)
    return queued


def _advance(
    deployment: Stores, timeline: Timeline, cursors: Cursors, rule: Rule, cursor: Cursor | None, start: str
) -> tuple[Cursor, bool]:
    now = timeline.now(cursor.time if cursor else None)
    version, steps = _steps(timeline, rule, cursor, start)
    if cursor and not steps:
        if not cursor.is_due(now) or cursor.version != timeline.version:
            return cursor, False
        steps = [replace(timeline.still(cursor.version, rule.kinds), time=now)]

    data = deployment.blobs.get(cursor.state) if cursor and cursor.state else None
    old_state: State = documents.unpack(data) if cursor and cursor.state else {}
    taken, noted = None, []
    take = partial(_seed_and_take, deployment, cursors.provider, rule, cursor, start, steps)
    if not (cursor and cursor.state):
        taken = take({})
    elif isinstance(old_state, dict) and old_state:
        with suppress(*UNUSABLE):  # if the fault is not in the state, it comes again below
            taken = take(old_state)
    if taken is None:
        assert cursor is not None
        require_unmoved(cursors, rule, cursor)
        past = rebuilt(deployment, cursors.provider, rule, cursor, _before(steps[0], now).offers or None)
        taken = take(past)
        finding = damage.of_file(str(cursor.state), data, rebuilt_text(rule), provider=cursors.provider)
        damage.set_aside(deployment.blobs, finding)
        noted = [finding.noted(now).put()]
    since, (state, firings, wake) = taken

    old_blob = cursor.state if cursor else None
    moved = Cursor(version=version, fingerprint=rule.fingerprint, state=old_blob, wake=wake)
    moved.since, moved.time, moved.view = since, steps[-1].time.timestamp(), rule.view
    if noted or state != old_state:
        moved.state = documents.save(deployment.blobs, state_folder(cursors.provider), state) if state else None
    writes = [cursors.put(cursor_key(rule), moved, cursor.revision if cursor else None, now), *noted]
    for alert in compose(partial(layout.new_version, now), rule, firings, _shown(rule, steps[-1])) if firings else ():
        writes += deployment.outbox.prepare(timeline.trends.added_to(alert, steps), rule.to, now)
    deployment.table.commit(*writes)
    if old_blob and old_blob != moved.state:
        deployment.blobs.delete(old_blob)
    return moved, bool(firings)


def _seed_and_take(
    deployment: Stores, provider: str, rule: Rule, cursor: Cursor | None, start: str, steps: list[Step], state: State
) -> tuple[str | None, Taken]:
    """The version that the rule first saw, and what these steps come to once the backfill is in its state."""
    at = cursor or Cursor(version=start, fingerprint=rule.fingerprint, since=start)
    offers = (lambda: _before(steps[0], steps[0].time).offers) if cursor else lambda: steps[0].offers
    state, since, untold = seeded(deployment, provider, rule, at, state, steps[0].time, offers)
    if cursor and cursor.has_other_view(rule):
        state, untold = restated(rule, state, steps[0]), []
    state, firings, wake = _take(rule, cursor, state, steps)
    return since, (state, [*untold, *firings], wake)


def _take(rule: Rule, cursor: Cursor | None, state: State, steps: list[Step]) -> Taken:
    """The state after these steps, what fired, and when the rule has to be woken."""
    if cursor and (cursor.retired or cursor.fingerprint != rule.fingerprint):
        state, reviewed = review(rule, state, steps[0])
        steps = [reviewed, *steps[1:]]
    firings: list[Firing] = []
    for step in steps:
        state, fired = detect(rule, state, step)
        firings += fired
    return state, firings, wake if (wake := next_wake(state)) is None else float(wake)


def _restored_cursor(deployment: Stores, cursors: Cursors, rule: Rule, version: str) -> Cursor | None:
    """The cursor of a rule that had reached this version, although the table has none for it."""
    lost = damage.Finding(f"the cursor of {rule.name} on {cursors.provider}", damage.MISSING, rebuilt_text(rule))
    rebuild_at(deployment, cursors, rule, Cursor(version=version, fingerprint=rule.fingerprint))
    deployment.table.commit(replace(lost, provider=cursors.provider).noted(deployment.clock()).put())
    return cursors.read(cursor_key(rule))


def _shown(rule: Rule, step: Step) -> Step:
    """The step as this rule's alert may compare with it: for a watch, without private providers' offers."""
    if isinstance(rule, watches.WatchRule):
        return replace(step, elsewhere=lambda: public(step.elsewhere()))
    return step


def _steps(timeline: Timeline, rule: Rule, cursor: Cursor | None, start: str) -> tuple[str, list[Step]]:
    """The steps that the rule has yet to take, and the version that they end at."""
    if cursor is None:
        version, steps = timeline.steps_after(start, rule.kinds)
        baseline = _before(steps[0], timeline.time_of(start)) if steps else timeline.still(version, rule.kinds)
        return version, [replace(baseline, changes=first_look(baseline.offers)), *steps]
    if cursor.retired and cursor.version <= timeline.version:  # what happened while it was away is stale news
        return timeline.version, [timeline.still(timeline.version, rule.kinds)]
    version, steps = timeline.steps_after(cursor.version, rule.kinds)
    if not steps and cursor.fingerprint != rule.fingerprint and cursor.version == timeline.version:
        steps = [timeline.still(version, rule.kinds)]
    return version, steps


def _before(step: Step, time: datetime) -> Step:
    """The version that a step leads away from."""
    undone = {**step.offers, **{change.key: change.before for change in step.changes}}
    return replace(step, time=time, offers={key: offer for key, offer in undone.items() if offer})
