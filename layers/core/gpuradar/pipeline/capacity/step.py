"""One cloud's turn: from its claim, through the asking, to the alerts."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, timedelta
from importlib import import_module
from typing import NamedTuple

from gpuradar.alerts.capacity_entry import MOST_PLACES, CapacityEntry
from gpuradar.alerts.rules import rules_digest
from gpuradar.catalog import layout
from gpuradar.catalog.capacity import read_entries, write_entries
from gpuradar.catalog.source import Source
from gpuradar.clock import EARLIEST, Deadline
from gpuradar.errors import GpuradarError
from gpuradar.offers.collection import Collection
from gpuradar.pipeline.capacity import alerting, turns
from gpuradar.pipeline.collect.fetch import ask
from gpuradar.pipeline.needs import Connected
from gpuradar.providers.context import Context
from gpuradar.providers.http import Http
from gpuradar.providers.inquiry import Calls, Inquiry
from gpuradar.state.capacity import Asked, Asking, read_asking
from gpuradar.state.heads import Head, read_head
from gpuradar.store.claims import Claim
from gpuradar.store.errors import ConflictError
from gpuradar.store.table import Put
from gpuradar.terms.capacity import CLOUDS, Block, Finding, NoBlock, Quota
from gpuradar.terms.outlook import Outlook, outlooks

ASKING_SECONDS = 90  # the cloud's price alerts and the publish wait for it
STORING_SECONDS = 60
KEPT_FOR = timedelta(days=1)  # past its entry's next turn, an answer that could not be renewed
MOST_WARNINGS = 8


class Turn(NamedTuple):
    alerts: int = 0
    warnings: tuple[str, ...] = ()


def advance(deployment: Connected, provider: str, deadline: Deadline, *, only_due: bool = True) -> Turn:
    """Ask about the cloud's entries. No fault is an error, since no price depends on the answers."""
    config = deployment.config
    if not config.capacity or provider not in CLOUDS or config.is_switched_off(provider):
        return Turn()
    try:
        turn = _advance(deployment, provider, deadline, only_due)
    except ConflictError:  # another run is at it
        return Turn()
    except GpuradarError as error:
        turn = Turn(0, (f"left to a later run: {error}",))
    return Turn(turn.alerts, tuple(f"{provider}: capacity: {warning}" for warning in turn.warnings))


def _advance(deployment: Connected, provider: str, deadline: Deadline, only_due: bool) -> Turn:
    config, table, now = deployment.config, deployment.table, deployment.clock()
    state, entries = read_asking(table, provider), turns.entries_of(config, provider)
    is_forced = not only_due and entries and not state.is_claimed(now)
    if now < EARLIEST or not (is_forced or turns.has_work(config, provider, state, now)):
        return Turn()
    if (head := read_head(table, provider)).entry is None:
        return Turn()

    def save(*writes: Put) -> None:
        state.revision = table.commit(state.put(provider), *writes)

    due = entries if is_forced else turns.due_entries(config, provider, state, now)
    seconds = min(ASKING_SECONDS, deadline.remaining() * 3 / 4)
    state.claim = Claim.take(layout.new_version(now), now, seconds + STORING_SECONDS, local=deployment.local)
    state.unfinished += 1
    save()
    found, warnings = _ask(deployment, head, due, state, Calls(state.calls, deployment.clock, save), seconds)
    alerts = alerting.fire(deployment, head, found, state, save)

    state.entries = {entry.name: state.entries[entry.name] for entry in entries if entry.name in state.entries}
    for entry in due:
        rules = rules_digest(turns.rules_of(config, provider, entry))
        own = warnings if found[entry.name] else []
        state.entries[entry.name] = Asked(at=now, fingerprint=entry.fingerprint, rules=rules, warnings=own)
    state.claim, state.unfinished = None, 0
    save()
    return Turn(alerts, tuple(warnings))


def _ask(
    deployment: Connected, head: Head, due: list[CapacityEntry], state: Asking, calls: Calls, seconds: float
) -> tuple[dict[str, list[Outlook]], list[str]]:
    """Store the answers. Returns how each of the entries stands, and the warnings."""
    provider, offers = head.provider, turns.offers_of(deployment, head) if due else []
    matched = {entry.name: entry.questions(offers) for entry in due}
    inquiry = Inquiry([question for questions in matched.values() for question in questions[:MOST_PLACES]], calls)
    warnings = [
        f"{name} matches {len(questions):,} pairs of machine and region, and only {MOST_PLACES} are asked: narrow it"
        for name, questions in matched.items()
        if len(questions) > MOST_PLACES
    ]
    warnings += _inquire(deployment, provider, inquiry, state, seconds) if inquiry.questions else []

    stored, now = read_entries(Source(deployment.blobs, cached=False), provider), deployment.clock()
    kept = {
        entry.name: stored.get(entry.name, [])
        for entry in turns.entries_of(deployment.config, provider)
        if entry.name in state.entries and state.entries[entry.name].fingerprint == entry.fingerprint
    }
    found = {}
    for entry in due:
        found[entry.name] = [
            Outlook(question, _renewed(old, inquiry.found[question], now, entry.every + KEPT_FOR))
            for question, old in outlooks(matched[entry.name][:MOST_PLACES], kept.get(entry.name, []))
        ]
        kept[entry.name] = [finding for outlook in found[entry.name] for finding in outlook.findings]
    write_entries(deployment.blobs, provider, kept)
    return found, warnings[:MOST_WARNINGS]


def _inquire(deployment: Connected, provider: str, inquiry: Inquiry, state: Asking, seconds: float) -> list[str]:
    """Fill in the inquiry. Returns the warnings, with no secret in them."""
    lost: list[ConflictError] = []

    def read(context: Context) -> Collection:
        try:
            import_module(f"gpuradar.providers.{provider}.capacity").ask(context, inquiry)
        except ConflictError as error:
            lost.append(error)
        return Collection(warnings=inquiry.warnings())

    http, secrets = Http(Deadline(seconds), deployment.endpoint), deployment.secrets.read(provider)
    result = ask(deployment, provider, read, http, secrets, cache=state.cache)
    if lost:
        raise lost[0]
    return [*(f"not read: {failure.reason}" for failure in result.failures.values()), *result.warnings]


def _renewed(old: Iterable[Finding], new: list[Finding], now: datetime, kept_for: timedelta) -> list[Finding]:
    """One place's new findings, and for a while those old ones whose question got no answer."""
    answered = set(map(_topic, new))
    kept = (one for one in old if _topic(one) not in answered and abs(now - one.read_at) < kept_for)
    return [*new, *(one for one in kept if not (isinstance(one, Block) and one.start < now))]


def _topic(finding: Finding) -> object:
    return (
        Block
        if isinstance(finding, NoBlock)
        else (Quota, finding.spot)
        if isinstance(finding, Quota)
        else type(finding)
    )
