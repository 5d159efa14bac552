from decimal import Decimal

import pytest

from gpuradar.demo.server import Response, Server
from tests.support.provider_suite import ProviderSuite, collect

RATES = {"EUR": Decimal("1.10")}
GIB = 2**30


def server_type(price, gpus=0, card=None, memory=0, **fields):
    """A made-up row in the recordings' format."""
    info = {"gpu_name": card, "gpu_memory": memory * GIB} if card else None
    hardware = {"arch": "x86_64", "ncpus": 8, "ram": 48 * GIB, "gpu": gpus, "gpu_info": info}
    return {"hourly_price": price, **hardware, **fields}


class Cloud:
    def __init__(self):
        self.types = {
            "L4-2-24G": server_type(1.5, 2, "L4", 24),
            "H100-SXM-8-80G": server_type(24, 8, "H100-SXM", 80, scratch_storage_max_size=12_800 * 10**9),
            "ARM-8C": server_type(0.2, arch="arm64"),
        }
        self.stock = {"L4-2-24G": "scarce", "H100-SXM-8-80G": "shortage", "ARM-8C": "available"}
        self.zones = {"fr-par-1", "fr-par-2", "pl-waw-2"}

    def __call__(self, request):
        if not any(f"/zones/{zone}/" in request.path for zone in self.zones):
            return None
        stock = {name: {"availability": level} for name, level in self.stock.items()}
        rows = stock if request.path.endswith("/availability") else self.types
        return Response({"servers": rows}, headers={"X-Total-Count": str(len(rows))})


def one_page(request, body, headers):
    end = 2 * int(request.query["page"])
    return Response({"servers": dict(list(body["servers"].items())[end - 2 : end])}, headers=headers)


class TestScaleway(ProviderSuite):
    provider = "scaleway"
    keyless = "both lists are public"
    fields = {"exchange_rates": RATES, "regions": ["it-mil"]}  # noqa: RUF012

    def routes(self):
        cloud = Cloud()
        cloud.zones = {"it-mil-1"}
        return [cloud]

    def tables(self, request, body):
        return [body["servers"]]

    def page(self, request, body):
        return one_page(request, body, {"X-Total-Count": str(len(body["servers"]))})

    def bad_row(self, request, row):
        return row | {"hourly_price": "free", "availability": None}

    def unknown_gpu(self, request, row):
        return row | {"gpu_info": {"gpu_name": "Z900", "gpu_memory": 512 * GIB}}


@pytest.fixture
def scaleway():
    return Cloud()


@pytest.fixture
def look(scaleway):
    def run(after=None, fault=lambda request: None, **options):
        server.routes = [fault, scaleway]
        return collect(server, "scaleway", after, **{"exchange_rates": RATES, **options})

    with Server() as server:
        yield run


def at(ending, response):
    return lambda request: response if request.path.endswith(ending) else None


def paris(run):
    return {offer.instance_name: offer for offer in run.verdict.offers if offer.zone == "fr-par-1"}


def test_a_type_has_its_place_both_prices_and_memory_per_card(look):
    offers = paris(look())
    h100, arm = offers["H100-SXM-8-80G"], offers["ARM-8C"]
    assert (h100.region, h100.price, h100.price_per_gpu) == ("fr-par", Decimal("26.4"), Decimal("3.3"))
    assert (h100.currency, h100.native_price) == ("EUR", 24)
    assert (h100.gpu_count, h100.gpu_name, h100.gpu_memory, h100.gpu_form) == (8, "H100", 80, "SXM")
    assert (h100.cpu, h100.memory, h100.disk_size, h100.cpu_arch) == (8, 48, 12_800, "x86")
    assert (arm.gpu_count, arm.gpu_name, arm.cpu_arch, arm.disk_size) == (0, None, "arm", None)


def test_scarce_is_available_and_what_is_not_said_is_unknown(look, scaleway):
    scaleway.types |= {"NEW": server_type(1), "ODD": server_type(1), "OLD": server_type(1, end_of_service=True)}
    scaleway.stock |= {"ODD": "waitlist", "OLD": "available"}
    run = look()
    assert {name: offer.availability for name, offer in paris(run).items()} == {
        **dict.fromkeys(("L4-2-24G", "ARM-8C"), "available"),
        **dict.fromkeys(("H100-SXM-8-80G", "OLD"), "unavailable"),
        **dict.fromkeys(("NEW", "ODD"), "unknown"),
    }
    assert "'waitlist'" in run.warnings[0]


