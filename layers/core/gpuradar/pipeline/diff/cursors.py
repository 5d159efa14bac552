"""Which rules a diff step has, and which cursor belongs to each."""

from __future__ import annotations

from datetime import datetime

from gpuradar.alerts.rules import AVAILABILITY_KINDS, PRICE_KINDS, Rule
from gpuradar.state.cursors import Cursor, Cursors, cursor_key
from gpuradar.store.errors import ConflictError
from gpuradar.store.table import ABSENT, Write

FAMILIES = {"prices": PRICE_KINDS, "availability": AVAILABILITY_KINDS}  # the kinds of rule of each diff step


def rules_of(rules: list[Rule], provider: str, family: str) -> list[Rule]:
    return [rule for rule in rules if rule.when in FAMILIES[family] and rule.covers(provider)]


def state_folder(provider: str) -> str:
    return f"state/alerts/{provider}"


def rebuilt_text(rule: Rule) -> str:
    return f"The peaks and cooldowns of the rule {rule.name} were rebuilt from the catalog."


def require_unmoved(cursors: Cursors, rule: Rule, cursor: Cursor) -> None:
    """Raise ConflictError if another run has advanced the rule, which deletes its old state."""
    stored = cursors.read(cursor_key(rule))
    if stored is None or stored.revision != cursor.revision:
        raise ConflictError(f"the rule {rule.name} was advanced by another run")


def reconcile(stored: Cursors, rules: list[Rule], now: datetime) -> dict[str, Cursor]:
    """Give a renamed rule its old cursor, retire those of removed rules, and return the cursors as they then are.

    Raises ConflictError if another run moves one of them meanwhile.
    """
    cursors = stored.read_all()
    wanted = {cursor_key(rule): rule.fingerprint for rule in rules}
    for key, fingerprint in wanted.items():
        own = cursors.get(key)
        if own and own.fingerprint == fingerprint:
            continue
        twins = [
            other
            for other, cursor in cursors.items()
            if cursor.fingerprint == fingerprint != wanted.get(other) and not (own and cursor.retired)
        ]
        if old := min(twins, key=lambda other: cursors[other].retired, default=None):
            _exchange(stored, cursors, old, key, now)
    for key, cursor in cursors.items():
        if key not in wanted and not cursor.retired:
            # Kept for a while: one run with the wrong configuration must not cost a rule its peaks.
            cursor.retired = True
            cursor.revision = stored.table.commit(stored.put(key, cursor, cursor.revision, now))
    return cursors


def _exchange(stored: Cursors, cursors: dict[str, Cursor], old: str, new: str, now: datetime) -> None:
    """Move a cursor to a new key. A cursor that was there takes the old key, until its own turn comes."""
    moved, displaced = cursors.pop(old), cursors.get(new)
    vacate: Write = stored.delete(old, str(moved.revision))
    if displaced:
        vacate = stored.put(old, displaced, moved.revision, now)
    revision = stored.table.commit(vacate, stored.put(new, moved, displaced.revision if displaced else ABSENT, now))
    cursors[new] = moved.model_copy(update={"revision": revision})
    if displaced:
        cursors[old] = displaced.model_copy(update={"revision": revision})
