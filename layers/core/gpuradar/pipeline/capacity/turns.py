"""Which entries a cloud has, what they ask, and when their turn has come."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timedelta

from gpuradar.alerts.capacity_entry import CapacityEntry
from gpuradar.alerts.rules import Rule, rules_digest
from gpuradar.catalog.files import read_file
from gpuradar.config.capacity import obstacle
from gpuradar.config.model import Config
from gpuradar.offers.offer import Offer
from gpuradar.offers.regions import in_scope
from gpuradar.pipeline.needs import Stores
from gpuradar.state.capacity import Asking, read_all
from gpuradar.state.heads import EPOCH, Head
from gpuradar.terms.capacity import CLOUDS

EAGER_TRIES = 2  # of a run that dies, after which the ticks leave it for an hour
REST = timedelta(hours=1)


def due(deployment: Stores, heads: Mapping[str, Head]) -> set[str]:
    """The clouds for which `advance` has something to do now. Without entries, nothing is read."""
    config, now = deployment.config, deployment.clock()
    if not config.capacity:
        return set()
    states, keys = read_all(deployment.table), deployment.key_names()
    askable = (name for name in CLOUDS if name in heads and heads[name].entry and not obstacle(config, name, keys))
    return {name for name in askable if has_work(config, name, states.get(name) or Asking(), now)}


def has_work(config: Config, provider: str, state: Asking, now: datetime) -> bool:
    """Whether an entry's turn has come, or one has been removed."""
    is_resting = state.claim and state.unfinished >= EAGER_TRIES and abs(now - state.claim.until) < REST
    if state.is_claimed(now) or is_resting:
        return False
    names = {entry.name for entry in entries_of(config, provider)}
    return bool(due_entries(config, provider, state, now) or state.entries.keys() - names)


def due_entries(config: Config, provider: str, state: Asking, now: datetime) -> list[CapacityEntry]:
    """Turns fall on multiples of `every`, as a stack's collections do, so that they share executions."""

    def is_due(entry: CapacityEntry) -> bool:
        asked, rules = state.entries.get(entry.name), rules_digest(rules_of(config, provider, entry))
        if asked is None or (asked.fingerprint, asked.rules) != (entry.fingerprint, rules):
            return True
        return (now - EPOCH) // entry.every != (asked.at - EPOCH) // entry.every

    return list(filter(is_due, entries_of(config, provider)))


def entries_of(config: Config, provider: str) -> list[CapacityEntry]:
    return [entry for entry in config.capacity if entry.covers(provider)]


def rules_of(config: Config, provider: str, entry: CapacityEntry) -> list[Rule]:
    return [rule for rule in config.rules if rule.follows(entry.name) and rule.covers(provider)]


def offers_of(deployment: Stores, head: Head) -> list[Offer]:
    """The stored accelerator offers of the regions that are collected."""
    scope = deployment.config.provider(head.provider).regions
    offers = read_file(deployment.blobs, head.entry["files"].get("gpu") if head.entry else None)
    return [offer for offer in offers if in_scope(offer.region, scope)]
