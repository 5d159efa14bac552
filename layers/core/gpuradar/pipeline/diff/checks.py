"""Looks for damaged rule state without waiting for a price to change."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from gpuradar.alerts.detectors import next_wake
from gpuradar.alerts.rules import Rule
from gpuradar.catalog import layout
from gpuradar.pipeline.damage import Finding, of_file
from gpuradar.pipeline.diff.cursors import FAMILIES, rules_of
from gpuradar.pipeline.diff.rebuild import is_usable, rebuilt
from gpuradar.pipeline.needs import Stores
from gpuradar.state.cursors import Cursor, Cursors, cursor_key
from gpuradar.state.diffs import read_diffed
from gpuradar.state.heads import read_heads
from gpuradar.store import documents
from gpuradar.store.errors import ConflictError

THREADS = 8


def state_folder(provider: str) -> str:
    return f"state/alerts/{provider}"


def rebuilt_text(rule: Rule) -> str:
    return f"The peaks and cooldowns of the rule {rule.name} were rebuilt from the catalog."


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


def require_unmoved(cursors: Cursors, rule: Rule, cursor: Cursor) -> None:
    """Raise ConflictError if another run has advanced the rule, which deletes its old state."""
    stored = cursors.read(cursor_key(rule))
    if stored is None or stored.revision != cursor.revision:
        raise ConflictError(f"the rule {rule.name} was advanced by another run")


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
