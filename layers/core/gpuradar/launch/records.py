"""The record of every machine that may exist: a file each, on the disk before the machine is asked for."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import AwareDatetime, BaseModel, Field

from gpuradar.errors import GpuradarError, InputError, explaining
from gpuradar.inputs.documents import read_json
from gpuradar.launch.request import Name, Project
from gpuradar.store.errors import StoreError
from gpuradar.store.folder import FolderBlobs

FOLDER = ".gpuradar-machines"
RUN_LABEL, REQUEST_LABEL = "gpuradar-run", "gpuradar-request"


class Machine(BaseModel, frozen=True):
    project: Project
    zone: Name
    name: Name
    machine_type: str
    spot: bool
    price: Decimal | None
    run: str
    request_id: str = Field(pattern=r"^[0-9a-f-]{36}$")
    requested_at: AwareDatetime
    state: Literal["requested", "created"] = "requested"  # a requested one may or may not exist
    operation: str = ""
    internal_ip: str | None = None
    public_ip: str | None = None

    @property
    def labels(self) -> dict[str, str]:
        return {RUN_LABEL: self.run, REQUEST_LABEL: self.request_id}

    def owns(self, labels: Mapping[str, str]) -> bool:
        return labels.get(REQUEST_LABEL) == self.request_id

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(exclude={"operation"})


class Records:
    def __init__(self, folder: str | os.PathLike[str] = FOLDER) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._blobs = FolderBlobs(self.folder)

    def read(self) -> tuple[list[Machine], list[str]]:
        """The machines, oldest first, and what is wrong with each record that cannot be read."""
        machines, damaged = [], []
        with self._using("read"):
            paths = sorted(self.folder.iterdir()) if self.folder.exists() else []
        for path in paths:
            if path.suffix == ".json" and not path.name.startswith("."):
                try:
                    machine = read_json(path).validate(Machine)
                    if path.name != _file(machine):
                        raise InputError(f"{path} was renamed or copied. Its name has to be {_file(machine)}.")
                    machines.append(machine)
                except InputError as error:
                    damaged.append(str(error).splitlines()[0])
        return sorted(machines, key=lambda machine: (machine.requested_at, machine.name)), damaged

    def save(self, machine: Machine) -> None:
        self._blobs.put(_file(machine), machine.model_dump_json(indent=2).encode())
        if os.name == "posix":  # a new file survives a power cut only once its folder is synced too
            with self._using("write to"):
                descriptor = os.open(self.folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def forget(self, machine: Machine) -> None:
        self._blobs.delete(_file(machine))

    def locked(self) -> AbstractContextManager[object]:
        """Lock the folder, so that no record is dropped while another process asks for its machine. A kill frees it."""
        with self._using("write to"):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                return FileLock(self.folder / ".lock").acquire(timeout=0)
            except Timeout:
                raise GpuradarError(f"another `gpuradar find` is using {self.folder}: let it end, or stop it") from None

    def _using(self, action: str) -> AbstractContextManager[None]:
        return explaining(f"{action} the records in {self.folder}", StoreError)


def _file(machine: Machine) -> str:
    return f"{machine.name}.{machine.request_id}.json"
