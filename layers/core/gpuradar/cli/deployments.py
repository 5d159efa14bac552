"""Opens the folder or the stack that --store, --stack and --config name."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from gpuradar.cli.options import store_location
from gpuradar.config.loader import find_file, load_file
from gpuradar.config.model import Config
from gpuradar.deployment.model import SQLITE_FILE, Deployment
from gpuradar.errors import InputError
from gpuradar.store.folder import FolderBlobs
from gpuradar.store.sqlite import SqliteTable

if TYPE_CHECKING:
    from gpuradar.deployment.stack import Stack


def find_stack(store: str | None, stack: str | None) -> Stack | None:
    """The deployed stack, or None for a folder."""
    if store and stack:
        raise InputError("give --store or --stack, not both")
    location = store_location(store)
    if not stack and "://" not in location:
        return None
    from gpuradar.deployment.stack import open_stack, stack_of_bucket  # boto3 is slow to import

    if stack:
        return open_stack(stack)
    if not location.startswith("s3://"):
        raise InputError(f"{location} can only be read, and this command needs a folder, s3://bucket or --stack NAME")
    found = stack_of_bucket(location)
    if found is None:
        raise InputError(f"{location} is not the bucket of a stack that has run, so it has no table: use --stack NAME")
    return found


def need_stack(store: str | None, stack: str | None, otherwise: str = "") -> Stack:
    found = find_stack(store, stack)
    if found is None:
        raise InputError(f"name a deployed stack with --stack NAME. {otherwise}")
    return found


def load_config(path: Path | None) -> Config:
    return load_file(find_file(path))


def open_deployment(store: str | None, stack: str | None, config: Path | None, *, create: bool = False) -> Deployment:
    """The stack or folder. A stack has its pushed configuration unless one is given; only `create` makes a folder."""
    if found := find_stack(store, stack):
        return found.deployment(load_config(config) if config else None)
    folder, settings = store_location(store), load_config(config)
    if create or (Path(folder).expanduser() / SQLITE_FILE).exists():
        return Deployment.in_folder(folder, settings)
    return Deployment(FolderBlobs(folder), SqliteTable(Path(":memory:")), settings)
