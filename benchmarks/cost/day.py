"""One day of a stack that is already running, on a simulated clock."""

from __future__ import annotations

import gc
import os
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from botocore.client import BaseClient

from benchmarks.cost.clouds import Cloud
from benchmarks.cost.functions import Functions
from benchmarks.cost.machine import Machine
from benchmarks.cost.meter import Meter
from benchmarks.cost.resources import Resources
from benchmarks.cost.services import Services
from gpuradar import clock
from gpuradar.alerts.rules import Rule
from gpuradar.catalog.exports import published
from gpuradar.config.loader import STORED
from gpuradar.demo.cloud import SLACK_WEBHOOK, SampleCloud
from gpuradar.lambdas import executions, runtime
from gpuradar.notify.connect import connect
from gpuradar.notify.settings import SlackSettings
from gpuradar.offers.collection import Collection
from gpuradar.pipeline.collect import side
from gpuradar.pipeline.notify import delivery as notify
from gpuradar.pipeline.watch.allowance import BURST
from gpuradar.pipeline.watch.scope import follows_stock
from gpuradar.providers.context import Context
from gpuradar.providers.registry import PROVIDERS, Provider
from gpuradar.providers.side import SideReading
from gpuradar.state.backfill import Progress
from gpuradar.state.looks import Look, Looks
from gpuradar.state.secret_names import add_name
from tests.support.network import CLOSED_PORT
from tests.support.template import DEFINITION

START, DAY = datetime(2026, 8, 20, tzinfo=UTC), timedelta(days=1)
MINUTE = timedelta(minutes=1)
SLACK_SECONDS = 0.5  # an allowance for each message
START_SECONDS = 0.05  # and for starting an execution
SLACK = SlackSettings(type="slack")  # stands in for every destination
PREFIX = "/gpuradar/gpuradar"
# Accounts besides the providers'. SHARED holds one execution's publishing until it is divided among them.
TICKS, STANDING, SHARED = "watch", "standing", "shared"


