"""One collection of one provider, from its lease to its commit."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from gpuradar.alerts.alert import Alert
from gpuradar.catalog import layout
from gpuradar.catalog.privacy import is_private
from gpuradar.catalog.writer import write_offers
from gpuradar.clock import Deadline, stamp
from gpuradar.deployment.secrets import redact
from gpuradar.offers.accelerators import model
from gpuradar.offers.collection import Failure
from gpuradar.pipeline.collect import gate, health
from gpuradar.pipeline.collect.carryover import Carryover, load_carryover
from gpuradar.pipeline.collect.fetch import fetch
from gpuradar.pipeline.collect.last_offers import COLLECTED_ANEW, LastOffers
from gpuradar.pipeline.collect.offers_table import copy_offers
from gpuradar.pipeline.collect.quiet import glitches, quiet_offers, quiet_regions
from gpuradar.pipeline.collect.side import SideTurn, warnings_of
from gpuradar.pipeline.damage import set_aside
from gpuradar.pipeline.due import is_due
from gpuradar.pipeline.lost_heads import require_heads
from gpuradar.pipeline.needs import Connected
from gpuradar.state.heads import Head, read_head
from gpuradar.state.leases import lease
from gpuradar.state.looks import read_looks
from gpuradar.state.versions import Logged, log_put
from gpuradar.store import documents
from gpuradar.store.claims import Claim
from gpuradar.store.errors import ConflictError
from gpuradar.store.table import Write

log = logging.getLogger(__name__)

RUNS_REMEMBERED = 10
MOST_NOTES = 50
STORING_SECONDS = 60  # of the deadline, at most, are kept back for storing what was read


@dataclass(frozen=True)
class Outcome:
    provider: str
    status: Literal["ok", "partial", "failed", "busy"]
    offers: int = 0
    version: str | None = None
    changed: bool = False
    error: str | None = None
    unreachable: bool = False
    warnings: list[str] = field(default_factory=list)


def collect(
    deployment: Connected,
    provider: str,
    run: str,
    deadline: Deadline,
    *,
    only_due: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Outcome:
    """How the collection went: a provider's failure is no error. `only_due` reads what is due or has news."""
    with _lease(deployment, provider, run, deadline.remaining() + STORING_SECONDS) as held:
        if not held:
            return Outcome(provider, "busy")
        head = read_head(deployment.table, provider)
        side = None
        if run not in head.runs:
            try:
                side = _collect(deployment, head, run, deadline, only_due, progress)
            except ConflictError:  # our lease ran out, or this very event is being handled twice
                return Outcome(provider, "busy")
        copy_offers(deployment.blobs, deployment.table, provider, deployment.config.retention.history, deadline)
        head = (side.take(deadline) if side else None) or head
        return _outcome(head, changed=head.made_by == run)


def record_crash(deployment: Connected, provider: str, run: str, error: str) -> None:
    """Count a collection that died, such as by a timeout, as the failure that it could not record itself."""
    # Under the lease: changing the head while another run collects would cost that run all that it has read.
    with _lease(deployment, provider, run, STORING_SECONDS) as held, suppress(ConflictError):
        head = read_head(deployment.table, provider)
        if held and run not in head.runs:
            now = deployment.clock()
            health.record_failure(head, Failure(redact(f"the collection did not finish ({error})", ())), now)
            _commit(deployment, head, run, [], [], now)


def _lease(deployment: Connected, provider: str, run: str, seconds: float) -> AbstractContextManager[bool]:
    now = deployment.clock()
    return lease(deployment.table, provider, Claim.take(run, now, seconds, local=deployment.local), now)


