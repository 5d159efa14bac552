import threading
from dataclasses import replace

import pytest

from gpuradar.catalog.reader import Catalog
from gpuradar.pipeline import run as running
from gpuradar.pipeline.run import Watcher, run
from gpuradar.state.heads import read_head
from gpuradar.store.errors import StoreError
from tests.support.offers import gpu
from tests.support.pipeline import collect_once, deployment

BOTH = ["aws", "azure"]


@pytest.fixture
def shown():
    return []


@pytest.fixture
def live(tmp_path, script, shown):
    """One run has been, and the next finds a drop at both providers."""
    live = deployment(tmp_path, show=shown.append)
    for price in (10, 8):
        for name in BOTH:
            script.set(name, [gpu(price, provider=name)])
        if price == 10:
            run(live, BOTH)
    live.clock.advance(days=1)
    return live


def providers(alerts):
    return sorted(alert.provider for alert in alerts)


def broken(*args, **options):
    raise StoreError("the disk is full")


def test_a_run_collects_alerts_once_for_each_provider_and_publishes(live, shown):
    collected = []
    report = run(live, BOTH, watcher=Watcher(collected=collected.append))
    assert (report.alerts, report.delivery.sent, report.errors, providers(shown)) == (2, 2, [], BOTH)
    assert providers(collected) == providers(report.outcomes) == BOTH
    assert [offer.price for offer in Catalog(live.blobs, report.version).query()] == [8, 8]

    again = run(live, BOTH)
    assert (again.alerts, again.version, len(shown)) == (0, report.version, 2)


def test_a_tick_with_nothing_due_does_nothing(live):
    run(live, BOTH)
    report = run(live, BOTH, only_due=True)
    assert (report.outcomes, report.version) == ([], None)


def test_a_tick_finishes_the_work_of_a_provider_that_it_does_not_collect(live, shown):
    collect_once(live, "azure")
    report = run(live, ["aws"])
    assert (providers(report.outcomes), providers(shown)) == (["aws"], BOTH)


def test_a_slow_provider_does_not_delay_anothers_alert(live, script):
    told = threading.Event()
    script.set("aws", lambda context: [gpu(10)] if told.wait(10) else TimeoutError())
    report = run(replace(live, show=lambda alert: told.set()), BOTH)
    assert [outcome.status for outcome in report.outcomes] == ["ok", "ok"]


def test_a_failing_provider_gets_one_health_alert_and_one_on_recovery(live, script, shown):
    kinds = []
    for reply in [OSError("down")] * 4 + [[gpu(10)]] * 2:
        script.set("aws", reply)
        shown.clear()
        run(live, ["aws"])
        kinds.append([alert.kind for alert in shown])
    assert kinds == [[], [], ["failing"], [], ["recovered"], []]


def test_a_collection_that_cannot_be_stored_counts_as_a_failure(live, shown, monkeypatch):
    collect = running.collect
    monkeypatch.setattr(
        running, "collect", lambda d, name, *a, **k: (broken if name == "aws" else collect)(d, name, *a, **k)
    )
    report = run(live, BOTH)
    assert {o.provider: o.error for o in report.outcomes} == {"aws": "the disk is full", "azure": None}
    assert (read_head(live.table, "aws").failures, providers(shown)) == (1, ["azure"])


@pytest.mark.parametrize(
    ("step", "subjects"), [("diff.prices", BOTH), ("deliver", BOTH), ("publish", ["publish"])], ids=str
)
def test_a_step_that_fails_is_reported_stops_no_other_and_is_made_up_for(live, shown, monkeypatch, step, subjects):
    with monkeypatch.context() as patch:
        patch.setattr(f"gpuradar.pipeline.run.{step}", broken)
        report = run(live, BOTH)
    assert sorted(report.errors) == [f"{subject}: the disk is full" for subject in subjects]
    assert (report.version is None) == bool(shown) == (step == "publish")

    assert run(live, BOTH, only_due=True).outcomes == []
    assert providers(shown) == BOTH
    assert [offer.price for offer in Catalog(live.blobs).query()] == [8, 8]
