"""The options that commands share, and what they open."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpuradar.errors import InputError
from gpuradar.store.blobs import BlobReader, open_reader

if TYPE_CHECKING:
    from gpuradar.config.model import Config
    from gpuradar.deployment.model import Deployment
    from gpuradar.deployment.stack import Stack

DEFAULT_STORE = ".gpuradar"

StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        help="A folder, s3://bucket or, for reading, an HTTPS URL.",
        show_default="$GPURADAR_STORE, or ./.gpuradar",
    ),
]
StackOption = Annotated[str | None, typer.Option("--stack", help="The name of a deployed stack, in place of --store.")]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", help="The configuration.", show_default="./gpuradar.yaml, if it is there")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
ProvidersOption = Annotated[list[str] | None, typer.Option("--provider", "-p", help="Only this one. May be repeated.")]


def store_location(store: str | None) -> str:
    return store or os.environ.get("GPURADAR_STORE") or DEFAULT_STORE


def split(given: list[str] | None) -> list[str] | None:
    """A repeated option, whose values may also be joined by commas."""
    return [word.strip() for value in given or () for word in value.split(",") if word.strip()] or None


def reader(store: str | None, stack: str | None) -> BlobReader:
    found = find_stack(store, stack) if stack else None
    return found.blobs() if found else open_reader(store_location(store))


def find_stack(store: str | None, stack: str | None) -> Stack | None:
    """None for a folder."""
    if store and stack:
        raise InputError("give --store or --stack, not both")
    location = store_location(store)
    if not stack and "://" not in location:
        return None
    from gpuradar.deployment.stack import open_stack, stack_of_bucket

    if stack:
        return open_stack(stack)
    if not location.startswith("s3://"):
        raise InputError(f"{location} can only be read, and this command needs a folder, s3://bucket or --stack NAME")
    found = stack_of_bucket(location)
    if found is None:
        raise InputError(f"{location} is not the bucket of a stack that has run, so it has no table: use --stack NAME")
    return found


def need_stack(store: str | None, stack: str | None, otherwise: str) -> Stack:
    found = find_stack(store, stack)
    if found is None:
        raise InputError(f"name a deployed stack with --stack NAME. {otherwise}")
    return found


def load_config(path: Path | None) -> Config:
    from gpuradar.config.loader import find_file, load_file

    return load_file(find_file(path))


def open_deployment(store: str | None, stack: str | None, config: Path | None, *, create: bool = False) -> Deployment:
    """A stack keeps to its pushed configuration unless --config is given. Only `create` makes a folder."""
    from gpuradar.deployment.model import SQLITE_FILE, Deployment
    from gpuradar.store.folder import FolderBlobs
    from gpuradar.store.sqlite import SqliteTable

    if found := find_stack(store, stack):
        return found.deployment(load_config(config) if config else None)
    folder, settings = store_location(store), load_config(config)
    if create or (Path(folder).expanduser() / SQLITE_FILE).exists():
        return Deployment.in_folder(folder, settings)
    return Deployment(FolderBlobs(folder), SqliteTable(Path(":memory:")), settings)
