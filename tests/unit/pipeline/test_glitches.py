"""Wild readings, from the collector's reply to the alert."""

from pathlib import Path

import pytest

from gpuradar.catalog.reader import Catalog
from gpuradar.clock import Deadline
from gpuradar.pipeline import diff
from gpuradar.pipeline.collect import quiet
from gpuradar.pipeline.publish import publish
from tests.support.offers import gpu
from tests.support.pipeline import collect_once, deployment, listing, queued, reconfigured

OTHER = gpu(region="other", spot=False)
FAILS, MISSING = listing(OTHER, failed=[gpu().region]), [OTHER, gpu(instance_name="other")]
LIMIT = {"rules": [{"name": "cheap", "when": "price_below", "match": {"max_price": 31, "spot": True}, "cooldown": 0}]}


def falls(live, script, readings, publishing=False):
    """For each alert: the reading that sent it, the old price and the new."""
    found = []
    for place, reading in enumerate(readings):
        live.clock.advance(hours=2)
        script.set("aws", [gpu(reading), OTHER] if isinstance(reading, int) else reading)
        collect_once(live)
        diff.prices(live, "aws", Deadline(60))
        hits = [hit for alert in queued(live) for hit in alert.hits]
        found += [(place, hit.old_price, hit.offer.price) for hit in hits[len(found) :]]
        if publishing:
            publish(live)
    return found


CASES = [
    ([30, 3000, 30, 30], []),
    ([30, 90, 30, 30], []),
    ([30, 3000, 1500, 30, 30], []),
    ([30, 3000, 30, 3000, 30], []),
    ([30, 3000, 24, 24], [(2, 30, 24)]),
    ([30, 28, 3000, 28, 26], [(4, 30, 26)]),
    ([30, 10, 30, 30, 21, 15], [(1, 30, 10), (4, 30, 21), (5, 21, 15)]),
    ([30, 10, 30, 21], [(1, 30, 10), (3, 30, 21)]),
    ([30, 90, 88, 30], [(3, 90, 30)]),
    ([30, 45, 30], [(2, 45, 30)]),
]


@pytest.mark.parametrize(
    ("readings", "told"),
    [
        *CASES,
        ([30, 90, 90, 30], [(3, 90, 30)]),
        ([30, 3000, FAILS, 30, 30], []),
        ([30, 3000, MISSING, 30, 30], []),
        ([30, 3000, MISSING, MISSING, 30], []),
    ],
)
def test_a_wild_reading_that_lasts_one_collection_is_no_peak_and_hides_no_drop(tmp_path, script, readings, told):
    assert falls(deployment(tmp_path), script, readings) == told


@pytest.mark.parametrize(("later", "told"), [([30, 30, 24], [(3, 30, 24)]), ([150, 50], [(2, 150, 50)])])
def test_a_rule_that_begins_during_a_glitch_takes_it_for_no_peak(tmp_path, script, later, told):
    falls(live := deployment(tmp_path, {"rules": []}), script, [30])
    assert falls(reconfigured(live, {}), script, [150, *later]) == told


def test_a_brief_return_to_a_peak_that_was_never_told_is_still_a_peak(tmp_path, script):
    live = deployment(tmp_path, {"rules": [{"name": "drops", "match": {"spot": True, "max_price": 10}}]})
    assert falls(live, script, [30, 12, 30, 9]) == [(3, 30, 9)]


def test_the_price_after_a_glitch_is_published_at_once(tmp_path, script):
    falls(deployment(tmp_path), script, [30, 3000, 30], publishing=True)
    assert Catalog(tmp_path).query(spot=True) == [gpu(30)]


def test_a_glitch_in_more_offers_than_an_item_can_name_is_none_either(tmp_path, script, monkeypatch):
    monkeypatch.setattr(quiet, "MOST_GLITCH_BYTES", 10)
    assert falls(deployment(tmp_path), script, [30, 3000, 30, 20]) == [(3, 30, 20)]


@pytest.mark.parametrize(
    ("readings", "told"),
    [
        ([30, 3000, 30], [(0, None, 30)]),
        ([40, 150, 30], [(2, None, 30)]),
        ([30, 90, 90, 30], [(0, None, 30), (3, 90, 30)]),
    ],
)
def test_the_end_of_a_glitch_crosses_no_price_limit(tmp_path, script, readings, told):
    assert falls(deployment(tmp_path, LIMIT), script, readings) == told


@pytest.mark.parametrize(("readings", "told"), [*CASES, ([30, 90, 90, 30], [(3, 90, 30)])])
def test_a_backtest_of_a_history_agrees(gpuradar, readings, told):
    rows = (f"2026-01-0{day}T00:00Z,aws,p4d,us-east-1,true,A100,8,{price}\n" for day, price in enumerate(readings, 1))
    Path("history.csv").write_text("time,provider,instance_name,region,spot,gpu_name,gpu_count,price\n" + "".join(rows))
    assert [row["price"] for row in gpuradar("backtest", "history.csv", "--json").json] == [new for *_, new in told]


def test_a_backtest_of_the_stored_versions_agrees(gpuradar, script):
    told = falls(deployment(Path(".gpuradar")), script, [30, 3000, 30, 90, 88, 40], publishing=True)
    assert [row["price"] for row in gpuradar("backtest", "--json").json] == [new for *_, new in told] == [40]
