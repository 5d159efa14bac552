"""The page's two ways out: the served copy that each publish updates, and a report that leaves the store alone."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from gpuradar.catalog.writer import ATTEMPTS
from gpuradar.errors import InputError
from gpuradar.pipeline import damage
from gpuradar.pipeline.needs import Stores
from gpuradar.state.outbox import Outbox
from gpuradar.store import documents
from gpuradar.store.blobs import BlobReader
from gpuradar.store.errors import ConflictError
from gpuradar.web import summary
from gpuradar.web.page import private_clouds, render
from gpuradar.web.summary import Present, Summary

PAGE = "site/index.html"
SAMPLE = "state/publish/sample"  # present in a store of made-up prices
SERVED_SAMPLE = "catalog/sample"  # its copy, for those who read that store by its URL
REBUILT = "It was rebuilt from the catalog."


class Page(NamedTuple):
    html: bytes
    version: str
    offers: int


def update(deployment: Stores) -> bool:
    """Write the served page: the publish step's hook."""
    blobs = deployment.blobs
    if (sample := blobs.get(SAMPLE)) is not None:
        blobs.put(SERVED_SAMPLE, sample)
    for _ in range(ATTEMPTS):
        # Both tags are taken before the catalog is read, so a write can only replace something older.
        served, page_tag = blobs.get_tagged(PAGE)
        data, summary_tag = blobs.get_tagged(summary.KEY)
        old, present = summary.unpack(data), Present.read(blobs)
        new, html, is_usable = _made(old, present, blobs, deployment.outbox, sample=sample is not None)
        found = list(_faults(served, data))
        found += [] if is_usable else [damage.of_file(summary.KEY, data, REBUILT, _rewritten)]
        old = old if is_usable else None
        try:
            if new != old:
                blobs.swap(summary.KEY, summary.pack(new), summary_tag)
            if html != served:
                blobs.swap(PAGE, html, page_tag)
        except ConflictError:
            continue
        damage.mend(deployment, found)
        return True
    raise ConflictError(f"{PAGE} kept changing through {ATTEMPTS} attempts to write it")


def findings(deployment: Stores) -> Iterator[damage.Finding]:
    """Damage in the page and its summary, which the next update mends."""
    return _faults(deployment.blobs.get(PAGE), deployment.blobs.get(summary.KEY))


def report(blobs: BlobReader, outbox: Outbox | None = None, *, private: bool = False) -> Page:
    """A page for the user to keep. `private` adds the private providers, which no stored summary holds."""
    is_served = blobs.location.startswith(("https://", "http://"))
    if private and is_served:
        advice = "use the folder, s3://bucket or --stack NAME"
        raise InputError(f"{blobs.location} does not serve the offers of {private_clouds()}: {advice}")
    old = None if is_served or private else summary.unpack(blobs.get(summary.KEY))
    present = Present.read(blobs, private=private)
    new, html, _ = _made(
        old, present, blobs, outbox, sample=blobs.get(SERVED_SAMPLE if is_served else SAMPLE) is not None
    )
    return Page(html, present.manifest["version"], sum(len(part["rows"]) for part in new["parts"].values()))


def _made(
    old: Summary | None, present: Present, blobs: BlobReader, outbox: Outbox | None, *, sample: bool
) -> tuple[Summary, bytes, bool]:
    """The next summary, the page, and whether the old summary, if any, could be used."""
    if old:
        with suppress(LookupError, TypeError, ValueError, AttributeError):  # any other cause comes again below
            new = summary.advance(old, present, blobs, outbox)
            return new, render(new, present, sample=sample), True
    new = summary.advance(None, present, blobs, outbox)
    return new, render(new, present, sample=sample), old is None


def _faults(page: bytes | None, packed: bytes | None) -> Iterator[damage.Finding]:
    if page is not None and not page.rstrip().endswith(b"</html>"):
        yield damage.of_file(PAGE, page, REBUILT, _rewritten)
    document = documents.unpack(packed)
    is_older = isinstance(document, dict) and document.get("revision", summary.REVISION) != summary.REVISION
    if packed is not None and not is_older and summary.unpack(packed) is None:
        yield damage.of_file(summary.KEY, packed, REBUILT, _rewritten)


def _rewritten() -> None:
    """Stands for mending a file that each update writes anyway."""
