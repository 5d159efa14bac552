"""What one collection leaves for the next. It is a blob, since it can outgrow the head that points at it."""

from __future__ import annotations

from collections.abc import Container
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError

from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import File, read_file
from gpuradar.catalog.manifest import Entry
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import newest_first
from gpuradar.clock import stamp
from gpuradar.offers.collection import EVERYWHERE
from gpuradar.offers.offer import is_wild
from gpuradar.pipeline.collect.gate import Doubted, Doubts, Verdict
from gpuradar.pipeline.damage import Finding, of_file
from gpuradar.state.heads import Head
from gpuradar.store import documents
from gpuradar.store.blobs import BlobReader, Blobs

STARTED_ANEW = "It held what one collection leaves for the next, and was started anew."


class Carryover(BaseModel):
    doubts: Doubts = Doubts()
    memos: dict[str, dict[str, Any]] = {}
    cache: dict[str, Any] = {}

    def learn(self, verdict: Verdict, regions: Container[str]) -> None:
        self.doubts = verdict.doubts
        memos = self.memos | verdict.memos
        self.memos = {key: memo for key, memo in memos.items() if memo and (key == EVERYWHERE or key in regions)}


def load_carryover(blobs: BlobReader, head: Head) -> tuple[Carryover, Finding | None]:
    """The carryover, or a new one and what is wrong. Its loss only costs a download and delays a confirmation."""
    if head.memory is None:
        return Carryover(), None
    document = documents.unpack(data := blobs.get(head.memory))
    if isinstance(document, dict) and document.keys() >= {"doubts", "memos", "cache"}:
        with suppress(ValidationError):
            return Carryover.model_validate(document), None
    return _anew(blobs, head), of_file(head.memory, data, STARTED_ANEW, provider=head.provider)


def start_anew(blobs: Blobs, head: Head) -> str | None:
    """Store what stands in for a lost carryover, and return its key. None if there is nothing to carry over."""
    anew = _anew(blobs, head)
    folder = f"state/collect/{head.provider}"
    return documents.save(blobs, folder, anew.model_dump(mode="json")) if anew.doubts.rises else None


def _anew(blobs: BlobReader, head: Head) -> Carryover:
    """One that knows only the wild GPU prices that were read once. Without them, a glitch would end as a drop."""
    entry, rises = head.entry, {}
    if entry and head.last_success and stamp(head.last_success) <= entry["collected_at"]:
        with suppress(CatalogError):
            before = {offer.key: offer for offer in read_file(blobs, _before(blobs, head.provider, entry))}
            for offer in read_file(blobs, entry["files"].get("gpu")):
                old = before.get(offer.key, offer)
                if old.currency == offer.currency and is_wild(offer.billed_price, old.billed_price):
                    rises[offer.key] = Doubted(run="", price=old.price, native_price=old.native_price)
    return Carryover(doubts=Doubts(rises=rises))


def _before(blobs: BlobReader, provider: str, entry: Entry) -> File | None:
    """The provider's last published GPU offers before this entry's."""
    source = Source(blobs, cached=False)
    for listed in newest_first(source, source.latest()):
        if provider in listed["changed"]:
            earlier = source.manifest(listed["version"])["providers"].get(provider)
            if earlier is None or earlier["version"] < entry["version"]:
                return earlier["files"].get("gpu") if earlier else None
    return None
