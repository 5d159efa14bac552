"""A model's files. They are listed, and read only by range."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from gpuradar.errors import InputError
from gpuradar.inputs.spelling import quoted

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[^@\s]+|/)?")
_FILE = re.compile(r"\.(json|safetensors|gguf|bin|pt|pth|onnx|ckpt|h5|msgpack|pb|pkl|joblib|tar|tgz|gz|zip)$", re.I)


class Folder(Protocol):
    """A folder on disk, in S3 or on a hub, which is listed once, when it is opened."""

    location: str
    files: dict[str, int]  # sizes, by name
    folders: list[str]

    def read(self, name: str, start: int, length: int) -> bytes: ...

    def child(self, name: str) -> Folder: ...


class LocalFolder:
    def __init__(self, path: Path) -> None:
        self._path, self.location = path, str(path)
        with _readable(self.location):
            entries = sorted(path.iterdir())
            # A hub's cache is made of links, which are followed. Pipes and devices are no files.
            self.files = {entry.name: entry.stat().st_size for entry in entries if entry.is_file()}
            self.folders = [entry.name for entry in entries if entry.is_dir()]

    def read(self, name: str, start: int, length: int) -> bytes:
        with _readable(f"{self.location}/{name}"), (self._path / name).open("rb") as file:
            file.seek(start)
            return file.read(length)

    def child(self, name: str) -> Folder:
        return LocalFolder(self._path / name)


def names_a_hub_model(text: str) -> bool:
    """Whether `text` is an address on a hub, or is like `org/name` with nothing called `org` here.

    A slip in a local path must not be sent to a hub, where a stranger's model may have that name.
    """
    if text.lower().startswith(("hf://", "http://", "https://")):
        return True
    return bool(_HUB_NAME.fullmatch(text)) and not _FILE.search(text) and not os.path.lexists(text.partition("/")[0])


def open_path(text: str) -> tuple[Folder, str | None]:
    """The folder, and the name of a file in it if that is what `text` names."""
    if "://" in text:
        raise InputError(
            f"a model is read from a folder, hf:// or s3://, not from {quoted(text.partition('://')[0] + '://')}."
        )
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)
    with _readable(text):
        if text and path.is_dir():
            return LocalFolder(path), None
        if path.is_file():
            return LocalFolder(path.parent), path.name
    remedy = "For a model that is not here, give only --params or --size. To choose a GPU, use --gpu."
    if _HUB_NAME.fullmatch(text) and not _FILE.search(text):
        remedy = f"For the hub's model of that name, write hf://{text}."
    raise InputError(f"{text}: there is no such folder or file. {remedy}")


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
