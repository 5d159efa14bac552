import os
from contextlib import suppress
from datetime import timedelta
from itertools import count

import pytest

from gpuradar.catalog import layout
from gpuradar.catalog.manifest import encode
from gpuradar.catalog.reader import Catalog
from gpuradar.clock import Deadline
from gpuradar.deployment.model import SQLITE_FILE
from gpuradar.pipeline import diff
from gpuradar.pipeline.publish import publish, sweeping, unpublished
from gpuradar.pipeline.run import run
from gpuradar.store import documents
from gpuradar.store.sqlite import SqliteTable
from gpuradar.store.table import Put
from tests.support.faults import Killed, Tap, receive_messages, restorer
from tests.support.network import NOW
from tests.support.offers import cpu, gpu
from tests.support.pipeline import collect_once, deployment, keep_running, queued

CONFIG = {"retention": {"exports": "1d"}}
INDEX = layout.index_key(f"{NOW:%Y-%m}")
STEP = 1 if os.environ.get("ALL_FAULTS") else 7


@pytest.fixture
def received(monkeypatch):
    monkeypatch.setattr(sweeping, "THREADS", 1)
    return receive_messages(monkeypatch)


@pytest.fixture
def give(script, received):
    def give(live, *prices):
        for price in prices:
            live.clock.advance(minutes=10)
            script.set("aws", [gpu(price), cpu()])
            report = run(live, ["aws"])
            assert (report.errors, report.warnings) == ([], [])

    return give


@pytest.fixture
def live(tmp_path, give):
    live = deployment(tmp_path / "store", CONFIG)
    give(live, 10, 12, 11.5)
    return live


def sweep(live, days=2, warn=pytest.fail):
    """Once a day. Gives the keys that went."""
    before = keys(live)
    for _ in range(days):
        live.clock.advance(days=1)
        sweeping.sweep(live, Deadline(60), warn)
    return before - keys(live)


def keys(live):
    return {key for key, _ in live.blobs.list("")}


def plant(live, *planted):
    for key in planted:
        live.blobs.put(key, b"?")
    return set(planted)


def catalog_orphans(live, minutes_ago=5):
    version = layout.new_version(live.clock() - timedelta(minutes=minutes_ago))
    series = f"catalog/series/2026-12/recent-{os.urandom(6).hex()}.json.gz"
    return plant(live, layout.manifest_key(version), layout.offers_key("aws", "gpu", version, private=False), series)


def state_orphans(live):
    return {documents.save(live.blobs, f"state/{folder}", {}) for folder in ("outbox", "alerts/aws", "collect/aws")}


def assert_whole(live):
    """Every version, rule and message has its files."""
    for entry in Catalog(live.blobs).versions():
        assert len(Catalog(live.blobs, entry["version"]).query()) == 2
    for item in live.table.query("cursors#aws#prices"):
        assert item.data["state"] is None or documents.load(live.blobs, item.data["state"])
    for message in (*live.outbox.waiting(), *live.outbox.sent(), *live.outbox.dead()):
        assert live.outbox.alert(message).id == message.alert


def test_orphans_go_a_day_after_they_are_found_and_nothing_else_does(storage, give):
    live = deployment(storage, CONFIG)
    give(live, 10, 12, 9)
    version = layout.new_version(live.clock())
    orphans = catalog_orphans(live) | state_orphans(live)
    orphans |= plant(
        live, f"gpuhunt/v3/aws/{version}/catalog.zip", layout.offers_key("x", "cpu", version, private=True)
    )
    orphans |= plant(live, "catalog/manifests/.0123456789abcdef.tmp") if storage else set()
    folders = ("state/outbox", "state/alerts/aws", "state/damaged", "catalog/manifests", "catalog/offers/aws/gpu")
    plant(live, *(f"{folder}/{name}" for folder in folders for name in ("notes.json.gz", "my.tmp", f"{version}.bak")))
    plant(live, "gpuhunt/v3/aws/mine/catalog.zip", "catalog/series/2026-12/mine.json.gz", "mine/.0123456789abcdef.tmp")
    assert sweep(live, 1) == set()
    assert sweep(live, 1) == orphans
    assert sweep(live) == set()
    assert_whole(live)


def test_a_body_stays_while_its_message_waits_is_dead_or_is_on_the_page(live, give, script):
    give(live, 9)
    for price in (7, 5):
        script.set("aws", [gpu(price), cpu()])
        collect_once(live)
        diff.prices(live, "aws", Deadline(60))
    live.outbox.bury(live.outbox.waiting()[0], "refused")
    [sent] = live.outbox.sent()
    keep_running(live, days=30)
    assert sweep(live) == set()
    keep_running(live, days=4)
    assert sweep(live) == {sent.body}
    assert (len(queued(live)), live.outbox.alert(live.outbox.dead()[0]).kind) == (1, "price_drop")


def test_a_file_that_was_never_published_stays_until_the_rules_have_seen_it(live, script):
    paths = []
    for price in (8, 11):
        script.set("aws", [gpu(price), cpu()])
        paths.append(layout.offers_key("aws", "gpu", collect_once(live).version, private=False))
    publish(live)
    assert sweep(live) == set()
    assert diff.prices(live, "aws", Deadline(60)) + diff.availability(live, "aws", Deadline(60)) == 1
    assert sweep(live) == {paths[0]}


@pytest.mark.parametrize("days", [3650, -200])
def test_a_wrong_clock_does_not_shorten_the_wait(live, days):
    keep_running(live, days=5)
    orphans, right = state_orphans(live), live.clock()
    sweep(live, 1)
    live.clock.advance(days=days)
    assert sweep(live, 3) == set()
    live.clock.now = right + timedelta(days=1)
    assert sweep(live, 1) == orphans


