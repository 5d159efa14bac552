"""A market rule's state in the store: reading it, writing it, and what to do when it is damaged."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from gpuradar.alerts.detectors.best_price import BestPrices
from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Step
from gpuradar.pipeline.damage import MISSING, Finding, of_file
from gpuradar.pipeline.diff.clouds import Clouds
from gpuradar.pipeline.diff.cursors import rebuilt_text, require_unmoved, state_folder
from gpuradar.pipeline.diff.market_past import rebuilt
from gpuradar.pipeline.needs import Stores
from gpuradar.state.cursors import MARKET, Cursor, cursor_key, market_cursors
from gpuradar.state.diffs import Compared, read_compared
from gpuradar.state.heads import read_heads
from gpuradar.store import documents
from gpuradar.store.blobs import BlobReader
from gpuradar.store.table import Put


def load(blobs: BlobReader, rule: Rule, cursor: Cursor) -> BestPrices | None:
    """None if it is missing or corrupt. An empty state is never stored."""
    if cursor.state is None:
        return BestPrices(rule)
    with suppress(ValueError):
        if state := documents.unpack(blobs.get(cursor.state)):
            return BestPrices(rule, state)
    return None


def store(deployment: Stores, prices: BestPrices, cursor: Cursor, writes: Iterable[Put] = ()) -> Cursor:
    """Commit the cursor with this state, and `writes`. Raises ConflictError if it has moved since it was read."""
    blobs, state, key = deployment.blobs, prices.dump(), cursor.state
    if state != prices.loaded:
        key = documents.save(blobs, state_folder(MARKET), state) if state else None
    moved = cursor.model_copy(update={"state": key, "wake": prices.wake})
    put = market_cursors(deployment.table).put(cursor_key(prices.rule), moved, cursor.revision, deployment.clock())
    deployment.table.commit(put, *writes)
    if cursor.state and cursor.state != key:
        blobs.delete(cursor.state)
    return moved


def damaged(deployment: Stores, rule: Rule, cursor: Cursor) -> Finding:
    """The finding for a state that `load` refused. Raises ConflictError if another run has only replaced it."""
    data = deployment.blobs.get(key := str(cursor.state))
    require_unmoved(market_cursors(deployment.table), rule, cursor)
    return of_file(key, data, rebuilt_text(rule), partial(rebuild_at, deployment, rule, cursor))


def lost_cursor(deployment: Stores, rule: Rule, mark: Compared, older: Cursor | None = None) -> Finding:
    """The finding for a rule that has reached the mark, although the table has no cursor for it, or an older one."""
    versions = {provider: version for provider, version in mark.versions.items() if rule.covers(provider)}
    cursor = Cursor(
        version=max(mark.versions.values()), fingerprint=rule.fingerprint, versions=versions, time=mark.time
    )
    if older:
        cursor.state, cursor.since, cursor.revision = older.state, older.since, older.revision
    mend = partial(rebuild_at, deployment, rule, cursor)
    return Finding(f"the cursor of {rule.name}", MISSING, rebuilt_text(rule), mend)


def rebuild_at(deployment: Stores, rule: Rule, cursor: Cursor) -> None:
    """Store this cursor with a rebuilt state. Raises ConflictError if it has moved meanwhile."""
    prices, clouds = rebuilt(deployment, rule, cursor), Clouds(deployment, read_heads(deployment.table))
    cursor = cursor.model_copy(update={"view": rule.view})
    for provider, version in (cursor.versions or {}).items():
        # The catalog may lack them. A provider that has moved on is looked at by the next step.
        if clouds.versions(rule).get(provider) == version and (step := clouds.current(provider)):
            prices.look(provider, Step(deployment.clock(), [], step.offers))
    mark = read_compared(deployment.table)
    is_sooner = prices.wake and not (mark.wake and mark.wake <= prices.wake)
    store(deployment, prices, cursor, [mark.model_copy(update={"wake": prices.wake}).put()] if is_sooner else [])
