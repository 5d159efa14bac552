"""Discounts and interruption bands through whole runs, and in the commands."""

import gzip
import json
import zipfile
from datetime import timedelta

import pytest

from gpuradar.backtest.engine import on_history
from gpuradar.cli.discounts import open_discounts
from gpuradar.config.stored import push
from gpuradar.notify import event
from gpuradar.notify.text import plain
from gpuradar.offers.interruption import Interruption
from gpuradar.pipeline.diff import market
from gpuradar.pipeline.notify import backlog
from gpuradar.pipeline.run import run
from gpuradar.providers.registry import Provider
from gpuradar.providers.side import SideReading
from gpuradar.store.errors import StoreError
from gpuradar.store.s3 import S3Blobs
from gpuradar.web import site
from tests.support.cli import invoke
from tests.support.network import NOW
from tests.support.offers import gpu
from tests.support.pipeline import deployment, reconfigured, s3_blobs
from tests.support.web import served

BEST = {"when": "best_price_drop", "match": "a100"}
BELOW = {"when": "price_below", "match": {"max_price": 9}}
AWS = {"aws": "20%"}


def machine(price, provider="aws", **fields):
    return gpu(price, provider=provider, **{"spot": False} | fields)


class World:
    def __init__(self, folder, script):
        self.folder, self.script, self.shown = folder, script, []
        self.stores = deployment(folder, show=self.shown.append)

    def configure(self, rule, discounts=None, **more):
        self.stores = reconfigured(self.stores, {"rules": [{"name": "r", **rule}], "discounts": discounts, **more})

    def run(self, hours=2, **listed):
        """What was told, as (provider, your old price, your price)."""
        self.stores.clock.advance(hours=hours)
        for name, one in listed.items():
            self.script.set(name, one if isinstance(one, list) else [machine(one, name)])
        start = len(self.shown)
        assert run(self.stores, list(listed)).errors == []
        return told(self.shown[start:])

    def command(self, capsys, *arguments):
        (self.folder / "mine.yaml").write_text("discounts: {aws: 20%}")
        return invoke([*arguments, "--store", self.folder, "--config", self.folder / "mine.yaml"], capsys)


def told(alerts):
    paid = (hit.paid for alert in alerts for hit in alert.hits)
    return [(hit.offer.provider, hit.old_price and float(hit.old_price), float(hit.offer.price)) for hit in paid]


@pytest.fixture
def world(tmp_path, script):
    return World(tmp_path, script)


def test_a_limit_holds_for_your_price_and_the_message_says_whose_it_is(world):
    world.configure(BELOW, AWS)
    assert world.run(aws=12, azure="9.5") == []
    assert world.run(aws=11) == [("aws", 9.6, 8.8)]
    text, hit = plain(world.shown[-1]), json.loads(event.encode(world.shown[-1]))["hits"][0]
    assert "below your price limit: your price $1.10/h per GPU" in text
    assert "Your price, 20% off the list price of $11.00/h" in text
    assert "Cheapest of 2; next is Azure at $1.188" in text
    assert (hit["offer"]["price"], hit["offer"]["your_price"]) == (11, 8.8)
    assert (hit["old_price"], hit["your_old_price"]) == (12, 9.6)
    assert hit["rank"]["runner_up"]["your_price"] is None


def test_spot_is_compared_with_what_you_pay_on_demand(world):
    world.configure({"match": "a100 spot"}, AWS)
    world.run(aws=[gpu(10), machine(20)])
    assert world.run(aws=[gpu(8), machine(20)]) == [("aws", 10, 8)]
    assert "50% below on-demand (your price $16.00/h)" in plain(world.shown[-1])


@pytest.mark.parametrize(
    ("rule", "before", "edit", "drift", "news"),
    [
        ({}, [10], (None, AWS), "9.9", ("8.5", 8)),
        (BELOW, [10], (None, AWS), "9.9", None),
        ({"match": {"max_price": 7}}, [10, 8], (None, AWS), "7.9", ("7", 6.4)),
        ({"near_best": "1%"}, [12, "10.5"], (None, AWS), "10.4", ("9", 8.4)),
        ({"when": "price_rise"}, [10], (AWS, None), "10.1", ("11.5", 10)),
        ({"when": "price_rise", "match": {"min_price": 11}}, [10, 12], (AWS, None), "12.1", ("14", 12)),
        (BEST, [9, "8.5"], (None, AWS), "8.4", ("8", 7.2)),
        (BEST, [10], (None, AWS), "9.9", ("8.9", 8)),
        (BEST, [10], (AWS, None), "9.9", ("8", 9.5)),
        (BEST, [10], ({"aws": "10%"}, {"aws": "30%"}), "9.9", ("8.9", 7)),
        (BEST | {"match": "a100 under 0.9"}, [9, 8], (None, AWS), "7.9", ("7", 6.4)),
    ],
)
def test_an_edit_fires_nothing_and_a_real_move_still_does(world, rule, before, edit, drift, news):
    world.configure(rule, edit[0])
    assert [world.run(aws=price, azure="9.5") for price in before] == [[]] * len(before)
    world.configure(rule, edit[1])
    assert world.run(aws=before[-1]) + world.run(aws=drift) + world.run(hours=24 * 8, aws=drift) == []
    if news:
        assert [old for _, old, _ in world.run(aws=news[0])] == [news[1]]


