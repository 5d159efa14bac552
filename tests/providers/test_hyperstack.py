"""The replies are made up, in the format of Hyperstack's spec and with its list prices of August 2026."""

from decimal import Decimal

import pytest

from gpuradar.demo.server import Response
from tests.support.market import market_prices
from tests.support.provider_suite import KEY, ProviderSuite, collect, fired

SECRETS = {"HYPERSTACK_API_KEY": KEY}
SXM, PCIE, A100 = "H100-80G-SXM5", "H100-80G-PCIe", "A100-80G-PCIe"


def flavor(name, gpu, count):
    sizes = {"cpu": 28 * count, "ram": 180 * count, "disk": 100, "ephemeral": 750}
    return {"name": name, "gpu": gpu, "gpu_count": count, "stock_available": True, **sizes}


def rate(name, listed, yours=None):
    return {"name": name, "value": yours or listed, "original_value": listed, "discount_applied": bool(yours)}


def stock(model, **free):
    return {"model": model, "available": "10+", "configurations": {f"{n}x": free.get(f"x{n}", 0) for n in (1, 2, 8)}}


class Cloud:
    def __init__(self):
        self.flavors = [
            flavor("n3-H100-SXM5x8", SXM, 8),
            flavor("n3-H100x1", PCIE, 1),
            flavor("n3-H100x1-spot", f"{PCIE}-spot", 1),
            flavor("n3-A100x1", A100, 1),
            flavor("n3-A100x8", A100, 8),
            flavor("n1-cpu-small", "", 0),
        ]
        self.book = [rate(SXM, "3.200000000", "2.1"), rate(PCIE, 2.5), rate(f"{PCIE}-spot", "2"), rate(A100, "1.35")]
        self.book.append(rate("vCPU", "0E-9"))
        self.stock = [stock(SXM), stock(PCIE, x1=3), stock(f"{PCIE}-spot"), stock(A100, x8="10+")]

    def __call__(self, request):
        bodies = {
            "core/flavors": {"data": [{"gpu": "", "region_name": "CANADA-1", "flavors": self.flavors}]},
            "pricebook": self.book,
            "core/stocks": self.stock and {"stocks": [{"region": "CANADA-1", "models": self.stock}]},
        }
        body = bodies.get(request.path.removeprefix("infrahub-api.nexgencloud.com/v1/"))
        return Response(body) if body and request.headers["api_key"] == KEY else None


class TestHyperstack(ProviderSuite):
    provider = "hyperstack"
    secrets = SECRETS
    unpaged = "each list comes whole"

    def routes(self):
        return [Cloud()]

    def tables(self, request, body):
        if isinstance(body, list):
            return [body]
        return [body["stocks"][0]["models"] if self.is_optional(request) else body["data"][0]["flavors"]]

    def is_optional(self, request):
        return request.path.endswith("stocks")

    def bad_row(self, request, row):
        return row | {"gpu_count": KEY, "value": KEY, "configurations": KEY}

    def unknown_gpu(self, request, row):
        return flavor(self.unknown_machine, "Z900", 8) if "gpu" in row else row | {"name": "Z900", "model": "Z900"}


@pytest.fixture
def hyperstack(server):
    server.routes = [Cloud()]
    return server.routes[0]


def read(server, after=None):
    run = collect(server, "hyperstack", after, secrets=SECRETS)
    return run, {offer.instance_name: offer for offer in run.verdict.offers}


def test_a_price_is_the_list_rate_times_the_gpus_and_never_the_accounts_own(server, hyperstack):
    run, offers = read(server)
    eight = offers["n3-H100-SXM5x8"]
    assert (eight.price, eight.gpu_name, eight.gpu_count, eight.gpu_form) == (Decimal("25.6"), "H100", 8, "SXM")
    assert (eight.cpu, eight.memory, eight.disk_size, eight.country) == (224, 1440, 850, "CA")
    assert [(offer.price, offer.gpu_name) for offer in offers.values() if offer.spot] == [(2, "H100")]
    assert ("n1-cpu-small" in offers, run.warnings) == (False, [])


def test_prices_per_gpu_agree_with_the_market(server, hyperstack):
    market, (_, offers) = market_prices("hyperstack"), read(server)
    names = {"n3-H100-SXM5x8": "h100-sxm", "n3-H100x1": "h100", "n3-A100x8": "a100"}
    assert [float(offers[name].price_per_gpu) for name in names] == [market[card] for card in names.values()]


def test_stock_is_by_the_size_of_machine_and_not_by_the_cards_free(server, hyperstack):
    first, offers = read(server)
    assert {name for name, offer in offers.items() if offer.availability == "available"} == {"n3-H100x1", "n3-A100x8"}
    hyperstack.stock[0] = stock(SXM, x8=1)
    assert fired("in_stock", [first, read(server, first)[0]]) == [("n3-H100-SXM5x8", "CANADA-1")]


def test_the_flavors_own_flag_serves_for_a_model_that_the_stock_lacks(server, hyperstack):
    del hyperstack.stock[0]
    assert read(server)[1]["n3-H100-SXM5x8"].availability == "available"


def test_without_the_stock_list_prices_publish_with_a_warning(server, hyperstack):
    hyperstack.stock = None
    run, offers = read(server)
    assert ({offer.availability for offer in offers.values()}, len(offers)) == ({"unknown"}, 5)
    assert run.warnings[0].startswith("stock is unknown")


@pytest.mark.parametrize("rates", [[], [rate("L40", "0E-9")], [rate("L40", None, "0.8")]])
def test_a_model_without_a_list_price_is_left_out_with_a_warning(server, hyperstack, rates):
    hyperstack.flavors.append(flavor("n3-L40x1", "L40", 1))
    hyperstack.book += rates
    run, offers = read(server)
    assert "n3-L40x1" not in offers
    assert run.warnings[0].endswith("no list price for them: L40")


def test_the_name_supplies_a_missing_count_and_a_suffix_keeps_the_card(server, hyperstack):
    hyperstack.flavors.append(flavor("n3-H100-SXM5x8-IB", f"{SXM}-IB", 8) | {"gpu_count": None})
    hyperstack.book.append(rate(f"{SXM}-IB", 4))
    offer = read(server)[1]["n3-H100-SXM5x8-IB"]
    assert (offer.gpu_name, offer.gpu_count, offer.price) == ("H100", 8, 32)


def test_the_name_supplies_a_missing_model_where_one_rate_fits_it(server, hyperstack):
    _, before = read(server)
    hyperstack.flavors = [row | {"gpu": None} for row in (*hyperstack.flavors, flavor("n3-H100x8-NVLink", None, 8))]
    run, offers = read(server)
    assert offers == before
    assert run.warnings[0].endswith("no list price for them: n3-H100x8-NVLink")
