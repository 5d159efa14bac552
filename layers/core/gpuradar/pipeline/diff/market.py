"""The market step: takes the rules that look at all clouds at once through every provider's new versions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from gpuradar.alerts.alert import Alert
from gpuradar.alerts.compose import compose
from gpuradar.alerts.detectors.best_price import BestPrices, old_best_for, series_name
from gpuradar.alerts.rules import MARKET_KINDS, Rule, rules_digest
from gpuradar.alerts.steps import Firing, Snapshot, Step, changes_between, snapshot
from gpuradar.catalog import layout
from gpuradar.catalog.files import read_file
from gpuradar.clock import Deadline
from gpuradar.errors import GpuradarError
from gpuradar.pipeline import damage
from gpuradar.pipeline.diff import market_past, market_state
from gpuradar.pipeline.diff.clouds import Clouds, Taken, current_versions
from gpuradar.pipeline.diff.cursors import reconcile
from gpuradar.pipeline.diff.market_seeding import seed
from gpuradar.pipeline.needs import Stores
from gpuradar.state import watches
from gpuradar.state.cursors import Cursor, cursor_key, market_cursors
from gpuradar.state.diffs import Compared, read_compared
from gpuradar.state.heads import Head, read_head, read_heads
from gpuradar.store.errors import ConflictError, UnreachableStoreError
from gpuradar.store.table import MAX_TRANSACTION, Put

JUST_ADDED = timedelta(days=1)  # an older watch with no cursor has lost it, and its past is stale news


def rules_of(deployment: Stores) -> list[Rule]:
    return [rule for rule in deployment.rules() if rule.when in MARKET_KINDS]


def is_behind(deployment: Stores, heads: Mapping[str, Head]) -> bool:
    """Whether `compare` has anything to do."""
    rules, mark = rules_of(deployment), read_compared(deployment.table)
    has_offers = any(head.version for head in heads.values())
    return has_offers and mark.is_behind(current_versions(deployment.config, heads, rules), rules, deployment.clock())


def compare(deployment: Stores, deadline: Deadline) -> int:
    """The number of alerts that the market rules queued."""
    table, rules = deployment.table, rules_of(deployment)
    mark = read_compared(table)
    heads = read_heads(table) if rules or mark.rules != rules_digest([]) else {}
    if not any(head.version for head in heads.values()):
        return 0
    clouds = Clouds(deployment, heads)
    now = clouds.newest.now(mark.time)
    if not mark.is_behind(current_versions(deployment.config, heads, rules), rules, now):
        return 0
    try:
        known = reconcile(market_cursors(table), rules, now)
    except ConflictError:  # going on would take a renamed rule for a new one; the mark is still behind
        return 0

    reached: list[Cursor] = []
    faults: list[GpuradarError] = []
    queued = 0
    for rule in rules:
        try:
            cursor = known.get(cursor_key(rule))
            if cursor is None and mark.versions and mark.rules == rules_digest(rules):
                damage.mend(deployment, [market_state.lost_cursor(deployment, rule, mark)])
                cursor = market_cursors(table).read(cursor_key(rule))
            cursor, alerts = _advance(deployment, clouds, rule, cursor, now)
        except ConflictError:
            pass  # another run has the rule in hand; if that one dies, the mark is still behind
        except UnreachableStoreError:
            raise
        except GpuradarError as error:  # one rule's fault must not silence the rest
            faults.append(error)
        else:
            reached.append(cursor)
            queued += alerts
        if deadline.passed():
            break
    if len(reached) == len(rules):
        with suppress(ConflictError):
            table.commit(_mark(rules, reached, mark).put())
    for fault in (*faults, *clouds.faults):
        raise fault
    return queued


def would_fire(deployment: Stores, rule: Rule, provider: str, offers: Snapshot, stored: Snapshot | None = None) -> bool:
    """Whether the rule would fire now if these were all of the provider's accelerator offers. It writes nothing.

    It reads the rule's cursor and state and, unless they are given as `stored`, the provider's head and offers.
    """
    cursor = market_cursors(deployment.table).read(cursor_key(rule))
    if (
        not cursor
        or cursor.retired
        or cursor.fingerprint != rule.fingerprint
        or provider not in (cursor.versions or ())
    ):
        return False  # its next step is a baseline
    if (prices := market_state.load(deployment.blobs, rule, cursor)) is None:
        return False  # `compare` rebuilds it
    if stored is None:
        entry = read_head(deployment.table, provider).entry
        stored = snapshot(read_file(deployment.blobs, entry["files"].get("gpu") if entry else None))
    now = deployment.clock()
    with _looking(prices, cursor, now):
        prices.judge(now)  # the end of a cooldown is no news of this provider's
        prices.look(provider, Step(now, [], stored))
    prices.take(provider, Step(now, changes_between(stored, offers), offers))
    return bool(prices.judge(now))


def _advance(
    deployment: Stores, clouds: Clouds, rule: Rule, cursor: Cursor | None, now: datetime
) -> tuple[Cursor, int]:
    is_current = cursor and not cursor.retired and cursor.fingerprint == rule.fingerprint
    if cursor and is_current and cursor.versions == clouds.versions(rule) and not cursor.is_due(now):
        return cursor, 0
    prices, versions, writes = _resumed(deployment, clouds, rule, cursor, now)
    seed(deployment.blobs, clouds, prices, cursor, now)
    runs, has_more = clouds.runs_after(versions)
    firings: list[Firing] = []
    for run in runs:
        for provider, version, step in run:
            prices.take(provider, step)
            versions[provider] = version
        firings += prices.judge(max(taken.step.time for taken in run))
    time = runs[-1][-1].step.time if has_more else now
    firings += prices.judge(time)

    alerts = list(_alerts(clouds, rule, firings, [taken for run in runs for taken in run], now))
    for alert in alerts:
        writes += deployment.outbox.prepare(alert, rule.to, now)
    newest = clouds.newest.version
    moved = Cursor(version=newest, fingerprint=rule.fingerprint, versions=versions, since=newest, time=time.timestamp())
    moved.view = rule.view
    kept = {"state": cursor.state, "since": cursor.since, "revision": cursor.revision} if cursor else {}
    return market_state.store(deployment, prices, moved.model_copy(update=kept), writes), len(alerts)


def _resumed(
    deployment: Stores, clouds: Clouds, rule: Rule, cursor: Cursor | None, now: datetime
) -> tuple[BestPrices, dict[str, str], list[Put]]:
    """The rule's series, the version of each provider that they stand at, and the writes that note any damage."""
    current, noted = clouds.versions(rule), []
    prices = market_state.load(deployment.blobs, rule, cursor) if cursor else BestPrices(rule)
    is_whole = bool(prices and cursor and not cursor.retired and cursor.fingerprint == rule.fingerprint)
    is_whole &= bool(cursor and cursor.view == rule.view)
    if prices is None:
        assert cursor is not None
        finding = market_state.damaged(deployment, rule, cursor)
        prices = market_past.rebuilt(deployment, rule, cursor)
        damage.set_aside(deployment.blobs, finding)
        noted.append(finding.noted(now).put())

    seen = cursor.versions or {} if cursor else _when_added(deployment, rule, current)
    # What happened while a rule was away is stale news.
    versions = {} if cursor and cursor.retired else {name: seen[name] for name in current if name in seen}
    # Looking at where each provider's steps start also makes up for any that the log has lost.
    firsts = {name: steps[0].step for name in versions if (steps := clouds.after(name, versions[name]))}
    with _looking(prices, cursor, now):
        for provider in seen.keys() - current.keys():
            prices.look(provider, Step(now, [], {}))
        for provider, version in current.items():
            if provider in firsts:
                prices.look(provider, firsts[provider].undone())
            elif not (is_whole and versions.get(provider) == version) and (step := clouds.current(provider)):
                prices.look(provider, replace(step, time=now))
                versions[provider] = version
    return prices, versions, noted


