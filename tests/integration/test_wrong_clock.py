"""Whole runs under a clock that is wrong for a while, and then right again."""

import json
from datetime import timedelta
from decimal import Decimal

import pytest

from gpuradar.catalog.reader import Catalog
from gpuradar.clock import stamp, utcnow
from gpuradar.deployment.model import Deployment
from gpuradar.pipeline.run import run
from gpuradar.state.leases import LEASES
from gpuradar.state.mutes import Mute, read_mutes
from gpuradar.store.claims import Claim
from gpuradar.store.table import Put
from gpuradar.web import site
from tests.support.offers import gpu
from tests.support.pipeline import Clock, collect_once, deployment
from tests.support.web import data_of

DAY, MINUTE = timedelta(days=1), timedelta(minutes=1)
DAYS = 5  # of right runs, which is also how long things are kept
KEPT = dict.fromkeys(("versions", "exports", "history"), f"{DAYS}d")

WRONG = {
    "ahead once": [3650 * DAY],
    "ahead, minutes apart": [3650 * DAY + n * 20 * MINUTE for n in range(3)],
    "ahead, days apart": [3650 * DAY + n * DAY for n in (0, 1, 2, 9)],
    "ahead by a week": [7 * DAY],
    "behind by years": [-3650 * DAY, -3648 * DAY],
    "behind by months": [-200 * DAY, -198 * DAY],
    "both": [3650 * DAY, -200 * DAY],
}


class Radar:
    """A store whose runs began `ago` days before today, since readers go by the real clock."""

    def __init__(self, folder, script, rule=None, ago=20):
        self.shown, self.script, self.folder = [], script, folder
        config = {"retention": KEPT, "providers": {"azure": False}} | ({"rules": [rule]} if rule else {})
        self.now = utcnow().replace(hour=12, minute=0, second=0, microsecond=0) - ago * DAY
        self.live = deployment(folder, config, clock=Clock(self.now), show=self.shown.append)

    def run(self, price, after=DAY, *, off=timedelta(), stock="unknown", only_due=False):
        """Gives the kinds of the alerts that were shown."""
        self.now += after
        self.live.clock.now = self.now + off
        self.script.set("aws", [gpu(price, availability=stock)])
        self.shown.clear()
        self.report = run(self.live, ["aws"], page=site.update, only_due=only_due)
        assert (self.report.errors, self.report.warnings) == ([], [])
        return [alert.kind for alert in self.shown]

    def versions(self):
        return [entry["version"] for entry in Catalog(self.folder).versions()]

    def held(self):
        """All that could be deleted."""
        files = (key for key, _ in self.live.blobs.list("") if key.startswith(("catalog/offers", "gpuhunt")))
        partitions = ("sent", "versions#aws", f"changes#{gpu().key}", "mutes")
        items = ((name, item.key) for name in partitions for item in self.live.table.query(name))
        return {*self.versions(), *files, *items}


@pytest.fixture(params=WRONG.values(), ids=WRONG)
def wrong(request):
    return request.param


def test_a_wrong_clock_deletes_nothing_and_all_is_right_after_it(tmp_path, script, wrong):
    radar = Radar(tmp_path, script)
    for price in (20, 16, 17, 18):
        radar.run(price)
    mute = Mute(rule="other", channel="C", channel_name="c", user="U", since=radar.now, until=radar.now + DAY)
    radar.live.table.commit(mute.put())
    held = radar.held()
    for number, off in enumerate(wrong):
        radar.run(14 + number, MINUTE, off=off)
        assert held <= radar.held()
        held = radar.held()

    radar.run(20, 60 * MINUTE, only_due=True)
    assert held <= radar.held()
    times, made = [], []
    for price in (15, 12):
        assert radar.run(price, only_due=True) == ["price_drop"]
        assert radar.shown[0].seen_at == radar.now
        times.append(radar.now)
        made.append(radar.report.version)

    catalog = Catalog(tmp_path)
    assert catalog.checked_at(catalog.query()[0]) == radar.now
    assert [Catalog(tmp_path, time + MINUTE).version for time in times] == made
    points = catalog.history(since=times[0] - MINUTE).points
    assert [(point.time, point.offer.price) for point in points[1:]] == list(zip(times, (15, 12), strict=True))
    assert points[0].offer.price == 20
    page = data_of(radar.live.blobs.get(site.PAGE))
    assert (page["time"], page["history"]["end"]) == (stamp(radar.now), str(radar.now.date()))
    assert [prices[-5:] for prices in page["history"]["series"].values()] == [[p / 8 for p in (16, 17, 20, 15, 12)]]
    assert page["drops"][0]["at"] == stamp(radar.now)


