"""Writes exports to the user's disk."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from gpuradar.drafts import Draft
from gpuradar.errors import InputError, explaining

# How the files of each kind of export begin.
_OURS = re.compile(
    rb"instance_name,location,price,|provider,instance_name,region,|InstanceType,AcceleratorName,|# HELP gpuradar_"
    rb'|\[\{"provider": |\[\]\s*\Z|\d{8}T\d{6}\.\d{6}Z-|PK\x03\x04.{26}[a-z]+\.csv|\Z',
    re.DOTALL,
)


def check_place(path: Path) -> None:
    """Raise now what saving would raise after the work is done."""
    with explaining(f"write {path}"):
        if path.is_dir():
            raise InputError(f"{path} is a folder, where a file has to go")
        parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not parent.is_dir():
        raise InputError(f"cannot write {path}: {parent} is not a folder")


def save_all(files: Mapping[Path, bytes], *, force: bool) -> None:
    """Write the files in order, or none if one would replace a file that is not an earlier export."""
    for path in files:
        check_place(path)
        if not force and _is_foreign(path):
            raise InputError(f"{path} exists and is not an export: choose another --output, or add --force")
    for path, data in files.items():
        save(path, data)


def save(path: Path, data: bytes) -> None:
    """Write the file whole or not at all, so that a reader never meets half of it."""
    with explaining(f"write {path}"):
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # a pipe or a device, which must not be replaced
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with Draft(target) as draft:
            draft.write(data)
            if target.exists():
                shutil.copymode(target, draft.path)
            draft.commit()


def _is_foreign(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return _OURS.match(file.read(100)) is None
    except OSError:
        return True
