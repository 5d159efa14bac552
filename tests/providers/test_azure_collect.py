from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest

from gpuradar.demo.server import Response
from gpuradar.providers.azure import collect, retail
from tests.providers.test_azure_prices import A100, row
from tests.support.network import CLOSED_PORT, NOW, context_for
from tests.support.offers import gpu

NEXT = "https://prices.azure.com:443/api/retail/prices?$skip=1"


def page(*rows, link=None):
    return Response({"Items": rows, "NextPageLink": link})


def serve(cloud, *responses):
    """Answer the next requests with these, in turn."""
    waiting = list(responses)
    cloud.routes.insert(0, lambda _: waiting.pop(0) if waiting else None)


def east(cloud):
    return collect(context_for(cloud, regions=["eastus"]))


def names(collection, region="eastus"):
    return [offer.instance_name for offer in collection.readings[region].offers]


def on_discovery(cloud, response):
    cloud.routes.insert(0, lambda request: response if "armSkuName" in request.query["$filter"] else None)


def test_regions_without_rows_do_not_stop_the_others(cloud):
    collection = collect(context_for(cloud))
    assert {region for region, reading in collection.readings.items() if reading.offers} == {"eastus", "westeurope"}
    assert collection.readings["japaneast"].offers == []
    assert (collection.failures, collection.warnings) == ({}, [])


def test_the_sample_cloud_scales_only_the_named_spot_price(cloud):
    before = set(east(cloud).readings["eastus"].offers)
    cloud.spot_scale[A100] = Decimal("0.8")
    (changed,) = set(east(cloud).readings["eastus"].offers) - before
    assert (changed.instance_name, changed.spot, changed.price) == (A100, True, Decimal("0.96"))


def test_a_throttled_page_is_asked_for_again(cloud):
    throttled = Response("", 429, {"x-ms-ratelimit-retailPrices-retry-after": "60"})
    serve(cloud, page(row(), link=NEXT), throttled, page(row("Standard_D2s_v5")))
    assert names(east(cloud)) == [A100, "Standard_D2s_v5"]


@pytest.mark.parametrize(
    ("responses", "reason"),
    [
        ([page(row(), link=NEXT), *[Response("", 429)] * 4], "HTTP 429"),
        ([page(row(), link=NEXT), Response("", 400)], "HTTP 400"),
        ([page(row(), link=NEXT)] * 2, "loop"),
        ([page(row(), link="https://elsewhere.invalid/prices")], "leaves"),
        ([page(row(), link=f"{CLOSED_PORT}/prices")], "leaves"),
        ([page(row(), link="https://[")], "not a URL"),
        ([Response({"value": []})], "unknown shape"),
    ],
)
def test_a_region_that_cannot_be_read_to_its_end_fails(cloud, responses, reason):
    serve(cloud, *responses)
    collection = east(cloud)
    assert reason in collection.failures["eastus"].reason
    assert (collection.readings, len(cloud.requests)) == ({}, len(responses))


def test_paging_that_never_ends_fails(cloud, monkeypatch):
    monkeypatch.setattr(retail, "MAX_PAGES", 3)
    serve(cloud, *(page(link=f"{NEXT}{number}") for number in range(3)))
    assert "not finished" in east(cloud).failures["eastus"].reason


@pytest.mark.parametrize(("after", "count"), [(page(row("Standard_D2s_v5")), 2), (page(), 1), (Response("", 400), 1)])
def test_a_full_page_with_no_link_is_not_taken_for_the_last(cloud, after, count):
    serve(cloud, page(*[row()] * 1000, link=""), after)
    assert len(names(east(cloud))) == count
    assert cloud.requests[1].query == cloud.requests[0].query | {"$skip": "1000"}


def test_an_unknown_accelerator_size_is_published_and_reported(cloud):
    serve(cloud, page(row("Standard_NX8s_v9"), row("Standard_D2s_v99")))
    collection = east(cloud)
    assert len(names(collection)) == 2
    assert collection.warnings == ["accelerator sizes that the size table lacks: Standard_NX8s_v9"]


def test_configured_regions_and_those_that_had_offers_are_asked_for(cloud):
    previous = [gpu(provider="azure", region="marsnorth")]
    collection = collect(context_for(cloud, regions=["EastUS2EUAP", "mars*", "o'hare"], previous=previous))
    assert collection.readings.keys() == {"eastus2euap", "marsnorth", "o'hare"}
    assert any("eq 'o''hare'" in request.query["$filter"] for request in cloud.requests)


def test_a_new_public_region_is_found_and_remembered_for_a_day(cloud):
    on_discovery(cloud, page(row(armRegionName="uknorth"), row(armRegionName="usgovtexas"), None))
    cache = {}
    for hours, searches in ((0, 1), (6, 1), (25, 2)):
        collection = collect(context_for(cloud, regions=["uk*", "us*"], cache=cache, now=NOW + timedelta(hours=hours)))
        assert collection.readings.keys() == {"uknorth", "uksouth", "ukwest"}
        assert sum("armSkuName" in request.query["$filter"] for request in cloud.requests) == searches


def test_a_failed_search_for_regions_only_warns(cloud):
    on_discovery(cloud, Response("", 500))
    collection = collect(context_for(cloud, regions=["east*"]))
    assert A100 in names(collection)
    assert not collection.failures
    assert "new regions" in collection.warnings[0]


def test_with_no_network_every_region_fails_and_few_are_tried():
    collection = collect(context_for(SimpleNamespace(url=CLOSED_PORT)))
    assert (collection.readings, collection.warnings) == ({}, [])
    assert all(failure.unreachable for failure in collection.failures.values())
    assert 1 <= sum(failure.tried for failure in collection.failures.values()) <= 4
