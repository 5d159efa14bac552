"""The names of a stack's secrets. They tell `plan`, which may read no secret, whose keys are set."""

from __future__ import annotations

from gpuradar.store.table import Delete, Put, Table

NOTIFY = "notify"  # the scope of the destinations' secrets; a provider's scope is its name


def read_names(table: Table, scope: str | None = None) -> list[str]:
    """The destinations' variables for the scope NOTIFY, and otherwise all the others."""
    return [item.key for item in table.query(_partition(scope))]


def add_name(table: Table, scope: str, name: str) -> None:
    table.commit(Put(_partition(scope), name, {"scope": scope}))


def remove_name(table: Table, scope: str, name: str) -> None:
    table.commit(Delete(_partition(scope), name))


def _partition(scope: str | None) -> str:
    return "keys#notify" if scope == NOTIFY else "keys"
