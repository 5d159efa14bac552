"""All providers' timelines side by side, as the runs that a market rule takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Step
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.privacy import public
from gpuradar.config.model import Config
from gpuradar.pipeline.diff.timeline import Timeline
from gpuradar.pipeline.needs import Stores
from gpuradar.state.heads import Head
from gpuradar.state.watches import WatchRule

KINDS = ("gpu",)
ONE_RUN = timedelta(minutes=15)  # the longest that a collection takes


class Taken(NamedTuple):
    provider: str
    version: str
    step: Step


def current_versions(config: Config, heads: Mapping[str, Head], rules: list[Rule]) -> dict[str, str]:
    """By provider, for those that are on and that one of these rules covers."""
    return {
        name: head.version
        for name, head in heads.items()
        if head.version and not config.is_switched_off(name) and any(rule.covers(name) for rule in rules)
    }


class Clouds:
    """Each file is read once, however many rules there are. A provider whose file is lost holds up no other."""

    def __init__(self, deployment: Stores, heads: Mapping[str, Head]) -> None:
        self._config, self._heads = deployment.config, heads
        self.timelines = {
            name: Timeline(deployment.blobs, deployment.table, deployment.config, name, deployment.clock, heads)
            for name, head in heads.items()
            if head.version
        }
        self.newest = max(self.timelines.values(), key=lambda timeline: timeline.version)
        self.faults: list[CatalogError] = []
        self.current = cache(self._current)

    def versions(self, rule: Rule) -> dict[str, str]:
        return current_versions(self._config, self._heads, [rule])

    def runs_after(self, versions: Mapping[str, str]) -> tuple[list[list[Taken]], bool]:
        """The steps after these versions, by run and oldest first, and whether a long backlog leaves more to come."""
        pending = [steps for name, version in versions.items() if (steps := self.after(name, version))]
        cut_short = [steps[-1] for steps in pending if steps[-1].version < self.timelines[steps[-1].provider].version]
        runs: list[list[Taken]] = []
        while pending:
            steps = min(pending, key=lambda steps: steps[0].step.time)
            taken, run = steps.pop(0), runs[-1] if runs else []
            if run and taken.step.time - run[0].step.time < ONE_RUN and all(t.provider != taken.provider for t in run):
                run.append(taken)
            else:
                runs.append([taken])
            if any(taken is last for last in cut_short):  # its next step may be older than the others' next
                return runs, True
            pending = [steps for steps in pending if steps]
        return runs, False

    def shown(self, rule: Rule, provider: str, time: datetime) -> Step:
        """What an alert about this provider may compare with: for a watch, no private provider's offers."""
        step = self.current(provider) or Step(time, [], {})
        return replace(step, elsewhere=lambda: public(step.elsewhere())) if isinstance(rule, WatchRule) else step

    def _current(self, provider: str) -> Step | None:
        timeline = self.timelines[provider]
        try:
            return timeline.still(timeline.version, KINDS)
        except CatalogError as error:
            self.faults.append(error)
            return None

    def after(self, provider: str, version: str) -> list[Taken]:
        timeline = self.timelines[provider]
        try:
            steps = timeline.versions_after(version, KINDS) if version < timeline.version else {}
        except CatalogError as error:
            self.faults.append(error)
            return []
        return [Taken(provider, *pair) for pair in steps.items()]
