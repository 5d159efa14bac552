"""What would these rules have sent? Production's detectors, over past steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from heapq import merge
from math import inf

from gpuradar.alerts.alert import Alert
from gpuradar.alerts.compose import compose
from gpuradar.alerts.detectors import detect, next_wake
from gpuradar.alerts.rules import MARKET_KINDS, Rule
from gpuradar.alerts.steps import Firing, State, Step, snapshot
from gpuradar.backtest.collected import as_collected
from gpuradar.catalog.layout import new_version
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.diff.market_past import Replay
from gpuradar.pipeline.diff.past import from_readings


def on_history(rules: Sequence[Rule], readings: Iterable[tuple[datetime, Offer]]) -> Iterator[Alert]:
    """The alerts on a history, oldest first. The first release's kinds take each row as it is, as they always have."""
    wary = [rule for rule in rules if rule.when in (*MARKET_KINDS, "price_rise")]
    parts = ((wary, as_collected), ([rule for rule in rules if rule not in wary], from_readings))
    return merge(*(backtest(some, steps(readings)) for some, steps in parts if some), key=lambda alert: alert.seen_at)


def backtest(rules: Sequence[Rule], steps: Iterable[tuple[str, Step]], *, versions: bool = False) -> Iterator[Alert]:
    """An alert for each rule, provider and step that fires. `steps` are each a provider's, oldest first.

    `versions` says that they are a catalog's, which lists every provider that is on in each of its versions.
    """
    states: dict[tuple[str, str], State] = {}
    wakes: dict[tuple[str, str], float] = {}
    markets = [Replay(rule, versions=versions) for rule in rules if rule.when in MARKET_KINDS]
    # A step is valid only until the next, so a run's alerts are made after each of its steps, and the last ones count.
    pending: list[Alert] = []
    for provider, step in steps:
        if markets and markets[0].starts_a_run(provider, step):
            yield from pending
        for market in markets:
            market.take(provider, step)
        pending = [alert for market in markets for alert in _market_alerts(market, step)]
        for rule in rules:
            key = rule.name, provider
            is_due = step.changes or wakes.get(key, inf) <= step.time.timestamp()
            if is_due and rule.when not in (*MARKET_KINDS, "capacity") and rule.covers(provider):
                states[key], firings = detect(rule, states.get(key, {}), step)
                wakes[key] = next_wake(states[key]) or inf
                if firings:
                    yield from compose(partial(new_version, step.time), rule, firings, step)
    yield from pending


def _market_alerts(market: Replay, step: Step) -> Iterator[Alert]:
    by_provider: dict[str, list[Firing]] = defaultdict(list)
    for firing in market.prices.news(market.time):
        by_provider[firing.offer.provider].append(firing)
    for provider, firings in by_provider.items():
        offers = [*step.offers.values(), *step.elsewhere()]
        own, others = ([offer for offer in offers if (offer.provider == provider) == side] for side in (True, False))
        shown = Step(market.time, [], snapshot(own), others.copy)
        yield from compose(partial(new_version, market.time), market.prices.rule, firings, shown)
