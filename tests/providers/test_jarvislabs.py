"""The replies are made up, in the format of JarvisLabs's SDK and with its list prices of August 2026."""

from decimal import Decimal

import pytest

from gpuradar.demo.server import Response
from gpuradar.providers import jarvislabs
from tests.support.market import market_prices
from tests.support.network import context_for
from tests.support.provider_suite import KEY, ProviderSuite, collect

FIELDS = {"secrets": {"JL_API_KEY": KEY}, "exchange_rates": {"INR": Decimal("0.01")}}


def pool(gpu, price, **fields):
    sizes = {"num_gpus": "2", "vram": "80", "cpus_per_gpu": 16, "ram_per_gpu": "200", "num_free_devices": 1}
    return (
        {"gpu_type": gpu, "region": "india-noida-01", "workload_type": "vm", "price_per_hour": price} | sizes | fields
    )


POOLS = [pool("H100", 2.69), pool("H200", "3.99", vram="141"), pool("L4", 0.44, vram="24")]


def cloud(pools, misc=None, **top):
    bodies = {"server_meta": {"server_meta": list(pools), **top}, "": misc}
    return lambda request: (
        (body := bodies[request.path.removeprefix("backendn.jarvislabs.net/misc/")]) and Response(body)
    )


class TestJarvislabs(ProviderSuite):
    provider = "jarvislabs"
    secrets = FIELDS["secrets"]
    unpaged = "one reply lists every region"

    def routes(self):
        return [cloud(POOLS, {"success": False})]

    def tables(self, request, body):
        return [body["server_meta"]] if "server_meta" in body else []

    def bad_row(self, request, row):
        return row | {"price_per_hour": KEY}

    def unknown_gpu(self, request, row):
        return row | {"gpu_type": "Z900"}


def read(server, *pools, misc=None, currency="USD"):
    server.routes = [cloud(pools, misc, currency=currency)]
    return collect(server, "jarvislabs", **FIELDS)


def stock(run):
    return {(offer.gpu_count, offer.market): offer.availability for offer in run.verdict.offers}


def test_price_and_sizes_are_for_one_gpu_and_each_count_is_an_offer(server):
    run = read(server, POOLS[0])
    two = next(offer for offer in run.verdict.offers if offer.instance_name == "H100-2x")
    assert (two.price, two.cpu, two.memory, two.variant, two.country) == (Decimal("5.38"), 32, 400, "vm", "IN")
    assert stock(run) == {(1, "on-demand"): "available", (2, "on-demand"): "unavailable"}
    assert len(run.requests) == 1


def test_prices_per_gpu_agree_with_the_market(server):
    market, names = market_prices("jarvislabs"), {"H100": "h100-sxm", "H200": "h200", "L4": "l4"}
    found = {(offer.gpu_name, float(offer.price_per_gpu)) for offer in read(server, *POOLS).verdict.offers}
    assert found == {(ours, market[theirs]) for ours, theirs in names.items()}


@pytest.mark.parametrize(("currency", "misc"), [("inr", None), (None, {"success": True}), ("", {"sucess": "True"})])
def test_rupees_are_converted(server, currency, misc):
    [offer] = read(server, pool("H100", 255, num_gpus="1"), misc=misc, currency=currency).verdict.offers
    assert (offer.price, offer.currency, offer.native_price) == (Decimal("2.55"), "INR", 255)


@pytest.mark.parametrize(("currency", "misc"), [(None, None), (None, {"success": None}), ("Rs", {"success": False})])
def test_the_currency_is_never_guessed(server, currency, misc):
    run = read(server, *POOLS, misc=misc, currency=currency)
    assert not run.offers
    assert "INR" in run.reasons


def test_europe_sells_one_or_eight(server):
    run = read(server, pool("H100", 2.99, region="europe-01", num_gpus="8", workload_type=None))
    assert {(o.gpu_count, o.variant, o.country) for o in run.verdict.offers} == {(1, "", "FI"), (8, "", "FI")}


def test_no_effective_stock_is_no_stock_and_spot_has_its_own(server):
    free = {"num_free_devices": 8, "effective_num_free_devices": 0, "spot_num_free_devices": 1}
    run = read(server, pool("H100", 2.69, workload_type="container", spot_price=1.19, **free))
    assert len(run.offers) == 4
    assert [key for key, level in stock(run).items() if level == "available"] == [(1, "spot")]


@pytest.mark.parametrize(
    ("fields", "markets"),
    [
        ({"workload_type": "vm"}, {"on-demand"}),
        ({"spot_only_server": True}, {"spot"}),
        ({"spot_price": 0}, {"on-demand"}),
        ({"spot_price": ""}, {"on-demand"}),
    ],
)
def test_only_what_can_be_bought_is_offered(server, fields, markets):
    run = read(server, pool("H100", 2.69, workload_type="container", spot_price=1.19) | fields)
    assert {offer.market for offer in run.verdict.offers} == markets


def test_pools_of_one_machine_are_one_offer_and_a_container_is_another(server):
    pools = [pool("H100", 2.69, num_free_devices=free) for free in (0, 2, 0)]
    run = read(server, *pools, pool("H100", 2.69, workload_type="container", num_free_devices=2))
    assert (len(run.offers), run.verdict.conflicts, set(stock(run).values())) == (4, 0, {"available"})


def test_reserved_prices_are_per_gpu_hour_in_the_accounts_currency(server):
    reserved = {"reserved_1m": 249, "reserved_3m": None, "reserved_6m": 0, "reserved_1y": "199", "reserved_2y": 180}
    pools = [pool("H100", 269, reserved_pricing=reserved)] * 2 + [pool("L4", 44, reserved_pricing={"reserved_1m": 3e4})]
    offers = read(server, *pools, currency="INR").verdict.offers
    reading = jarvislabs.terms(context_for(server, previous=offers, **FIELDS))
    found = sorted((t.hours, float(t.hourly), t.variant) for t in reading.rows if t.instance_name != "H100-1x")
    assert found == [(730, 4.98, "vm"), (8760, 3.98, "vm"), (17520, 3.6, "vm")]
    assert reading.warnings[0].startswith("1 of 3 pools' reserved prices are left out")