def test_a_price_that_a_removed_discount_left_above_the_limit_is_told_when_it_returns(world):
    world.configure(BELOW | {"cooldown": "1h"}, AWS)
    assert world.run(aws=10) == [("aws", None, 8)]
    world.configure(BELOW | {"cooldown": "1h"})
    assert world.run(aws="8.9") == [("aws", 10, 8.9)]


def test_an_edit_puts_nothing_in_stock(world):
    rule = {"when": "in_stock", "match": {"max_price": 9}}
    world.configure(rule)
    world.run(aws=[machine(10, availability="available")])
    world.configure(rule, AWS)
    assert world.run(aws=[machine("9.9", availability="available")]) == []
    world.run(aws=[machine("9.9", availability="unavailable")])
    assert world.run(aws=[machine("9.9", availability="available")]) == [("aws", None, 7.92)]


def test_an_edit_that_makes_another_region_the_best_is_no_drop(world):
    def listed(price):
        return [machine(10), machine(price, region="us-west-2")]

    world.configure(BEST)
    world.run(aws=listed(11), azure=12)
    world.configure(BEST, [{"match": "us-west-2", "percent": 50}])
    assert world.run(azure="12.1") + world.run(aws=listed("10.9")) == []
    assert world.run(aws=listed(9)) == [("aws", 5.5, 4.5)]


@pytest.mark.parametrize(("then", "old"), [(None, 7.9), (AWS | {"gcp": "5%"}, 8)])
def test_a_peak_at_a_discount_goes_with_that_discount_and_no_other(world, then, old):
    world.configure(BEST, AWS)
    assert world.run(aws=10, azure=9) + world.run(azure="7.9") == []
    world.configure(BEST, then)
    assert world.run(azure=6) == [("azure", old, 6)]


def test_a_best_offer_that_was_sold_out_during_an_edit_returns_with_no_alert(world):
    world.configure(BEST)
    world.run(aws=8, azure=10)
    world.run(aws=[machine(8, availability="unavailable")])
    world.configure(BEST, AWS)
    assert world.run(aws=[machine(8, availability="available")]) == []


def test_the_best_price_is_yours_in_a_look_a_backtest_and_a_rebuilt_state(world):
    world.configure(BEST, AWS)
    world.run(aws=12, azure=9)
    rule, cheaper = world.stores.config.rules[0], machine(10)
    assert market.would_fire(world.stores, rule, "aws", {cheaper.key: cheaper})
    readings = [(NOW, machine(12)), (NOW, machine(9, "azure")), (NOW + timedelta(days=1), cheaper)]
    assert told(on_history([rule], readings)) == [("aws", 9, 8)]
    for key, _ in list(world.stores.blobs.list("state/alerts/market")):
        world.stores.blobs.put(key, b"cut")
    assert world.run(aws=10) == [("aws", 9, 8)]


def test_a_late_message_is_checked_at_your_prices(world):
    world.configure(BEST | {"min_drop": "5%"}, AWS)
    world.run(aws=12, azure=9)
    world.run(azure=8)
    world.run(aws="9.9")
    stores = world.stores
    late = backlog.merged(world.shown, stores.config.rules[0], backlog.Current(stores), stores.clock())
    assert told([late]) == [("aws", 9, 7.92)]


def test_no_served_byte_tells_of_a_discount(tmp_path, script):
    def contents(discounts):
        world = World(tmp_path / str(bool(discounts)), script)
        rules = [{"name": "best", **BEST}, {"name": "each"}]
        world.stores = reconfigured(world.stores, {"rules": rules, "discounts": discounts})
        for aws, azure in ((40, 30), (32, 30), (24, 30), (24, 12)):
            world.run(aws=aws, azure=azure)
            site.update(world.stores)
        found = b""
        for path in (path for part in ("catalog", "site", "gpuhunt") for path in (world.folder / part).rglob("*.*")):
            if path.suffix == ".zip":
                with zipfile.ZipFile(path) as bundle:
                    found += b"".join(map(bundle.read, bundle.namelist()))
            elif path.is_file():
                found += gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return world, found

    world, found = contents({"aws": "17.31%"})
    assert ("aws", 30, 26.4608) in told(world.shown)
    secrets = [b"17.31", b"0.1731", b"0.8269", b"33.076", b"26.46", b"19.845", b"3.3076", b"2.4807", b"36.28", b"your_"]
    assert b"p4d.24xlarge" in found
    assert [secret for secret in secrets if secret in found] == []
    drops = served(world.stores)["drops"]
    assert {(one["old_price"], one["price"]) for one in drops} == {(40, 32), (32, 24), (30, 12)}
    assert not any("best" in one for one in drops)


