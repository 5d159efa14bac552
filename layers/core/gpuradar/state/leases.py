"""Leases, which allow one collection at a time for each provider."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from gpuradar.store.claims import Claim
from gpuradar.store.errors import ConflictError
from gpuradar.store.table import Delete, Put, Table, reading, revision_of

LEASES = "leases"


@contextmanager
def lease(table: Table, provider: str, claim: Claim, now: datetime) -> Iterator[bool]:
    """Whether the claim's run holds the provider for the block. Its retry takes over from the attempt that died."""
    item = table.get(LEASES, provider)
    other = Claim.model_validate(item.data) if item else None
    revision = None
    if other is None or other.holder == claim.holder or not other.holds(now):
        with suppress(ConflictError):
            revision = table.commit(Put(LEASES, provider, claim.model_dump(mode="json"), revision_of(item)))
    try:
        yield revision is not None
    finally:
        if revision:
            with suppress(ConflictError):
                table.commit(Delete(LEASES, provider, revision))


def leased(table: Table, now: datetime) -> set[str]:
    """The providers that are being collected."""
    with reading(LEASES):
        return {item.key for item in table.query(LEASES) if Claim.model_validate(item.data).holds(now)}
