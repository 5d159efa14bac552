"""`zones`, through real boto3 clients."""

import json
import threading
from functools import cache

import boto3
import pytest

from gpuradar.demo.server import Response
from gpuradar.providers.aws.signed import ATTEMPTS
from gpuradar.providers.registry import PROVIDERS
from tests.support.aws_cloud import ATLANTA, EAST, P4D, WEST, Aws, ec2_error, offers_of, prices
from tests.support.network import CLOSED_PORT, context_for

REGIONAL = [("on-demand", "", 20), ("spot", "", 10)]
HISTORY = "DescribeSpotPriceHistory"
EC2_FAULTS = {
    "outage": ec2_error("Unavailable", 503),
    "throttled": ec2_error("RequestLimitExceeded", 503),
    "unsupported": ec2_error("InvalidAction"),
    "not permitted": ec2_error("UnauthorizedOperation", 403),
    "not XML": Response("welcome"),
    "no history": Response("<Response><spotPriceHistorySet/></Response>"),
}
one_session = cache(boto3.Session)  # loading EC2's model takes longer than the rest of a test


@pytest.fixture
def aws(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setattr(boto3, "Session", one_session)
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    with Aws() as server:
        server.history = {EAST: [spot("use1-az1", "11")], WEST: [spot("usw2-az1", "12")]}
        yield server


def spot(zone, price, name=P4D, day=19):
    since = f"2026-08-{day}T00:00:00Z"
    return {"instanceType": name, "availabilityZoneId": zone, "spotPrice": price, "timestamp": since}


def product(name, price, **attributes):
    facts = {"instanceType": name, "operatingSystem": "Linux", "marketoption": "OnDemand"} | attributes
    dimensions = {"rate": {"unit": "Hrs", "pricePerUnit": {"USD": price}}}
    return {"product": {"attributes": facts}, "terms": {"OnDemand": {"term": {"priceDimensions": dimensions}}}}


def test_each_zones_newest_price_replaces_the_regional_one_for_accelerators_only(aws):
    aws.history[EAST] = [
        spot("use1-az1", "0.50", day=17),
        spot("use1-az2", "0.33"),
        spot("use1-az1", "0.24"),
        spot("use1-az1", "0.10", day=18),
        spot("use1-atl1-az1", "0.01"),
        spot("use1-az1", "0.01", "m5.large"),
    ]
    collection = aws.collect(zones=True)
    assert prices(collection) == [("on-demand", "", 20), ("spot", "use1-az1", 0.24), ("spot", "use1-az2", 0.33)]
    assert {(offer.gpu_count, offer.gpu_name) for offer in offers_of(collection, P4D)} == {(8, "A100")}
    assert prices(collection, "m5.large")[1] == ("spot", "", 0.04)
    assert (collection.failures, collection.warnings) == ({}, [])
    assert b"StartTime=2026-08-20T12" in aws.asked(HISTORY)[0].body
    assert b"ProductDescription.1=Linux%2FUNIX" in aws.asked(HISTORY)[0].body
    assert not aws.asked("DescribeInstanceTypes")


def test_a_type_keeps_its_regional_price_only_if_it_had_no_zonal_one(aws):
    aws.spot[EAST].append(("g5.xlarge", "0.4"))
    assert prices(aws.collect(zones=True), "g5.xlarge") == [("spot", "", 0.4)]
    aws.history[EAST] = [spot("use1-az1", "0.5", "g5.xlarge")]
    assert prices(aws.collect(zones=True)) == [("on-demand", "", 20)]


def test_a_local_zone_and_a_region_not_opted_into_quietly_keep_regional_prices(aws):
    aws.spot[ATLANTA] = [(P4D, "10")]
    aws.broken[f"ec2.{EAST}."] = ec2_error("AuthFailure", 401)
    collection = aws.collect(zones=True)
    assert (collection.failures, collection.warnings) == ({}, [])
    assert prices(collection) == REGIONAL
    assert prices(collection, region=ATLANTA) == [("spot", "", 10)]
    assert not aws.asked(f"ec2.{ATLANTA}")


def test_credentials_that_no_region_accepts_are_reported(aws):
    aws.broken[HISTORY] = ec2_error("AuthFailure", 401)
    assert "refused the credentials" in aws.collect(zones=True).warnings[0]


def test_missing_credentials_are_reported_and_cost_no_prices(aws, monkeypatch):
    monkeypatch.setattr(boto3, "Session", one_session.__wrapped__)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    collection = aws.collect(zones=True)
    assert prices(collection) == REGIONAL
    assert "needs AWS credentials" in collection.warnings[0]


@pytest.mark.parametrize("reply", EC2_FAULTS.values(), ids=EC2_FAULTS)
def test_a_drop_gets_through_with_a_warning_where_ec2_has_never_given_prices(aws, reply):
    aws.broken[HISTORY] = reply
    aws.collect(zones=True)
    aws.spot[EAST][0] = (P4D, "7")
    collection = aws.collect(zones=True)
    assert prices(collection)[1] == ("spot", "", 7)
    [warning] = collection.warnings
    assert warning.endswith(f"{EAST}, {WEST}")
    assert "123456789012" not in warning


def test_prices_without_a_zone_id_are_not_used(aws):
    aws.history[EAST] = [spot(None, "0.00001") | {"availabilityZone": "us-east-1a"}] * 5
    collection = aws.collect(zones=True)
    assert (prices(collection), collection.readings[EAST].unreadable) == (REGIONAL, [])


@pytest.mark.parametrize("reply", [*EC2_FAULTS.values(), ec2_error("AuthFailure", 401)], ids=[*EC2_FAULTS, "refused"])
def test_a_region_that_had_zonal_prices_fails_rather_than_turn_regional(aws, reply):
    aws.collect(zones=True)
    aws.broken[f"ec2.{EAST}."] = reply
    collection = aws.collect(zones=True)
    assert (collection.failures.keys(), collection.readings.keys()) == ({EAST}, {WEST})


def test_switching_zones_off_returns_to_regional_prices(aws):
    aws.collect(zones=True)
    assert prices(aws.collect()) == REGIONAL


def test_ec2_describes_a_new_type_once_and_only_while_zones_is_on(aws):
    aws.on_demand[EAST]["p9.large"] = "5"
    card = {"name": "H200", "manufacturer": "NVIDIA", "count": 2, "memoryInfo": {"sizeInMiB": 144384}}
    host = {"vCpuInfo": {"defaultVCpus": 48}, "memoryInfo": {"sizeInMiB": 2048}}
    aws.descriptions = [{"instanceType": "p9.large", "gpuInfo": {"gpus": [card]}, **host}]
    seen = []
    for zones in (False, True, True, False):
        [offer] = offers_of(aws.collect(zones=zones), "p9.large")
        seen.append((offer.gpu_count, offer.gpu_name, offer.cpu, len(aws.asked("DescribeInstanceTypes"))))
    assert seen == [(None, "p9", 6, 0), (2, "H200", 48, 1), (2, "H200", 48, 0), (None, "p9", 6, 0)]


def test_a_failure_to_describe_a_type_is_only_a_warning(aws):
    aws.on_demand[EAST]["m99.large"] = "5"
    aws.broken["DescribeInstanceTypes"] = ec2_error("InvalidAction")
    collection = aws.collect(zones=True)
    assert prices(collection, "m99.large") == [("on-demand", "", 5)]
    assert "ec2:DescribeInstanceTypes answered InvalidAction" in collection.warnings[0]


@pytest.mark.parametrize("part", ["index.json", "metadata.json", "locations.json"])
def test_get_products_stands_in_for_the_feed_without_capacity_blocks_or_other_systems(aws, part):
    aws.broken[part] = Response("", 404)
    aws.products = [
        product("p5.48xlarge", "0", marketoption="CapacityBlock"),
        product("p5e.48xlarge", "0.336", marketoption="CapacityBlock", operatingSystem="Ubuntu Pro"),
        product("p5.48xlarge", "98.32"),
    ]
    collection = aws.collect(zones=True, regions=[EAST])
    assert prices(collection, "p5.48xlarge") == [("on-demand", "", 98.32)]
    assert prices(collection, "p5e.48xlarge") == []
    assert "came from GetProducts" in collection.warnings[0]
    filters = {f["Field"]: f["Value"] for f in json.loads(aws.asked("api.pricing.us-east-1")[0].body)["Filters"]}
    assert (filters["regionCode"], filters["marketoption"]) == (EAST, "OnDemand")
    aws.broken.clear()
    assert prices(aws.collect(zones=True, regions=[EAST]))[0] == ("on-demand", "", 20)


@pytest.mark.parametrize("reply", [Response({"__type": "AccessDeniedException"}, 400), Response({"PriceList": []})])
def test_a_region_fails_with_both_causes_if_get_products_fails_too(aws, reply):
    aws.collect(zones=True)
    aws.broken = {"metadata.json": Response("", 404), "GetProducts": reply}
    reason = aws.collect(zones=True).failures[EAST].reason
    assert "HTTP 404; then pricing:GetProducts" in reason


def test_retries_are_bounded(aws):
    aws.broken[HISTORY] = EC2_FAULTS["outage"]
    aws.collect(zones=True, regions=[EAST])
    assert len(aws.asked(HISTORY)) == ATTEMPTS


def test_a_call_that_hangs_ends_at_the_deadline_without_a_retry(aws):
    aws.collect(zones=True)
    release = threading.Event()
    aws.routes.insert(0, lambda request: release.wait(60) and None if request.method == "POST" else None)
    collection = aws.collect(zones=True, regions=[EAST], seconds=2)
    release.set()
    assert "time ran out" in collection.failures[EAST].reason
    assert len(aws.asked(HISTORY)) <= 1


def test_aws_endpoint_url_comes_before_the_mirror(aws, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"{aws.url}/emulator")
    assert prices(aws.collect(zones=True))[1] == ("spot", "use1-az1", 11)
    assert {request.path.strip("/") for request in aws.asked(HISTORY)} == {"emulator"}
    monkeypatch.setenv("AWS_ENDPOINT_URL", CLOSED_PORT)
    assert aws.collect(zones=True).failures[EAST].unreachable


def test_a_look_asks_ec2_for_the_watched_types_and_the_feed_only_for_regional_prices(aws):
    aws.history[WEST] = []
    spots = [offer for reading in aws.collect(zones=True).readings.values() for offer in reading.offers if offer.spot]
    zonal, regional = ([o for o in spots if o.instance_name == P4D and bool(o.zone) == z] for z in (True, False))
    aws.history[EAST] += [spot("use1-az2", "7"), spot("use1-az1", "1", "g5.xlarge")]
    for watched, feeds in ((zonal, 0), (zonal + regional, 1)):
        aws.requests.clear()
        seen = PROVIDERS["aws"].look(context_for(aws, watched=watched))
        assert prices(seen) == [("spot", "use1-az1", 11), ("spot", "use1-az2", 7)]
        assert {offer.gpu_name for reading in seen.readings.values() for offer in reading.offers} == {"A100"}
        assert (len(aws.asked(HISTORY)), len(aws.requests)) == (1, 1 + feeds)
