"""Reads a provider's terms and interruption rates, once its prices are committed. No failure here is an error."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import closing, suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.manifest import side_files
from gpuradar.catalog.side import format
from gpuradar.catalog.side.writer import write_side
from gpuradar.catalog.source import Source
from gpuradar.clock import Deadline, stamp
from gpuradar.errors import GpuradarError
from gpuradar.offers.collection import EVERYWHERE
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.collect import side_gate
from gpuradar.pipeline.collect.carryover import Carryover
from gpuradar.pipeline.collect.fetch import context_of, without_secrets
from gpuradar.pipeline.collect.health import name_regions
from gpuradar.pipeline.needs import Connected
from gpuradar.providers.context import failure_of
from gpuradar.providers.http import Http
from gpuradar.providers.registry import PROVIDERS
from gpuradar.providers.side import SideReading
from gpuradar.state.heads import Head, SideHealth, read_head

log = logging.getLogger(__name__)

EVERY, LONGEST_RETRY = timedelta(weeks=1), timedelta(days=1)
# The most for each kind, since the collection's alerts wait meanwhile. The quick one comes first.
SECONDS = {layout.INTERRUPTIONS: 60, layout.TERMS: 240}
STORING_SECONDS = 15
MOST_WARNINGS = 3  # for each kind
TITLES = {layout.TERMS: "Terms", layout.INTERRUPTIONS: "Interruption rates"}


class SideTurn:
    """The side readings that fall to one collection."""

    def __init__(
        self,
        deployment: Connected,
        provider: str,
        offers: Sequence[Offer],
        carryover: Carryover,
        scratch: dict[str, Any],
    ) -> None:
        self._deployment, self._provider, self._carryover = deployment, PROVIDERS[provider], carryover
        self._offers = [offer for offer in offers if offer.has_accelerator]
        self._scratch = scratch  # what the collector left for its side readings
        self._kinds: list[str] = []

    def claim(self, head: Head, deadline: Deadline, *, only_due: bool) -> None:
        """Note those that are due as failed, for the commit of the prices. One that kills the process so backs off."""
        if not self._offers or deadline.remaining() < 2 * STORING_SECONDS:
            return
        for kind in filter(self._provider.side, SECONDS):
            health, now, asked = head.side.get(kind, SideHealth()), self._deployment.clock(), self._asked()
            if health.asked != asked or (health.failures and not only_due) or self._is_due(kind, health, now):
                head.side[kind] = SideHealth(
                    last_check=now, failures=health.failures + 1, error="the reading did not finish", asked=asked
                )
                self._kinds.append(kind)

    def take(self, deadline: Deadline) -> Head | None:
        """Read and commit those that were claimed. Returns the head as it then is, or None if that is unchanged."""
        committed, table = None, self._deployment.table
        for kind in self._kinds:
            try:
                head = read_head(table, self._provider.name)
                self._collect(head, kind, Deadline(min(SECONDS[kind], deadline.remaining() - STORING_SECONDS)))
                table.commit(head.put())
                committed = head
            except GpuradarError as error:
                log.warning("%s: its %s are left to a later collection: %s", self._provider.name, kind, error)
        return committed

    def _asked(self) -> str:
        """Changes with the regions and the credentials, so that a new one does not wait a week."""
        names = {offer.region for offer in self._offers} | set(self._deployment.secrets.read(self._provider.name))
        return hashlib.sha256(" ".join(sorted(names)).encode()).hexdigest()[:12]

    def _is_due(self, kind: str, health: SideHealth, now: datetime) -> bool:
        is_monthly = kind == layout.TERMS and self._provider.monthly_terms
        if is_monthly and health.last_check and stamp(health.last_check)[:7] != stamp(now)[:7]:
            return True
        return health.is_due(LONGEST_RETRY if health.failures else EVERY, now)

    def _collect(self, head: Head, kind: str, deadline: Deadline) -> None:
        name, health = head.provider, head.side.setdefault(kind, SideHealth())
        secrets, read = self._deployment.secrets.read(name), self._provider.side(kind)
        safe: Callable[[str], str] = partial(without_secrets, secrets)
        carried = {"previous": self._offers, "memos": self._carryover.memos, "cache": self._carryover.cache}
        try:
            with closing(Http(deadline, self._deployment.endpoint)) as http:
                context = context_of(self._deployment, name, http, secrets, scratch=self._scratch, **carried)
                reading = read(context) if read else None
            error, warnings = self._store(head, kind, reading) if reading else (None, [])
        except Exception as fault:
            error, warnings = str(fault) if isinstance(fault, GpuradarError) else failure_of(fault).reason, []
            if file := side_files(head.entry).get(kind):
                error = _with_age(error, [file["as_of"], *(file.get("carried") or {}).values()])
        health.error, health.failures = safe(error) if error else None, health.failures if error else 0
        health.warnings = [safe(warning) for warning in dict.fromkeys(warnings)][:MOST_WARNINGS]

    def _store(self, head: Head, kind: str, reading: SideReading[Any]) -> tuple[str | None, list[str]]:
        """Put the rows in the head's entry. Returns what failed, and the warnings."""
        assert head.entry
        blobs, now, last = self._deployment.blobs, self._deployment.clock(), {}
        if file := side_files(head.entry).get(kind):
            with suppress(CatalogError):  # a lost file is replaced
                rows = format.read(Source(blobs, cached=False), kind, file)
                last = {row: min(now, datetime.fromisoformat(format.date_of(file, row))) for row in rows}
        verdict = side_gate.judge(reading, last, self._offers, now)
        carried = {" ".join(format.part_of(row)): stamp(last[row]) for row in verdict.kept}
        if verdict.rows or not (verdict.failures or verdict.bad_rows):
            rows, as_of = verdict.rows + verdict.kept, min(now, reading.as_of or now)
            head.entry = write_side(blobs, head.provider, head.entry, kind, rows, now, as_of=as_of, carried=carried)
        bad = [f"left out {count:,} with {reason}" for reason, count in verdict.bad_rows.most_common(1)]
        error = _with_age(_in_one_line(verdict.failures), carried.values()) if verdict.failures else None
        return error, bad + reading.warnings


def warnings_of(head: Head) -> list[str]:
    """What went wrong in the last side readings: one line for each kind that failed, and a few more."""
    lines = []
    for kind, health in head.side.items():
        title = TITLES.get(kind, kind)
        if health.error:
            lines.append(f"{title} were not all read: {health.error}")
        lines += (f"{title}: {warning}" for warning in health.warnings)
    return lines


def _with_age(error: str, dates: Collection[str]) -> str:
    return f"{error.rstrip('.')}. The last good ones stay, the oldest from {min(dates)[:10]}." if dates else error


def _in_one_line(failures: dict[tuple[str, str], str]) -> str:
    """The first reason of each way to buy. Ways with the same reason are named together."""
    first = {purchase: reason for (_, purchase), reason in reversed(failures.items())}
    reasons = dict.fromkeys(first[purchase] for _, purchase in failures)
    return "; ".join(_named([part for part in failures if first[part[1]] == why], why) for why in reasons)


def _named(parts: list[tuple[str, str]], reason: str) -> str:
    regions, purchases = ({part[place] for part in parts} for place in (0, 1))
    what = [] if EVERYWHERE in purchases or purchases == {"spot"} else [" and ".join(sorted(purchases))]
    where = [] if EVERYWHERE in regions else [name_regions(regions)]
    return ": ".join(filter(None, (" in ".join(what + where), reason)))
