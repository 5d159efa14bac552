"""The discounts of a command that only reads. The configuration is parsed only if it may have some."""

from __future__ import annotations

import re
from pathlib import Path

from gpuradar.cli.options import reader, store_location
from gpuradar.cli.output import note
from gpuradar.errors import GpuradarError
from gpuradar.inputs.config_file import MAX_BYTES, STORED, find_file
from gpuradar.terms.discounts import NO_DISCOUNTS, Discounts


def open_discounts(store: str | None, stack: str | None, config: Path | None) -> Discounts:
    """Those of --config, or else those that were pushed to a stack or its bucket, or else those of ./gpuradar.yaml."""
    path = find_file(config)
    if config is None and (stack or store_location(store).startswith("s3://")):
        blobs = reader(store, stack)
        try:
            if (data := blobs.get(STORED)) is not None:
                if not _may_have_some(data):
                    return NO_DISCOUNTS
                from gpuradar.config.stored import load_stored

                return load_stored(blobs).your_discounts
        except GpuradarError as error:  # many may read the catalog who may not read this
            note(f"Any discounts in the stack's configuration are left out: {error}")
    if path is None or not (config or _may_have_some(_start_of(path))):
        return NO_DISCOUNTS
    from gpuradar.config.loader import load_file

    return load_file(path).your_discounts


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES)
    except OSError as error:
        note(f"Any discounts in {path} are left out: {error.strerror}.")
        return b""


def _may_have_some(data: bytes) -> bool:
    """Whether the word stands outside a comment line, or the bytes are wide or packed text that has to be decoded."""
    return b"\0" in data or re.search(rb"(?im)(?:^|\r)(?![ \t]*#)[^\r\n]*?discount", data) is not None