def _collect(
    deployment: Connected,
    head: Head,
    run: str,
    deadline: Deadline,
    only_due: bool,
    progress: Callable[[int, int], None],
) -> SideTurn:
    """Collect and commit the prices, and return what is left to read besides."""
    blobs, name = deployment.blobs, head.provider
    if head.entry is None:
        require_heads(deployment, name)
    good, last_key = LastOffers.read(deployment, name, head.entry), head.memory
    carryover, fault = load_carryover(blobs, head)
    as_loaded = carryover.model_dump(mode="json")
    if good.lost:  # so that every region is read in full
        carryover, only_due = Carryover(cache=carryover.cache), False
    settings = deployment.config.provider(name)
    scope = settings.regions

    started = deployment.clock()
    news = read_looks(deployment.table).awaited(head) if only_due else None
    for_news = bool(news) and not is_due(deployment, head, started)
    fresh = frozenset(head.regions) if for_news else _fresh(deployment, head, started) if only_due else frozenset()
    scratch: dict[str, Any] = {}
    collection = fetch(
        deployment,
        name,
        Deadline(deadline.remaining() - min(STORING_SECONDS, deadline.remaining() / 4)),
        previous=carryover.doubts.as_reported(good.offers),
        memos=carryover.memos,
        cache=carryover.cache,
        scratch=scratch,
        last_tried={
            region: str(h.last_tried) for region, h in head.regions.items() if h.last_tried and h.last_tried <= started
        },
        fresh=fresh - set(news.regions if news else ()),
        progress=progress,
    )
    verdict = gate.judge(good.offers, carryover.doubts, collection, run, scope, settings.trusted_prices or ())
    _log(name, verdict)
    if good.lost:
        if not any(offer.region in verdict.accepted for offer in verdict.offers):
            raise next(iter(good.lost.values()))  # nothing to replace it with yet, and it may still be restored
        good.restore(deployment, verdict.offers, COLLECTED_ANEW)
        good.give_up(deployment)

    last, previous, now = good.entry, good.offers, deployment.clock()
    writes: list[Write] = []
    if fault:
        set_aside(blobs, fault)
        head.memory = None
        writes.append(fault.noted(now).put())
    if last or verdict.offers:
        private = is_private(name)
        entry = head.entry = write_offers(blobs, name, verdict.offers, now, last, previous, private=private)
        if entry is not last:
            head.made_by = run
            if not private and (carried := _carried(head, verdict)):
                entry["carried"] = carried
            quiet = quiet_regions(head, verdict, previous, scope) + quiet_offers(verdict, previous)
            if good.lost and any(kind in good.lost for rule in deployment.rules() for kind in rule.kinds):
                quiet += sorted(verdict.accepted)
            writes.append(
                log_put(
                    name,
                    Logged(
                        entry["version"],
                        entry["files"],
                        last["files"] if last else {},
                        quiet,
                        glitches(verdict, previous),
                    ),
                    now,
                )
            )

    health.record(head, verdict, collection.skipped, scope, started, for_news=for_news)
    if not head.failures:
        head.scope = scope
    head.bad_rows, head.conflicts = verdict.bad_rows.total(), verdict.conflicts
    head.warnings = verdict.warnings[:MOST_NOTES]
    gpus = {offer.gpu_name for offer in verdict.offers if offer.gpu_name}
    head.unknown_gpus = sorted(gpu for gpu in gpus if not model(gpu))[:MOST_NOTES]

    carryover.learn(verdict, head.regions)
    if (to_save := carryover.model_dump(mode="json")) != as_loaded:
        head.memory = documents.save(blobs, f"state/collect/{name}", to_save)
    side = SideTurn(deployment, name, verdict.offers, carryover, scratch)
    if not (news or head.failures):  # alerts would wait for them
        side.claim(head, deadline, only_due=only_due)
    _commit(deployment, head, run, writes, verdict.notices, now)
    if last_key and head.memory != last_key:
        blobs.delete(last_key)
    return side


def _commit(
    deployment: Connected, head: Head, run: str, writes: list[Write], notices: list[str], now: datetime
) -> None:
    """Write the head, `writes` and any health alert in one transaction, so that each alert is queued once."""
    audience, alert_id = deployment.config.health, None
    for kind, text in health.messages(head) + ([("notice", " ".join(notices))] if notices else []):
        alert_id = layout.new_version(now, alert_id)
        alert = Alert(
            id=alert_id,
            kind=kind,
            rule="",
            provider=head.provider,
            seen_at=now,
            text=text,
            mention=audience.mention,
            channel=audience.channel,
        )
        writes += deployment.outbox.prepare(alert, audience.to, now)
    head.runs = [*head.runs, run][-RUNS_REMEMBERED:]
    deployment.table.commit(head.put(), *writes)


def _fresh(deployment: Connected, head: Head, now: datetime) -> frozenset[str]:
    # Half the interval, so that a region which once had to be retried falls back into step with the rest.
    recently = now - deployment.config.every(head.provider) / 2
    return frozenset(
        name
        for name, h in head.regions.items()
        if not h.failures and h.last_success and recently < (h.scheduled or h.last_success) <= now
    )


def _carried(head: Head, verdict: gate.Verdict) -> dict[str, str]:
    """When each region that was kept from an earlier collection was last read. The status forgets that."""
    kept = {offer.region for offer in verdict.offers} - verdict.accepted
    return {name: stamp(h.last_success) for name, h in head.regions.items() if name in kept and h.last_success}


def _log(name: str, verdict: gate.Verdict) -> None:
    for reason, count in verdict.bad_rows.most_common(5):
        log.info("%s: left out %d rows: %s", name, count, reason)
    if verdict.conflicts:
        log.info("%s: %d rows had another row's identity", name, verdict.conflicts)


def _outcome(head: Head, *, changed: bool) -> Outcome:
    failed = head.failed_regions()
    status: Literal["ok", "partial", "failed"] = "failed" if head.failures else "partial" if failed else "ok"
    error = head.error
    if status == "partial":
        first = max(failed.values(), key=lambda region: region.last_tried == region.last_check)
        error = f"{health.name_regions(failed)}: {first.error}"
    unknown = [f"unknown accelerators: {', '.join(head.unknown_gpus)}"] if head.unknown_gpus else []
    warnings = [*unknown, *head.warnings, *warnings_of(head)]
    return Outcome(head.provider, status, head.offers, head.version, changed, error, head.unreachable, warnings)
