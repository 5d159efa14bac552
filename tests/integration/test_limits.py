"""DynamoDB's and Step Functions' size limits, under the most that rules and failures can put through the handlers."""

import json
from collections import Counter
from decimal import Decimal
from importlib import import_module
from itertools import count

import pytest

from gpuradar.alerts.rules import MOST_DESTINATIONS
from gpuradar.catalog import layout
from gpuradar.clock import Deadline
from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.demo.server import Response
from gpuradar.offers.collection import Collection, Failure
from gpuradar.offers.offer import Offer
from gpuradar.pipeline import diff
from gpuradar.pipeline.collect.health import FAILURES_TO_ALERT
from gpuradar.pipeline.diff import timeline
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.heads import read_head
from gpuradar.store.table import Put
from tests.support import storm
from tests.support.gcp import service_account_key
from tests.support.lambdas import lambda_context
from tests.support.pipeline import collect_once, deployment, listing, queued

ITEM_LIMIT, STATE_LIMIT = 400 * 1024, 256 * 1024
ROOM = 4  # the largest that is seen has to fit this many times
CONTEXT = lambda_context(900)
LONGEST_ARN = f"arn:aws:lambda:ap-southeast-1:123456789012:function:{'f' * 64}"
RUNS = (f"{number:04}".ljust(80, "x") for number in count())  # the longest that an execution's name may be
REGIONS = [f"ap-southeast-{number}-wl1-sample-wlz-1" for number in range(110)]


class Stack:
    """Takes the handlers along the state machine's path, and notes all that they write and return."""

    def __init__(self, stores, monkeypatch):
        self.stores, self._monkeypatch = stores, monkeypatch
        self.writes, self.blobs, self.states = [], [], []
        self._note(stores.table, "commit", lambda *writes: self.writes.extend(writes))
        self._note(stores.table, "write_many", self.writes.extend)
        for method in ("put", "swap"):
            self._note(stores.blobs, method, lambda key, *_, **__: self.blobs.append(key))
        monkeypatch.setenv("GPURADAR_TICK_MINUTES", "5")

    def _note(self, store, method, note):
        real = getattr(store, method)
        self._monkeypatch.setattr(store, method, lambda *given, **more: (note(*given), real(*given, **more))[1])

    def call(self, name, **event):
        app = import_module(f"functions.{name}.app")
        self._monkeypatch.setattr(app, "deployment", lambda: self.stores)
        self.states += [event, output := app.handler(event, CONTEXT)]
        return output

    def tick(self, *providers, notify=True):
        """Gives the number of messages sent."""
        self.stores.clock.advance(hours=1)
        collectors = {provider.function: LONGEST_ARN for provider in PROVIDERS.values()}
        (work,) = self.call("plan", run=next(RUNS), input={"providers": list(providers)}, collectors=collectors)
        results = [[self._follow_up(ids, notify) for ids in self.call("collect", **task)] for task in work["tasks"]]
        self.states.append(work | {"results": results})
        self.call("publish", run=work["run"], results=results)
        return sum(branch["delivery"]["result"].get("sent", 0) for branches in results for branch in branches)

    def _follow_up(self, ids, notify):
        diffs = [self.call("diff_prices", **ids), self.call("diff_availability", **ids)]
        return ids | {"diffs": diffs, "delivery": {"result": self.call("notify", **ids) if notify else {}}}

    def assert_within_limits(self):
        # JSON overstates an item: DynamoDB counts no quotes or commas.
        items = [_size([write.partition, write.key, write.data]) for write in self.writes if isinstance(write, Put)]
        assert max(items) < ITEM_LIMIT / ROOM
        assert max(map(_size, self.states)) < STATE_LIMIT / ROOM


def _size(value):
    return len(json.dumps(value, ensure_ascii=False).encode())


@pytest.fixture
def stack_with(tmp_path, monkeypatch, cloud):
    def build(config=None, **secrets):
        stores = deployment(tmp_path, config, secrets={"SLACK_WEBHOOK_URL": SLACK_WEBHOOK, **secrets})
        return Stack(stores, monkeypatch)

    return build


def gpus(regions, sizes, provider="aws"):
    card = {"gpu_count": 8, "gpu_name": "A100", "gpu_memory": 40, "cpu": 96, "memory": 1152}
    return [
        Offer(provider, f"p4d.{size}xlarge", region, Decimal(10 + size), spot=True, **card)
        for region in regions
        for size in range(sizes)
    ]


def test_200_rules_that_all_fire_for_every_offer_leave_items_and_states_small(stack_with, script):
    stack, offers = stack_with({"rules": storm.rules()}), storm.calm(gpus(REGIONS[:10], 15))
    script.set("aws", offers)
    stack.tick("aws")
    script.set("aws", after := storm.storm(offers))
    stack.tick("aws", notify=False)

    alerts = queued(stack.stores)
    assert Counter(alert.kind for alert in alerts) == dict.fromkeys(storm.KINDS, 40)
    assert {len(alert.hits) for alert in alerts if alert.kind == "price_below"} == {len(after)}
    # So one message, if it were put in an item or a state, would fail this test.
    assert len(max(alerts, key=lambda alert: len(alert.hits)).model_dump_json()) > max(ITEM_LIMIT, STATE_LIMIT) / ROOM
    assert stack.tick("aws") == storm.RULES
    stack.assert_within_limits()


