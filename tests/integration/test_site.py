"""The page that each publish writes."""

import gzip
import hashlib
import random
from dataclasses import replace
from datetime import timedelta
from importlib.resources import files

import pytest

from gpuradar.catalog import layout
from gpuradar.catalog.backfill import format as backfill
from gpuradar.catalog.series.format import INDEX
from gpuradar.clock import Deadline
from gpuradar.errors import GpuradarError
from gpuradar.pipeline.diff import market
from gpuradar.pipeline.plan import plan
from gpuradar.pipeline.publish import publish
from gpuradar.store.errors import StoreError
from gpuradar.web import site, summary
from gpuradar.web.summary import Present
from tests.support.offers import cpu, gpu
from tests.support.pipeline import deployment, reconfigured
from tests.support.web import data_of, served, tick

A100 = "aws|spot|A100 40 GB"
ONLY_AWS = {name: {"enabled": False} for name in "azure verda vultr oci cloudrift scaleway linode".split()}  # noqa: SIM905


class Watched:
    """Records the calls to a store, and lets a test act before one."""

    def __init__(self, inner, before=lambda method, key: None):
        self.inner, self.before, self.calls, self.bytes = inner, before, [], 0
        self.location = getattr(inner, "location", "")

    def __getattr__(self, method):
        def call(key, *arguments, **options):
            self.before(method, key)
            self.calls.append((method, key))
            result = getattr(self.inner, method)(key, *arguments, **options)
            moved = (*arguments, *(result if isinstance(result, tuple) else (result,)))
            self.bytes += sum(len(data) for data in moved if isinstance(data, bytes))
            return result

        return call


@pytest.fixture
def radar(tmp_path):
    return deployment(tmp_path, {"providers": ONLY_AWS}, secrets={"VAST_API_KEY": "key"})


def prices(radar, key=A100):
    return served(radar)["history"]["series"][key]


def is_behind(radar):
    return plan(radar, only_due=True, providers=["aws"]).publish


def test_each_publish_writes_the_page(storage, script):
    radar = deployment(storage)
    tick(radar, script, aws=[gpu(16), cpu()])
    radar.clock.advance(days=1)
    version = tick(radar, script, aws=[gpu(12), cpu()])
    page = served(radar)
    assert page["version"] == version
    assert [row[-1] for row in page["clouds"][0]["rows"]] == [12]
    assert prices(radar) == [None] * 88 + [2, 1.5]
    assert [(drop["old_price"], drop["price"]) for drop in page["drops"]] == [(16, 12)]


def test_history_compares_like_with_like(radar, script):
    offers = [
        gpu(16),
        gpu(24, instance_name="big", gpu_memory=80),
        gpu(32, spot=False),
        gpu(8, instance_name="gone", availability="unavailable"),
        gpu("0.1", instance_name="slice", gpu_count=0.5),
        gpu(1, instance_name="uncounted", gpu_count=None),
    ]
    tick(radar, script, aws=offers)
    today = {key: days[-1] for key, days in served(radar)["history"]["series"].items()}
    assert today == {A100: 2, "aws|spot|A100 80 GB": 3, "aws|on-demand|A100 40 GB": 4}


def test_a_price_stays_in_force_until_it_changes_and_leaves_after_90_days(radar, script):
    tick(radar, script, aws=[gpu(16)])
    radar.clock.advance(days=2)
    tick(radar, script, aws=[gpu(16)])
    assert prices(radar)[-4:] == [None, 2, 2, 2]
    radar.clock.advance(days=200)
    tick(radar, script, aws=[gpu(20)])
    tick(radar, script, aws=[gpu(24)])
    assert prices(radar) == [2] * 89 + [3]


@pytest.mark.parametrize("seed", range(3))
def test_rolling_and_rebuilt_histories_agree_with_the_prices_whatever_updates_were_missed(radar, script, seed):
    dice, closes = random.Random(seed), {}
    for step in range(25):
        radar.clock.advance(hours=dice.choice([1, 7, 20, 30, 400]))
        price = dice.choice([8, 16, 24])
        tick(radar, script, site.update if step == 24 or dice.random() < 0.5 else None, aws=[gpu(price)])
        closes[radar.clock().toordinal()] = price / 8
    today = radar.clock().toordinal()
    expected = [closes.get(max((d for d in closes if d <= day), default=0)) for day in range(today - 89, today + 1)]
    assert prices(radar) == expected
    radar.blobs.delete(summary.KEY)
    assert data_of(site.report(radar.blobs).html)["history"]["series"] == {A100: expected}


