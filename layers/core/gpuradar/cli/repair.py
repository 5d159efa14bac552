"""gpuradar repair"""

from typing import Annotated

import typer

from gpuradar.cli.deployments import find_stack, load_config
from gpuradar.cli.options import ConfigOption, JsonOption, StackOption, StoreOption, store_location
from gpuradar.cli.output import IN_PART, note, print_json, say, warn
from gpuradar.config.loader import find_file
from gpuradar.repair import whole
from gpuradar.repair.table_file import open_folder
from gpuradar.wording import counted


def repair(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the damage. Exits 3 if there is any.")] = False,
    store: StoreOption = None,
    stack: StackOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    if found := find_stack(store, stack):
        from gpuradar.repair import stack_parts  # boto3 is slow to import

        deployment = found.deployment(load_config(config) if config else None)
        report = whole.repair(deployment, more=stack_parts.findings(found), dry_run=dry_run)
    else:
        deployment, table_file = open_folder(store_location(store), load_config(config), dry_run=dry_run)
        report = whole.repair(deployment, table_file=table_file, dry_run=dry_run)
        if report.found and not find_file(config):
            note("There is no gpuradar.yaml here, so only the default rule was checked. --config names another file.")

    if as_json:
        fields = ("subject", "problem", "outcome", "lost")
        damage = [{name: getattr(finding, name) for name in fields} for finding in report.found]
        print_json({"dry_run": dry_run, "damage": damage, "lost": report.lost, "errors": report.errors})
    else:
        _print(report, deployment.blobs.location, dry_run)
    for error in report.errors:
        warn(error)
    raise typer.Exit(IN_PART if report.errors or (dry_run and report.found) else 0)


def _print(report: whole.Repaired, location: str, dry_run: bool) -> None:
    if not report.found:
        say(f"{location} is sound. Nothing was changed.")
        return
    for finding in (finding for finding in report.found if not finding.lost):
        say(f"{finding.subject} {finding.problem}. {'' if dry_run else finding.outcome}".rstrip())
    if report.lost:
        say("\nLost:\n" + "\n".join(f"  {line}" for line in report.lost), "yellow")
    faults = counted(len(report.found), "fault")
    if dry_run:
        say(f"\nFound {faults} in {location}, and changed nothing. Leave out --dry-run to repair it.")
    else:
        say(f"\nRepaired {location}: {faults}.{'' if report.lost else ' Nothing was lost.'}")