def test_the_most_destinations_all_refusing_at_length_leave_items_and_states_small(stack_with, script, cloud):
    names = [f"{number:02}".ljust(100, "d") for number in range(MOST_DESTINATIONS)]
    config = {"destinations": {name: {"type": "slack"} for name in names}, "rules": storm.rules(to=names)[:10]}
    cloud.routes.insert(0, lambda request: Response("no_service" * 10_000, 404))
    stack, offers = stack_with(config), storm.calm(gpus(REGIONS[:2], 5))
    for reply in (offers, storm.storm(offers)):
        script.set("aws", reply)
        stack.tick("aws")
    assert len(stack.stores.outbox.dead()) >= 10 * MOST_DESTINATIONS
    stack.assert_within_limits()


def test_every_provider_in_one_tick_leaves_the_state_small(stack_with, script):
    stack = stack_with(**{key: "sample-key" for provider in PROVIDERS.values() for key in provider.keys})
    for name in PROVIDERS:
        script.set(name, gpus(REGIONS[:2], 2, name))
    stack.tick(*PROVIDERS)
    assert len(stack.states[-2]["results"]) == len(PROVIDERS)
    stack.assert_within_limits()


@pytest.mark.parametrize("letter", ["x", "错", "💥"], ids=["one byte", "three bytes", "four bytes"])
def test_a_head_with_110_failing_regions_and_long_errors_stays_small(stack_with, script, letter):
    stack, text = stack_with(), letter * 20_000
    script.set("aws", gpus(["us-east-1", *REGIONS], 1))
    stack.tick("aws")
    good = listing(*(offer._replace(price=Decimal(11)) for offer in gpus(["us-east-1"], 1)))
    failures = {region: Failure(f"{region}: {text}") for region in REGIONS}
    warnings = [f"{number}: {text}" for number in range(500)]
    script.set("aws", lambda _: Collection(good.readings, dict(failures), warnings=list(warnings)))
    assert sum(stack.tick("aws") for _ in range(FAILURES_TO_ALERT)) == 1

    failed = read_head(stack.stores.table, "aws").failed_regions()
    assert failed.keys() == set(REGIONS)
    assert all(health.error.startswith(f"{region}: {letter * 10}") for region, health in failed.items())
    stack.assert_within_limits()


def test_thousands_of_offers_that_our_own_request_brings_leave_the_version_log_small(stack_with, script):
    stack, offers = stack_with({"rules": [{"name": "new", "when": "new_offer"}]}), gpus(REGIONS[:50], 40)
    script.set("aws", offers[:1])
    stack.tick("aws")
    reply = listing(*offers)
    reply.quiet = {offer.key for offer in offers[1:]}
    script.set("aws", reply)
    assert stack.tick("aws") == 0
    stack.assert_within_limits()


def test_a_run_with_no_changes_writes_no_offer_and_no_offers_file(stack_with, cloud):
    providers = ("aws", "azure", "gcp", "lambdalabs")
    config = {"providers": {"azure": {"regions": ["eastus", "westeurope"]}}}
    stack = stack_with(config, GCP_CREDENTIALS_JSON=service_account_key(), LAMBDA_API_KEY="sample-key")

    def written():
        stack.writes.clear()
        stack.blobs.clear()
        stack.tick(*providers)
        assert not any(read_head(stack.stores.table, name).failures for name in providers)
        items = {write.partition for write in stack.writes if write.partition.startswith(("offers#", "changes#"))}
        return items, [key for key in stack.blobs if key.endswith((".csv.gz", ".zip")) or key == layout.LATEST]

    items, files = written()
    assert items == {f"offers#{name}" for name in providers}
    assert len([key for key in files if "/gpu/" in key]) == len(providers)
    assert written() == (set(), [])

    cloud.spot_scale["p4d.24xlarge"] = Decimal("0.95")
    items, files = written()
    assert {partition for partition in items if partition.startswith("offers#")} == {"offers#aws"}
    assert [key.split("/")[2:4] for key in files if key.endswith(".csv.gz")] == [["aws", "gpu"]]


def test_a_backlog_of_large_files_is_worked_off_over_several_ticks(stack_with, script, monkeypatch):
    stores, offers = stack_with().stores, gpus(REGIONS[:2], 5)
    monkeypatch.setattr(timeline, "MOST_ROWS", 2 * len(offers))
    for fall in range(6):
        script.set("aws", [offer._replace(price=offer.price * Decimal("0.8") ** fall) for offer in offers])
        collect_once(stores)
    assert [diff.prices(stores, "aws", Deadline(60)) for _ in range(4)] == [1, 1, 1, 0]
    assert [round(alert.hits[0].drop, 2) for alert in queued(stores)].count(Decimal("0.36")) == 2
