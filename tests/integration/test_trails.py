"""The histories that the page keeps of each offer and of each best price."""

import pytest

from gpuradar.web import site, summary, trails
from tests.support.offers import gpu
from tests.support.pipeline import deployment
from tests.support.web import served, tick

OTHER = gpu(30, region="us-west-2")


@pytest.fixture
def radar(tmp_path):
    return deployment(tmp_path)


def kept(radar):
    return summary.unpack(radar.blobs.get(summary.KEY))["history"]["trails"]


def prices(trail):
    return [float(price) if (price := point.partition(":")[2]) else None for point in trail.split()]


@pytest.mark.parametrize("updated", ["always", "first", "never"])
def test_changes_within_a_day_are_kept_whatever_updates_were_missed(radar, script, updated):
    for step, price in enumerate((16, 8, 8, 12, 10)):
        radar.clock.advance(hours=1)
        is_updated = updated == "always" or (updated == "first" and not step)
        offer = gpu(price, availability="unavailable" if price == 12 else "available")
        tick(radar, script, site.update if is_updated else None, aws=[offer, OTHER])
    site.update(radar)
    page = served(radar)
    assert list(map(prices, page["clouds"][0]["trails"])) == [[16, 8, 12, 10], [30]]
    assert prices(page["history"]["trails"]["aws|spot|A100 40 GB"]) == [2, 1, 3.75, 1.25]


def test_old_changes_thin_out_to_one_a_day_and_leave_after_90_days(radar, script):
    for hours, price in ((0, 16), (1, 15), (1, 14), (24 * 10, 13), (1, 12)):
        radar.clock.advance(hours=hours)
        tick(radar, script, aws=[gpu(price)])
    assert prices(kept(radar)["offers"][gpu().key]) == [14, 13, 12]
    radar.clock.advance(days=91)
    tick(radar, script, aws=[gpu(11)])
    assert prices(kept(radar)["offers"][gpu().key]) == [12, 11]


def test_the_longest_histories_give_way_when_there_is_no_room(radar, script, monkeypatch):
    monkeypatch.setitem(trails.MOST_TEXT, "offers", 150)
    for price in range(10, 22):
        radar.clock.advance(hours=1)
        tick(radar, script, aws=[gpu(price), OTHER])
    found = kept(radar)["offers"]
    assert sum(map(len, found.values())) <= 150
    assert (prices(found[gpu().key])[-6:], prices(found[OTHER.key])) == ([16, 17, 18, 19, 20, 21], [30])
