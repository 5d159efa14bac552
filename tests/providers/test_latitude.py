"""The GPU plans are made up, in the format of a recorded CPU plan and of Latitude's SDK."""

import json
from decimal import Decimal

from gpuradar.demo.server import Response
from gpuradar.providers import latitude
from tests.support.market import market_prices
from tests.support.network import context_for
from tests.support.provider_suite import KEY, ProviderSuite, collect
from tests.support.shared import shared_path

SECRETS = {"LATITUDESH_AUTH_TOKEN": KEY}


def plan(slug, gpu, hour, **specs):
    hardware = {"cpu": {"cores": 32, "count": 2}, "memory": {"total": 768}, "drives": [{"count": 2, "size": "3.8 TB"}]}
    region = {
        "locations": {"available": ["DAL", "NYC"], "in_stock": ["DAL"]},
        "stock_level": "low",
        "pricing": {"USD": {"hour": hour, "month": hour * 365, "year": None}, "BRL": {"hour": hour * 5}},
    }
    return {"attributes": {"slug": slug, "specs": specs or hardware | {"gpu": gpu}, "regions": [region]}}


PLANS = [
    plan("g3-h100-small", {"type": "NVIDIA H100 80GB", "count": 1, "vram_per_gpu": 80}, 3.37),
    plan("g4-rtx6kpro-large", {"type": "NVIDIA RTX PRO 6000", "count": 8, "vram_per_gpu": 96}, 48),
    plan("g4-b300-large", {"type": "NVIDIA HGX B300", "count": 8, "vram_per_gpu": 288}, 128),
]
VIRTUAL = [plan("vm-a100", None, 2, vcpus=16, memory=128, vram_per_gpu="80 Gb")]
VIRTUAL[0]["attributes"]["specs"]["gpu"] = "1x NVIDIA A100"


def cloud(plans, virtual=None):
    lists = {"api.latitude.sh/plans": plans, "api.latitude.sh/plans/virtual_machines": virtual}
    return lambda request: Response({"data": list(lists[request.path])}) if lists[request.path] else None


class TestLatitude(ProviderSuite):
    provider = "latitude"
    secrets = SECRETS
    unpaged = "each list of plans comes whole"

    def routes(self):
        return [cloud(PLANS, VIRTUAL)]

    def tables(self, request, body):
        return [body["data"]]

    def is_optional(self, request):
        return request.path.endswith("virtual_machines")

    def bad_row(self, request, row):
        return {"attributes": row["attributes"] | {"regions": KEY}}

    def unknown_gpu(self, request, row):
        return plan(self.unknown_machine, {"type": "Z900", "count": 8}, 9)


def read(server, plans, virtual=None):
    server.routes = [cloud(plans, virtual)]
    run = collect(server, "latitude", secrets=SECRETS)
    return run, {(offer.instance_name, offer.region): offer for offer in run.verdict.offers}


def test_each_site_is_an_offer_and_only_those_in_stock_are_available(server):
    run, offers = read(server, PLANS)
    dallas = offers["g4-b300-large", "DAL"]
    assert (dallas.price, dallas.gpu_name, dallas.gpu_count, dallas.fabric) == (128, "B300", 8, "RoCE")
    assert (dallas.cpu, dallas.memory, dallas.disk_size, dallas.country) == (64, 768, 7600, "US")
    assert (dallas.availability, offers["g4-b300-large", "NYC"].availability) == ("available", "unavailable")
    asked = run.requests[0]
    assert (asked.query, asked.headers["api-version"], run.warnings) == ({"filter[gpu]": "true"}, "2023-06-01", [])


def test_prices_per_gpu_agree_with_the_market(server):
    found = {float(offer.price_per_gpu) for offer in read(server, PLANS)[1].values()}
    assert found == set(market_prices("latitude").values())


def test_a_virtual_machine_names_its_gpu_and_its_memory_in_text(server):
    offer = read(server, PLANS, VIRTUAL)[1]["vm-a100", "DAL"]
    assert (offer.variant, offer.gpu_name, offer.gpu_count, offer.gpu_memory) == ("vm", "A100", 1, 80)
    assert (offer.cpu, offer.memory) == (16, 128)


def test_the_name_supplies_a_missing_card_and_a_missing_count_is_told(server):
    run, offers = read(server, [plan("g4-rtx6kpro-large", {}, 48)])
    assert {(offer.gpu_name, offer.gpu_count) for offer in offers.values()} == {("RTXPRO6000", None)}
    assert run.warnings == ["no GPU count is given for g4-rtx6kpro-large"]


def test_the_recorded_plan_has_a_price_and_a_country_for_each_site_and_totals_for_its_terms(server):
    [recorded] = json.loads(shared_path("data/latitude/plans-c2-small.json").read_text())["data"]
    _, offers = read(server, [recorded])
    assert len(offers) == 22
    assert all(offer.country and not offer.has_accelerator for offer in offers.values())
    prices = [offers["c2-small-x86", site].price for site in ("FRA", "SYD")]
    assert prices == [Decimal("0.21"), Decimal("0.29")]
    frankfurt = offers["c2-small-x86", "FRA"]._replace(gpu_name="L4", gpu_count=1)
    rows = latitude.terms(context_for(server, previous=[frankfurt], secrets=SECRETS)).rows
    assert [(term.hours, float(round(term.hourly, 6))) for term in rows] == [(730, 0.2), (8760, 0.147032)]


def test_a_period_without_a_price_is_not_sold(server):
    offers = read(server, PLANS[1:2], VIRTUAL)[0].verdict.offers
    rows = latitude.terms(context_for(server, previous=offers, secrets=SECRETS)).rows
    assert {(term.plan, term.variant, term.hourly) for term in rows} == {("monthly", "", 24), ("monthly", "vm", 1)}