class Day:
    def __init__(self, resources: Resources, clouds: Mapping[str, Cloud], config: bytes = b"") -> None:
        """A cloud that needs a key is given one."""
        self.resources, self.clouds, self.config = resources, clouds, config
        self.tick = timedelta(minutes=int(resources.parameters["TickMinutes"]))
        self.pace = MINUTE if resources.parameters["Watch"] == "ENABLED" else self.tick
        self.now = START
        self.meter = Meter()
        self.services = Services(self.meter, lambda: self.now, resources.lifetimes())
        self.functions = Functions(
            self.services, float(resources.setting("Logs", "RetentionInDays")), _widest(DEFINITION), resources.memory
        )
        self.slack = SampleCloud()
        self.every: dict[str, timedelta] = {}
        self.collections: Counter[str] = Counter()
        self.executions: Counter[str] = Counter()  # by cause
        self._started: dict[str, dict[str, Any]] = {}
        self._look_waits: list[float] = []
        self._lock = threading.Lock()
        self._machine = Machine(DEFINITION, self.functions.invoke, self._transition)
        self._served: dict[str, float] = {}

    def run(self) -> None:
        with self._surroundings():
            self._settle()
            self.meter.account = STANDING
            self.services.count_what_is_stored()
            for number in range(DAY // self.pace):
                self._watch(START + number * self.pace)
        self.meter.account = STANDING
        for name in self.resources.standing():
            self.meter.add(name)
        self.meter.add("metrics", len(self.functions.metrics))
        if self.resources.setting("Table", "PointInTimeRecoverySpecification", "PointInTimeRecoveryEnabled"):
            for counts in self.meter.accounts.values():
                counts["recovery_gb"] = counts["table_gb"]

    def _settle(self) -> None:
        """Make each provider's first collection, which is not counted.

        They are made out of step, as retries leave them. A busy one starts with its burst for news spent, as it
        would on any later day.
        """
        self.services.secrets["slack"] = SLACK_WEBHOOK
        if self.config:
            self.services.objects[STORED] = self.config
        stack = runtime.deployment()
        for name in self.clouds:
            for variable in PROVIDERS[name].keys[:1]:
                self.services.secrets[f"{PREFIX}/{name}/{variable}"] = "made-up-key"
                add_name(stack.table, name, variable)
        for name in (name for name, provider in PROVIDERS.items() if provider.past_days):
            stack.table.commit(Progress().put(name))  # its backfill is long over
        if versions := stack.config.retention.versions:
            kept = ("catalog/offers/", "catalog/manifests/", "private/offers/")
            self.services.lifetimes = {**self.services.lifetimes, **dict.fromkeys(kept, versions / DAY)}
        self.every = {name: max(stack.config.every(name), self.tick) for name in stack.providers_on()}
        for name in self.every:
            if name not in self.clouds:
                raise SystemExit(f"{name} is switched on but has no key: add --keys {name}")
            if stack.config.provider(name).regions is not None:
                raise SystemExit(f"providers.{name}.regions cannot be simulated, since the regions are made up")
        first = {
            name: START - every + number % (min(every, DAY) // self.tick) * self.tick
            for number, (name, every) in enumerate(self.every.items())
        }
        for name in sorted(first, key=first.__getitem__):
            self.now = first[name]
            self._execute(str(uuid.uuid4()), {"providers": [name]})
        Looks(providers={name: Look(spent=BURST - 1) for name in self._busy(stack.rules())}).save(stack.table)
        for counts in (self.meter.accounts, self.functions.usage, self.collections, self.slack.slack):
            counts.clear()

    def _busy(self, rules: list[Rule]) -> list[str]:
        """The clouds whose watched stock turns more often than their share of the budget."""
        turns = {}
        for name, cloud in ((name, self.clouds[name]) for name in self.every if PROVIDERS[name].glance):
            watched = {o.key for rule in filter(follows_stock, rules) for o in rule.watches.select(cloud.offers)}
            volume = cloud.volume
            turns[name] = len(watched) * volume.stock * volume.changes * (DAY / MINUTE / volume.minutes)
        share = int(self.resources.parameters["WatchBudget"]) / max(1, sum(map(bool, turns.values())))
        return [name for name, count in turns.items() if count > share]

    def _watch(self, moment: datetime) -> None:
        self.now, self.meter.account, self._started = moment, TICKS, {}
        self.meter.add("schedules")
        gc.freeze()  # or the functions would pay for sweeping the simulation's own objects
        self._look_waits.clear()
        self.functions.invoke("WatchFunction", {})
        for name, request in self._started.items():
            self.executions[name.partition("-")[0]] += 1
            self._execute(name, request)

    def _start(self, machine: str, name: str, providers: list[str]) -> None:
        self.services.waited += START_SECONDS
        self._started[name] = {"scheduled": True, "providers": providers}

    def _execute(self, name: str, request: dict[str, Any]) -> None:
        self._served, self.meter.account = {}, SHARED
        gc.freeze()
        self._machine.execute(name, request)
        self.meter.share(SHARED, self._served or {TICKS: 1})

    def _transition(self, data: Any) -> None:
        """A state is charged to the provider that its input names, or else shared among the execution's."""
        if isinstance(data, dict) and "provider" in data:
            self.meter.account = data["provider"]
            self._served[data["provider"]] = len(self.clouds[data["provider"]].offers)
        elif isinstance(data, dict):
            self.meter.account = SHARED
        self.meter.add("transitions")

    def _collect(self, name: str, context: Context) -> Collection:
        """Takes the script's CPU time off the function's, and puts the real collector's on."""
        started, cloud = time.thread_time(), self.clouds[name]
        collection = cloud.collect(self.now, context.fresh)
        self.collections[name] += 1
        self.services.own_cpu += time.thread_time() - started - cloud.seconds.collect
        self.services.waited += cloud.volume.wait
        return collection

    def _side(self, provider: Provider, kind: str, real: object) -> Callable[[Context], SideReading[Any]] | None:
        """A scripted side reading, for a provider that has a real one, at the CPU time and wait of a collection."""

        def read(context: Context) -> SideReading[Any]:
            started, cloud = time.thread_time(), self.clouds[provider.name]
            reading = cloud.side(kind, context.previous)
            self.services.own_cpu += time.thread_time() - started - cloud.seconds.collect
            self.services.waited += cloud.volume.wait
            return reading

        return read if real else None

    def _look(self, name: str, context: Context) -> Collection:
        """As `_collect`. Looks run side by side, so only the longest wait counts."""
        started, cloud = time.thread_time(), self.clouds[name]
        with self._lock:
            collection = cloud.look(self.now, context.watched)
            self.services.own_cpu += time.thread_time() - started - cloud.seconds.look
            self.services.waited += max(0, cloud.volume.look_wait - max(self._look_waits, default=0))
            self._look_waits.append(cloud.volume.look_wait)
        return collection

    def _wait_for_slack(self, request: object) -> None:
        self.services.waited += SLACK_SECONDS

    @contextmanager
    def _surroundings(self) -> Iterator[None]:
        variables = {
            "AWS_ACCESS_KEY_ID": "made-up",
            "AWS_SECRET_ACCESS_KEY": "made-up",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": CLOSED_PORT,
            "POWERTOOLS_SERVICE_NAME": "gpuradar",
            "GPURADAR_BUCKET": "catalog",
            "GPURADAR_TABLE": "state",
            "GPURADAR_PARAMETER_PREFIX": PREFIX,
            "GPURADAR_SLACK_SECRET": "slack",
            "GPURADAR_ALERT_TOPIC": "arn:aws:sns:us-east-1:123456789012:alerts",
            "GPURADAR_ENDPOINT": self.slack.url,
            "GPURADAR_TICK_MINUTES": str(self.resources.parameters["TickMinutes"]),
            "GPURADAR_WATCH": self.resources.parameters["Watch"],
            "GPURADAR_WATCH_BUDGET": str(self.resources.parameters["WatchBudget"]),
            "GPURADAR_STATE_MACHINE": "machine",
        }
        side_of = Provider.side
        self.slack.routes.insert(0, self._wait_for_slack)
        self.services.lifetimes = {**self.services.lifetimes, ".zip": published.KEEP / DAY}
        with ExitStack() as stack:
            for change in (
                patch.dict(os.environ, variables),
                patch.object(clock, "datetime", SimpleNamespace(now=lambda zone: self.now)),
                patch.object(BaseClient, "_make_api_call", lambda *call: self.services.call(*call)),
                patch.object(Provider, "collect", lambda provider, context: self._collect(provider.name, context)),
                patch.object(Provider, "look", lambda provider, context: self._look(provider.name, context)),
                patch.object(
                    Provider, "side", lambda provider, kind: self._side(provider, kind, side_of(provider, kind))
                ),
                patch.object(side, "EVERY", DAY),  # so that the day has one of each, and not a seventh
                patch.object(executions, "start", self._start),
                patch.object(notify, "connect", lambda settings, *rest: connect(SLACK, *rest)),
                patch.object(published, "KEEP", timedelta(0)),  # so that each export sweeps one, as in a running stack
            ):
                stack.enter_context(change)
            stack.enter_context(self.slack)
            stack.callback(gc.unfreeze)
            stack.callback(runtime._clients.cache_clear)
            runtime._clients.cache_clear()
            yield


def _widest(node: Any) -> int:
    """The largest MaxConcurrency in a definition."""
    return max([node.get("MaxConcurrency", 1), *map(_widest, node.values())]) if isinstance(node, dict) else 1
