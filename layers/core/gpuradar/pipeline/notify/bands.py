"""Adds its cloud's interruption band to each spot offer of an alert, as the alert is sent."""

from __future__ import annotations

import logging
from functools import cache

from gpuradar.alerts.alert import Alert, Band, Hit
from gpuradar.catalog.side.reader import SideFiles
from gpuradar.catalog.source import Source
from gpuradar.errors import GpuradarError
from gpuradar.pipeline.needs import Stores
from gpuradar.state.heads import read_head

log = logging.getLogger(__name__)


class Bands:
    """Each cloud's are read once, and only for a spot offer. An alert goes out without those that cannot be read."""

    def __init__(self, deployment: Stores) -> None:
        self._deployment, self._side = deployment, cache(self._read)

    def added_to(self, alert: Alert) -> Alert:
        return alert.model_copy(update={"hits": tuple(map(self._added, alert.hits))})

    def _added(self, hit: Hit) -> Hit:
        side = self._side(hit.offer.provider) if hit.offer.spot else None
        if side is None or (found := side.interruption_of(hit.offer)) is None:
            return hit
        return hit.model_copy(update={"interruption": Band(band=found.band, as_of=side.date_of(found))})

    def _read(self, provider: str) -> SideFiles | None:
        try:
            entry = read_head(self._deployment.table, provider).entry
        except GpuradarError as error:
            log.warning("the interruptions of %s are left out: %s", provider, error)
            return None
        return SideFiles(Source(self._deployment.blobs, log.warning, cached=False), {provider: entry} if entry else {})
