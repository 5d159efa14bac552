"""A rule whose state is lost goes on as if it had not been."""

import shutil
from random import Random

import pytest

from gpuradar.catalog import layout
from gpuradar.clock import Deadline
from gpuradar.pipeline import diff
from gpuradar.pipeline.publish import publish
from gpuradar.state import damage
from gpuradar.state.heads import read_head
from gpuradar.state.offers import read_offers
from gpuradar.store.table import Delete
from tests.support.offers import gpu
from tests.support.pipeline import collect_once, deployment, queued, reconfigured

DROPS = {"name": "drops", "cooldown": "3h"}
RULES = [DROPS, {"name": "in", "when": "in_stock"}, {"name": "out", "when": "sold_out"}]


@pytest.fixture
def see(script):
    def see(live, *offers, minutes=60, diffs=True):
        live.clock.advance(minutes=minutes)
        script.set("aws", list(offers))
        collect_once(live)
        for step in (diff.prices, diff.availability) if diffs else ():
            step(live, "aws", Deadline(60))
        return read_head(live.table, "aws").entry["files"]["gpu"]["path"]

    return see


def told(live):
    return sorted((hit.seen_at, a.rule, hit.offer.price, hit.old_price) for a in queued(live) for hit in a.hits)


def lose_state(live):
    shutil.rmtree(live.blobs.root / "state/alerts", ignore_errors=True)


@pytest.mark.parametrize("published", [True, False])
def test_losing_the_state_before_every_reading_changes_no_alert(tmp_path, see, published):
    sound, harmed = (deployment(tmp_path / name, {"rules": RULES}) for name in "ab")
    dice = Random(5)
    for _ in range(12):
        offer = gpu(dice.choice([10, 9.5, 8.8, 8, 7]), availability=dice.choice(["available", "unavailable"]))
        minutes = dice.choice([20, 50, 200])
        lose_state(harmed)
        for live in (sound, harmed):
            see(live, offer, minutes=minutes)
        if published:
            publish(harmed, scheduled=True)
    assert told(harmed) == told(sound)
    assert {rule for _, rule, *_ in told(sound)} == {"drops", "in", "out"}


def test_a_rebuilt_rule_knows_no_price_from_before_it_was_added(tmp_path, see):
    live = deployment(tmp_path, {"rules": []})
    for price in (20, 10):
        see(live, gpu(price))
    live = reconfigured(live, {"rules": [{"name": "drops"}]})
    for price in (10, 9.6):
        see(live, gpu(price))
    lose_state(live)
    see(live, gpu(8.9))
    assert [(float(old), float(new)) for *_, new, old in told(live)] == [(10, 8.9)]


def test_a_drop_in_a_version_that_the_catalog_has_lost_is_not_told_again(tmp_path, see):
    live = deployment(tmp_path, {"rules": [DROPS]})
    for price in (10, 9.5, 8):
        see(live, gpu(price))
        version = publish(live)
    live.blobs.delete(layout.manifest_key(version))
    shutil.rmtree(tmp_path / "catalog/series")
    lose_state(live)
    see(live, gpu(7.9))
    assert [new for *_, new, _ in told(live)] == [8]


def test_a_lost_cursor_is_rebuilt_and_not_taken_for_a_new_rule(tmp_path, see):
    live = deployment(tmp_path, {"rules": [DROPS]})
    for price in (10, 9.5):
        see(live, gpu(price))
    live.table.commit(Delete("cursors#aws#prices", "price_drop#drops"))
    see(live, gpu(8.9))
    assert ([old for *_, old in told(live)], len(damage.untold(live.table))) == ([10], 1)


def test_an_unfinished_diff_passes_over_a_version_whose_file_is_lost(tmp_path, see):
    live = deployment(tmp_path, {"rules": [DROPS]})
    see(live, gpu(10))
    lost = see(live, gpu(9.5), diffs=False)
    see(live, gpu(9.4), diffs=False)
    live.blobs.delete(lost)
    see(live, gpu(8))
    assert ([old for *_, old in told(live)], [one.subject for one in damage.untold(live.table)]) == ([10], [lost])


def test_an_unfinished_diff_takes_the_lost_file_that_it_starts_from_out_of_the_series(tmp_path, see):
    live = deployment(tmp_path, {"rules": [DROPS]})
    lost = see(live, gpu(10))
    publish(live)
    see(live, gpu(8), diffs=False)
    live.blobs.put(lost, b"")
    see(live, gpu(8))
    assert [old for *_, old in told(live)] == [10]


def test_the_offers_table_catches_up_past_a_lost_file(tmp_path, see):
    live, other = deployment(tmp_path), gpu(10, region="us-west-2")
    lost = [see(live, gpu(10), other), see(live, gpu(11), other)]
    see(live, gpu(12), other)
    live.table.commit(Delete("mirrors", "aws"), Delete("offers#aws", other.key))
    for path in lost:
        live.blobs.delete(path)
    see(live, gpu(13), other)
    assert read_offers(live.table, "aws") == [gpu(13), other]
