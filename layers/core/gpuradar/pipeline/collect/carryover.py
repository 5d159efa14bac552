"""What one collection leaves for the next. It is a blob, since it can outgrow the head that points at it."""

from __future__ import annotations

from collections.abc import Container
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError

from gpuradar.offers.collection import EVERYWHERE
from gpuradar.pipeline.collect.gate import Doubts, Verdict
from gpuradar.pipeline.damage import Finding, of_file
from gpuradar.state.heads import Head
from gpuradar.store import documents
from gpuradar.store.blobs import BlobReader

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
    """The carryover, or an empty one and what is wrong. Its loss only costs a download and delays a confirmation."""
    if head.memory is None:
        return Carryover(), None
    document = documents.unpack(data := blobs.get(head.memory))
    if isinstance(document, dict) and document.keys() >= {"doubts", "memos", "cache"}:
        with suppress(ValidationError):
            return Carryover.model_validate(document), None
    return Carryover(), of_file(head.memory, data, STARTED_ANEW, provider=head.provider)
