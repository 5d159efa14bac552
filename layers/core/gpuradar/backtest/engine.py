"""What would these rules have sent? Production's detectors, over past steps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from math import inf

from gpuradar.alerts.alert import Alert
from gpuradar.alerts.compose import compose
from gpuradar.alerts.detectors import detect, next_wake
from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import State, Step
from gpuradar.catalog.layout import new_version


def backtest(rules: Sequence[Rule], steps: Iterable[tuple[str, Step]]) -> Iterator[Alert]:
    """An alert for each rule, provider and step that fires. `steps` are each a provider's, oldest first."""
    states: dict[tuple[str, str], State] = {}
    wakes: dict[tuple[str, str], float] = {}
    for provider, step in steps:
        for rule in rules:
            key = rule.name, provider
            if (step.changes or wakes.get(key, inf) <= step.time.timestamp()) and rule.covers(provider):
                states[key], firings = detect(rule, states.get(key, {}), step)
                wakes[key] = next_wake(states[key]) or inf
                if firings:
                    yield from compose(partial(new_version, step.time), rule, firings, step)
