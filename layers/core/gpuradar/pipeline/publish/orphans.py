"""Finds the blobs outside the catalog's versions that nothing points at. Each finder lists before it reads pointers.

Only keys of the shapes that gpuradar writes are ever found.
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice

from gpuradar.catalog import layout
from gpuradar.catalog.exports import gpuhunt, published
from gpuradar.catalog.series import format as series
from gpuradar.catalog.source import Source
from gpuradar.pipeline.damage import SET_ASIDE
from gpuradar.pipeline.diff.cursors import FAMILIES
from gpuradar.state.cursors import Cursors
from gpuradar.state.heads import read_heads
from gpuradar.state.outbox import BODIES, Outbox
from gpuradar.store.blobs import Blobs
from gpuradar.store.table import Table

MOST_LISTED = 50_000  # under one prefix, which is 50 requests
KEEP_BODIES = timedelta(days=35)  # of delivered messages: longer than the page shows their drops
ROOTS = ("catalog/", "private/", "gpuhunt/", "site/", "state/")

_DOCUMENT = r"[0-9a-f]{24}\.json\.gz"
_SERIES_FILE = r"\d{4}-\d\d/(?:[0-9a-f]{8}|recent|collections)-[0-9a-f]{12}\.json\.gz"


def bodies(outbox: Outbox, sent_since: datetime) -> set[str]:
    found = _listed(outbox.blobs, f"{BODIES}/", _DOCUMENT)
    # In the order in which a message moves, and twice where it may move back, so that none is missed on its way.
    for read in (outbox.waiting, outbox.dead, outbox.waiting, lambda: outbox.sent(f"{sent_since:%Y%m%d}")):
        found -= {message.body for message in read()} if found else set()
    return found


def rule_states(blobs: Blobs, table: Table) -> set[str]:
    found = _listed(blobs, "state/alerts/", rf"[^/]+/{_DOCUMENT}")
    for provider in {key.split("/")[2] for key in found}:
        for family in FAMILIES:  # a market rule's are filed like those of a provider named "market"
            found -= {cursor.state for cursor in Cursors(table, provider, family).read_all().values()}
    return found


def carryovers(blobs: Blobs, table: Table) -> set[str]:
    found = _listed(blobs, "state/collect/", rf"[^/]+/{_DOCUMENT}")
    return found - {head.memory for head in read_heads(table).values()}


def series_files(blobs: Blobs) -> set[str]:
    found = _listed(blobs, "catalog/series/", _SERIES_FILE) | _listed(blobs, "private/series/", _SERIES_FILE)
    if (index := Source(blobs, cached=False).document(series.INDEX, series.decode_index)) is None:
        return set()
    named = {series.key_of(segment, name) for segment in index["segments"] for name in segment["files"]}
    return found - named - index["retired"].keys()


def export_zips(blobs: Blobs) -> set[str]:
    found = _listed(blobs, f"{published.ROOT}/", rf"(?:{'|'.join(gpuhunt.NAMES)})/[^/]+/catalog\.zip")
    known = published.known_exports(blobs)
    versions = {key: key.split("/")[-2] for key in found} if known else {}
    return {key for key, version in versions.items() if layout.is_version(version) and version not in known}


def drafts(blobs: Blobs) -> Iterator[str]:
    """What writes that were killed have left in a folder."""
    for root in () if blobs.location.startswith("s3://") else ROOTS:
        yield from (key for key, _ in blobs.list(root) if re.search(r"/\.[0-9a-f]{16}\.tmp$", key))


def set_aside(blobs: Blobs) -> dict[str, datetime]:
    """The copies of damaged files, and when each was written."""
    prefix = f"{SET_ASIDE}/"
    found = islice(blobs.list(prefix), MOST_LISTED)
    return {key: time for key, time in found if key.removeprefix(prefix).startswith((*ROOTS, "config/", "table-"))}


def _listed(blobs: Blobs, prefix: str, shape: str) -> set[str]:
    fits = re.compile(re.escape(prefix) + shape).fullmatch
    return {key for key, _ in islice(blobs.list(prefix), MOST_LISTED) if fits(key)}