def _looking(prices: BestPrices, cursor: Cursor | None, now: datetime) -> AbstractContextManager[None]:
    has_changed = cursor and cursor.view != prices.rule.view
    return prices.in_a_new_view(now) if has_changed else nullcontext()


def _when_added(deployment: Stores, rule: Rule, providers: Iterable[str]) -> dict[str, str]:
    """Where a new rule starts. A watch was added in view of the prices then, so the very next change is news."""
    added = watches.added(deployment.table, rule.name) if isinstance(rule, watches.WatchRule) else None
    if added is None or deployment.clock() - added > JUST_ADDED:
        return {}
    return dict.fromkeys(providers, layout.new_version(added).partition("-")[0] + "-ffffff")  # that instant's last id


def _alerts(clouds: Clouds, rule: Rule, firings: list[Firing], taken: list[Taken], now: datetime) -> Iterator[Alert]:
    """An alert for each provider that has a new best price. Several falls of one series are told as one."""
    latest: dict[str, Firing] = {}
    for firing in firings:
        first, offer = latest.get(name := series_name(firing.offer)), firing.offer
        if first:
            old_price = old_best_for(offer, first.offer, first.old_price or first.offer.price, rule.discounts)
            if old_price > (firing.old_price or 0):
                firing = firing._replace(old_price=old_price, since=first.since)
        latest[name] = firing
    by_provider: dict[str, list[Firing]] = defaultdict(list)
    room = (MAX_TRANSACTION - 2) // len(rule.to)  # for alerts, beside the cursor and a note of damage
    for firing in latest.values():
        fits = firing.offer.provider in by_provider or len(by_provider) < room
        by_provider[firing.offer.provider if fits else next(reversed(by_provider))].append(firing)
    for provider, fired in by_provider.items():
        shown = clouds.shown(rule, provider, now)
        steps = [one.step for one in taken if one.provider == provider] or [shown]
        for alert in compose(partial(layout.new_version, now), rule, fired, shown):
            yield clouds.timelines[provider].trends.added_to(alert, steps)


def _mark(rules: list[Rule], reached: list[Cursor], last: Compared) -> Compared:
    pairs = sorted((pair for cursor in reached for pair in (cursor.versions or {}).items()), reverse=True)
    return Compared(
        versions=dict(pairs),  # each provider's oldest comes last
        rules=rules_digest(rules),
        wake=min((cursor.wake for cursor in reached if cursor.wake), default=None),
        time=max((cursor.time for cursor in reached if cursor.time), default=None),
        revision=last.revision,
    )
