"""Writes a provider's side files."""

from __future__ import annotations

import gzip
import hashlib
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from gpuradar.catalog import layout
from gpuradar.catalog.manifest import Entry, SideFile, side_files
from gpuradar.catalog.side.format import SideRow, encode
from gpuradar.clock import stamp
from gpuradar.store.blobs import Blobs

SAME_AGE = timedelta(days=1)  # a retry that finds nothing new is not worth a version of the catalog


def write_side(
    blobs: Blobs,
    provider: str,
    entry: Entry,
    kind: str,
    rows: Iterable[SideRow],
    now: datetime,
    *,
    as_of: datetime | None = None,
    carried: Mapping[str, str] | None = None,
) -> Entry:
    """The entry with these "terms" or "interruptions". Unchanged rows keep their file, which is mended if damaged."""
    distinct, as_of, last = set(rows), as_of or now, side_files(entry).get(kind)
    data = gzip.compress(encode(kind, distinct).encode(), mtime=0)
    sha256 = hashlib.sha256(data).hexdigest()
    if last and last["sha256"] == sha256:
        if blobs.get(path := last["path"]) != data:
            blobs.put(path, data)
        gained = as_of - datetime.fromisoformat(last["as_of"])
        if timedelta(0) <= gained < SAME_AGE and (carried or {}) == last.get("carried", {}):
            return entry
    else:
        before = last["path"].rpartition("/")[2].removesuffix(".csv.gz") if last else ""
        # The sweep relies on a provider's files being named in the order of their making.
        version = layout.new_version(now, max(filter(layout.is_version, (before, entry["version"])), default=None))
        blobs.put(path := layout.side_key(provider, kind, version, private=entry["private"]), data)
    file = SideFile(path=path, sha256=sha256, rows=len(distinct), as_of=stamp(as_of))
    if carried:
        file["carried"] = dict(carried)
    return {**entry, "side": side_files(entry) | {kind: file}}
