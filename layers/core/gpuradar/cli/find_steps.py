"""What `gpuradar find` shows and asks. Google's SDK is imported only by the steps that call it."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from gpuradar.cli.output import FAILED, IN_PART, INTERRUPTED, age, complain, note, print_json, print_table, say, warn
from gpuradar.errors import GpuradarError, InputError
from gpuradar.launch.records import FOLDER, Machine, Records
from gpuradar.launch.request import Request, covers
from gpuradar.wording import counted, money

if TYPE_CHECKING:
    from gpuradar.launch.compute import Compute
    from gpuradar.launch.delete import Removal
    from gpuradar.launch.plan import LaunchPlan
    from gpuradar.launch.search import Findings, Zone

UNKNOWN = "price unknown"


def connect(project: str | None) -> Compute:
    try:
        from gpuradar.launch.compute import Compute
    except ImportError:
        raise GpuradarError('`find` needs Google\'s SDKs: pip install ".[gcp]"') from None
    return Compute(project)


def show(findings: Findings, *, as_json: bool) -> None:
    market = "spot" if findings.request.spot else "on demand"
    note(f"{counted(findings.request.count, 'machine')} in {findings.project}: {findings.hardware}, {market}")
    if findings.zones and not as_json:
        header = ("ZONE", "$/H", "PRICED BY", "ROOM FOR", "REGIONAL QUOTA")
        print_table(header, map(_row, findings.zones), ("$/H",), header[-1:])
    if overall := findings.global_quota.allowances:
        room = counted(min(each.machines for each in overall), "machine")
        note(f"In all regions together there is room for {room}: {', '.join(map(str, overall))}")
    for warning in findings.warnings:
        warn(warning)


def _row(zone: Zone) -> tuple[str, ...]:
    price, quota = zone.price, zone.quota
    source = "-" if not price else f"catalog, {age(price.checked_at)}" if price.source == "catalog" else price.source
    shown = [str(each) for each in quota.allowances if "PUS" in each.metric or each == quota.tightest]
    detail = ", ".join(shown if quota.has_gpu else ["no GPU metric", *shown]) if quota.allowances else "unknown"
    room = "?" if quota.machines is None else str(quota.machines)
    return zone.name, money(price.hourly) if price else UNKNOWN, source, room, detail


def recall(records: Records) -> None:
    if earlier := records.read()[0]:
        warn(f"earlier runs left {_costing(earlier)}. {_how_to_delete(records)}")


def create(
    compute: Compute,
    findings: Findings,
    max_price: Decimal | None,
    records: Records,
    seconds: float,
    *,
    yes: bool,
    as_json: bool,
) -> int:
    from gpuradar.launch.create import Launch
    from gpuradar.launch.plan import plan

    launch, problem, code, wanted = None, "", FAILED, findings.request.count
    try:
        agreed = plan(findings, max_price)
        _show_cost(agreed)
        if not yes and not _has_terminal():
            raise InputError("nothing was created: there is no terminal to ask on. Add --yes to accept that cost.")
        if not yes and not _agrees(f"Create {counted(agreed.count, 'machine')}?"):
            raise GpuradarError("nothing was created, as you chose")
        launch = Launch(compute, agreed, records, note)
        note(f"Run {launch.id}. Whatever happens from here: {_how_to_delete(records, launch.id)}")
        launch.run(seconds)
    except InputError:
        raise
    except GpuradarError as error:
        problem = str(error)
    except KeyboardInterrupt:
        problem, code = "interrupted", INTERRUPTED
    machines, created = (launch.machines, len(launch.created)) if launch else ([], 0)
    if created < wanted and not problem:
        problem = "no other zone within the cost shown has stock and quota"
    if as_json:
        outcome = {
            "plan": launch and launch.plan.to_json(),
            "run": launch and launch.id,
            "created": created,
            "machines": [machine.to_json() for machine in machines],
            "cost_per_hour": _cost(machines),
            "refusals": launch.refusals if launch else [],
            "error": problem or None,
        }
        print_json(findings.to_json() | outcome)
    elif machines:
        say()
        _show_machines(machines)
    if problem:
        complain(f"{created} of {counted(wanted, 'machine')} created: {problem}")
    if launch:
        note(
            f"{_costing(machines)}. {_how_to_delete(records, launch.id)}"
            if machines
            else "This run left nothing running."
        )
    return 0 if not problem else IN_PART if created and code == FAILED else code


def _show_cost(plan: LaunchPlan) -> None:
    wanted, machines = plan.findings.request.count, counted(plan.count, "machine")
    if plan.count < wanted:
        warn(f"the quota in these zones allows only {plan.count} of the {wanted} machines")
    if plan.least is None or plan.most is None:
        note(f"Hourly cost of {machines}: {UNKNOWN}. Google will bill its own price, in any zone above.", "bold")
        return
    cost = f"Hourly cost of {machines}: {money(plan.least)}, starting in {plan.zones[0].name}"
    if plan.most > plan.least:
        cost += f", and at most {money(plan.most)} if the cheaper zones have none (--max-price lowers that)"
    note(f"{cost}. Disks, network and image licences are extra.", "bold")


def delete(only: Request, run: str | None, records: Records, seconds: float, *, yes: bool, as_json: bool) -> int:
    recorded, damaged = records.read()
    chosen = [machine for machine in recorded if run in (None, machine.run) and _selects(only, machine)]
    removals: list[Removal] = []
    problem, code = "", FAILED

    def report(removal: Removal) -> None:
        removals.append(removal)
        (note if as_json else say)(": ".join(filter(None, (removal.machine.name, removal.result, removal.why))))

    try:
        if chosen:
            if not yes and _has_terminal():
                note("\n".join(f"{each.name} in {each.project}, {age(each.requested_at)} old" for each in chosen))
                if not _agrees(f"Delete {counted(len(chosen), 'machine')}, boot disks included?"):
                    raise GpuradarError("nothing was deleted, as you chose")
            compute = connect(chosen[0].project)
            from gpuradar.launch.delete import delete

            delete(compute, records, chosen, seconds, report)
        elif recorded:
            problem = "no recorded machine matches"
        elif not damaged:
            note(f"No machine is recorded in {records.folder}. If you created some elsewhere, name it with --records.")
    except GpuradarError as error:
        problem = str(error)
    except KeyboardInterrupt:
        problem, code = "interrupted", INTERRUPTED
    left = records.read()[0]
    if not problem and (kept := sum(removal.result == "kept" for removal in removals)):
        problem = f"{counted(kept, 'machine')} could not be deleted or ruled out"
    for fault in damaged:
        warn(f"a record cannot be read, and its machine may be running: {fault}")
        problem = problem or f"{counted(len(damaged), 'record')} cannot be read"
    if as_json:
        done, remaining = [each.to_json() for each in removals], [each.to_json() for each in left]
        print_json({"machines": done, "remaining": remaining, "damaged": damaged, "error": problem or None})
    if problem:
        complain(problem)
    if left:
        note(f"Still recorded: {', '.join(each.name for each in left)}. {_costing(left)}. {_how_to_delete(records)}")
    return 0 if not problem else IN_PART if len(left) < len(recorded) and code == FAILED else code


def _selects(only: Request, machine: Machine) -> bool:
    return (
        only.project in (None, machine.project)
        and only.machine_type in (None, machine.machine_type)
        and covers(only.zones, machine.zone)
        and (
            "name" not in only.model_fields_set or bool(re.fullmatch(rf"{only.name}-\d+-{machine.zone}", machine.name))
        )
    )


def _show_machines(machines: Sequence[Machine]) -> None:
    rows = (
        (
            each.name,
            each.zone,
            "created" if each.state == "created" else "may exist",
            money(each.price) if each.price else UNKNOWN,
            each.public_ip or each.internal_ip or "-",
        )
        for each in machines
    )
    print_table(("MACHINE", "ZONE", "STATE", "$/H", "ADDRESS"), rows, ("$/H",))


def _cost(machines: Sequence[Machine]) -> Decimal | None:
    prices = [machine.price for machine in machines if machine.price]
    return sum(prices, Decimal()) if len(prices) == len(machines) else None


def _costing(machines: Sequence[Machine]) -> str:
    sure = sum(machine.state == "created" for machine in machines)
    parts = [f"{counted(sure, 'machine')} running"] if sure else []
    if doubtful := len(machines) - sure:
        parts.append(f"{counted(doubtful, 'machine')} that may be running")
    cost = _cost(machines)
    return f"{' and '.join(parts)}, costing {f'{money(cost)} an hour' if cost else f'money ({UNKNOWN})'}"


def _how_to_delete(records: Records, run: str = "") -> str:
    words = ["gpuradar", "find", "--delete", *(["--run", run] if run else [])]
    if records.folder != Records(FOLDER).folder:
        words += ["--records", str(records.folder)]
    return f"`{shlex.join(words)}` removes them."


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _agrees(question: str) -> bool:
    note(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
