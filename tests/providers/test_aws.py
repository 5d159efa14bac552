from datetime import timedelta
from decimal import Decimal

import pytest

from gpuradar.demo.server import Response
from gpuradar.offers.collection import EVERYWHERE
from gpuradar.providers.aws import collect, specs
from gpuradar.providers.aws.instance_types import InstanceType
from tests.support.aws_cloud import ATLANTA, EAST, P4D, WEST, Aws, offers_of, prices
from tests.support.network import NOW, context_for


@pytest.fixture
def aws():
    with Aws() as server:
        yield server


def test_the_sample_cloud_reads_cleanly_and_scales_only_spot_prices(cloud):
    before = collect(context_for(cloud))
    cloud.spot_scale[P4D] = Decimal("0.5")
    after = collect(context_for(cloud))
    assert (before.readings.keys(), before.failures, before.warnings) == ({EAST, WEST, "eu-west-1"}, {}, [])
    assert prices(before) == [("on-demand", "", 22.4), ("spot", "", 12)]
    assert prices(after) == [("on-demand", "", 22.4), ("spot", "", 6)]


def test_a_type_or_a_place_may_be_in_one_market_alone(aws):
    aws.on_demand[EAST]["p2.xlarge"] = "0.9"
    aws.on_demand["me-south-1"] = {"m5.large": "0.12"}
    aws.spot[ATLANTA] = [("t3.nano", "9.0E-4")]
    collection = aws.collect()
    assert prices(collection, "p2.xlarge") == [("on-demand", "", 0.9)]
    assert prices(collection, "m5.large", "me-south-1") == [("on-demand", "", 0.12)]
    assert prices(collection, "t3.nano", ATLANTA) == [("spot", "", 0.0009)]


def test_a_type_without_a_linux_on_demand_row_has_only_its_spot_offer(aws):
    aws.spot[EAST].append(("p5e.48xlarge", "18"))
    assert prices(aws.collect(), "p5e.48xlarge") == [("spot", "", 18)]


def test_not_offered_and_repeated_rows_are_not_faults(aws):
    aws.spot[EAST] += [(P4D, "10"), ("g5.xlarge", "N/A*")]
    collection = aws.collect()
    assert prices(collection) == [("on-demand", "", 20), ("spot", "", 10)]
    assert prices(collection, "g5.xlarge") == []
    assert collection.readings[EAST].unreadable == []


@pytest.mark.parametrize("price", ["soon", None, "NaN", "sNaN"])
def test_an_unreadable_price_costs_only_its_row(aws, price):
    aws.spot[EAST].append(("g5.xlarge", price))
    aws.on_demand[EAST]["g5.xlarge"] = price
    reading = aws.collect().readings[EAST]
    assert (len(reading.offers), len(reading.unreadable)) == (4, 2)


def test_only_the_configured_regions_are_fetched_and_nothing_is_signed(aws):
    assert aws.collect(regions=["us-west-*"]).readings.keys() == {WEST}
    assert len(aws.asked("index.json")) == 1
    assert not any("authorization" in request.headers for request in aws.requests)


def test_an_unchanged_on_demand_feed_is_not_fetched_while_spot_prices_move(aws):
    aws.collect()
    aws.spot[EAST][0] = (P4D, "8")
    for _ in range(2):
        assert prices(aws.collect()) == [("on-demand", "", 20), ("spot", "", 8)]
        assert not aws.asked("index.json")
    aws.published, aws.on_demand[EAST][P4D] = "2026-09-01T00:00:00Z", "15"
    assert prices(aws.collect())[0] == ("on-demand", "", 15)


def test_a_feed_older_than_its_index_is_fetched_again(aws):
    index = {"Location": [f"Place ({EAST})"]}
    aws.broken["metadata"] = Response({"manifest": {"hawkFilePublicationDate": "later"}, "regionAttributes": index})
    aws.collect()
    aws.collect()
    assert aws.asked("index.json")


def test_a_feed_is_fetched_again_if_its_offers_are_no_longer_held(aws):
    aws.collect()
    aws.last.clear()
    assert prices(aws.collect())[0] == ("on-demand", "", 20)


