"""Extends the series with each new version, builds it for a store that has none, and trims it to the retention."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import takewhile

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError, NewerFormatError
from gpuradar.catalog.manifest import encode
from gpuradar.catalog.series import format
from gpuradar.catalog.series.format import COLLECTIONS, PRIVATE, RECENT, SeriesIndex, SeriesSegment
from gpuradar.catalog.series.reader import read_updates
from gpuradar.catalog.series.updates import Scope, Update, fold
from gpuradar.catalog.series.walk import Walk
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import newest_first
from gpuradar.clock import Deadline, stamp
from gpuradar.offers.offer import Offer
from gpuradar.store.blobs import Blobs
from gpuradar.store.errors import ConflictError

VERSIONS_AT_ONCE = 500  # between two writes of the index, which bounds the memory and what a crash wastes
GRACE = timedelta(hours=1)  # for a reader that still has the index before this one


def extend(blobs: Blobs, now: datetime, deadline: Deadline | None = None) -> bool:
    """Take in the new versions, and return whether that has reached the latest. If not, the next call goes on."""
    was_damaged = False
    while unseen := (draft := _Draft(blobs, now)).unseen():
        month = layout.month_of(unseen[0])
        try:
            draft.take([version for version in unseen[:VERSIONS_AT_ONCE] if layout.month_of(version) == month])
        except CatalogError:
            if was_damaged:
                raise
            was_damaged = True
            draft.rewind()
        if not draft.commit():
            return not _Draft(blobs, now).unseen()  # another run is at it
        if (is_done := draft.index["version"] == unseen[-1]) or (deadline and deadline.passed()):
            return is_done
    return True


def trim(blobs: Blobs, first_kept: str, now: datetime) -> None:
    """Take out all that came before this version."""
    draft = _Draft(blobs, now)
    for segment in [segment for segment in draft.index["segments"] if segment["first"] < first_kept]:
        with suppress(CatalogError):
            if segment["last"] >= first_kept:
                draft.start_at(segment, first_kept)
        if segment["first"] < first_kept:
            draft.drop(segment)
    if draft.index["retired"]:
        draft.commit()


def rewind_to(blobs: Blobs, first: str, now: datetime) -> None:
    """Drop the segment that starts at this version, and the later ones, so that `extend` builds them again."""
    draft = _Draft(blobs, now)
    while draft.index["segments"] and draft.index["segments"][-1]["first"] >= first:
        draft.rewind()
    if not draft.commit():
        raise ConflictError(f"{format.INDEX} was changed by another run")


class _Draft:
    """The next index. Its files are written first, under new keys, so that one write makes the whole change."""

    def __init__(self, blobs: Blobs, now: datetime) -> None:
        self._blobs, self._now, self._source = blobs, now, Source(blobs, cached=False)
        self._written: list[str] = []
        data, tag = blobs.get_tagged(format.INDEX)
        self._tag: str | None = tag
        self.index = SeriesIndex(version="", segments=[], retired={})
        try:
            self.index = format.decode_index(data or b"", f"{blobs.location}/{format.INDEX}")
        except NewerFormatError:
            raise
        except CatalogError:
            pass  # it is built anew

    def unseen(self) -> list[str]:
        """The versions to take in, oldest first."""
        latest, seen = self._source.latest(), self.index["version"]
        if seen in (latest["version"], latest["previous"]):
            return [] if seen == latest["version"] else [latest["version"]]
        listed = (entry["version"] for entry in newest_first(self._source, latest))
        since = list(takewhile(lambda version: version >= seen, listed))[::-1]
        if seen and seen not in since:  # the catalog was restored from a backup, or pruned past the series
            self.rewind()
            return self.unseen()
        return [version for version in since if version != seen]

    def take(self, versions: list[str]) -> None:
        """Take in versions of one month, up to one that cannot be read. That one is left out, and ends its segment."""
        segments, taken = self.index["segments"], list[Update]()
        last = segments[-1]["last"] if segments and segments[-1]["last"] == self.index["version"] else None
        is_new = last is None or _months_of(last) != _months_of(versions[0])
        with suppress(CatalogError):
            walk = Walk(self._source, Scope(), last)
            for pair in walk.through(versions, whole=is_new):
                taken += pair
        if taken:
            if is_new:
                for ended in segments[-1:]:
                    self._split(ended)
                segments.append(SeriesSegment(first=versions[0], last="", split="", files={}))
            segment = segments[-1]
            segment["last"] = taken[-1].version
            recent = _sorted_out(taken, lambda offer: PRIVATE * (offer.provider in walk.private) + RECENT, RECENT)
            if segment["split"] and layout.time_of(segment["split"]).date() == layout.time_of(segment["last"]).date():
                self._append(segment, recent)
            else:  # once a day, so that a publish rewrites one small file and not a month of each model
                self._split(segment, recent)
        self.index["version"] = versions[min(len(taken) // 2, len(versions) - 1)]

    def start_at(self, segment: SeriesSegment, version: str) -> None:
        """Make a segment begin at a later version, with the offers that it had then."""
        self._split(segment)
        for name in list(segment["files"]):
            updates = read_updates(self._source, segment, name)
            start = fold(version, (update for update in updates if update.version <= version))
            start.rows, start.corrected = {key: row for key, row in start.rows.items() if row[1]}, []
            self._write(segment, name, [start, *(update for update in updates if update.version > version)])
        segment["first"] = version

    def rewind(self) -> None:
        """Drop the last segment, so that its versions are taken in again."""
        segments = self.index["segments"]
        for last in segments[-1:]:
            self.drop(last)
        self.index["version"] = segments[-1]["last"] if segments else ""

    def drop(self, segment: SeriesSegment) -> None:
        for name in list(segment["files"]):
            self._retire(segment, name)
        self.index["segments"].remove(segment)

    def commit(self) -> bool:
        """Write the index. False, with nothing changed, if another run has written it meanwhile."""
        for key, time in list(self.index["retired"].items()):
            if abs(self._now - datetime.fromisoformat(time)) >= GRACE:
                self._blobs.delete(key, prune=True)
                del self.index["retired"][key]
        try:
            self._blobs.swap(format.INDEX, encode({**self.index, "format": layout.FORMAT}), self._tag)
        except ConflictError:
            # A write whose reply was lost is repeated, and then conflicts with itself.
            stored = self._blobs.get(format.INDEX) or b""
            for key in (key for key in self._written if key[-20:-8].encode() not in stored):
                self._blobs.delete(key, prune=True)
            return False
        return True

    def _split(self, segment: SeriesSegment, newer: dict[str, list[Update]] | None = None) -> None:
        """Move the recent changes, and `newer` ones, to their models' files."""
        for root in ("", PRIVATE):
            recent = self._remove(segment, root + RECENT) + (newer or {}).get(root + RECENT, [])
            by_model = _sorted_out(recent, lambda offer: format.name_of(offer.gpu_name or ""), COLLECTIONS)
            self._append(segment, {root + name: updates for name, updates in by_model.items()})
        segment["split"] = segment["last"]

    def _append(self, segment: SeriesSegment, by_name: dict[str, list[Update]]) -> None:
        for name, updates in by_name.items():
            self._write(segment, name, self._remove(segment, name) + updates)

    def _remove(self, segment: SeriesSegment, name: str) -> list[Update]:
        """A file's updates. The file is retired."""
        updates = read_updates(self._source, segment, name) if name in segment["files"] else []
        self._retire(segment, name)
        return updates

    def _write(self, segment: SeriesSegment, name: str, updates: list[Update]) -> None:
        self._retire(segment, name)
        segment["files"][name] = os.urandom(6).hex()
        self._written.append(format.key_of(segment, name))
        self._blobs.put(self._written[-1], format.encode_updates(updates))

    def _retire(self, segment: SeriesSegment, name: str) -> None:
        if name in segment["files"]:
            self.index["retired"][format.key_of(segment, name)] = stamp(self._now)
            del segment["files"][name]


def _months_of(version: str) -> tuple[str, int]:
    """The month of its id, and that of its time. While ids are ahead of the clock, only the second moves on."""
    return layout.month_of(version), layout.time_of(version).month


def _sorted_out(updates: Iterable[Update], name_of: Callable[[Offer], str], rest: str) -> dict[str, list[Update]]:
    """The updates, divided among the files that their offers belong in. Collections go to the file `rest`."""
    by_name = defaultdict(list)
    for update in updates:
        shares: defaultdict[str, Update] = defaultdict(partial(Update, update.version))
        for key, row in update.rows.items():
            shares[name_of(row[0].offer)].rows[key] = row
        if update.collections:
            shares[rest].collections = update.collections
        for name, share in shares.items():
            share.corrected = [key for key in update.corrected if key in share.rows]
            by_name[name].append(share)
    return by_name
