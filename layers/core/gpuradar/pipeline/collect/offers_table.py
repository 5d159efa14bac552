"""Keeps the table's copy of the accelerator offers current, by writing only what changed."""

from __future__ import annotations

from contextlib import suppress
from datetime import timedelta

from gpuradar.alerts.steps import Snapshot, changes_between, snapshot
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import read_file
from gpuradar.clock import Deadline
from gpuradar.state.offers import copied_version, copy_version, read_offers
from gpuradar.state.versions import Logged, read_log
from gpuradar.store.blobs import BlobReader
from gpuradar.store.table import Table


def copy_offers(blobs: BlobReader, table: Table, provider: str, keep: timedelta, deadline: Deadline) -> None:
    """Apply each new version in turn. One that was cut short is applied again, so that it leaves no stale row.

    One whose file is lost is passed over, and the next is compared with the table's own rows.
    """
    in_step = True
    for logged in read_log(table, provider, copied_version(table, provider)):
        changes = []
        if not in_step or logged.files.get("gpu") != logged.before.get("gpu"):
            try:
                after = snapshot(read_file(blobs, logged.files.get("gpu")))
            except CatalogError:
                in_step = False
                continue
            changes = changes_between(_before(blobs, table, provider, logged, in_step), after, logged.quiet)
        copy_version(table, provider, logged.version, changes, keep)
        in_step = True
        if deadline.passed():
            break


def _before(blobs: BlobReader, table: Table, provider: str, logged: Logged, in_step: bool) -> Snapshot:
    if in_step and "gpu" in logged.before:
        with suppress(CatalogError):
            return snapshot(read_file(blobs, logged.before["gpu"]))
    return snapshot(read_offers(table, provider))
