"""Keeps the table's copy of the accelerator offers current, by writing only what changed."""

from __future__ import annotations

from datetime import timedelta

from gpuradar.alerts.steps import changes_between, snapshot
from gpuradar.catalog.files import read_file
from gpuradar.clock import Deadline
from gpuradar.state.offers import copied_version, copy_version
from gpuradar.state.versions import read_log
from gpuradar.store.blobs import BlobReader
from gpuradar.store.table import Table


def copy_offers(blobs: BlobReader, table: Table, provider: str, keep: timedelta, deadline: Deadline) -> None:
    """Apply each new version in turn. One that was cut short is applied again, so that it leaves no stale row."""
    for logged in read_log(table, provider, copied_version(table, provider)):
        changes = []
        if logged.files.get("gpu") != logged.before.get("gpu"):
            before, after = (snapshot(read_file(blobs, files.get("gpu"))) for files in (logged.before, logged.files))
            changes = changes_between(before, after, logged.quiet)
        copy_version(table, provider, logged.version, changes, keep)
        if deadline.passed():
            break
