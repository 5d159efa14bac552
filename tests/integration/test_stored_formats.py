"""What a release stored opens, whole, in every later one. Never regenerate a store in tests/stored."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

import pytest

from gpuradar import Catalog
from gpuradar.config.stored import load_stored
from gpuradar.deployment.model import SQLITE_FILE
from gpuradar.offers.offer import cheapest_first
from gpuradar.pipeline.run import run
from gpuradar.state import mutes
from gpuradar.store.table import Put
from gpuradar.web import site
from tests.support.offers import cpu
from tests.support.pipeline import deployment
from tests.support.shared import ROOT
from tests.support.stored import EURO, FIRED, LAST, MISSED, PRIVATE, SECRETS, SLICE, SLIDING, SUSPECT

STORE = ROOT / "tests/stored/format-1"


@pytest.fixture
def opened(storage, tmp_path, cloud):
    """The store in a folder, or moved as it is into S3 and DynamoDB, an hour after its last run."""
    shutil.copytree(STORE, tmp_path, dirs_exist_ok=True)
    live = deployment(storage, secrets=SECRETS)
    if storage is None:
        for path in (path for path in STORE.rglob("*") if path.is_file()):
            live.blobs.put(path.relative_to(STORE).as_posix(), path.read_bytes())
        with closing(sqlite3.connect(tmp_path / SQLITE_FILE)) as items:
            rows = items.execute("SELECT pk, sk, data FROM items").fetchall()
        live.table.write_many([Put(partition, key, json.loads(data)) for partition, key, data in rows])
    live.clock.advance(hours=3)
    return replace(live, config=load_stored(live.blobs))


def go(live, script, **changed):
    for name, offers in (LAST | changed).items():
        script.set(name, offers)
    report = run(live, list(LAST), page=site.update)
    assert (report.errors, {outcome.status for outcome in report.outcomes}) == ([], {"ok"})
    return report


def test_every_version_reads_whole(opened):
    catalog = Catalog(opened.blobs)
    held = SUSPECT._replace(price=Decimal(10))
    offers = [FIRED, SLIDING, held, cpu(), MISSED, SLICE, EURO, PRIVATE]
    assert catalog.query() == sorted(offers, key=cheapest_first)
    versions = [Catalog(opened.blobs, entry["version"]) for entry in catalog.versions()]
    assert [len(version.query()) for version in versions] == [8, 8, 8]
    assert [version.query(gpu_name="A100")[0].price for version in versions] == [10, 8, 8]


def test_rules_watches_mutes_and_messages_are_all_there(opened):
    assert [rule.name for rule in opened.rules()] == ["drops", "stock", "gone", "new", "watch:b200-3f2a9c"]
    assert [mute.channel for mute in mutes.in_force(opened.table, opened.clock())] == ["C0DEALS"]
    (sent,), (dead,) = opened.outbox.sent(), opened.outbox.dead()
    (drop,), (stock,) = opened.outbox.alert(sent).hits, opened.outbox.alert(dead).hits
    assert (drop.offer, drop.old_price, dead.destination, stock.offer) == (FIRED, 10, "hook", EURO)


def test_the_waiting_message_is_delivered_and_nothing_fires_again(opened, script, cloud):
    calm = [FIRED, SLIDING, SUSPECT._replace(price=Decimal(10)), cpu(), MISSED]
    version = Catalog(opened.blobs).version
    report = go(opened, script, aws=calm)
    assert (report.alerts, report.version) == (0, version)
    assert ["H100 in stock" in message["text"] for message in cloud.slack] == [True]


def test_peaks_cooldowns_stock_and_the_gates_doubts_carry_on(opened, script):
    aws = [FIRED._replace(price=Decimal("7.5")), SLIDING._replace(price=Decimal(9)), SUSPECT, cpu()]
    go(opened, script, aws=aws, scaleway=[EURO._replace(availability="unavailable")])
    alerts = {entry.rule: opened.outbox.alert(entry) for entry in opened.outbox.sent()}
    assert [(hit.offer.region, hit.old_price) for hit in alerts["drops"].hits] == [("us-east-2", 10), ("us-west-2", 10)]
    assert [hit.offer.provider for hit in alerts["gone"].hits] == ["scaleway"]
    assert Catalog(opened.blobs).query(instance_name=MISSED.instance_name) == []