def test_an_update_costs_the_same_however_many_versions_there_are(radar, script):
    tick(radar, script, aws=[gpu(16), cpu()], vastai=[gpu(provider="vastai")])
    costs, price = [], 16

    def measured(_):
        watched = replace(radar, blobs=Watched(radar.blobs), table=Watched(radar.table))
        site.update(watched)
        costs.append((watched.blobs.calls + watched.table.calls, watched.blobs.bytes))
        return True

    for more in (2, 30):
        for number in range(more + 1):
            radar.clock.advance(days=4)
            price = 40 - price
            offers = [gpu(price, gpu_name="H100"), cpu(price)]
            tick(radar, script, measured if number == more else site.update, aws=offers)
    (few, few_bytes), (many, many_bytes) = costs
    assert len(many) == len(few) == 13
    assert many_bytes < few_bytes * 1.01
    assert [key.split("/")[2:4] for _, key in many if "offers/" in key] == [["aws", "gpu"]]


def test_an_update_with_nothing_new_reads_no_offers_or_alerts_and_writes_nothing(radar, script):
    tick(radar, script, aws=[gpu(16)])
    tick(radar, script, aws=[gpu(12)])
    blobs = Watched(radar.blobs)
    site.update(replace(radar, blobs=blobs))
    assert {key for _, key in blobs.calls} == {
        site.PAGE,
        site.SAMPLE,
        summary.KEY,
        layout.LATEST,
        layout.STATUS,
        *map(backfill.index_of, backfill.PROVIDERS),
    }
    assert {method for method, _ in blobs.calls} == {"get", "get_tagged"}


@pytest.mark.parametrize(("has_series", "manifests"), [(True, 0), (False, 3)])
def test_a_rebuild_reads_the_series_or_one_version_a_day_and_no_cpu_file(radar, script, has_series, manifests):
    for number in range(12):
        radar.clock.advance(hours=6)
        tick(radar, script, None, aws=[gpu(16 + number), cpu(1 + number)])
    if not has_series:
        radar.blobs.delete(INDEX)
    blobs = Watched(radar.blobs)
    assert data_of(site.report(blobs).html)["history"]["series"][A100][-5:] == [None, 2, 2.5, 3, 3.375]
    assert len({key for _, key in blobs.calls if "manifests/" in key}) == manifests
    assert not any("/cpu/" in key for _, key in blobs.calls)


@pytest.mark.parametrize("damage", [b"", b"junk", gzip.compress(b"[]"), gzip.compress(b'{"revision": 0}')])
def test_the_next_publish_rebuilds_a_damaged_summary(radar, script, damage):
    for price in (8, 16, 24, 32):
        radar.clock.advance(days=1)
        tick(radar, script, aws=[gpu(price)])
    radar.blobs.put(summary.KEY, damage)
    publish(radar, site.update)
    assert (prices(radar)[-4:], is_behind(radar)) == ([1, 2, 3, 4], False)


def test_the_first_releases_summary_keeps_its_days_and_gets_those_it_had_yet_to_read(radar, script):
    for price in (8, 16, 24):
        radar.clock.advance(days=1)
        version = tick(radar, script, None, aws=[gpu(price)])
    today = radar.clock().date()
    days = [5] * 87 + [1, None, 3]  # no version is left of the first 87, as after pruning
    history = {"version": version, "end": str(today), "series": {A100: days}, "pending": [str(today - timedelta(1))]}
    radar.blobs.put(summary.KEY, summary.pack({"revision": 1, "parts": {}, "history": history, "drops": None}))
    site.update(radar)
    assert prices(radar) == [5] * 87 + [1, 2, 3]


def test_a_lost_old_file_or_alert_leaves_only_a_gap(radar, script):
    for price in (24, 16, 32):
        radar.clock.advance(days=1)
        tick(radar, script, None, aws=[gpu(price)])
        if price == 16:
            lost = Present.read(radar.blobs).manifest["providers"]["aws"]["files"]["gpu"]["path"]
    radar.blobs.delete(lost)
    radar.blobs.delete(INDEX)
    radar.blobs.delete(radar.outbox.sent()[0].body)
    assert site.update(radar)
    assert (prices(radar)[-3:], served(radar)["drops"]) == ([3, None, 4], [])


def test_a_day_whose_manifest_is_lost_is_a_gap_and_not_the_day_before_again(radar, script):
    versions = []
    for price in (8, 16, 24, 32):
        radar.clock.advance(days=1)
        versions.append(tick(radar, script, None, aws=[gpu(price)]))
    radar.blobs.delete(layout.manifest_key(versions[1]))
    radar.blobs.delete(INDEX)
    assert data_of(site.report(radar.blobs).html)["history"]["series"][A100][-4:] == [1, None, 3, 4]


