"""The sample is made up, in the format that other clients describe."""

import json
from decimal import Decimal

import pytest

from gpuradar.demo.server import Response
from tests.support.provider_suite import KEY, ProviderSuite, collect

SECRETS = {"VERDA_CLIENT_ID": "sample-client", "VERDA_CLIENT_SECRET": KEY}
TOKEN = "sample-token-41d2"
A100 = "8A100.176V"


def machine(name=A100, card="A100 SXM4 80GB", gpus=8, total=640, **fields):
    return {
        "instance_type": name,
        "name": card,
        "currency": "usd",
        "price_per_hour": "12.00",
        "spot_price": "6.00",
        "location_prices": [
            {"location_code": "FIN-01", "price_per_hour": "12.80", "spot_price": "4.80"},
            {"location_code": "FIN-02", "price_per_hour": "13.60", "spot_price": "5.60"},
        ],
        "cpu": {"number_of_cores": 176},
        "memory": {"size_in_gigabytes": 960},
        "storage": {"description": "dynamic"},
        "gpu": {"number_of_gpus": gpus},
        "gpu_memory": {"size_in_gigabytes": total},
    } | fields


def verda(*types, on_demand="FIN-01", spot="FIN-02"):
    """Each market has the A100 in the location named."""

    def answer(request):
        path = request.path.removeprefix("api.verda.com/v1/")
        if path == "instance-types":
            return Response(list(types))
        if path == "oauth2/token":
            grant = {"grant_type": "client_credentials", "client_id": "sample-client", "client_secret": KEY}
            return Response({"access_token": TOKEN}) if json.loads(request.body) == grant else Response({}, 401)
        if path == "instance-availability" and request.headers.get("authorization") == f"Bearer {TOKEN}":
            has = {"true": spot, "false": on_demand}[request.query["is_spot"]]
            codes = ("FIN-01", "FIN-02", "ICE-01")
            return Response([{"location_code": code, "availabilities": [A100] * (code == has)} for code in codes])
        return None

    return answer


class TestVerda(ProviderSuite):
    provider = "verda"
    secrets = SECRETS
    unpaged = "one reply lists every type"

    def routes(self):
        return [verda(machine(), machine("1L40S.20V", "L40S 48GB", 1, 48), machine("CPU.4V.16G", "AMD EPYC", 0, 0))]

    def tables(self, request, body):
        return [body] if request.path.endswith("instance-types") else []

    def bad_row(self, request, row):
        return row | {"price_per_hour": KEY}

    def unknown_gpu(self, request, row):
        return machine(self.unknown_machine, "Z900 SXM9 512GB")

    def hidden(self):
        return [KEY, TOKEN]

    def is_login(self, request):
        return request.path.endswith("token")

    def is_optional(self, request):
        return not request.path.endswith("instance-types")


def look(cloud, *routes, **options):
    cloud.routes = list(routes)
    return collect(cloud, "verda", **options)


def prices(run):
    return {(offer.region, offer.market): str(offer.price) for offer in run.verdict.offers}


def stock(run):
    return {(offer.region, offer.market): offer.availability for offer in run.verdict.offers}


def test_without_credentials_one_request_prices_each_location_and_market_and_stock_is_unknown(cloud):
    run = look(cloud, verda(machine()))
    assert prices(run) == {
        ("FIN-01", "on-demand"): "12.80",
        ("FIN-01", "spot"): "4.80",
        ("FIN-02", "on-demand"): "13.60",
        ("FIN-02", "spot"): "5.60",
    }
    assert (set(stock(run).values()), len(run.requests), run.warnings) == ({"unknown"}, 1, [])


@pytest.mark.parametrize(
    ("card", "gpus", "total", "expected"),
    [
        ("A100", 2, 80, ("A100", 40, "x86")),
        ("A100", 8, 640, ("A100", 80, "x86")),
        ("RTX PRO 6000 CC 96GB", 1, 96, ("RTXPRO6000", 96, "x86")),
        ("GB300 SXM6 288GB", 4, 1152, ("GB300", 279, "arm")),
        ("AMD EPYC", 0, 0, (None, None, None)),
    ],
)
def test_gpu_memory_is_of_one_card(cloud, card, gpus, total, expected):
    offer = look(cloud, verda(machine(A100 if gpus else "CPU.176V", card, gpus, total))).verdict.offers[0]
    assert (offer.gpu_name, offer.gpu_memory, offer.cpu_arch) == expected
    assert (offer.gpu_count, offer.cpu, offer.memory, offer.disk_size) == (gpus, 176, 960, None)


def test_each_market_has_its_own_stock(cloud):
    assert stock(look(cloud, verda(machine()), secrets=SECRETS)) == {
        ("FIN-01", "on-demand"): "available",
        ("FIN-01", "spot"): "unavailable",
        ("FIN-02", "on-demand"): "unavailable",
        ("FIN-02", "spot"): "available",
    }


@pytest.mark.parametrize("reply", [Response({}, 500), Response([])], ids=["error", "empty"])
def test_a_failure_of_spot_stock_costs_only_spot_stock(cloud, reply):
    run = look(cloud, lambda r: reply if r.query.get("is_spot") == "true" else None, verda(machine()), secrets=SECRETS)
    assert [stock(run)["FIN-01", market] for market in ("on-demand", "spot")] == ["available", "unknown"]
    assert [warning.split(":")[0] for warning in run.warnings] == ["spot stock is unknown"]


@pytest.mark.parametrize(
    ("secret", "advice"), [("", "set VERDA_CLIENT_SECRET too"), ("wrong", "check VERDA_CLIENT_ID and VERDA_CLIENT_")]
)
def test_bad_credentials_cost_only_the_stock_and_are_named(cloud, secret, advice):
    run = look(cloud, verda(machine()), secrets=SECRETS | {"VERDA_CLIENT_SECRET": secret})
    assert (list(stock(run).values()), run.reasons) == (["unknown"] * 4, "")
    assert advice in run.warnings[0]


def test_a_location_that_only_the_stock_names_has_the_headline_price_and_can_sell_out(cloud):
    first = look(cloud, verda(machine(), on_demand="ICE-01"), secrets=SECRETS)
    assert (prices(first)["ICE-01", "on-demand"], stock(first)["ICE-01", "on-demand"]) == ("12.00", "available")
    second = look(cloud, verda(machine()), after=first, secrets=SECRETS)
    assert stock(second)["ICE-01", "on-demand"] == "unavailable"


@pytest.mark.parametrize("spot", [None, "0"])
def test_a_type_with_no_location_and_no_spot_price_is_one_offer_in_a_placeholder_region(cloud, spot):
    run = look(cloud, verda(machine(location_prices=None, spot_price=spot)))
    assert (prices(run), run.verdict.bad_rows) == ({("unknown", "on-demand"): "12.00"}, {})


def test_euros_are_converted_and_keep_their_native_price(cloud):
    offer = look(cloud, verda(machine(currency="eur")), exchange_rates={"EUR": Decimal("1.1")}).verdict.offers[0]
    assert (offer.price, offer.currency, offer.native_price) == (Decimal("14.08"), "EUR", Decimal("12.80"))


def test_another_currency_is_never_taken_for_dollars(cloud):
    without_rate = look(cloud, verda(machine(currency="eur")))
    assert (without_rate.offers, "no exchange rate for EUR" in without_rate.reasons) == ({}, True)
    unknown = look(cloud, verda(machine(currency="credits")))
    assert (unknown.offers, unknown.verdict.bad_rows.total()) == ({}, 1)
