"""One publish: the manifest and the status, and then what is made from them."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from gpuradar.catalog import layout, writer
from gpuradar.catalog.errors import CatalogError, NewerFormatError
from gpuradar.catalog.exports import published
from gpuradar.catalog.manifest import Entry, Manifest, side_files
from gpuradar.catalog.privacy import is_private
from gpuradar.clock import Deadline, is_future, stamp
from gpuradar.config import stored
from gpuradar.config.loader import STORED
from gpuradar.config.model import Config
from gpuradar.errors import GpuradarError, InputError
from gpuradar.pipeline import damage, lost_heads
from gpuradar.pipeline.needs import Stores
from gpuradar.pipeline.publish import backfill, checks, series
from gpuradar.pipeline.publish.causes import cause_of
from gpuradar.pipeline.publish.pruning import EVERY, prune
from gpuradar.pipeline.publish.uptime import uptime_of
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state import damage as record
from gpuradar.state import marks
from gpuradar.state.heads import Head, Health, read_heads
from gpuradar.store.errors import ConflictError

log = logging.getLogger(__name__)

# Writes the web page, which is a layer above this one. False if it has left work for the next tick.
PageWriter = Callable[[Stores], bool]


def publish(
    deployment: Stores,
    page: PageWriter | None = None,
    *,
    deadline: Deadline | None = None,
    warn: Callable[[str], object] = log.warning,
    scheduled: bool = False,
) -> str | None:
    """The latest version, new or not, or None while no provider has offers.

    A series that is far behind catches up until `deadline`, and goes on at the next tick.
    Damage is looked for first or, in a `scheduled` tick, only once a day and when something cannot be read.
    """
    if not scheduled or marks.take_turn_to_check(deployment.table, deployment.clock(), EVERY):
        _mend(deployment)
    try:
        return _publish(deployment, page, deadline, warn)
    except GpuradarError as error:
        if not (isinstance(error, CatalogError) or isinstance(error.__cause__, CatalogError)):
            raise
    _mend(deployment)
    return _publish(deployment, page, deadline, warn)


def tidy(deployment: Stores, deadline: Deadline) -> int:
    """Prune, and return the number of versions deleted. If damage stops that, it is mended for the next day's turn."""
    backfill.trim(deployment)
    try:
        return prune(deployment, deadline)
    except CatalogError:
        if not _mend(deployment):
            raise
        return 0


def _mend(deployment: Stores) -> bool:
    """Whether anything was damaged."""
    mended = damage.mend(deployment, checks.findings(deployment))
    if not deployment.local:
        with suppress(ConflictError, InputError):  # with no copy, a broken configuration is an error elsewhere
            if stored.keep_copy(deployment.blobs):
                record.forget(deployment.table, STORED)
            else:
                damage.mend(deployment, checks.configuration(deployment.blobs))
    return bool(mended)


def _publish(
    deployment: Stores, page: PageWriter | None, deadline: Deadline | None, warn: Callable[[str], object]
) -> str | None:
    blobs, table, config = deployment.blobs, deployment.table, deployment.config
    now = deployment.clock()
    uptime, keep = uptime_of(deployment, now), deployment.config.retention.exports
    lost: set[str] = set()

    def stays(name: str) -> bool:
        """Whether a provider with no entry is one that the table has lost."""
        if not config.is_switched_off(name) and lost_heads.has_run(blobs, name):
            lost.add(name)
        return name in lost

    manifest = writer.publish(blobs, lambda: _entries(config, read_heads(table)), deployment.clock(), stays)
    if lost:
        raise lost_heads.error_for(deployment, lost)
    writer.update(blobs, layout.STATUS, lambda _: _status(deployment.config, read_heads(table), deployment.clock()))
    if manifest is None:
        return None
    # After the catalog, which a fault here must not hold back, and before the mark, so that the next tick tries again.
    faults: list[GpuradarError] = []
    export = partial(published.export, blobs, manifest, uptime.believed(now), keep, uptime.passed(keep, now))
    finished = [
        _attempt("gpuhunt export", export, manifest, faults),
        _extend_series(deployment, deadline, warn),
        page is None or _attempt("web page", partial(page, deployment), manifest, faults),
    ]
    # An empty mark is behind even if only the status has changed.
    marks.mark_published(table, _versions(manifest["providers"]) if all(finished) else {})
    if faults:
        raise GpuradarError("; ".join(map(str, faults))) from faults[0].__cause__
    return manifest["version"]


def is_behind(deployment: Stores, heads: Mapping[str, Head]) -> bool:
    return _versions(_entries(deployment.config, heads)) != marks.published(deployment.table)


def _entries(config: Config, heads: Mapping[str, Head]) -> dict[str, Entry]:
    return {name: head.entry for name, head in heads.items() if head.entry and not config.is_switched_off(name)}


def _extend_series(deployment: Stores, deadline: Deadline | None, warn: Callable[[str], object]) -> bool:
    """Whether the next tick has nothing to finish. A fault is only a warning, since readers do without the series."""
    try:
        return series.extend(deployment.blobs, deployment.clock(), deadline)
    except Exception as error:
        warn(f"the series is left to the next publish, so history may be slow: {_cause(error)}")
        return True


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, GpuradarError) else f"unexpected {type(error).__name__}: {error}"


def _attempt(what: str, step: Callable[[], bool | None], manifest: Manifest, faults: list[GpuradarError]) -> bool:
    """Whether the step finished. Its fault is kept for later, so that it does not stop the other step."""
    try:
        return step() is not False
    except Exception as error:
        fault = f"version {manifest['version']} is published, but its {what} is left to the next run: {_cause(error)}"
        is_damage = isinstance(error, CatalogError) and not isinstance(error, NewerFormatError)
        faults.append(GpuradarError(f"{fault}. `gpuradar repair` mends it" if is_damage else fault))
        faults[-1].__cause__ = error
        return False


def _versions(providers: Mapping[str, Entry]) -> dict[str, str]:
    """What identifies each entry: the version of its offers, and the dates and checksums of its side files."""
    return {
        name: " ".join([entry["version"], *sorted(f["as_of"] + f["sha256"][:8] for f in side_files(entry).values())])
        for name, entry in providers.items()
    }


def _status(config: Config, heads: Mapping[str, Head], now: datetime) -> dict[str, Any]:
    providers = {}
    for name, head in heads.items():
        if name in PROVIDERS and not config.is_switched_off(name):
            regions = {} if is_private(name) else head.regions
            providers[name] = _health(head, now) | {
                "version": head.version,
                "every": int(config.every(name).total_seconds()),
                "regions": {region: _health(health, now) for region, health in regions.items()},
            }
    return {"providers": providers}


def _health(health: Health, now: datetime) -> dict[str, Any]:
    """The status's fields. They hold no error text, since the file may be public and an error can name an account."""

    def known(time: datetime | None) -> str | None:
        return stamp(time) if time and not is_future(time, now) else None

    return {
        "last_check": known(health.last_check),
        "last_success": known(health.last_success),
        "failures": health.failures,
        "offers": health.offers,
    } | ({"cause": cause_of(health.error)} if health.failures and health.error else {})
