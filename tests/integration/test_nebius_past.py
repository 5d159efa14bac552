"""Nebius's 30 days from before the first collection, alone and beside AWS's 90."""

from datetime import timedelta

import pytest

from gpuradar.catalog.backfill import format
from gpuradar.pipeline import backfill
from gpuradar.repair.whole import repair
from tests.support.nebius_cloud import Nebius
from tests.support.network import NOW

H200 = ("eu-north1", "gpu-h200-sxm")
PAST = [(29, "2.89"), (28, "2.89"), (10, "3.05"), (2, "2.5")]
SHOWN = [(29, 23.12), (10, 24.4), (2, 20), (0, 6.32)]


@pytest.fixture
def nebius(radar):
    cloud = Nebius()
    cloud.series[H200] = [(NOW - timedelta(days=days), price) for days, price in PAST]
    radar.aws.routes.insert(0, cloud)
    return cloud


def history(radar):
    return radar.history(gpu_name="H200", provider="nebius", region="eu-north1", min_gpu_count=8)


def asked(radar):
    return [request.query for request in radar.aws.requests if request.path.endswith("list-series")]


@pytest.mark.parametrize("when", ["price_drop", "best_price_drop"])
def test_the_past_is_read_once_fires_nothing_and_gives_a_rule_its_peak(radar, nebius, when):
    radar.configure(rules=[{"name": "h200", "when": when, "match": "h200:8 spot", "window": "30d"}])
    assert (radar.run(["nebius"]).warnings, radar.told(), history(radar)) == ([], [], SHOWN)
    (query,) = asked(radar)
    assert "2026-07-21T12:00:00Z" < query["filters.startTime"] < "2026-07-22"
    for price, told in (("0.79", []), ("0.78", []), ("0.5", [4])):
        nebius.spot[H200] = price
        radar.clock.advance(hours=1)
        radar.run(["nebius"])
        assert [new for _, new in radar.told()] == told
    assert (len(asked(radar)), backfill.unfinished(radar.deployment)) == (1, set())


@pytest.mark.parametrize("order", [("aws", "nebius"), ("nebius", "aws")])
def test_two_clouds_pasts_stand_side_by_side(radar, nebius, order):
    radar.aws.past((60, "12"), (10, "13"), (5, "11"))
    for name in order:
        radar.run([name])
    assert (history(radar), radar.history(provider="aws")[1:]) == (SHOWN, [(60, 12), (10, 13), (5, 11)])
    for provider in order:
        radar.deployment.blobs.delete(format.index_of(provider))
    repair(radar.deployment)
    assert (history(radar), radar.history(provider="aws")[1:]) == (SHOWN, [(60, 12), (10, 13), (5, 11)])


def test_a_failure_is_a_warning_and_a_later_run_reads_the_past(radar, nebius):
    series, nebius.series = nebius.series, {}
    (warning,) = radar.run(["nebius"]).warnings
    assert "left to a later run" in warning
    nebius.series = series
    radar.clock.advance(minutes=10)
    assert backfill.unfinished(radar.deployment) == {"nebius"}
    radar.run(["nebius"])
    assert history(radar) == SHOWN
