"""gpuradar status"""

from collections import defaultdict
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuradar.cli import capacity_report, dead_letters, rule_report
from gpuradar.cli.deployments import find_stack, open_deployment
from gpuradar.cli.options import ConfigOption, JsonOption, StackOption, StoreOption
from gpuradar.cli.output import FAILED, IN_PART, age, print_json, print_table, say, warn
from gpuradar.deployment.model import Deployment
from gpuradar.errors import GpuradarError
from gpuradar.pipeline import status as providers
from gpuradar.pipeline.capacity.report import report as capacity_of
from gpuradar.pipeline.status import ProviderStatus
from gpuradar.pipeline.survey import survey
from gpuradar.pipeline.watch import delays
from gpuradar.repair import whole
from gpuradar.state import mutes, watches
from gpuradar.state.mutes import Mute
from gpuradar.state.outbox import Message
from gpuradar.state.watches import StoredWatch
from gpuradar.wording import counted, moment, span

REGIONS_SHOWN = 5
DAMAGE_SHOWN = 20


def status(
    check: Annotated[bool, typer.Option("--check", help="Also try each provider that is on, now.")] = False,
    store: StoreOption = None,
    stack: StackOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Check, and keep each provider's replies for a fault report.")
    ] = None,
) -> None:
    deployment = open_deployment(store, stack, config)
    found = providers.statuses(deployment)
    checks = providers.check(deployment, [one.provider for one in found if one.on], save) if check or save else {}
    surveyed = survey(deployment, deployment.rules())
    for one in found:
        one.check, one.new_regions = checks.get(one.provider), surveyed.new_regions.get(one.provider, [])
    waiting, dead = deployment.outbox.waiting(), deployment.outbox.dead()
    watched, muted = watches.stored(deployment.table), mutes.in_force(deployment.table, deployment.clock())
    damaged, news = _damage(deployment), delays.delays(deployment, deployment.rules())
    entries, capacity = deployment.config.capacity, capacity_of(deployment, warn)

    if as_json:
        messages = {"waiting": waiting, "dead_letters": dead}
        summaries = {name: list(map(dead_letters.summary, entries)) for name, entries in messages.items()}
        slack = {"watches": list(map(_watch_summary, watched)), "mutes": [mute.model_dump() for mute in muted]}
        rules: dict[str, Any] = {"rules": rule_report.summaries(surveyed), "rules_unchecked": surveyed.unchecked}
        for rule in rules["rules"]:
            rule["news_within"] = {name: asdict(delay) for name, delay in news[rule["name"]].items()}
        rest = {"damage": damaged, "capacity": capacity_report.summaries(entries, capacity)}
        print_json({"providers": list(map(asdict, found)), **rules, **summaries, **slack, **rest})
    else:
        _print_providers(found)
        _print_delays(news, delays.stopped(deployment))
        rule_report.print_problems(surveyed)
        capacity_report.print_entries(entries, capacity)
        _print_slack(watched, muted)
        _print_messages(waiting, dead)
        _print_damage(damaged)
    if save and not as_json:
        say(f"\nThe replies are in {save}, without keys and account ids. Look through a folder before you share it.")
    if (deployed := find_stack(store, stack)) and (warning := deployed.alarm_warning()):
        warn(warning)
    if passed := [one.ok for one in checks.values()]:
        raise typer.Exit(0 if all(passed) else IN_PART if any(passed) else FAILED)


def _print_providers(found: list[ProviderStatus]) -> None:
    rows = (
        (s.provider, "on" if s.on else "off", s.every, f"{s.offers:,}" if s.offers else "-", age(s.last_success), s.why)
        for s in found
    )
    print_table(("PROVIDER", "STATE", "EVERY", "OFFERS", "AGE", "WHY"), rows, ("EVERY", "OFFERS", "AGE"))
    notes = [f"{one.provider}: {line}" for one in found for line in _notes(one)]
    if notes:
        say("\n" + "\n".join(notes))