def test_a_slice_is_no_whole_card_and_a_gpu_type_is_never_a_cpu_offer(look, scaleway):
    scaleway.types |= {
        "SLICE": server_type(1, 1, "H100-PCIe", 20, mig_profile="2g.20gb"),
        "NAMELESS": server_type(1, 2),
        "COUNTLESS": server_type(1, 0, "L4", 24),
    }
    offers = paris(look())
    assert (offers["SLICE"].gpu_name, offers["SLICE"].gpu_count) == ("H100", 0.25)
    assert (offers["NAMELESS"].gpu_name, offers["NAMELESS"].gpu_count) == ("NAMELESS", 2)
    assert (offers["COUNTLESS"].gpu_name, offers["COUNTLESS"].gpu_count) == ("L4", None)


def test_zones_that_never_had_offers_may_be_absent(look, scaleway):
    run = look()
    assert {offer.zone for offer in run.verdict.offers} == scaleway.zones
    assert (run.verdict.failures, run.warnings) == ({}, [])


@pytest.mark.parametrize("ending", ["servers", "servers/availability"])
@pytest.mark.parametrize("reply", [Response("", 404), Response("", 500), Response({"servers": {}})])
def test_a_zone_that_had_offers_fails_its_region_and_no_other(look, scaleway, ending, reply):
    first = look()
    scaleway.types["ARM-8C"]["hourly_price"] = 0.25
    run = look(first, at(f"fr-par-2/products/{ending}", reply))
    assert set(run.verdict.failures) == {"fr-par"}
    assert "fr-par-2" in run.reasons
    prices = {offer.zone: str(offer.native_price) for offer in run.verdict.offers if offer.instance_name == "ARM-8C"}
    assert prices == {"fr-par-1": "0.2", "fr-par-2": "0.2", "pl-waw-2": "0.25"}


def test_a_broken_zone_without_offers_is_reported_and_blocks_no_neighbour(look):
    run = look(fault=at("-2/products/servers", Response("", 400)))
    assert {offer.zone for offer in run.verdict.offers} == {"fr-par-1"}
    assert set(run.verdict.failures) == {"nl-ams", "pl-waw"}
    assert "fr-par-2" in run.warnings[0]


def test_stock_that_wants_a_key_costs_no_price(look):
    run = look(fault=at("availability", Response("", 401)))
    assert [offer.availability for offer in paris(run).values()] == ["unknown"] * 3
    assert "stock is unknown" in run.warnings[0]


def test_without_a_total_pages_are_read_until_one_is_empty(look, scaleway):
    run = look(fault=lambda request: (reply := scaleway(request)) and one_page(request, reply.body, {}))
    assert run.offers == look().offers


def test_a_list_shorter_than_its_total_fails(look, scaleway):
    short = Response({"servers": scaleway.types}, headers={"X-Total-Count": "4"})
    assert "ended after 3 of 4 rows" in look(fault=at("fr-par-1/products/servers", short), after=look()).reasons


def test_only_the_configured_regions_are_asked_for_and_a_zone_among_them_is_explained(look):
    run = look(regions=["pl-waw", "fr-par-2"])
    assert all("pl-waw" in request.path for request in run.requests)
    assert run.warnings == ["fr-par-2 is a zone: write its region, fr-par, under `regions`"]
    assert look(regions=["fr-par-2"]).reasons == run.warnings[0]


def test_the_ecbs_rate_is_fetched_once_and_no_rate_keeps_the_last_offers(look):
    ecb = at("daily.xml", Response("<a><Cube time='2026-08-20'><Cube currency='USD' rate='1.2'/></Cube></a>"))
    first = look(fault=ecb, exchange_rates={})
    assert paris(first)["L4-2-24G"].price == Decimal("1.8")
    assert not look(first, exchange_rates={}).verdict.failures
    failed = look(first, exchange_rates={}, forget=True)
    assert "exchange_rates" in failed.reasons
    assert failed.offers == first.offers
