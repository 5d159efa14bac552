"""What one collection leaves for the next. It is a blob, since it can outgrow the head that points at it."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from pydantic import BaseModel

from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import read_file
from gpuradar.catalog.manifest import Entry
from gpuradar.offers.collection import EVERYWHERE
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.collect.gate import Doubts, Verdict
from gpuradar.store import documents
from gpuradar.store.blobs import Blobs


class Carryover(BaseModel):
    doubts: Doubts = Doubts()
    memos: dict[str, dict[str, Any]] = {}
    cache: dict[str, Any] = {}

    def learn(self, verdict: Verdict, regions: Container[str]) -> None:
        self.doubts = verdict.doubts
        memos = self.memos | verdict.memos
        self.memos = {key: memo for key, memo in memos.items() if memo and (key == EVERYWHERE or key in regions)}


def load_carryover(blobs: Blobs, key: str | None) -> tuple[Carryover, str | None]:
    """The carryover, and its key if it is still there. Its loss only costs a download and delays a confirmation."""
    try:
        return (Carryover.model_validate(documents.load(blobs, key)), key) if key else (Carryover(), None)
    except documents.MissingDocumentError:
        return Carryover(), None


def last_offers(blobs: Blobs, entry: Entry | None) -> tuple[Entry | None, list[Offer], CatalogError | None]:
    """The entry without any file that is missing or corrupt, its offers, and that fault."""
    if entry is None:
        return None, [], None
    offers, damage = [], None
    for kind, file in entry["files"].items():
        try:
            offers += read_file(blobs, file)
        except CatalogError as error:
            damage, entry = error, entry.copy()
            entry["files"] = {other: kept for other, kept in entry["files"].items() if other != kind}
    return entry, offers, damage
