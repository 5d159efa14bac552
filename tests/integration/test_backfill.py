"""AWS's 90 days from before the first collection: how they are read, kept and shown."""

import shutil
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta
from itertools import count, groupby

import pytest

from gpuradar import Catalog
from gpuradar.catalog.backfill import format
from gpuradar.catalog.errors import CatalogError, CatalogWarning
from gpuradar.catalog.series.format import name_of
from gpuradar.clock import Deadline
from gpuradar.offers.collection import Collection, Reading
from gpuradar.pipeline import backfill
from gpuradar.pipeline.backfill import fetch
from gpuradar.pipeline.publish import publish, tidy
from gpuradar.providers.registry import Provider
from gpuradar.repair.whole import repair
from gpuradar.state.backfill import MOST_TRIES
from gpuradar.store.errors import StoreError
from gpuradar.web import site, summary
from tests.support.aws_cloud import EAST, WEST, ec2_error
from tests.support.faults import Killed, Tap, restorer
from tests.support.network import NOW
from tests.support.offers import gpu
from tests.support.pipeline import collect_once, keep_running

PAST = [(120, "14"), (60, "12"), (20.25, "9"), (20, "13"), (5, "11")]
SHOWN = [(90, 14), (60, 12), (20.25, 9), (20, 13), (5, 11)]
A100S = format.key_of(name_of("A100"))


def advance(deployment, seconds=120):
    return backfill.advance(deployment, "aws", Deadline(seconds))


def test_the_first_collection_brings_90_days_of_history_and_no_version(radar):
    radar.aws.past(*PAST, (30, "0"), (31, "junk"))
    assert (radar.run().warnings, radar.told()) == ([], [])
    assert radar.history() == SHOWN
    assert radar.history(NOW - timedelta(days=30), NOW - timedelta(days=10)) == [(30, 12), (20.25, 9), (20, 13)]
    assert radar.history(region=WEST) == [(90, 15)]
    assert radar.history(max_price=10) == [(20.25, 9), (20, None)]
    assert radar.history(spot=False) == [(0, 20)]

    catalog = Catalog(radar.deployment.blobs)
    assert len(catalog.versions()) == 1
    for version in (NOW - timedelta(days=1), catalog.history(gpu_name="A100").points[0].version):
        with pytest.raises(CatalogError, match=r"no version as old|before the first collection"):
            Catalog(radar.deployment.blobs, version)

    radar.aws.requests.clear()
    radar.move("10.5")
    assert (radar.aws.asked_about_the_past(), backfill.unfinished(radar.deployment)) == ([], set())
    assert radar.history() == [*SHOWN, (-0.083, 10.5)]


def test_it_shows_through_the_versions_of_clouds_that_were_collected_earlier(radar, monkeypatch):
    radar.aws.past(*PAST)
    with monkeypatch.context() as patch:
        for days, price in ((25, "10"), (19, "12.5"), (2, "12.6")):
            radar.clock.now = NOW - timedelta(days=days)
            listing = Collection({"eastus": Reading([gpu(price, provider="azure", region="eastus")])})
            patch.setattr(Provider, "collect", lambda *_, found=listing: found)
            radar.run(["azure"])
    radar.clock.now = NOW
    radar.run()
    assert radar.history() == [(90, 14), (60, 12), (25, 10), (19, 12.5), (2, 11)]
    assert radar.history(provider="azure") == [(25, 10), (19, 12.5), (2, 12.6)]


def test_only_the_configured_regions_are_asked_and_only_with_zones(radar):
    radar.aws.past(*PAST)
    radar.configure({"zones": False, "regions": [EAST]})
    radar.run()
    assert radar.aws.asked_about_the_past() == []
    radar.configure({"regions": [EAST]})
    radar.move("11")
    assert all(EAST in request.path for request in radar.aws.asked_about_the_past())
    assert radar.history()[1:5] == SHOWN[1:]


def test_a_store_with_a_history_of_its_own_gets_none(radar):
    radar.aws.past(*PAST)
    collect_once(radar.deployment)
    radar.clock.advance(days=8)
    radar.run()
    assert (radar.aws.asked_about_the_past(), backfill.unfinished(radar.deployment)) == ([], set())


def test_it_goes_on_over_several_runs_with_what_the_rules_watch_first(radar, monkeypatch):
    radar.aws.past(*PAST)
    radar.aws.past((40, "0.5"), (4, "0.4"), name="g5.xlarge")
    asked = []
    radar.aws.refuse = lambda *part: asked.append(part)
    monkeypatch.setattr(fetch, "WORKERS", 1)
    monkeypatch.setattr(backfill.step, "fetch", lambda own, parts, *rest: fetch.fetch(own, parts[:1], *rest))
    radar.run()
    assert radar.history() == SHOWN
    for _ in range(2):
        assert backfill.unfinished(radar.deployment) == {"aws"}
        assert advance(radar.deployment) == []
    assert list(dict.fromkeys(asked)) == [(EAST, "p4d.24xlarge"), (WEST, "p4d.24xlarge"), (EAST, "g5.xlarge")]
    assert (radar.history(gpu_name="A10G"), backfill.unfinished(radar.deployment)) == ([(40, 0.5), (4, 0.4)], set())


def test_with_no_time_left_it_asks_nothing_and_stays_due(radar):
    collect_once(radar.deployment)
    assert advance(radar.deployment, 0) == []
    assert (radar.aws.asked_about_the_past(), backfill.unfinished(radar.deployment)) == ([], {"aws"})


