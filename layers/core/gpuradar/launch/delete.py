"""Deletes recorded machines, and nothing else."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from gpuradar.clock import utcnow
from gpuradar.errors import GpuradarError
from gpuradar.launch.compute import Compute, RefusedError
from gpuradar.launch.records import Machine, Records
from gpuradar.providers.errors import ProviderError
from gpuradar.wording import span

# How long a request of which Google shows no trace may still take effect. It outlasts every attempt to send it.
IN_FLIGHT = timedelta(minutes=15)

Result = Literal["deleted", "absent", "not ours", "kept"]


class Removal(NamedTuple):
    machine: Machine
    result: Result  # only `kept` leaves the record
    why: str = ""

    def to_json(self) -> dict[str, Any]:
        return self.machine.to_json() | {"result": self.result, "why": self.why}


def delete(
    compute: Compute,
    records: Records,
    machines: Iterable[Machine],
    seconds: float = 900,
    report: Callable[[Removal], object] = lambda removal: None,
) -> list[Removal]:
    """Delete the machines, asking for all before waiting for any. One's failure does not stop the others."""
    compute.allow(seconds)
    removals = []

    def attempt(machine: Machine, step: Callable[[], Removal | None]) -> None:
        try:
            removal = step()
            if removal and removal.result != "kept":
                records.forget(machine)
        except GpuradarError as error:
            removal = Removal(machine, "kept", str(error))
        if removal:
            removals.append(removal)
            report(removal)

    chosen = {machine.request_id for machine in machines}
    with records.locked():
        # Those in doubt come last, since finding out may use up the time.
        current = sorted((m for m in records.read()[0] if m.request_id in chosen), key=lambda m: m.state != "created")
        deletions = [_Deletion(compute, machine) for machine in current]
        for deletion in deletions:
            attempt(deletion.machine, deletion.start)
        for deletion in deletions:
            attempt(deletion.machine, deletion.finish)
    return removals


def remove(compute: Compute, machine: Machine) -> Removal:
    """Delete one machine and wait until it is gone. Its record is the caller's to drop."""
    deletion = _Deletion(compute, machine)
    removal = deletion.start() or deletion.finish()
    assert removal is not None
    return removal


class _Deletion:
    def __init__(self, compute: Compute, machine: Machine) -> None:
        self.compute, self.machine = compute, machine
        self.operation: Any = None

    def start(self) -> Removal | None:
        """Ask for the deletion. Returns None if Google is now at it, and otherwise the final result."""
        machine = self.machine
        doubt = self._doubt()  # first: only once its creation is over does a missing machine stay missing
        found = self.compute.instance(machine)
        if found is not None and machine.owns(found.labels):
            try:
                self.operation = self.compute.delete(machine, str(uuid.uuid4()))
            except RefusedError:
                if self.compute.instance(machine) is not None:
                    raise
                return Removal(machine, "absent", "it was already gone")
            return None
        if doubt:
            return Removal(machine, "kept", doubt)
        if found is not None:
            return Removal(machine, "not ours", "the machine of that name lacks our label, so it was left alone")
        return Removal(machine, "absent", "it is gone, or was never created")

    def finish(self) -> Removal | None:
        if self.operation is None:
            return None
        refusal = self.compute.wait(self.machine, self.operation)
        if refusal and self.compute.instance(self.machine) is not None:
            raise RefusedError(refusal)
        return Removal(self.machine, "deleted")

    def _doubt(self) -> str:
        """Why the machine may yet appear, after waiting for its creation to end; empty if it cannot."""
        if self.machine.state == "created":
            return ""
        left = self.machine.requested_at + IN_FLIGHT - utcnow()
        try:
            if (operation := self.compute.creation(self.machine)) is not None:
                self.compute.wait(self.machine, operation)
                return ""
        except ProviderError as error:
            return f"its creation may still be in flight: {error}"
        if left > timedelta():
            return (
                f"it is not there, but its request may still be in flight. Delete again; it is certain in {span(left)}"
            )
        return ""
