"""Finds the items that the table has lost, and rebuilds them from the catalog."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial

from gpuradar.alerts.rules import rules_digest
from gpuradar.alerts.steps import changes_between, snapshot
from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import read_file
from gpuradar.catalog.manifest import Entry
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.collect.carryover import start_anew
from gpuradar.pipeline.damage import CORRUPT, MISSING, Finding
from gpuradar.pipeline.diff import market
from gpuradar.pipeline.diff.checks import rebuild_at
from gpuradar.pipeline.diff.clouds import current_versions
from gpuradar.pipeline.diff.cursors import FAMILIES, rules_of
from gpuradar.pipeline.diff.market_state import lost_cursor
from gpuradar.pipeline.lost_heads import published_entries
from gpuradar.pipeline.needs import Stores
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state import inventory, marks
from gpuradar.state.cursors import MARKET, Cursor, Cursors, cursor_key, market_cursors
from gpuradar.state.diffs import Compared, Diffed, read_compared, read_diffed
from gpuradar.state.heads import Head, Health, read_head, read_heads
from gpuradar.state.offers import copied_version, copy_version, read_offers
from gpuradar.state.versions import read_log

REBUILT = "It was rebuilt from the catalog."


def unreadable(deployment: Stores) -> Iterator[Finding]:
    for item in inventory.unreadable(deployment.table, [*PROVIDERS, MARKET], FAMILIES):
        yield Finding(
            f"table/{item.name}".replace(":", "_"),
            CORRUPT,
            "That message is lost." if item.is_irreplaceable else "It was taken out of the table.",
            partial(deployment.table.commit, item.removal),
            json.dumps(item.data).encode(),
            lost=item.is_irreplaceable,
        )


def lost_heads(deployment: Stores) -> dict[str, Entry]:
    """The published entry of each provider whose head is gone, or is older, as after a restore from a backup."""
    published, heads = published_entries(deployment.blobs), read_heads(deployment.table)
    known = {name: head.version or "" for name, head in heads.items()}
    return {name: entry for name, entry in published.items() if known.get(name, "") < entry["version"]}


def lost(deployment: Stores) -> Iterator[Finding]:
    """Lost heads, and what is lost of the others' progress."""
    gone, outcome = lost_heads(deployment), "It was rebuilt from the catalog, with its rules' peaks and cooldowns."
    for name, entry in gone.items():
        yield Finding(
            f"the head of {name}", MISSING, outcome, partial(_rebuild_head, deployment, name, entry), provider=name
        )
    for name, head in read_heads(deployment.table).items():
        if head.entry and name not in gone:
            yield from _lost_progress(deployment, name, head.entry)
    yield from _lost_market(deployment, with_heads=bool(gone))


def _lost_market(deployment: Stores, *, with_heads: bool) -> Iterator[Finding]:
    """The market rules that have lost their cursor, or whose cursor is older than heads that were rebuilt."""
    table, rules = deployment.table, market.rules_of(deployment)
    mark, known = read_compared(table), market_cursors(table).read_all()
    if with_heads:
        versions = current_versions(deployment.config, read_heads(table), rules)
        mark = Compared(versions=versions, rules=rules_digest(rules))
    for rule in rules if mark.versions and mark.rules == rules_digest(rules) else ():
        cursor = known.get(cursor_key(rule))
        if cursor is None or (with_heads and not (cursor.versions or {}).items() <= mark.versions.items()):
            yield lost_cursor(deployment, rule, mark, cursor)


