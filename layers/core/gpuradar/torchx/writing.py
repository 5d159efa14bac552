"""Saves generated files, and replaces none but its own."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from gpuradar.errors import InputError, explaining
from gpuradar.store.folder import FolderBlobs
from gpuradar.torchx.resource import NamedResource
from gpuradar.torchx.source import DEFAULT_NAME, MARK, check_module_name, module_source, package_sources


def write_package(
    resources: Iterable[NamedResource], folder: str | os.PathLike[str], name: str = DEFAULT_NAME
) -> list[Path]:
    """Write a package for `pip install FOLDER`. Its module, `name`, also serves for TORCHX_CUSTOM_NAMED_RESOURCES."""
    root = Path(folder).expanduser()
    # A pyproject.toml beside one of these would take over that project's build.
    if any(os.path.lexists(root / file) for file in ("setup.py", "setup.cfg")):
        raise InputError(f"{root} holds another Python project: choose a folder of its own")
    return _write(root, package_sources(resources, name))


def write_module(resources: Iterable[NamedResource], file: str | os.PathLike[str]) -> Path:
    """Write only the module, for TORCHX_CUSTOM_NAMED_RESOURCES."""
    path = Path(file).expanduser()
    if path.suffix != ".py":
        raise InputError(f"{path} must end in .py for TorchX to import it")
    check_module_name(path.stem)
    return _write(path.parent, {path.name: module_source(resources)})[0]


def _write(root: Path, files: Mapping[str, str]) -> list[Path]:
    paths = [root / name for name in files]
    for path in paths:
        if os.path.lexists(path) and not _is_ours(path):
            raise InputError(f"{path} was not written by gpuradar torchx, so nothing was written: choose another place")
    folder = FolderBlobs(root)
    for name, text in files.items():
        if folder.get(name) != (data := text.encode()):
            folder.put(name, data)
    return paths


def _is_ours(path: Path) -> bool:
    with explaining(f"read {path}", InputError):
        if path.is_symlink() or not path.is_file():
            return False
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.readline(len(MARK) + 2).rstrip() == MARK
