"""A stack's configuration, and the copy that stands in for it if it is damaged."""

from typing import NamedTuple

from gpuradar.config.loader import MAX_BYTES, STORED, parse
from gpuradar.config.model import Config
from gpuradar.errors import InputError
from gpuradar.inputs.text import decode
from gpuradar.store.blobs import BlobReader, Blobs

COPY = "state/publish/config.yaml"
REMEDY = "`gpuradar config push` stores it again."


class StoredConfig(NamedTuple):
    config: Config
    data: bytes | None  # as stored
    stand_in: bytes | None = None  # the copy, if that is in force

    @property
    def is_damaged(self) -> bool:
        return self.stand_in is not None


def load_stored(blobs: BlobReader) -> Config:
    return read(blobs).config


def read(blobs: BlobReader) -> StoredConfig:
    """The configuration in force. It is the default only if none was pushed, or that was what was pushed."""
    data, name = blobs.get(STORED), f"{blobs.location}/{STORED}"
    config, fault = None, f"{name} is missing."
    try:
        config = None if data is None else _parse(data, name)
    except InputError as error:
        fault = str(error)
    says_something = config is not None and bool(config.model_fields_set)
    if config and data and says_something and data.endswith(b"\n"):
        return StoredConfig(config, data)

    copy = blobs.get(COPY)
    if data is None and copy is None:
        return StoredConfig(Config(), None)
    if config and data is not None:
        is_cut = copy is not None and copy.rstrip() != data.rstrip() and copy.startswith(data)
        if data and (copy == data or (not is_cut and (says_something or copy is None))):
            return StoredConfig(config, data)
        fault = f"{name} is cut short." if data else f"{name} is empty."
    if copy:
        try:
            return StoredConfig(_parse(copy, name), data, copy)
        except InputError:
            pass
    raise InputError(f"{fault} {REMEDY}")


def push(blobs: Blobs, text: str) -> None:
    data = text.encode() or b"\n"  # an empty file would pass for a damaged one
    blobs.put(COPY, data, mutable=True)
    blobs.put(STORED, data, mutable=True)


def keep_copy(blobs: Blobs) -> bool:
    """Whether the configuration is intact. If so it is copied, since `push` is not the only way to store one."""
    copy, tag = blobs.get_tagged(COPY)
    found = read(blobs)
    if not found.is_damaged and found.data is not None and found.data != copy:
        blobs.swap(COPY, found.data, tag)
    return not found.is_damaged


def _parse(data: bytes, name: str) -> Config:
    return parse(decode(data, name, limit=MAX_BYTES), name)