def _lost_progress(deployment: Stores, name: str, entry: Entry) -> Iterator[Finding]:
    table = deployment.table
    # Until a provider's first version is published, a step with no mark may just not have had its turn.
    log = read_log(table, name, None, 2)
    is_first = len(log) == 1 and not log[0].before and name not in marks.published(table)
    for family in FAMILIES:
        mark, rules = read_diffed(table)[name, family], rules_of(deployment.rules(), name, family)
        known = Cursors(table, name, family).read_all()
        lacks_cursor = mark.rules == rules_digest(rules) and any(cursor_key(rule) not in known for rule in rules)
        if lacks_cursor if mark.version else not (is_first or len(known) >= len(rules)):
            mend = partial(_rebuild_rules, deployment, name, family, mark.version or entry["version"], keep=True)
            yield Finding(f"the state of the rules on {name}'s {family}", MISSING, REBUILT, mend, provider=name)
    if copied_version(table, name) == entry["version"] or not log:
        with suppress(CatalogError):
            if snapshot(read_offers(table, name)).keys() != snapshot(_gpus(deployment, entry)).keys():
                mend = partial(_copy_offers, deployment, name, entry)
                yield Finding(f"the table's copy of {name}'s offers", "is incomplete", REBUILT, mend, provider=name)


def _rebuild_head(deployment: Stores, name: str, entry: Entry) -> None:
    """The head comes last, so that no run starts on the provider before its rules are ready."""
    for family in FAMILIES:
        _rebuild_rules(deployment, name, family, entry["version"], keep=False)
    counts = Counter[str]()
    for file in entry["files"].values():
        with suppress(CatalogError):
            counts.update(offer.region for offer in read_file(deployment.blobs, file))
    with suppress(CatalogError):
        _copy_offers(deployment, name, entry)
    then = datetime.fromisoformat(entry["collected_at"])
    head = Head(
        provider=name,
        entry=entry,
        offers=entry["rows"],
        last_success=then,
        regions={region: Health(last_success=then, offers=count) for region, count in counts.items()},
        scope=deployment.config.provider(name).regions,
        revision=read_head(deployment.table, name).revision,
    )
    last_read = {"last_success": _last_success(deployment, name) or then}
    head.memory = start_anew(deployment.blobs, head.model_copy(update=last_read))
    deployment.table.commit(head.put())


def _last_success(deployment: Stores, name: str) -> datetime | None:
    """As status.json has it, since a collection that changed nothing left no version."""
    with suppress(LookupError, TypeError, ValueError):
        status = json.loads(deployment.blobs.get(layout.STATUS) or b"")
        return datetime.fromisoformat(status["providers"][name]["last_success"])
    return None


def _rebuild_rules(deployment: Stores, name: str, family: str, version: str, *, keep: bool) -> None:
    """Bring the rules to this version, telling nothing. `keep` leaves alone those that have a cursor."""
    table, rules = deployment.table, rules_of(deployment.rules(), name, family)
    cursors = Cursors(table, name, family)
    for rule in rules:
        old = cursors.read(cursor_key(rule))
        if not (old and (keep or old.version == version)):
            kept = old.model_dump(include={"state", "since"}) | {"revision": old.revision} if old else {}
            rebuild_at(deployment, cursors, rule, Cursor(version=version, fingerprint=rule.fingerprint, **kept))
    reached = [cursor for rule in rules if (cursor := cursors.read(cursor_key(rule)))]
    mark = Diffed(
        version=min((cursor.version for cursor in reached), default=version),
        rules=rules_digest(rules)
        if all(c.fingerprint == r.fingerprint for c, r in zip(reached, rules, strict=True))
        else "",
        wake=min((cursor.wake for cursor in reached if cursor.wake), default=None),
        revision=read_diffed(table)[name, family].revision,
    )
    table.commit(mark.put(name, family))


def _copy_offers(deployment: Stores, name: str, entry: Entry) -> None:
    before, after = snapshot(read_offers(deployment.table, name)), snapshot(_gpus(deployment, entry))
    changes = changes_between(before, after, quiet={*before, *after})
    copy_version(deployment.table, name, entry["version"], changes, deployment.config.retention.history)


def _gpus(deployment: Stores, entry: Entry) -> list[Offer]:
    return read_file(deployment.blobs, entry["files"].get("gpu"))