@pytest.mark.parametrize("off", [3650 * DAY, -200 * DAY], ids=["ahead", "behind"])
def test_pruning_goes_on_after_a_wrong_clock_and_takes_its_versions_in_their_turn(tmp_path, script, off):
    radar = Radar(tmp_path, script)
    for price in (10, 11, 12):
        radar.run(price)
    radar.run(13, MINUTE, off=off)
    made = []
    for price in range(14, 16 + DAYS):
        radar.run(price)
        made.append(radar.report.version)
    assert radar.versions() == made[1:]
    assert sorted(path.parent.name for path in tmp_path.glob("gpuhunt/v3/aws/*/catalog.zip")) == made[1:]


def test_a_store_that_really_stood_idle_is_pruned_after_a_week_of_runs(tmp_path, script):
    radar = Radar(tmp_path, script, ago=220)
    for price in (10, 11, 12):
        radar.run(price)
    radar.run(13, 200 * DAY)
    counts = []
    for _ in range(7):
        radar.run(13)
        counts.append(len(radar.versions()))
    assert counts == [4] * 6 + [1]


def test_a_store_from_before_the_uptime_is_safe_from_its_first_run_on(tmp_path, script):
    radar = Radar(tmp_path, script)
    for price in (10, 11, 12):
        radar.run(price)
    radar.live.table._db.execute("DELETE FROM items WHERE sk IN ('uptime', 'swept')")
    radar.live.blobs.delete("state/publish/sweep.json")
    held = radar.held()
    radar.run(13, off=3650 * DAY)
    assert held <= radar.held()


def test_the_catalog_gets_the_right_time_again_even_if_no_offer_changes(tmp_path, script):
    radar = Radar(tmp_path, script)
    radar.run(10)
    radar.run(11, MINUTE, off=3650 * DAY)
    radar.run(11, only_due=True)
    assert json.loads(radar.live.blobs.get("catalog/latest.json"))["published_at"] == stamp(radar.now)
    pinned = Catalog(tmp_path, radar.now)
    assert [(offer.price, pinned.checked_at(offer)) for offer in pinned.query()] == [(11, radar.now)]


def test_news_that_a_wrong_clock_held_back_is_told_when_its_cooldown_has_really_passed(tmp_path, script):
    radar = Radar(
        tmp_path, script, {"name": "stock", "when": "in_stock", "cooldown": "1h", "match": {"provider": "aws"}}
    )
    radar.run(10, stock="unavailable")
    told = [radar.run(10, MINUTE, off=3650 * DAY, stock=stock) for stock in ("available", "unavailable", "available")]
    assert told == [["in_stock"], [], []]
    told = [radar.run(10, 61 * MINUTE, stock="available", only_due=True) for _ in range(3)]
    assert [kind for kinds in told for kind in kinds] == ["in_stock"]


@pytest.mark.parametrize("off", [-3650 * DAY, -200 * DAY, -3 * DAY])
def test_a_clock_that_is_behind_costs_a_rule_no_peak(tmp_path, script, off):
    radar = Radar(tmp_path, script)
    for price in (100, 100, 100, 100, 97):
        radar.run(price)
    assert radar.run(94, MINUTE, off=off) == []
    assert radar.run(89, MINUTE) == ["price_drop"]
    assert radar.shown[0].hits[0].old_price == Decimal(100)


def test_a_lease_from_the_future_holds_up_no_collection(tmp_path, script):
    live = deployment(tmp_path)
    claim = Claim.take("dead", live.clock() + 3650 * DAY, 900, local=False)
    live.table.commit(Put(LEASES, "aws", claim.model_dump(mode="json")))
    script.set("aws", [gpu()])
    assert collect_once(live).status == "ok"


def test_opening_a_store_expires_nothing_and_an_old_mute_silences_no_earlier_day(tmp_path):
    live = deployment(tmp_path)
    since = utcnow() - 100 * DAY
    live.table.commit(Mute(rule="r", channel="C", channel_name="c", user="U", since=since, until=since + DAY).put())
    [mute] = read_mutes(Deployment.in_folder(tmp_path, live.config).table)
    assert not mute.silences(since - 50 * DAY, since - 50 * DAY)
