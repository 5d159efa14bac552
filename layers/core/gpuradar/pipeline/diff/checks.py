"""Looks for damaged rule state without waiting for a price to change."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from gpuradar.alerts.detectors import next_wake
from gpuradar.alerts.rules import MARKET_KINDS, Rule
from gpuradar.catalog import layout
from gpuradar.pipeline.damage import Finding, of_file
from gpuradar.pipeline.diff import market_state
from gpuradar.pipeline.diff.cursors import FAMILIES, rebuilt_text, require_unmoved, rules_of, state_folder
from gpuradar.pipeline.diff.rebuild import is_usable, rebuilt
from gpuradar.pipeline.needs import Stores
from gpuradar.state.cursors import Cursor, Cursors, cursor_key, market_cursors
from gpuradar.state.diffs import read_diffed
from gpuradar.state.heads import read_heads
from gpuradar.store import documents
from gpuradar.store.errors import ConflictError

THREADS = 8


def rule_states(deployment: Stores) -> Iterator[Finding]:
    rules = deployment.rules()
    for provider in read_heads(deployment.table):
        for family in FAMILIES:
            if own := rules_of(rules, provider, family):
                cursors = Cursors(deployment.table, provider, family)
                known = cursors.read_all()
                stored = [(rule, cursor) for rule in own if (cursor := known.get(cursor_key(rule))) and cursor.state]
                with ThreadPoolExecutor(THREADS) as pool:
                    found = list(pool.map(partial(_check, deployment, cursors), stored))
                yield from filter(None, found)
    for rule in (rule for rule in rules if rule.when in MARKET_KINDS):
        cursor = market_cursors(deployment.table).read(cursor_key(rule))
        if cursor and market_state.load(deployment.blobs, rule, cursor) is None:
            with suppress(ConflictError):
                yield market_state.damaged(deployment, rule, cursor)


def rebuild_at(deployment: Stores, cursors: Cursors, rule: Rule, cursor: Cursor) -> None:
    """Store this cursor with a rebuilt state. Raises ConflictError if it has moved meanwhile."""
    blobs, table = deployment.blobs, deployment.table
    state = rebuilt(deployment, cursors.provider, rule, cursor)
    key = documents.save(blobs, state_folder(cursors.provider), state) if state else None
    mended = cursor.model_copy(update={"state": key, "wake": next_wake(state)})
    mark = read_diffed(table)[cursors.provider, cursors.family]
    writes = [cursors.put(cursor_key(rule), mended, cursor.revision, deployment.clock())]
    if mended.wake and not (mark.wake and mark.wake <= mended.wake):
        writes.append(mark.model_copy(update={"wake": mended.wake}).put(cursors.provider, cursors.family))
    table.commit(*writes)
    if cursor.state:
        blobs.delete(cursor.state)


def _check(deployment: Stores, cursors: Cursors, stored: tuple[Rule, Cursor]) -> Finding | None:
    rule, cursor = stored
    data = deployment.blobs.get(key := str(cursor.state))
    if is_usable(rule, documents.unpack(data), layout.time_of(cursor.version)):
        return None
    try:
        require_unmoved(cursors, rule, cursor)
    except ConflictError:
        return None
    mend = partial(rebuild_at, deployment, cursors, rule, cursor)
    return of_file(key, data, rebuilt_text(rule), mend, provider=cursors.provider)
