"""Creates the machines of a plan, one at a time, each recorded before it is asked for."""

from __future__ import annotations

import itertools
import os
import uuid
from collections.abc import Callable

from gpuradar.clock import utcnow
from gpuradar.errors import GpuradarError
from gpuradar.launch.compute import Compute, RefusedError
from gpuradar.launch.delete import remove
from gpuradar.launch.instance import instance_for
from gpuradar.launch.plan import LaunchPlan
from gpuradar.launch.records import Machine, Records
from gpuradar.launch.refusals import Refusal, judge
from gpuradar.launch.search import Zone
from gpuradar.offers.regions import region_of
from gpuradar.providers.errors import ProviderError

MOST_NAMES_TAKEN = 100
_STOPPED = ("PENDING_STOP", "STOPPING", "STOPPED", "SUSPENDING", "SUSPENDED", "DEPROVISIONING", "TERMINATED")


class Launch:
    """One run of a plan. Even after an error or an interrupt, `machines` has all that it may have left running."""

    def __init__(
        self, compute: Compute, plan: LaunchPlan, records: Records, report: Callable[[str], object] = lambda text: None
    ) -> None:
        self.compute, self.plan, self.records, self.report = compute, plan, records, report
        self.id = uuid.uuid4().hex[:8]
        self.refusals: list[dict[str, str]] = []  # each with the zone, the reason and Google's message
        self._machines: dict[str, Machine] = {}
        self._taken: set[str] = set()

    @property
    def machines(self) -> list[Machine]:
        return list(self._machines.values())

    @property
    def created(self) -> list[Machine]:
        return [machine for machine in self.machines if machine.state == "created"]

    def run(self, seconds: float = 900) -> None:
        """Create machines until the plan is met or its zones are used up. Any other failure raises."""
        if "AWS_LAMBDA_FUNCTION_NAME" in os.environ:
            raise GpuradarError("machines are never launched from a Lambda function")
        self.compute.allow(seconds)
        with self.records.locked():
            self._taken = {machine.name for machine in self.records.read()[0]}
            spent: set[str] = set()
            for zone in self.plan.zones:
                if zone.region not in spent and self._fill(zone) == "quota":
                    spent.add(zone.region)

    def _fill(self, zone: Zone) -> str | None:
        """Create as many as are wanted and allowed here. Returns the reason if Google refused one."""
        clashes = 0
        while self._has_room(zone):
            machine = self._next(zone)
            refusal = self._create(machine)
            if refusal is None:
                continue
            if refusal.is_("alreadyexists") and (clashes := clashes + 1) <= MOST_NAMES_TAKEN:
                self.report(f"{machine.name}: that name is taken; trying the next number")
                self._taken.add(machine.name)
                continue
            reason, then = judge(refusal)
            self.refusals.append({"zone": zone.name, "reason": reason, "message": str(refusal)})
            if not then:
                raise GpuradarError(f"Google refused {machine.name}: {refusal}")
            self.report(f"{zone.name}: {then}: {refusal}")
            return reason
        return None

    def _has_room(self, zone: Zone) -> bool:
        in_region = sum(region_of(machine.zone) == zone.region for machine in self.created)
        return len(self.created) < self.plan.count and in_region < zone.quota.allows(self.plan.count)

    def _next(self, zone: Zone) -> Machine:
        findings = self.plan.findings
        names = (f"{findings.request.name}-{n}-{zone.name}" for n in itertools.count(len(self.created) + 1))
        return Machine(
            project=findings.project,
            zone=zone.name,
            name=next(name for name in names if name not in self._taken),
            machine_type=findings.hardware.machine.name,
            spot=findings.request.spot,
            price=zone.hourly,
            run=self.id,
            request_id=str(uuid.uuid4()),
            requested_at=utcnow(),
        )

    def _create(self, machine: Machine) -> Refusal | None:
        """Create one machine, or return Google's refusal. Its record is dropped only if it surely does not exist."""
        body = instance_for(machine, self.plan.findings.request, self.plan.findings.hardware)
        if self.compute.http.deadline.passed():
            raise ProviderError(f"time ran out before {machine.name} could be asked for")
        self.compute.account.authorization()
        self.report(f"{machine.name}: creating")
        self.records.save(machine)
        self._machines[machine.request_id] = machine
        try:
            operation = self.compute.insert(machine, body)
        except RefusedError as error:
            self._forget(machine)
            return error.refusal
        machine = self._update(machine, operation=operation.name)
        if refusal := self.compute.wait(machine, operation) or self._check_start(machine):
            self._clear_away(self._machines[machine.request_id], refusal)
            return refusal
        self._taken.add(machine.name)
        self.report(f"{machine.name}: created")
        return None

    def _check_start(self, machine: Machine) -> Refusal | None:
        """Record a machine that Google says it made, with its addresses. Returns why it is not running, if so."""
        machine = self._update(machine, state="created")
        try:
            found = self.compute.started(machine)
        except ProviderError:  # the machine is there all the same
            return None
        if found is None or found.status in _STOPPED:
            state = "gone" if found is None else found.status
            return Refusal("PREEMPTED" if machine.spot else "DID_NOT_START", f"It was {state} as soon as it was made.")
        if found.network_interfaces:
            interface = found.network_interfaces[0]
            public = next((config.nat_i_p for config in interface.access_configs), None)
            self._update(machine, internal_ip=interface.network_i_p or None, public_ip=public or None)
        return None

    def _clear_away(self, machine: Machine, refusal: Refusal) -> None:
        """Delete what a failed creation left: a preempted machine stays, stopped, and its disk is billed."""
        machine = self._update(machine, state="requested")
        try:
            left = self.compute.instance(machine)
            if left is not None and machine.owns(left.labels):
                self.report(f"{machine.name}: it did not start; deleting it")
                if (removal := remove(self.compute, machine)).result == "kept":
                    raise ProviderError(removal.why)
        except ProviderError as error:
            raise GpuradarError(f"{machine.name} failed to start: {refusal}. It may be left over: {error}") from None
        self._forget(machine)

    def _update(self, machine: Machine, **changes: str | None) -> Machine:
        machine = self._machines[machine.request_id] = machine.model_copy(update=changes)
        self.records.save(machine)
        return machine

    def _forget(self, machine: Machine) -> None:
        del self._machines[machine.request_id]
        self.records.forget(machine)
