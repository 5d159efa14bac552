"""A look at a whole store: in depth and mending, for `repair`, or briefly and only reading, for `status`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain

from gpuradar.deployment.model import Deployment
from gpuradar.errors import GpuradarError
from gpuradar.pipeline import damage
from gpuradar.pipeline.damage import Finding
from gpuradar.pipeline.diff.checks import rule_states
from gpuradar.pipeline.lost_heads import has_run
from gpuradar.pipeline.publish import checks, publish
from gpuradar.pipeline.publish.catalog_checks import CatalogCheck
from gpuradar.repair import files, items
from gpuradar.state import damage as record
from gpuradar.state import mutes, watches
from gpuradar.state.damage import Damage
from gpuradar.state.heads import read_heads
from gpuradar.web import site

SHOWN_FOR = timedelta(days=7)


@dataclass
class Repaired:
    found: list[Finding] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)  # what is gone for good, in sentences
    errors: list[str] = field(default_factory=list)  # what is still wrong


def repair(
    deployment: Deployment, *, more: Iterable[Finding] = (), table_file: Finding | None = None, dry_run: bool = False
) -> Repaired:
    """What was damaged, and what became of it. `more` checks a stack, and `table_file` is what ailed a table.sqlite."""

    def take(findings: Iterable[Finding]) -> list[Finding]:
        if dry_run:
            return [finding for finding in findings if damage.is_new(deployment, finding)]
        return damage.mend(deployment, findings, told=True)

    report = Repaired([table_file] if table_file else [])
    report.found += (unreadable := take(items.unreadable(deployment)))
    if table_file and not dry_run:
        deployment.table.commit(table_file.noted(deployment.clock()).put(told=True))
    try:
        lost_heads = items.lost_heads(deployment)
        lost_table = table_file or (lost_heads and read_heads(deployment.table).keys() <= lost_heads.keys())
        # In this order: offers come back from the series before that is rebuilt, and rules are rebuilt from both.
        for findings in (
            more,
            CatalogCheck(deployment.blobs).findings(deep=True),
            files.offer_files(deployment, earlier=True),
            files.side_files(deployment, earlier=True),
            checks.derived(deployment, deep=True),
            items.lost(deployment),
            chain(rule_states(deployment), files.carryovers(deployment), files.bodies(deployment)),
            site.findings(deployment),
        ):
            report.found += take(findings)
    except GpuradarError:
        if not (dry_run and unreadable):  # those items hide the rest until they are taken out
            raise
        return report
    report.lost = [f"{f.subject} {f.problem}. {f.outcome}" for f in report.found if f.lost]
    report.lost += _lost_with_the_table(deployment) if lost_table else []
    if report.found and not dry_run:
        _publish(deployment, report)
    return report


def present(deployment: Deployment) -> Iterator[Finding]:
    """The damage that is there now, in all that the next runs will use."""
    if has_run(deployment.blobs):
        for name in items.lost_heads(deployment):
            yield Finding(f"the table's record of {name}", damage.MISSING, "", provider=name)
    yield from () if deployment.local else checks.configuration(deployment.blobs)
    yield from chain(checks.findings(deployment), rule_states(deployment), files.carryovers(deployment))
    yield from chain(files.offer_files(deployment, earlier=False), files.side_files(deployment, earlier=False))
    yield from site.findings(deployment)


def recent(deployment: Deployment) -> list[Damage]:
    return record.since(deployment.table, deployment.clock() - SHOWN_FOR)


def _lost_with_the_table(deployment: Deployment) -> list[str]:
    table, outbox = deployment.table, deployment.outbox
    watched, muted = len(watches.stored(table)), len(mutes.in_force(table, deployment.clock()))
    return [
        f"Watches from Slack: {watched} left. Any other is lost: add it again with `/gpu watch`.",
        f"Mutes: {muted} left. Any other is lost, so its rule speaks again.",
        f"Waiting messages and dead letters: {len(outbox.waiting()) + len(outbox.dead())} left. Any other is lost.",
        "The record of delivered messages, the providers' health and the table's past price changes may be incomplete.",
    ]


def _publish(deployment: Deployment, report: Repaired) -> None:
    """Rebuild what mending has cleared away. What the report has told of needs no health alert."""
    try:
        publish(deployment, site.update, warn=report.errors.append)
    except GpuradarError as error:
        report.errors.append(str(error))
    subjects = {finding.subject for finding in report.found}
    for untold in record.untold(deployment.table):
        if untold.subject in subjects:
            deployment.table.commit(*untold.as_told())
