"""One publish: the manifest and the status, and then what is made from them."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from typing import Any

from gpuradar.catalog import layout, writer
from gpuradar.catalog.exports import published
from gpuradar.catalog.manifest import Entry, Manifest
from gpuradar.catalog.privacy import is_private
from gpuradar.clock import Deadline, is_future, stamp
from gpuradar.config.model import Config
from gpuradar.errors import GpuradarError
from gpuradar.pipeline.needs import Stores
from gpuradar.pipeline.publish import series
from gpuradar.pipeline.publish.uptime import uptime_of
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state import marks
from gpuradar.state.heads import Head, Health, read_heads

log = logging.getLogger(__name__)

# Writes the web page, which is a layer above this one. False if it has left work for the next tick.
PageWriter = Callable[[Stores], bool]


def publish(
    deployment: Stores,
    page: PageWriter | None = None,
    *,
    deadline: Deadline | None = None,
    warn: Callable[[str], object] = log.warning,
) -> str | None:
    """The latest version, new or not, or None while no provider has offers.

    A series that is far behind catches up until `deadline`, and goes on at the next tick.
    """
    blobs, table = deployment.blobs, deployment.table
    now = deployment.clock()
    uptime, keep = uptime_of(deployment, now), deployment.config.retention.exports
    manifest = writer.publish(blobs, lambda: _entries(deployment.config, read_heads(table)), deployment.clock())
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
        raise faults[0] if len(faults) == 1 else GpuradarError("; ".join(map(str, faults)))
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
        faults.append(GpuradarError(fault))
        faults[-1].__cause__ = error
        return False


def _versions(providers: Mapping[str, Entry]) -> dict[str, str]:
    return {name: entry["version"] for name, entry in providers.items()}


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
    }
