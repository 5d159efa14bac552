"""Keeps count of failures, and decides when they are worth a message. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from gpuradar.alerts.alert import Kind
from gpuradar.offers.collection import EVERYWHERE, Failure
from gpuradar.offers.regions import in_scope
from gpuradar.pipeline.collect.gate import Verdict
from gpuradar.state.heads import Head, Health
from gpuradar.wording import first_few

FAILURES_TO_ALERT = 3
REGIONS_NAMED = 8


def record(
    head: Head,
    verdict: Verdict,
    skipped: Collection[str],
    scope: Sequence[str] | None,
    now: datetime,
    *,
    for_news: bool = False,
) -> None:
    """Bring the head's health, and its regions', up to date with one collection. One for news moves no schedule."""
    pace = head.scheduled or head.last_check
    counts = Counter(offer.region for offer in verdict.offers)
    failures = dict(verdict.failures)
    if everywhere := failures.pop(EVERYWHERE, None):
        unread = (name for name in head.regions if in_scope(name, scope) and name not in verdict.accepted)
        failures = dict.fromkeys(unread, _before_its_turn(everywhere)) | failures
    listed = verdict.accepted | failures.keys() | counts.keys() | set(skipped)
    head.regions = {name: head.regions.get(name) or Health() for name in sorted(listed)}
    for name, health in head.regions.items():
        health.offers = counts[name]
        if name in verdict.accepted or name in failures:
            _mark(
                health, failures.get(name), now, (health.scheduled or health.last_check or pace) if for_news else None
            )

    head.offers = len(verdict.offers)
    has_good_offers = any(counts[name] for name in (*verdict.accepted, *skipped))
    worst = max(verdict.failures.values(), key=lambda failure: failure.tried, default=None)
    _mark(head, None if has_good_offers and not everywhere else worst, now, pace if for_news else None)
    head.unreachable = bool(head.failures) and all(failure.unreachable for failure in verdict.failures.values())


def record_failure(head: Head, failure: Failure, now: datetime) -> None:
    _mark(head, failure, now)
    head.unreachable = failure.unreachable
    for health in head.regions.values():
        _mark(health, _before_its_turn(failure), now)


def _before_its_turn(failure: Failure) -> Failure:
    """The whole provider's failure, as a region's. It must not make the stalest region look as fresh as the rest."""
    return replace(failure, tried=False)


def _mark(health: Health, failure: Failure | None, now: datetime, scheduled: datetime | None = None) -> None:
    health.last_check, health.scheduled = now, scheduled
    if failure is None or failure.tried:
        health.last_tried = now
    if failure is None:
        health.last_success, health.failures, health.error = now, 0, None
    else:
        health.failures, health.error = health.failures + 1, failure.reason


def messages(head: Head) -> list[tuple[Kind, str]]:
    """Health alerts for what has begun or stopped failing. They are noted in the head, so each comes once."""
    alerted = set(head.alerted)
    failing = {name for name, health in head.regions.items() if health.failures >= FAILURES_TO_ALERT}
    kept = "The last good offers stay in the catalog."
    if head.failures >= FAILURES_TO_ALERT:
        head.alerted = [EVERYWHERE]
        return (
            [] if EVERYWHERE in alerted else [("failing", f"{head.failures} failures in a row: {head.error}. {kept}")]
        )

    head.alerted = sorted(failing)
    still = f" Still failing: {name_regions(failing)}." if failing else ""
    if EVERYWHERE in alerted:
        return [("recovered", f"Collection works again.{still}")]
    said: list[tuple[Kind, str]] = []
    if recovered := (alerted - failing) & head.regions.keys():
        said.append(("recovered", f"Collection works again in {name_regions(recovered)}.{still}"))
    if new := failing - alerted:
        error = head.regions[min(new)].error
        said.append(("failing", f"{FAILURES_TO_ALERT} failures in a row in {name_regions(new)}: {error}. {kept}"))
    return said


def name_regions(regions: Collection[str]) -> str:
    return first_few(sorted(regions), REGIONS_NAMED)
