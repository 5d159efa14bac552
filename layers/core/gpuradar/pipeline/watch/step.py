"""One round of looks. News is noted in the table, where the next plan takes it for a collection that is due."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Change, Snapshot, snapshot
from gpuradar.catalog.files import read_file
from gpuradar.clock import Deadline
from gpuradar.errors import GpuradarError
from gpuradar.offers.offer import Offer
from gpuradar.offers.regions import in_scope
from gpuradar.pipeline.collect.carryover import Carryover, load_carryover
from gpuradar.pipeline.collect.fetch import ask
from gpuradar.pipeline.collect.resale import leave_out_as_before
from gpuradar.pipeline.needs import Connected
from gpuradar.pipeline.watch import allowance, scope
from gpuradar.pipeline.watch.news import changes_in, digest, news_among, rises_in
from gpuradar.providers.context import failure_of
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.http import Http, Limits
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.heads import Head, read_heads
from gpuradar.state.leases import leased
from gpuradar.state.looks import Look, News, read_looks
from gpuradar.store.errors import ConflictError

log = logging.getLogger(__name__)

LOOK_SECONDS = 20  # so that a cloud that hangs holds up the others' news no longer
EARLY = timedelta(seconds=15)  # a minute's call may come a little sooner than the last did
LONGEST_REST = timedelta(minutes=30)  # after failures
FIRST_REPEAT = timedelta(minutes=5)  # for news that a collection did not bear out; four times as long each time
SECOND_READING = timedelta(minutes=5)  # of a price that the gate doubts


@dataclass
class _Stored:
    """What one version of a provider's head points at."""

    revision: str | None
    offers: Snapshot
    carryover: Carryover
    secrets: Mapping[str, str] | None = None
    watched: dict[str, list[Offer]] = field(default_factory=dict)  # by a rule's fingerprint


