"""A store as its reader sees it: verified documents and files, and copies of a remote one's for when it is down."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from gpuradar.catalog import files, layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.manifest import Entry, Manifest, decode_manifest, encode
from gpuradar.catalog.offer_file import OfferFile
from gpuradar.store.blobs import BlobReader
from gpuradar.store.errors import UnreachableStoreError

if TYPE_CHECKING:
    from gpuradar.catalog.backfill.joined import Backfills
    from gpuradar.catalog.cache import Cache

RETRY_AFTER = 10  # seconds; meanwhile no document that has a copy waits for a timeout of its own
REMEMBERED = 20

Document = TypeVar("Document")


class Source:
    def __init__(
        self, blobs: BlobReader, warn: Callable[[str], object] = lambda text: None, *, cached: bool = True
    ) -> None:
        self._blobs, self.warn = blobs, warn
        self.location = blobs.location
        self.serves_private = not self.location.startswith(("https://", "http://"))
        self.backfill: Backfills | None = None  # as it was last listed, so that a replay agrees with the listing
        self._outage: float | None = None
        self._cache: Cache | None = None
        # One URL may stand for several stores, through a mirror or an emulator.
        mirrors = (os.environ.get(name, "") for name in ("GPURADAR_ENDPOINT", "AWS_ENDPOINT_URL"))
        self._store = " ".join((self.location, *mirrors))
        if cached and "://" in self.location:
            from gpuradar.catalog import cache

            folder = cache.default_folder()
            self._cache = cache.Cache(folder) if folder else None

    def serves(self, entry: Entry) -> bool:
        return self.serves_private or not entry["private"]

    def latest(self) -> Manifest:
        manifest = self.document(layout.LATEST, decode_manifest)
        if manifest is None:
            raise CatalogError(f"{self.location} has no catalog yet: `gpuradar run` collects one")
        return manifest

    def manifest(self, version: str) -> Manifest:
        if layout.is_backfilled(version):
            raise CatalogError(f"{version} stands for prices from before the first collection: `history` shows them")
        key = layout.manifest_key(version)
        manifest = self.document(key, decode_manifest, immutable=True)
        if manifest is None:
            raise CatalogError(f"{self.location} has no version {version}: `gpuradar versions` lists them")
        if manifest["version"] != version:
            raise CatalogError(f"{self.location}/{key} is corrupt: it describes version {manifest['version']}")
        return manifest

    def document(
        self, key: str, decode: Callable[[bytes, str], Document], *, immutable: bool = False
    ) -> Document | None:
        where, copy = f"{self.location}/{key}", self._copy(key)
        waiting = self._outage is not None and time.monotonic() < self._outage + RETRY_AFTER
        if copy is not None and (immutable or waiting):
            return decode(copy, where)
        try:
            data = self._blobs.get(key)
        except UnreachableStoreError as error:
            if copy is None:
                raise
            if self._outage is None:
                self.warn(f"{error}. Using the cached catalog, which may be out of date.")
            self._outage = time.monotonic()
            return decode(copy, where)
        self._outage = None
        if data is None:
            return None
        document = decode(data, where)  # first, so that a bad reply never replaces a good copy
        if data != copy:
            self._keep(key, data)
        return document

    def offer_file(self, file: files.File) -> OfferFile:
        return files.unpack(self.fetch(file), file, self.location, OfferFile)

    def fetch(self, file: files.File) -> bytes:
        name = f"sha256 {file['sha256']}"
        data = self._cache.get(name) if self._cache else None
        if data is None:
            try:
                data = files.fetch(self._blobs, file)
            except UnreachableStoreError as error:
                raise UnreachableStoreError(f"{error}, and the cache has no copy") from error
            if self._cache:
                self._cache.put(name, data)
        return data

    def remember(self, manifest: Manifest) -> None:
        """Note that a query was answered from this version, so that some of its files are in the cache."""
        if self._cache and manifest["version"] not in (known := self._remembered()):
            self._keep(layout.manifest_key(manifest["version"]), encode(manifest))
            self._keep("answered", " ".join(sorted([*known, manifest["version"]])[-REMEMBERED:]).encode())

    def remembered(self, before: str) -> Iterator[Manifest]:
        """The cached manifests of earlier versions that have answered a query, newest first."""
        for version in reversed(self._remembered()):
            if version < before and (copy := self._copy(layout.manifest_key(version))):
                yield decode_manifest(copy, f"the cached version {version}")

    def is_cached(self, file: files.File) -> bool:
        return self._cache is not None and self._cache.get(f"sha256 {file['sha256']}") is not None

    def _remembered(self) -> list[str]:
        return (self._copy("answered") or b"").decode().split()

    def _copy(self, key: str) -> bytes | None:
        return self._cache.get(f"{self._store} {key}") if self._cache else None

    def _keep(self, key: str, data: bytes) -> None:
        if self._cache:
            self._cache.put(f"{self._store} {key}", data)