@pytest.mark.parametrize("data", [None, b"{"], ids=["missing", "cut"])
@pytest.mark.parametrize("key", [layout.LATEST, INDEX])
def test_no_file_of_a_damaged_catalog_is_swept(live, key, data):
    live.blobs.put(key, data) if data else live.blobs.delete(key)
    catalog_orphans(live)
    elsewhere = state_orphans(live)
    assert sweep(live, warn=lambda text: None) == elsewhere


@pytest.mark.parametrize("lost", [0, 1])
def test_a_version_that_the_index_has_lost_keeps_its_files(live, lost):
    entries = Catalog(live.blobs).versions()
    del entries[lost]
    live.blobs.put(INDEX, encode({"format": 1, "versions": entries}))
    assert sweep(live) == set()


def test_after_damage_the_catalog_is_left_for_a_week_and_the_copy_for_a_month(live):
    orphans, copy = catalog_orphans(live), plant(live, f"state/damaged/{layout.LATEST}", "state/damaged/table-1.sqlite")
    assert sweep(live, 8) == set()
    assert sweep(live, 1) == orphans
    keep_running(live, days=20)
    assert (sweep(live, 1), sweep(live, 1)) == (set(), copy)


def test_a_catalog_that_was_rebuilt_is_left_for_a_week(live):
    live.blobs.delete(INDEX)
    run(live, ["aws"])
    orphans = catalog_orphans(live)
    assert (sweep(live, 7), sweep(live, 1)) == (set(), orphans)


def test_nothing_is_swept_for_a_week_after_the_table_was_lost(live):
    sweep(live, 1)
    (live.blobs.root / SQLITE_FILE).unlink()
    live.table = SqliteTable(live.blobs.root / SQLITE_FILE)
    assert sweep(live, 8) == set()
    assert {key.rpartition("/")[0] for key in sweep(live, 1)} == {"state/alerts/aws"}


def test_a_long_catalog_is_looked_through_a_stretch_a_day(live, give, monkeypatch):
    monkeypatch.setattr(unpublished, "STRETCH", 3)
    give(live, 12, 13, 14, 15)
    orphans = catalog_orphans(live, 5) | catalog_orphans(live, 35) | catalog_orphans(live, 55)
    get, read = live.blobs.get, []
    monkeypatch.setattr(live.blobs, "get", lambda key: read.append(key) or get(key))
    assert sweep(live, 6) == orphans
    assert sum("manifests/" in key for key in read) == 6 * 3
    assert_whole(live)


def test_an_item_that_a_clock_behind_wrote_lives_its_time(live):
    keep_running(live, days=2)
    live.table.commit(Put("sent", "behind", {}, expires=0), Put("sent", "due", {}, expires=live.clock().timestamp()))
    sweeping.sweep(live, Deadline(60))
    live.clock.advance(days=1)
    sweeping.sweep(live, Deadline(60))
    assert [item.key for item in live.table.query("sent")] == ["behind"]


def points(live):
    restore = restorer(live)
    for point in count(0, STEP):
        yield restore(), point


def test_a_sweep_at_any_point_of_a_run_takes_nothing_that_it_needs(live, script, received):
    orphans = state_orphans(live) | catalog_orphans(live)
    sweep(live, 1)
    script.set("aws", [gpu(9), cpu()])
    for fresh, point in points(live):
        received.clear()
        tap = Tap(point, lambda fresh=fresh: sweep(fresh, 1))
        assert run(tap.on(fresh), ["aws"]).errors == []
        if not tap.struck:
            break
        assert sweep(fresh) <= orphans, tap.effects
        assert (orphans & keys(fresh), [alert.kind for _, alert in received]) == (set(), ["price_drop"])
        assert_whole(fresh)
    assert point > 40


def test_what_a_run_that_was_killed_at_any_point_leaves_is_swept(live, script, give):
    for fresh, point in points(live):
        script.set("aws", [gpu(9), cpu()])
        try:
            run(Tap(point).on(fresh), ["aws"])
            break
        except Killed:
            give(fresh, 9.1, 9.2)
        sweep(fresh)
        assert_whole(fresh)
        manifests = [Catalog(fresh.blobs, entry["version"]).manifest for entry in Catalog(fresh.blobs).versions()]
        named = {file["path"] for manifest in manifests for file in manifest["providers"]["aws"]["files"].values()}
        named |= {layout.manifest_key(manifest["version"]) for manifest in manifests}
        named |= {message.body for message in (*fresh.outbox.sent(), *fresh.outbox.waiting())}
        named |= {item.data["state"] for item in fresh.table.query("cursors#aws#prices")}
        kinds = ("catalog/offers/", "catalog/manifests/", "state/outbox/", "state/alerts/")
        assert {key for key in keys(fresh) if key.startswith(kinds)} == named, point
    assert point > 40


@pytest.mark.parametrize("overtaken", [False, True], ids=["killed", "overtaken"])
def test_a_sweep_that_is_stopped_at_any_point_harms_nothing_and_is_finished_later(live, give, overtaken):
    orphans = state_orphans(live) | catalog_orphans(live)
    sweep(live, 1)
    restore = restorer(live)
    for point in count(0, 1 if STEP == 1 else 3):
        fresh = restore()
        tap = Tap(point, (lambda fresh=fresh: give(fresh, 9)) if overtaken else None)
        with suppress(Killed):
            sweep(tap.on(fresh), 1)
        sweep(fresh)
        assert orphans.isdisjoint(keys(fresh))
        assert_whole(fresh)
        if not tap.struck:
            break
    assert point > 2 * len(orphans)