def test_a_region_that_keeps_failing_is_a_warning_with_longer_waits_and_is_given_up(radar):
    radar.aws.past(*PAST)
    radar.aws.refuse = lambda region, _: region == WEST and ec2_error("UnauthorizedOperation", 403)
    report = radar.run()
    assert ([outcome.status for outcome in report.outcomes], radar.history()) == (["ok"], SHOWN)
    warnings, minutes = report.warnings, []
    for tick in range(10, 3 * 24 * 60, 10):
        radar.clock.advance(minutes=10)
        if backfill.unfinished(radar.deployment):
            warnings += advance(radar.deployment)
            minutes.append(tick)
    assert minutes == [10, 30, 70, 150, 310, 630, 1270]
    assert warnings[0] == (
        "aws: the prices from before the first collection are left to a later run in us-west-2: "
        "ec2:DescribeSpotPriceHistory answered UnauthorizedOperation"
    )
    assert "are given up in us-west-2" in warnings[-1]
    assert radar.run().warnings == []


def test_runs_that_cannot_store_are_spaced_out_and_given_up(radar, monkeypatch):
    collect_once(radar.deployment)

    def refuse(*_):
        raise StoreError("access denied")

    monkeypatch.setattr(type(radar.deployment.blobs), "swap", refuse)
    warnings = advance(radar.deployment)
    for _ in range(3 * 24 * 6):
        radar.clock.advance(minutes=10)
        warnings += advance(radar.deployment) if backfill.unfinished(radar.deployment) else []
    assert len(warnings) == MOST_TRIES
    assert all(warning.endswith("access denied") for warning in warnings)


@pytest.mark.parametrize("overlap", [False, True], ids=["killed", "overlapped"])
def test_at_any_write(radar, overlap):
    radar.aws.past(*PAST)
    collect_once(radar.deployment)
    publish(radar.deployment)
    restore = restorer(radar.deployment)
    for point in count():
        radar.deployment = stores = restore()

        def other_run(stores=stores):
            stores.clock.advance(minutes=11)
            assert advance(stores) == []

        tap = Tap(point, other_run if overlap else None)
        try:
            assert advance(replace(tap.on(stores), endpoint=stores.endpoint)) == []
        except Killed:
            other_run()
        assert (radar.history(NOW - timedelta(days=89)), backfill.unfinished(stores)) == ([(89, 14), *SHOWN[1:]], set())
        if not tap.struck:
            break
    assert point == 8


def test_it_outlives_the_series_and_the_sweep(radar):
    radar.aws.past(*PAST)
    radar.run()
    shutil.rmtree(radar.deployment.blobs.root / "catalog/series")
    assert radar.history() == SHOWN
    for _ in range(3):
        keep_running(radar.deployment, days=5)
        radar.run()
    assert (repair(radar.deployment).found, radar.history()) == ([], SHOWN)


def test_it_is_kept_only_as_long_as_versions_are(radar):
    radar.aws.past(*PAST)
    radar.configure(retention={"versions": "30d"})
    radar.run()
    assert radar.history() == [(30, 12), *SHOWN[2:]]
    radar.clock.advance(days=3650)
    tidy(radar.deployment, Deadline(60))
    assert radar.history()[1:] == SHOWN[2:]
    radar.clock.now = NOW
    keep_running(radar.deployment, days=20)
    tidy(radar.deployment, Deadline(60))
    assert radar.history() == [(10, 13), (5, 11)]
    keep_running(radar.deployment, days=11)
    radar.run()
    assert (radar.history(), list(radar.deployment.blobs.list(format.FOLDER))) == ([(0, 11)], [])


@pytest.mark.parametrize("key", [format.index_of("aws"), A100S])
@pytest.mark.parametrize("data", [None, b"junk"], ids=["missing", "corrupt"])
def test_damage_only_shortens_history_and_repair_brings_it_back(radar, key, data):
    radar.aws.past(*PAST)
    radar.run()
    radar.clock.advance(days=10)
    blobs = radar.deployment.blobs
    blobs.put(key, data) if data else blobs.delete(key)
    with pytest.warns(CatalogWarning, match="gpuradar repair") if key == A100S else nullcontext():
        assert radar.history() == [(0, 11)]
    assert [finding.subject for finding in repair(radar.deployment).found] == [key]
    radar.run(only_due=True)
    assert (repair(radar.deployment).found, radar.history()) == ([], SHOWN)


def test_the_chart_gains_the_days_as_they_are_read(radar):
    def chart():
        radar.run(page=site.update)
        series = summary.unpack(radar.deployment.blobs.get(summary.KEY))["history"]["series"]
        [prices] = (prices for key, prices in series.items() if "spot" in key)
        return [(price * 8, len(list(days))) for price, days in groupby(prices)]

    radar.aws.past(*PAST)
    radar.aws.refuse = lambda region, _: region == EAST and ec2_error("RequestLimitExceeded", 503)
    assert chart() == [(15, 89), (11, 1)]
    radar.aws.refuse = lambda *_: None
    radar.clock.advance(minutes=10)
    assert chart() == [(14, 29), (12, 40), (13, 15), (11, 6)]


def test_a_backtest_replays_it_and_takes_the_first_collection_for_no_news(radar, gpuradar, tmp_path):
    radar.aws.past(*PAST)
    radar.run()
    (tmp_path / "gpuradar.yaml").write_text("rules: [{name: drops}, {name: new, when: new_offer}]")
    rows = gpuradar("backtest", "--store", radar.deployment.blobs.root, "--json").json
    assert [(row["time"][:10], row["price"]) for row in rows] == [
        ("2026-06-21", 12),
        ("2026-07-31", 9),
        ("2026-08-15", 11),
    ]