def _print_delays(news: dict[str, dict[str, delays.Delay]], stopped: str | None) -> None:
    """Print a row for each rule and the clouds that are alike for it, the quickest first."""
    alike: dict[tuple[str, delays.Delay], list[str]] = defaultdict(list)
    for rule, clouds in news.items():
        for cloud, delay in sorted(clouds.items(), key=lambda pair: pair[1].seconds):
            alike[rule, delay].append(cloud)
    rows = [
        (rule, span(timedelta(seconds=delay.seconds)), ", ".join(clouds), delay.note or "")
        for (rule, delay), clouds in alike.items()
    ]
    if rows:
        say()
        print_table(("RULE", "NEWS WITHIN", "CLOUDS", "NOTE"), rows, ("NEWS WITHIN",))
        if stopped:
            say(stopped)


def _notes(one: ProviderStatus) -> list[str]:
    notes = []
    if one.check:
        notes.append(f"check {'passed' if one.check.ok else 'FAILED'}: {one.check.detail}")
    if one.error:
        notes.append(f"{counted(one.failures, 'failure')} in a row, the last {age(one.last_check)} ago: {one.error}")
    notes += [f"{region} is failing: {error}" for region, error in list(one.failed_regions.items())[:REGIONS_SHOWN]]
    if (more := len(one.failed_regions) - REGIONS_SHOWN) > 0:
        notes.append(f"{counted(more, 'more region')} failing: see --json")
    if one.bad_rows or one.conflicts:
        notes.append(f"left out {counted(one.bad_rows, 'bad row')} and {counted(one.conflicts, 'conflicting row')}")
    if one.unknown_gpus:
        notes.append(f"unknown GPU names: {', '.join(one.unknown_gpus)}")
    if one.new_regions:
        notes.append(f"regions of unknown country, which no `location` matches: {', '.join(one.new_regions)}")
    return notes + (one.check.warnings if one.check else one.warnings)


def _watch_summary(one: StoredWatch) -> dict[str, object]:
    """A watch as JSON. `rule` is null for one that cannot be read."""
    details = one.watch.model_dump(exclude={"rule"}) if one.watch else {}
    return {"name": one.name, "channel": one.channel, "rule": one.watch and one.watch.rule.settings(), **details}


def _print_slack(watched: list[StoredWatch], muted: list[Mute]) -> None:
    if watched:
        say()
        rows = (
            (name, f"#{watch.channel_name} ({channel})", watch.rule.when, age(watch.added), watch.words)
            if watch
            else (name, channel or "-", "-", "-", "cannot be read: `gpuradar config unwatch` removes it")
            for name, channel, watch in watched
        )
        print_table(("WATCH", "CHANNEL", "WHEN", "AGE", "WORDS"), rows)
    if muted:
        say()
        mutes = ((mute.rule, f"#{mute.channel_name} ({mute.channel})", moment(mute.until)) for mute in muted)
        print_table(("MUTED", "CHANNEL", "UNTIL"), mutes)


def _print_messages(waiting: list[Message], dead: list[Message]) -> None:
    if waiting:
        say(f"\n{counted(len(waiting), 'message')} waiting to be delivered:")
        dead_letters.print_entries(waiting)
    if dead:
        say(f"\n{counted(len(dead), 'dead letter')}. Mend the cause, then run `gpuradar dead-letters resend`:", "red")
        dead_letters.print_entries(dead)


def _damage(deployment: Deployment) -> list[dict[str, Any]]:
    """What is damaged now, which has no outcome yet, and then what was dealt with lately."""
    found: list[dict[str, Any]] = []
    try:
        for one in whole.present(deployment):
            found.append({"subject": one.subject, "problem": one.problem, "outcome": None, "at": None})
    except GpuradarError as error:
        warn(f"the store could not be checked for damage: {error}")
    return found + [one.model_dump(exclude={"provider"}) for one in reversed(whole.recent(deployment))]


def _print_damage(damaged: list[dict[str, Any]]) -> None:
    now = [f"{one['subject']} {one['problem']}" for one in damaged if not one["at"]]
    past = [
        f"{age(one['at'])} ago: {one['subject']} {one['problem']}. {one['outcome']}" for one in damaged if one["at"]
    ]
    for title, lines, style in (
        ("The store is damaged. Run `gpuradar repair`:", now, "red"),
        ("Damage that was found in the last week:", past, "yellow"),
    ):
        if lines:
            more = [f"And {len(lines) - DAMAGE_SHOWN:,} more: see --json"] if len(lines) > DAMAGE_SHOWN else []
            say(f"\n{title}", style)
            say("\n".join(f"  {line}" for line in [*lines[:DAMAGE_SHOWN], *more]))
