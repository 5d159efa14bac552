"""gpuradar backtest"""

import sys
from collections import Counter, deque
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from gpuradar.alerts.alert import Alert
from gpuradar.alerts.bands import with_bands
from gpuradar.alerts.rules import Rule
from gpuradar.backtest import engine
from gpuradar.backtest.history import read_history
from gpuradar.catalog.dating import times_of
from gpuradar.catalog.reader import Catalog
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import with_times
from gpuradar.cli.deployments import find_stack, load_config
from gpuradar.cli.options import ConfigOption, JsonOption, StackOption, StoreOption, reader
from gpuradar.cli.output import print_json_list, print_table, say, warn
from gpuradar.clock import utcnow
from gpuradar.config.loader import find_file
from gpuradar.errors import InputError
from gpuradar.inputs.values import moment
from gpuradar.notify.text import plain
from gpuradar.pipeline.diff.past import from_catalog
from gpuradar.wording import counted

WEEK = timedelta(weeks=1)


def backtest(
    history: Annotated[
        list[Path] | None,
        typer.Argument(
            help="History CSVs, or the output of `aws ec2 describe-spot-price-history`.",
            show_default="the stored versions",
        ),
    ] = None,
    since: Annotated[str | None, typer.Option(help="Only alerts from this time on, such as 2026-11-01.")] = None,
    messages: Annotated[int | None, typer.Option(min=0, help="Print only the last this many messages.")] = None,
    store: StoreOption = None,
    stack: StackOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    given = _rules(store, stack, config)
    rules = [rule for rule in given if rule.when != "capacity"]
    if left_out := [rule.name for rule in given if rule.when == "capacity"]:
        warn(f"scores and blocks have no history, so capacity rules are left out: {', '.join(left_out)}")
    if any(rule.match.max_interruption for rule in rules):
        bands = Catalog(reader(store, stack), warn=warn).side.interruption_of
        rules = [with_bands(rule, bands) for rule in rules]
        warn("max_interruption is judged by the store's present bands, at every time in the past")
    start = moment(since, utcnow()) if since else None
    if history:
        readings = read_history(*history, warn=warn)
        times, fired = [readings.first, readings.last], engine.on_history(rules, readings)
    else:
        source = Source(reader(store, stack), warn)
        listed = [entry for _, entry in with_times(source, source.latest())][::-1]
        if start:  # from the version in force a window or a cooldown earlier, since peaks and cooldowns carry over
            reach = max((rule.reach for rule in rules), default=timedelta())
            listed = listed[max(0, sum(start - time > reach for time in times_of(listed)) - 1) :]
        steps = from_catalog(source, listed, rules)
        times, fired = times_of(listed), engine.backtest(rules, steps, versions=True)
    if not times or (start and times[-1] < start):
        where = ", ".join(map(str, history)) if history else "the store"
        raise InputError(f"{where} has no readings" + (f" since {since}" if since else ""))
    first = max(start, times[0]) if start else times[0]
    alerts = (alert for alert in fired if not start or alert.seen_at >= start)

    if as_json:
        print_json_list(row for alert in alerts for row in _rows(alert))
        return
    tally = _Tally()
    counting = map(tally.add, alerts)  # a long history's alerts do not fit in memory together
    for alert in counting if messages is None else deque(counting, min(messages, sys.maxsize)):
        say(f"{plain(alert, limit=3)}\n")
    _print_weeks(tally, first, times[-1], rules)


def _rules(store: str | None, stack: str | None, config: Path | None) -> list[Rule]:
    """The rules to try: the file's, so that they can be tried before a push, or with no file the stack's."""
    found = find_stack(store, stack) if stack and not find_file(config) else None
    return found.deployment().rules() if found else list(load_config(config).rules)


def _rows(alert: Alert) -> list[dict[str, object]]:
    fields = ("provider", "instance_name", "region", "zone", "price")
    return [
        {"time": hit.seen_at, "rule": alert.rule}
        | {name: getattr(hit.offer, name) for name in fields}
        | ({"your_price": hit.paid.offer.price} if alert.discounted else {})
        for hit in alert.hits
    ]


class _Tally:
    """How many messages and offer alerts there were, by week and by rule."""

    def __init__(self) -> None:
        self.messages: Counter[date | str] = Counter()  # by a week's Monday, and by a rule's name
        self.offers: Counter[date | str] = Counter()

    def add(self, alert: Alert) -> Alert:
        for key in (alert.seen_at.date() - timedelta(days=alert.seen_at.weekday()), alert.rule):
            self.messages[key] += 1
            self.offers[key] += len(alert.hits)
        return alert


def _print_weeks(tally: _Tally, first: datetime, last: datetime, rules: list[Rule]) -> None:
    messages, offers = tally.messages, tally.offers
    if mondays := sorted(key for key in messages if isinstance(key, date)):
        header = ("WEEK OF", "MESSAGES", "OFFER ALERTS")
        print_table(header, ((f"{day:%Y-%m-%d}", str(messages[day]), str(offers[day])) for day in mondays), header[1:])
        say()
    weeks = max(1.0, (last - first) / WEEK)
    say(f"From {first:%Y-%m-%d} to {last:%Y-%m-%d}:")
    for rule in rules:
        sent, hits = messages[rule.name], offers[rule.name]
        totals = f"{counted(hits, 'offer alert')} in {counted(sent, 'message')}"
        say(f"  {rule.name}: {totals}; {hits / weeks:.1f} alerts and {sent / weeks:.1f} messages per week")
