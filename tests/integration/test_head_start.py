"""What the backfill does to alerts: real peaks and lows, and nothing for the past."""

from datetime import timedelta

import pytest

from gpuradar.providers.registry import Provider
from gpuradar.repair.whole import repair
from gpuradar.state import cursors, diffs, heads, versions
from gpuradar.store.table import Delete
from tests.support.aws_cloud import ec2_error
from tests.support.network import NOW
from tests.support.offers import gpu
from tests.support.pipeline import listing

BEST = {"name": "best", "when": "best_price_drop", "match": {"gpu_name": "A100", "spot": True}}
BEGUN = [(100, "30"), (40, "8"), (20, "10"), (3, "9.4")]
OVER = [(100, "10"), (6, "8.9"), (5, "8.1"), (4, "7.3")]


def throttle(*_):
    return ec2_error("RequestLimitExceeded", 503)


def test_a_fall_that_goes_on_is_measured_from_its_real_peak(radar):
    radar.aws.past(*BEGUN)
    radar.run()
    assert (radar.told(), radar.move("9.2"), radar.move("8.9")) == ([], [], [(10, 8.9)])
    [hit] = radar.alerts[0].hits
    assert hit.since == NOW - timedelta(days=3)
    assert list(map(float, hit.trend)) == [8, 10, 9.4, 9.2, 8.9]
    assert radar.move("8.8") == []


def test_a_fall_that_was_over_is_not_told_at_a_small_change_or_a_wake_up(radar):
    radar.aws.past(*OVER)
    radar.run()
    assert [radar.told(), radar.move("7.2"), radar.move("7.25"), radar.move("7.25", hours=8 * 24)] == [[]] * 4
    assert radar.move("6.5") == [(10, 6.5)]
    assert radar.move("5") == [(6.5, 5)]


@pytest.mark.parametrize(("then", "small", "large"), [("10.6", "10.8", "11.1"), ("25", "25.5", "28")])
def test_a_rise_is_measured_from_its_real_low_and_one_that_was_over_is_not_told(radar, then, small, large):
    radar.aws.past((100, "12"), (20, "10"), (0.1, then))
    radar.configure(rules=[{"name": "rises", "when": "price_rise"}])
    radar.run()
    assert (radar.told(), radar.move(then), radar.move(small)) == ([], [], [])
    assert radar.move(large) == [(10, float(large))]


def test_a_peak_counts_only_within_the_window(radar):
    radar.aws.past(*OVER)
    radar.run()
    assert radar.move("6.5", hours=27 * 24) == [(7.3, 6.5)]


@pytest.mark.parametrize(
    ("past", "meanwhile", "told", "then", "told_later"),
    [
        (BEGUN, "9.3", [], "8.9", [(10, 8.9)]),
        (BEGUN, "8.9", [], "8.85", [(10, 8.85)]),
        (BEGUN, "8", [(9.4, 8)], "7.9", []),
        (OVER, "7.2", [], "7.1", []),
        (OVER, "6", [(7.3, 6)], "5.9", []),
    ],
)
def test_a_past_that_comes_late_loses_and_repeats_nothing(radar, past, meanwhile, told, then, told_later):
    radar.aws.past(*past)
    radar.aws.refuse = lambda region, _: region == "us-east-1" and throttle()
    radar.run()
    assert radar.move(meanwhile) == told
    radar.aws.refuse = lambda *_: None
    assert (radar.move(then), radar.move(f"{then}1")) == (told_later, [])


@pytest.mark.parametrize("name", ["a100-spot-drops", "another"], ids=["edited", "added"])
@pytest.mark.parametrize(("past", "told"), [([(20, "10")], [(10, 8.9)]), ([(20, "12")], [])])
def test_a_rule_from_the_first_days_has_the_peaks_too(radar, name, past, told):
    radar.aws.past(*past, (3, "9.6"))
    radar.configure(rules=[{"name": "a100-spot-drops", "match": {"gpu_name": "A100", "region": "us-west-2"}}])
    radar.run()
    radar.move("9.4")
    radar.configure(rules=[{"name": name, "match": {"gpu_name": "A100"}}])
    radar.run()
    assert (radar.told(), radar.move("8.9")) == ([], told)


@pytest.mark.parametrize("lost", ["state", "table"])
@pytest.mark.parametrize(("past", "small", "large"), [(BEGUN, "9.2", "8.9"), (OVER, "7.2", "6.5")])
def test_a_rebuilt_rule_keeps_its_head_start(radar, lost, past, small, large):
    radar.aws.past(*past)
    radar.run()
    radar.move(small)
    blobs, table = radar.deployment.blobs, radar.deployment.table
    for key, _ in list(blobs.list("state/alerts/")):
        blobs.delete(key)
    if lost == "table":
        for name in (
            heads.HEADS,
            diffs.DIFFS,
            versions.partition("aws"),
            cursors.partition("aws", "prices"),
            "backfill",
        ):
            table.commit(*(Delete(name, item.key) for item in table.query(name)))
        repair(radar.deployment)
    assert (radar.move(f"{small}1"), radar.move(large)) == ([], [(10, float(large))])


@pytest.mark.parametrize("late", [False, True], ids=["at once", "late"])
@pytest.mark.parametrize(("past", "small", "large"), [(BEGUN, "9.2", "8.9"), (OVER, "7.2", "6.5")])
def test_the_best_price_has_its_real_peak_and_tells_no_fall_that_was_over(radar, past, small, large, late):
    radar.aws.past(*past)
    radar.configure(rules=[BEST])
    radar.aws.refuse = lambda region, _: late and region == "us-east-1" and throttle()
    radar.run()
    radar.aws.refuse = lambda *_: None
    assert (radar.told(), radar.move(small), radar.move(small, hours=8 * 24)) == ([], [], [])
    assert radar.move(large) == [(10, float(large))]


@pytest.mark.parametrize("rival", ["another cloud", "an unread region"])
def test_the_best_price_has_no_peak_that_another_offer_may_have_undercut(radar, monkeypatch, rival):
    radar.aws.past(*BEGUN)
    radar.configure(rules=[BEST])
    if rival == "another cloud":
        with monkeypatch.context() as patch:
            patch.setattr(Provider, "collect", lambda *_: listing(gpu("9.6", provider="azure")))
            radar.run(["azure"])
    else:
        radar.aws.past((100, "9.6"), zone="usw2-az1")
        radar.aws.refuse = lambda region, _: region == "us-west-2" and throttle()
    radar.run()
    assert (radar.told(), radar.move("8.9"), radar.move("8.6")) == ([], [], [(9.6, 8.6)])
