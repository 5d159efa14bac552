"""Writes the backfill. A file is written before the index, and each conditionally, so any write can be repeated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from gpuradar.catalog.backfill import format
from gpuradar.catalog.backfill.format import BackfillIndex, Track
from gpuradar.catalog.errors import CatalogError, NewerFormatError
from gpuradar.catalog.series.format import name_of
from gpuradar.offers.offer import Offer
from gpuradar.store.blobs import Blobs

HOUR = 3600


class BackfillWriter:
    """One change to a provider's backfill. It raises ConflictError if another run has made one meanwhile."""

    def __init__(self, blobs: Blobs, provider: str = format.AWS) -> None:
        self._blobs, self._provider, self._index_key = blobs, provider, format.index_of(provider)
        data, tag = blobs.get_tagged(self._index_key)
        self._tag: str | None = tag
        self.index: BackfillIndex | None = None
        try:
            self.index = format.decode_index(data or b"", f"{blobs.location}/{self._index_key}")
        except NewerFormatError:
            raise
        except CatalogError:
            pass  # it is written anew

    def parts(self) -> set[str]:
        """Those that have been read."""
        return {part for parts in (self.index["files"].values() if self.index else ()) for part in parts}

    def stored(self) -> list[str]:
        """The keys of this provider's files."""
        folder = format.folder_of(self._provider)
        return [key for key, _ in self._blobs.list(folder) if "/" not in key.removeprefix(folder)]

    def add(self, start: int, until: int, read: Mapping[Offer, Sequence[Track]]) -> None:
        """Store these parts. Each is given by any one of its offers."""
        by_name = defaultdict(list)
        for offer in read:
            by_name[name_of(offer.gpu_name or "")].append(offer)
        index = self.index or BackfillIndex(start=start, until=until, moments=[], files={})
        for name, offers in by_name.items():
            old, tag = self._read(name)
            new = {track.offer.key: track for offer in offers for track in read[offer]}
            tracks = {track.offer.key: track for track in old or ()} | new
            self._blobs.swap(format.key_of(name, self._provider), format.encode_tracks(list(tracks.values())), tag)
            known = index["files"].get(name, []) if old is not None else []
            index["files"][name] = sorted({*known, *map(format.part_of, offers)})
            index["moments"] = _moments(index["moments"], new.values())
        self._commit(index)

    def trim(self, start: int) -> None:
        """Take out all that came before this time."""
        if (index := self.index) is None:
            return
        if start >= index["until"]:
            self._delete()
            return
        moments: list[int] = []
        for name in index["files"]:
            old, tag = self._read(name)
            if old:
                tracks = [track.since(start) for track in old]
                self._blobs.swap(format.key_of(name, self._provider), format.encode_tracks(tracks), tag)
                moments = _moments(moments, tracks)
        self._commit({**index, "start": start, "moments": moments})

    def forget(self, name: str) -> None:
        """Drop a model's file, so that its parts count as unread."""
        self._blobs.delete(format.key_of(name, self._provider))
        if self.index and self.index["files"].pop(name, None) is not None:
            self._commit(self.index)

    def rebuild_index(self, until: int) -> None:
        """Write the index from the files. It ends at `until`, or after their last change if that is later."""
        index = BackfillIndex(start=0, until=until, moments=[], files={})
        starts = []
        for key in self.stored():
            name = key.rpartition("/")[2].removesuffix(".json.gz")
            if key == format.key_of(name, self._provider) and (tracks := self._read(name)[0]):
                starts.append(min(track.times[0] for track in tracks))
                index["moments"] = _moments(index["moments"], tracks)
                index["files"][name] = sorted({format.part_of(track.offer) for track in tracks})
        if starts:
            self._commit({**index, "start": min(starts), "until": max(until, index["moments"][-1] + 1)})
        else:
            self._delete()

    def _delete(self) -> None:
        """Delete it all. The index goes last, or nothing would lead to what a crash leaves."""
        files = [key for key in self.stored() if key != self._index_key]
        for key in (*files, self._index_key):
            self._blobs.delete(key, prune=True)

    def _read(self, name: str) -> tuple[list[Track] | None, str | None]:
        """A file's tracks, or None if it is missing or corrupt, and its tag."""
        data, tag = self._blobs.get_tagged(key := format.key_of(name, self._provider))
        with suppress(CatalogError):
            return format.decode_tracks(data or b"", key), tag
        return None, tag

    def _commit(self, index: BackfillIndex) -> None:
        self._blobs.swap(self._index_key, format.encode_index(index), self._tag)
        self.index = index


def _moments(known: list[int], tracks: Iterable[Track]) -> list[int]:
    times = sorted(set(known).union(*(track.times for track in tracks)))
    return list({time // HOUR: time for time in times}.values())