def test_a_newer_table_reaches_the_offers_of_an_unchanged_feed(aws, monkeypatch):
    aws.on_demand[EAST]["p9.large"] = "5"
    aws.collect()
    table = specs.instance_types() | {"p9.large": InstanceType("p9.large", 4, 8, "arm", 0, "H100", 2, 80)}
    monkeypatch.setattr(specs, "instance_type", table.get)
    [offer] = offers_of(aws.collect(), "p9.large")
    assert not aws.asked("index.json")
    assert (offer.gpu_name, offer.gpu_count, offer.cpu) == ("H100", 2, 4)


@pytest.mark.parametrize(
    ("name", "category", "model"),
    [
        ("p9.large", "", "p9"),
        ("p4.large", "", "p4"),  # not the Tesla P4
        ("zz1.large", "gpuCurrentGen", "zz1"),
        ("zz1.large", "Machine Learning ASIC Instances", "zz1"),
        ("p5.96xlarge", "", "H100"),
    ],
)
def test_an_unknown_accelerator_type_is_reported_and_is_never_a_cpu_offer(aws, name, category, model):
    aws.categories[name], aws.on_demand[EAST][name] = category, "5"
    aws.spot[EAST].append((name, "2"))
    for _ in range(2):  # the second time from the offers of the first
        collection = aws.collect()
        assert [(o.gpu_name, o.gpu_count) for o in offers_of(collection, name)] == [(model, None)] * 2
        assert name in collection.warnings[0]


def test_an_unknown_cpu_type_has_the_feeds_specs_in_both_markets_and_no_guesses(aws):
    aws.on_demand[EAST]["m99.large"] = "1"
    aws.spot[EAST].append(("m99.large", "0.5"))
    found = [(o.cpu, o.memory, o.cpu_arch, o.disk_size, o.gpu_count) for o in offers_of(aws.collect(), "m99.large")]
    assert found == [(6, 1024, None, None, 0)] * 2


@pytest.mark.parametrize(
    ("path", "reply", "reason"),
    [
        ("spot.json", Response(""), "empty body"),
        ("spot.json", Response({"prices": []}), "unknown shape"),
        ("spot.json", Response({"config": {"regions": []}}), "no Linux price"),
        ("spot.json", Response({"config": {"rate": "permonth", "regions": []}}), "unknown shape"),
        ("spot.json", Response("", 503), "HTTP 503"),
        ("metadata.json", Response("<html>"), "HTML"),
        ("locations.json", Response({}), "no location"),
    ],
)
def test_a_bad_shared_feed_fails_the_whole_collection(aws, path, reply, reason):
    aws.broken[path] = reply
    collection = aws.collect()
    assert not collection.readings
    assert reason in collection.failures[EVERYWHERE].reason


LOSSES = {
    "spot region": lambda aws: aws.spot.pop(EAST),
    "spot prices": lambda aws: aws.spot.update({EAST: [(P4D, "N/A*")]}),
    "on-demand listing": lambda aws: aws.on_demand.pop(EAST),
    "both": lambda aws: (aws.spot.pop(EAST), aws.on_demand.pop(EAST)),
}


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_a_region_that_loses_a_market_fails_alone_until_a_week_has_passed(aws, lose):
    aws.collect()
    lose(aws)
    for days in (0, 6):
        collection = aws.collect(now=NOW + timedelta(days=days))
        assert (collection.failures.keys(), collection.readings.keys()) == ({EAST}, {WEST})
    assert not aws.collect(now=NOW + timedelta(days=7)).failures


def test_a_market_that_came_back_is_given_a_new_week(aws):
    aws.collect()
    rows = aws.spot.pop(EAST)
    aws.collect()
    aws.spot[EAST] = rows
    aws.collect()
    del aws.spot[EAST]
    assert aws.collect(now=NOW + timedelta(days=30)).failures.keys() == {EAST}


def test_an_on_demand_feed_that_went_empty_fails_its_region(aws):
    aws.collect()
    aws.published, aws.on_demand[EAST] = "later", {}
    assert aws.collect().failures.keys() == {EAST}


def test_a_missing_feed_fails_a_region_but_not_a_local_zone_that_never_had_one(aws):
    aws.on_demand[ATLANTA] = {}
    aws.broken = dict.fromkeys([f"({EAST})", f"({ATLANTA})"], Response("", 404))
    assert aws.collect().failures.keys() == {EAST}
