"""Finds damage in the files that a run reads only when it needs them: offers, side files, carryovers and messages."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from gpuradar.catalog import files, manifest, restoring
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import File
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import intact, newest_first
from gpuradar.pipeline.collect.carryover import load_carryover, start_anew
from gpuradar.pipeline.damage import Finding, lost_body, of_file
from gpuradar.pipeline.needs import Stores
from gpuradar.state.heads import Head, read_head, read_heads
from gpuradar.state.offers import read_offers
from gpuradar.store.errors import StoreError, UnreachableStoreError

THREADS = 16


def offer_files(deployment: Stores, *, earlier: bool) -> Iterator[Finding]:
    """Each provider's current files and, with `earlier`, those of every listed version."""
    heads = read_heads(deployment.table).items()
    current = {f["path"]: (name, f) for name, head in heads if head.entry for f in head.entry["files"].values()}
    listed = _listed(deployment, lambda entry: entry["files"]) if earlier else {}
    every = list((current | {path: (name, file) for path, (name, _, file) in listed.items()}).values())
    with ThreadPoolExecutor(THREADS) as pool:
        are_intact = list(pool.map(partial(_is_intact, deployment), (file for _, file in every)))
    for name, file in (pair for pair, is_intact in zip(every, are_intact, strict=True) if not is_intact):
        blobs, path = deployment.blobs, file["path"]
        copied = read_offers(deployment.table, name) if path in current else []
        offers = copied if files.is_file_of(file, copied) else restoring.from_series(blobs, name, file)
        if offers:
            outcome = "It was written again from another record of its offers."
            yield of_file(
                path, blobs.get(path), outcome, partial(restoring.restore, blobs, file, offers), provider=name
            )
        else:
            outcome = f"The versions that name it lack those offers of {name}."
            outcome += " The next run collects them anew." if path in current else ""
            yield of_file(path, blobs.get(path), outcome, provider=name, lost=True)


def side_files(deployment: Stores, *, earlier: bool) -> Iterator[Finding]:
    """The same for terms and interruption rates, of which there is no other record."""
    heads = read_heads(deployment.table)
    current = {
        file["path"]: (name, kind, file)
        for name, head in heads.items()
        for kind, file in manifest.side_files(head.entry).items()
    }
    for path, (name, kind, file) in (current | (_listed(deployment, manifest.side_files) if earlier else {})).items():
        if not _is_intact(deployment, file):
            outcome = f"The versions that name it lack the {kind} of {name}."
            outcome += " The next collection reads them anew." if path in current else ""
            mend = partial(_make_due, deployment, name, kind) if path in current and kind in heads[name].side else None
            yield of_file(path, deployment.blobs.get(path), outcome, mend, provider=name, lost=True)


def carryovers(deployment: Stores) -> Iterator[Finding]:
    for head in read_heads(deployment.table).values():
        if finding := load_carryover(deployment.blobs, head)[1]:
            yield replace(finding, mend=partial(_replace_carryover, deployment, head))


def bodies(deployment: Stores) -> Iterator[Finding]:
    """Those of the messages that are undelivered. A delivered one's only feeds the page."""
    outbox = deployment.outbox
    for messages, remove in ((outbox.waiting(), outbox.drop), (outbox.dead(), outbox.discard)):
        for message in messages:
            try:
                outbox.alert(message)
            except UnreachableStoreError:
                raise
            except StoreError:
                finding = lost_body(message, deployment.blobs.get(message.body))
                yield replace(finding, mend=partial(remove, message))


def _listed(
    deployment: Stores, by_kind: Callable[[manifest.Entry], Mapping[str, File]]
) -> dict[str, tuple[str, str, File]]:
    """By path, the provider, kind and record of each such file in the listed versions."""
    source, found = Source(deployment.blobs, cached=False), {}
    with suppress(CatalogError), ThreadPoolExecutor(THREADS) as pool:  # a dry run has not mended the index

        def files_of(version: str) -> dict[str, tuple[str, str, File]]:
            entries = one["providers"].items() if (one := intact(source, version)) else ()
            return {f["path"]: (name, kind, f) for name, entry in entries for kind, f in by_kind(entry).items()}

        for some in pool.map(files_of, [entry["version"] for entry in newest_first(source, source.latest())]):
            found.update(some)
    return found


def _is_intact(deployment: Stores, file: File) -> bool:
    try:
        files.fetch(deployment.blobs, file)
    except CatalogError:
        return False
    return True


def _replace_carryover(deployment: Stores, head: Head) -> None:
    deployment.table.commit(head.model_copy(update={"memory": start_anew(deployment.blobs, head)}).put())
    deployment.blobs.delete(str(head.memory))


def _make_due(deployment: Stores, provider: str, kind: str) -> None:
    head = read_head(deployment.table, provider)
    head.side.pop(kind, None)
    deployment.table.commit(head.put())
