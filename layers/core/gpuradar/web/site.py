"""The page's two ways out: the served copy that each publish updates, and a report that leaves the store alone."""

from __future__ import annotations

from typing import NamedTuple

from gpuradar.catalog.writer import ATTEMPTS
from gpuradar.errors import InputError
from gpuradar.pipeline.needs import Stores
from gpuradar.state.outbox import Outbox
from gpuradar.store.blobs import BlobReader
from gpuradar.store.errors import ConflictError
from gpuradar.web import summary
from gpuradar.web.page import render
from gpuradar.web.summary import Present

PAGE = "site/index.html"
SAMPLE = "state/publish/sample"  # present in a store of made-up prices


class Page(NamedTuple):
    html: bytes
    version: str
    offers: int


def update(deployment: Stores) -> bool:
    """Write the served page: the publish step's hook."""
    blobs = deployment.blobs
    for _ in range(ATTEMPTS):
        # Both tags are taken before the catalog is read, so a write can only replace something older.
        served, page_tag = blobs.get_tagged(PAGE)
        data, summary_tag = blobs.get_tagged(summary.KEY)
        old, present = summary.unpack(data), Present.read(blobs)
        new = summary.advance(old, present, blobs, deployment.outbox)
        html = render(new, present, sample=blobs.get(SAMPLE) is not None)
        try:
            if new != old:
                blobs.swap(summary.KEY, summary.pack(new), summary_tag)
            if html != served:
                blobs.swap(PAGE, html, page_tag)
        except ConflictError:
            continue
        return True
    raise ConflictError(f"{PAGE} kept changing through {ATTEMPTS} attempts to write it")


def report(blobs: BlobReader, outbox: Outbox | None = None, *, private: bool = False) -> Page:
    """A page for the user to keep. `private` adds the private providers, which no stored summary holds."""
    is_served = blobs.location.startswith(("https://", "http://"))
    if private and is_served:
        raise InputError(f"{blobs.location} does not serve Vast's offers: use the folder, s3://bucket or --stack NAME")
    old = None if is_served or private else summary.unpack(blobs.get(summary.KEY))
    present = Present.read(blobs, private=private)
    new = summary.advance(old, present, blobs, outbox)
    html = render(new, present, sample=not is_served and blobs.get(SAMPLE) is not None)
    return Page(html, present.manifest["version"], sum(len(part["rows"]) for part in new["parts"].values()))