@pytest.mark.parametrize("price", [16, 24])
@pytest.mark.parametrize("broken", [summary.KEY, site.PAGE])
def test_a_page_fault_spares_the_catalog_and_the_next_tick_makes_it_good(radar, script, broken, price):
    tick(radar, script, aws=[gpu(16)])
    radar.clock.advance(days=1)

    def fail(method, key):
        if (method, key) == ("swap", broken):
            raise StoreError("the disk is full")

    with pytest.raises(GpuradarError, match="is published, but its web page is left to the next run: the disk is full"):
        tick(replace(radar, blobs=Watched(radar.blobs, fail)), script, aws=[gpu(price)])
    version = Present.read(radar.blobs).manifest["version"]
    assert radar.blobs.get("gpuhunt/v3/aws/version") == version.encode()
    assert is_behind(radar)
    publish(radar, site.update)
    assert (served(radar)["version"], prices(radar)[-2:], is_behind(radar)) == (version, [2, price / 8], False)


@pytest.mark.parametrize("overtaken_at", [summary.KEY, site.PAGE])
def test_a_slow_publish_cannot_put_an_older_page_back(radar, script, overtaken_at):
    tick(radar, script, aws=[gpu(16)])
    radar.clock.advance(days=1)
    newer = []

    def overtake(method, key):
        if (method, key) == ("swap", overtaken_at) and not newer:
            radar.clock.advance(days=1)
            newer.append(tick(radar, script, aws=[gpu(32)]))

    tick(replace(radar, blobs=Watched(radar.blobs, overtake)), script, aws=[gpu(24)])
    assert (served(radar)["version"], prices(radar)[-3:]) == (newer[0], [2, 3, 4])


def test_nothing_private_is_served(radar, script):
    rule = {"name": "project-heron", "when": "price_drop", "match": {"gpu_name": "A100"}, "mention": "U0HERON123"}
    radar = reconfigured(radar, {"rules": [rule, rule | {"name": "heron-too"}]})
    for price in (16, 12):
        radar.clock.advance(days=1)
        vast = gpu(price / 4, provider="vastai", instance_name="heron-box", region="heron-land")
        tick(radar, script, vastai=[vast], aws=[gpu(price)], azure=GpuradarError("account heron was refused"))
    alerts = list(map(radar.outbox.alert, radar.outbox.sent()))
    assert {(alert.provider, alert.hits[0].cheapest.provider) for alert in alerts} == {
        ("aws", "vastai"),
        ("vastai", "vastai"),
    }
    for _ in ("rolled forward", "rebuilt"):
        page = served(radar)
        assert [drop["provider"] for drop in page["drops"]] == ["aws"]
        assert [(cloud["name"], cloud["failures"]) for cloud in page["clouds"]] == [("aws", 0), ("azure", 2)]
        assert "vast" not in str(page).lower()
        assert b"heron" not in radar.blobs.get(site.PAGE).lower()
        radar.blobs.delete(summary.KEY)
        site.update(radar)


def test_a_cloud_that_is_switched_off_leaves_with_its_history_and_drops(radar, script):
    radar = reconfigured(radar, {})
    for price in (16, 12):
        radar.clock.advance(days=1)
        tick(radar, script, aws=[gpu(16)], azure=[gpu(price, provider="azure")])
    assert "azure" in str(served(radar)["drops"])
    tick(reconfigured(radar, {"providers": {"azure": {"enabled": False}}}), script)
    assert "azure" not in str(served(radar))


@pytest.mark.parametrize(("rival", "listed"), [("azure", [(14, 12, True)]), ("vastai", [])])
def test_a_drop_of_the_best_price_is_listed_unless_it_may_show_a_private_price(radar, script, rival, listed):
    radar = reconfigured(radar, {"rules": [{"name": "best", "when": "best_price_drop"}]})
    for price in (16, 12, 12):
        radar.clock.advance(days=1)
        tick(radar, script, aws=[gpu(price)], **{rival: [gpu(14, provider=rival)]})
        market.compare(radar, Deadline(60))
    assert [message.kind for message in radar.outbox.sent()] == ["best_price_drop"]
    assert [(drop["old_price"], drop["price"], drop["best"]) for drop in served(radar)["drops"]] == listed


def test_a_drop_is_listed_for_30_days(radar, script):
    tick(radar, script, aws=[gpu(16)])
    listed = []
    for days in (1, 29, 3):
        radar.clock.advance(days=days)
        tick(radar, script, aws=[gpu(12)])
        listed.append(len(served(radar)["drops"]))
    assert listed == [1, 1, 0]


def test_the_chart_library_is_as_it_was_released():
    folder = files("gpuradar.web") / "assets/uplot"
    sums = dict(reversed(line.split()) for line in (folder / "VERSION.txt").read_text().splitlines()[2:])
    names = ("uPlot.iife.min.js", "uPlot.min.css", "LICENSE.txt")
    assert sums == {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in names}