class Lookout:
    """Keeps each provider's offers and keys from one round to the next, so that a look reads next to nothing."""

    def __init__(self) -> None:
        self._stored: dict[str, _Stored] = {}

    def look(
        self, deployment: Connected, providers: Sequence[str] | None = None, *, per_day: int | None = None
    ) -> dict[str, News]:
        """The news that waits for a collection, after a look at each provider whose turn it is.

        `per_day` is the allowance of such collections. Without it there is no limit.
        """
        table, now = deployment.table, deployment.clock()
        looks, heads, busy = read_looks(table), read_heads(table), leased(table, now)
        rules, keys = deployment.rules(), deployment.secrets.names()
        chosen = set(map(str.lower, providers or heads)) & (heads.keys() - busy)
        on = [name for name in deployment.config.providers_on(keys) if name in chosen]
        waiting = {name: news for name in on if (news := looks.awaited(heads[name]))}
        if per_day:
            allowance.settle(looks, per_day, now)

        def take_turn(name: str) -> bool:
            look, head = looks.providers.get(name) or Look(), heads[name]
            paces = [(rule, pace) for rule in rules if (pace := scope.interval(rule, name, deployment.config, keys))]
            # A provider that fails has its own retries, and news from it could not be collected.
            if not paces or not head.entry or head.failures or allowance.is_spent(look):
                return False
            if not any(_is_turn(look, pace, now) for _, pace in paces):
                return False
            try:
                paces = [(rule, pace) for rule, pace in paces if self._watched(deployment, head, rule)]
                if not any(_is_turn(look, pace, now) for _, pace in paces):
                    return False
                found, look.unseen = self._news(deployment, head, [rule for rule, _ in paces])
                if _note(look, found, head, now) and per_day:
                    look.spent += 1
            except Exception as error:  # of any kind, or one cloud's would stop the looks at all
                cause = str(error) if isinstance(error, GpuradarError) else failure_of(error).reason
                log.info("%s: the look failed: %s", name, cause)
                self._stored.pop(name, None)  # its key may have been replaced
                look.failures, look.error = look.failures + 1, cause[:300]
            look.at = now
            looks.providers[name] = look
            return True

        with ThreadPoolExecutor(max(1, len(on))) as pool:
            looked = list(pool.map(take_turn, [name for name in on if name not in waiting]))
        if any(looked):
            with suppress(ConflictError):  # another watch has just looked too
                looks.save(table)
                return {name: news for name in on if (news := looks.awaited(heads[name]))}
        return waiting

    def _of(self, deployment: Connected, head: Head) -> _Stored:
        stored = self._stored.get(head.provider)
        if stored is None or stored.revision != head.revision:
            assert head.entry
            offers = snapshot(read_file(deployment.blobs, head.entry["files"].get("gpu")))
            stored = _Stored(head.revision, offers, load_carryover(deployment.blobs, head)[0])
            self._stored[head.provider] = stored
        return stored

    def _watched(self, deployment: Connected, head: Head, rule: Rule) -> list[Offer]:
        stored, failing = self._of(deployment, head), head.failed_regions()
        if rule.fingerprint not in stored.watched:
            offers = scope.watched(rule, head.provider, stored.offers.values())
            stored.watched[rule.fingerprint] = [offer for offer in offers if offer.region not in failing]
        return stored.watched[rule.fingerprint]

    def _news(self, deployment: Connected, head: Head, rules: list[Rule]) -> tuple[list[Change], list[str]]:
        """What a look finds, and the regions that it could not read."""
        name, stored = head.provider, self._of(deployment, head)
        provider, carryover = PROVIDERS[name], stored.carryover
        watched = list({offer.key: offer for rule in rules for offer in self._watched(deployment, head, rule)}.values())
        if stored.secrets is None:  # the large clouds' keys are for their own functions, and no glance needs them
            stored.secrets = deployment.secrets.read(name) if provider.function == "rest" else {}
        reading = ask(
            deployment,
            name,
            provider.look,
            Http(Deadline(LOOK_SECONDS), deployment.endpoint, Limits(attempts=1, attempts_after_timeout=1)),
            stored.secrets,
            previous=list(stored.offers.values()),
            memos=deepcopy(carryover.memos),
            cache=carryover.cache,
            watched=watched,
        )
        if reading.failures and not reading.readings:
            raise ProviderError(next(iter(reading.failures.values())).reason)
        leave_out_as_before(reading, stored.offers.values(), carryover.cache)
        regions, failing = deployment.config.provider(name).regions, head.failed_regions()
        trusted = deployment.config.provider(name).trusted_prices or ()
        doubts, now = carryover.doubts, deployment.clock()

        def counts(change: Change) -> bool:
            region, before, after = change.offer.region, change.before, change.after
            if not in_scope(region, regions) or region in failing:
                return False
            # A second reading on the heels of the first would bear out any glitch.
            is_doubted = change.key in doubts.falls or change.key in doubts.rises
            if is_doubted and before and after and before.availability == after.availability:
                read = head.regions.get(region, head).last_success
                return read is None or abs(now - read) >= SECOND_READING - EARLY
            return True

        changes = list(filter(counts, changes_in(reading, stored.offers, watched, doubts.misses, trusted)))
        rises = list(filter(counts, rises_in(reading, stored.offers, doubts.rises, trusted)))
        return news_among(deployment, name, rules, stored.offers, changes, rises), sorted(reading.failures)


def _is_turn(look: Look, pace: timedelta, now: datetime) -> bool:
    wait = max(pace, min(pace * 2 ** min(look.failures, 10), LONGEST_REST))
    return look.at is None or abs(now - look.at) >= wait - EARLY


def _note(look: Look, found: list[Change], head: Head, now: datetime) -> bool:
    """Record a look that went well. Returns whether it asks for a collection: not just after one for the same news."""
    look.failures, look.error, last = 0, None, look.news
    if not found:
        look.news = None
        return False
    news = News(at=now, regions=sorted({c.offer.region for c in found}), head=head.revision, digest=digest(found))
    if last and last.digest == news.digest:
        if abs(now - last.at) < FIRST_REPEAT * 4 ** min(last.repeats, 5):
            return False
        news.repeats = last.repeats + 1
    look.news = news
    return True
