"""The locations here are made up, in the shape of TensorDock's documentation."""

from datetime import timedelta
from decimal import Decimal

import pytest

from gpuradar.demo.server import Response, Server
from tests.support.network import NOW
from tests.support.provider_suite import KEY, ProviderSuite, collect, fired

H100 = "h100-sxm5-80gb"


def gpu(slug=H100, price=2.0, count=8, **free):
    return {
        "v0Name": slug,
        "max_count": count,
        "price_per_hr": price,
        "resources": {"max_vcpus": 64, "max_ram_gb": 512, "max_storage_gb": 900} | free,
        "pricing": {"per_vcpu_hr": 0.004, "per_gb_ram_hr": 0.001, "per_gb_storage_hr": 0.0001},
    }


def location(*gpus, name="loc-1"):
    return {"id": name, "city": "Des Moines", "stateprovince": "Iowa", "country": "United States", "gpus": list(gpus)}


OTHER = location(gpu("geforcertx4090-pcie-24gb", 0.4, 2), gpu("l40-pcie-48gb"), gpu("a100-pcie-80gb"), name="loc-2")


class TestTensorDock(ProviderSuite):
    provider = "tensordock"
    secrets = {"TENSORDOCK_API_KEY": KEY}  # noqa: RUF012
    unpaged = "one reply lists every location"

    def routes(self):
        return [lambda request: Response({"data": {"locations": [OTHER]}})]

    def tables(self, request, body):
        return [place["gpus"] for place in body["data"]["locations"]]

    def bad_row(self, request, row):
        return row | {"price_per_hr": KEY}

    def unknown_gpu(self, request, row):
        return row | {"v0Name": "z900-sxm9-512gb"}


@pytest.fixture
def look():
    with Server() as server:

        def look(*locations, after=None, body=None, **options):
            server.routes = [lambda request: Response(body or {"data": {"locations": [*locations, OTHER]}})]
            return collect(server, "tensordock", after, secrets={"TENSORDOCK_API_KEY": KEY}, **options)

        yield look


def h100s(run):
    return [offer for offer in run.verdict.offers if offer.gpu_name == "H100"]


def stock(run):
    return {offer.gpu_count: offer.availability for offer in h100s(run)}


def test_the_price_is_the_cards_plus_the_reference_shape(look):
    one, *_, eight = h100s(look(location(gpu())))
    assert (one.price, one.cpu, one.memory, one.disk_size) == (Decimal("2.042"), 4, 16, 100)
    assert (eight.price, eight.cpu, eight.memory, eight.disk_size) == (Decimal("16.266"), 32, 128, 100)
    assert (eight.instance_name, eight.gpu_count, eight.gpu_memory, eight.gpu_form) == (f"8x {H100}", 8, 80, "SXM")
    assert (one.region, one.variant, one.spot) == ("united-states-iowa-des-moines", "loc-1", False)


def test_two_hosts_in_one_city_are_two_offers(look):
    run = look(location(gpu(count=1)), location(gpu(price=3, count=1), name="loc-3"))
    assert {offer.variant: float(offer.price) for offer in h100s(run)} == {"loc-1": 2.042, "loc-3": 3.042}


@pytest.mark.parametrize("short", [{"max_vcpus": 7}, {"max_ram_gb": 31}])
def test_free_cards_without_the_rest_of_the_shape_are_unavailable(look, short):
    assert stock(look(location(gpu(count=3, **short)))) == {1: "available", 2: "unavailable"}


@pytest.mark.parametrize("row", [gpu(count=0), gpu(count=1, max_storage_gb=99)], ids=["card", "disk"])
def test_no_free_card_or_disk_keeps_the_price_as_unavailable(look, row):
    assert stock(look(location(row))) == {1: "unavailable"}


def test_sizes_that_no_longer_fit_stay_as_unavailable(look):
    run = look(location(gpu(count=3)), after=look(location(gpu())))
    assert stock(run) == {1: "available", 2: "available", 4: "unavailable", 8: "unavailable"}


def test_a_location_that_drops_out_has_sold_out_at_the_second_miss_and_leaves_after_a_week(look):
    runs = [look(location(gpu(count=1)))]
    for days in (0, 0, 6, 7, 7):
        runs.append(look(after=runs[-1], now=NOW + timedelta(days)))
    assert [stock(run).get(1) for run in runs[:4]] == ["available", "unknown", "unavailable", "unavailable"]
    assert not any(run.verdict.notices for run in runs[:4])
    assert stock(runs[-1]) == {}
    assert len(fired("sold_out", runs)) == 1


@pytest.mark.parametrize(
    "broken",
    [location(gpu(price=0)), location(gpu() | {"pricing": {}}), {"id": "loc-1"}],
    ids=["free card", "no rates", "no list"],
)
def test_a_bad_row_is_counted_and_is_neither_a_bargain_nor_a_sell_out(look, broken):
    run = look(location(gpu(count=1)))
    for _ in range(3):
        run = look(broken, after=run)
    assert [(offer.price, offer.availability) for offer in h100s(run)] == [(Decimal("2.042"), "unknown")]
    assert run.verdict.bad_rows.total() == 1


def test_v2_is_asked_and_a_v0_reply_is_a_failure_and_not_zero_offers(look):
    first = look(location(gpu()))
    run = look(after=first, body={"success": True, "hostnodes": {}})
    assert [request.path for request in run.requests] == ["dashboard.tensordock.com/api/v2/locations"]
    assert "unknown shape" in run.reasons
    assert run.offers == first.offers


def test_an_empty_list_points_at_the_key_and_the_funds(look):
    assert "check TENSORDOCK_API_KEY, and that the account has funds" in look(body={"data": {"locations": []}}).reasons