@pytest.fixture
def bands(monkeypatch):
    """AWS's bands by region, which each of its collections reads if a week has passed."""
    found = {}

    def read(context):
        return SideReading([Interruption("aws", "p4d.24xlarge", region, band) for region, band in found.items()])

    monkeypatch.setattr(
        Provider, "side", lambda self, kind: read if (self.name, kind) == ("aws", "interruptions") else None
    )
    return found


def test_an_alert_has_the_band_and_an_old_ones_age(world, bands):
    bands["us-east-1"] = ">20%"
    world.configure({})
    world.run(aws=[gpu(10), machine(20)])
    world.run(aws=[gpu(8), machine(20)])
    assert "Interruption rate >20%, by AWS's own measure" in plain(world.shown[-1])
    world.run(hours=24 * 5, aws=[gpu(6), machine(15)])
    assert "Interruption rate >20% (5d old), by" in plain(world.shown[-1])
    hits = json.loads(event.encode(world.shown[-1]))["hits"]
    assert [(hit["interruption"], bool(hit["interruption_as_of"])) for hit in hits] == [(">20%", True), (None, False)]


@pytest.mark.parametrize(
    ("when", "limit"), [("price_drop", {}), ("best_price_drop", {}), ("price_below", {"max_price": 9})]
)
def test_a_band_that_improves_fires_nothing(world, bands, when, limit):
    def run(price, **length):
        return world.run(aws=[gpu(price), gpu(12, region="us-west-2")], **length)

    bands |= {"us-east-1": ">20%", "us-west-2": "<5%"}
    world.configure({"when": when, "match": {"max_interruption": "10%", **limit}})
    assert run(10) + run(8) == []
    bands["us-east-1"] = "5-10%"
    assert run(8, hours=24 * 8) + run("7.9") == []
    assert run(6) == ([] if limit else [("aws", 8, 6)])


def test_a_digest_gives_your_best_price_and_the_list_price(world):
    world.configure(BELOW, AWS, digests=[{"name": "daily", "at": "daily 09:00"}])
    world.run(aws=16, azure=13)
    world.run(aws=15)
    world.run(hours=24, aws=15)
    assert "$1.50/h per GPU (your price; list $1.875), down 6.3% from $1.60" in plain(world.shown[-1])


def test_fit_and_digest_go_by_your_price(world, capsys):
    world.stores.clock.now = NOW
    world.run(aws=10, azure=9)
    found = world.command(capsys, "fit", "--params", "7B", "--budget", "8", "--json").json
    assert [(one["provider"], one["price"], one["your_price"]) for one in found["offers"]] == [("aws", 10, 8)]
    assert "YOUR $/H" in world.command(capsys, "fit", "--params", "7B").out
    over = world.command(capsys, "fit", "--params", "7B", "--budget", "7")
    assert "your price of $8.00 an hour (list $10.00)" in " ".join(over.err.split())
    [best] = world.command(capsys, "digest", "--json").json["best"]
    assert (best["price_per_gpu"], best["your_price_per_gpu"], best["offer"]["price"]) == (1.25, 1, 10)


def test_config_check_counts_what_each_discount_applies_to(world, capsys):
    world.run(aws=10, azure=9)
    path = world.folder / "mine.yaml"
    path.write_text("discounts: [{match: aws, percent: 18}, {match: aws a100, percent: 25}]")
    found = invoke(["config", "check", path, "--store", world.folder], capsys)
    assert "18% off on-demand prices (on AWS) applies to 1 offer" in found.out
    assert "discount 2 applies to no offer: earlier ones take all that it matches" in " ".join(found.err.split())


def test_a_buckets_discounts_are_those_pushed_unless_they_may_not_be_read(mocked_aws, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    push(blobs := s3_blobs(), "Discounts: {aws: 20%}\n")
    assert open_discounts(blobs.location, None, None).price(machine(10)) == 8

    def refuse(self, key):
        raise StoreError("AccessDenied")

    monkeypatch.setattr(S3Blobs, "get", refuse)
    assert not open_discounts(blobs.location, None, None)
    assert "left out: AccessDenied" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_local_file_is_parsed_only_if_it_has_discounts(tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "gpuradar.yaml").write_text("discounts: {aws: 20%}", encoding)
    assert open_discounts(None, None, None).price(machine(10)) == 8
    path.write_text("# discounts: {aws: 20%}\nrules: [broken")
    assert not open_discounts(None, None, None)
