"""The rows are made up, in the format and with the prices of a reply that another project recorded."""

from decimal import Decimal

import pytest

from gpuradar.demo.server import Response
from gpuradar.providers import ovhcloud
from tests.support.market import market_prices
from tests.support.network import context_for
from tests.support.provider_suite import ProviderSuite, collect

RATES = {"EUR": Decimal("1.10")}


def plan(code, euros, card="H100", count=1, memory=80, *, regions=(), tags=("active",), system="linux", brick="gpu"):
    technical = {
        "cpu": {"cores": 30 * count},
        "memory": {"size": 380 * count},
        "gpu": {"model": card, "number": count, "memory": {"size": memory, "interface": "HBM2"}},
        "os": {"family": system},
        "storage": {"disks": [{"capacity": 200}, {"capacity": 3840, "number": count}]},
    }
    return {
        "planCode": code,
        "pricings": [{"price": int(Decimal(euros) * 10**8), "intervalUnit": "none"}],
        "configurations": [{"name": "region", "values": list(regions)}] if regions else [],
        "blobs": {"commercial": {"brick": brick}, "tags": list(tags), "technical": technical},
    }


PLANS = [
    plan("h100-380.consumption", "2.80"),
    plan("h100-380.monthly.postpaid", "1940"),
    plan("h100-760.consumption", "5.60", count=2),
    plan("h200-1920.consumption", "42", "H200", 8, 141),
    plan("h200-1920.monthly.postpaid", "30660", "H200", 8, 141),
    plan("a100-180.consumption", "2.75", "A100"),
    plan("t1-45.consumption", "0.70", "Tesla V100", 1, 16, regions=["BHS5", "GRA5"], tags=()),
]


def book(rows, currency="EUR"):
    return lambda request: Response({"locale": {"currencyCode": currency}, "addons": list(rows)})


class TestOvhcloud(ProviderSuite):
    provider = "ovhcloud"
    keyless = "the order catalog is public"
    unpaged = "one reply holds the whole catalog"
    fields = {"exchange_rates": RATES}  # noqa: RUF012

    def routes(self):
        return [book(PLANS)]

    def tables(self, request, body):
        return [body["addons"]]

    def bad_row(self, request, row):
        return row | {"pricings": []}

    def unknown_gpu(self, request, row):
        return plan(f"{self.unknown_machine}.consumption", "9", "Z900", 8)


def read(server, *rows, currency="EUR"):
    server.routes = [book([*PLANS, *rows], currency)]
    return collect(server, "ovhcloud", exchange_rates=RATES)


def by_name(run):
    return {offer.instance_name: offer for offer in run.verdict.offers}


def test_prices_are_hundred_millionths_of_a_euro_for_the_machine(server):
    run = read(server)
    euros = {name: float(offer.native_price) for name, offer in by_name(run).items()}
    assert euros == {"h100-380": 2.8, "h100-760": 5.6, "h200-1920": 42, "a100-180": 2.75, "t1-45": 0.7}
    two = by_name(run)["h100-760"]
    assert (two.price, two.currency, two.gpu_count, two.gpu_memory) == (Decimal("6.16"), "EUR", 2, 80)
    assert (two.cpu, two.memory, two.disk_size, two.availability) == (60, 760, 7880, "unknown")
    assert run.requests[0].query == {"ovhSubsidiary": "FR"}


def test_the_currency_is_the_one_that_the_reply_names(server):
    offer = by_name(read(server, currency="USD"))["h100-380"]
    assert (offer.price, offer.currency) == (Decimal("2.8"), None)


def test_prices_per_gpu_agree_with_the_market(server):
    market, offers = market_prices("ovh"), read(server).verdict.offers
    assert [float(o.price_per_gpu) for o in offers] == pytest.approx([market[o.gpu_name.lower()] for o in offers], 0.1)


def test_a_plan_that_names_no_region_is_in_none(server):
    places = {(offer.instance_name, offer.region, offer.country) for offer in read(server).verdict.offers}
    assert {("t1-45", "BHS5", "CA"), ("t1-45", "GRA5", "FR"), ("h100-380", "unknown", None)} <= places
    assert len(places) == 6


@pytest.mark.parametrize(
    "row",
    [
        plan("ai-app.l4-1-gpu.minute.consumption", "0.0138", "L4", brick="ai-serving"),
        plan("ai-l4-1-gpu.consumption", "0.0138", "L4"),
        plan("win-t1-45.consumption", "0.98", system="windows"),
        plan("h100-380.consumption", "3.50", system="windows"),
        plan("t1-le-45.consumption", "0.70", "Tesla V100", 1, 16),
        plan("b300-2000.consumption", "60", "B300", tags=["coming_soon"]),
        plan("h100-380.consumption.LZ.EU", "3"),
        plan("b3-8.consumption", "0.05") | {"blobs": None},
        {"planCode": "cloud.credit", "pricings": [], "blobs": None},
    ],
    ids=lambda row: row["planCode"],
)
def test_what_is_no_linux_gpu_machine_on_sale_is_passed_over_in_silence(server, row):
    run = read(server, row)
    assert (run.offers, run.warnings, run.verdict.bad_rows, run.verdict.conflicts) == (read(server).offers, [], {}, 0)


def test_an_active_plan_that_is_also_coming_soon_and_a_twin_that_is_alone_are_kept(server):
    rows = plan("a10-45.consumption", "0.76", "A10", tags=["active", "coming_soon"]), plan("t2-le-45.consumption", "1")
    assert {"a10-45", "t2-le-45"} <= by_name(read(server, *rows)).keys()


@pytest.mark.parametrize("blobs", [None, {"commercial": {"brick": "gpu"}, "technical": None}])
def test_the_name_supplies_the_gpus_that_a_row_leaves_out(server, blobs):
    run = read(server, *(plan(f"{name}.consumption", "5") | {"blobs": blobs} for name in ("a100-720", "l4-100")))
    four = by_name(run)["a100-720"]
    assert (four.gpu_name, four.gpu_count, four.gpu_memory) == ("A100", 4, 80)
    assert (by_name(run)["l4-100"].gpu_count, run.warnings) == (None, ["no GPU count is given for l4-100"])


def test_a_monthly_price_is_the_total_of_730_hours_and_needs_no_second_download(server):
    offers = read(server, plan("a100-180.monthly.postpaid", "2.75", "A100")).verdict.offers
    context = context_for(server, previous=offers, exchange_rates=RATES)
    ovhcloud.collect(context)
    server.requests.clear()
    reading = ovhcloud.terms(context)
    euros = {term.instance_name: (term.hours, float(round(term.hourly / RATES["EUR"], 6))) for term in reading.rows}
    assert euros == {"h100-380": (730, 2.657534), "h200-1920": (730, 42)}
    assert reading.warnings == ["1 of 3 monthly plans are left out (a price under 10% or over 150% of on demand)"]
    assert not server.requests
    assert ovhcloud.terms(context_for(server, previous=offers)) == reading


def test_a_new_family_with_no_details_and_a_reworded_model_keep_their_cards(server):
    new, reworded = plan("b200-2000.consumption", "60") | {"blobs": None}, plan("a10-45.consumption", "1", "Ampere A10")
    run = read(server, new, reworded)
    assert [by_name(run)[name].gpu_name for name in ("b200-2000", "a10-45")] == ["B200", "A10"]
    assert run.warnings == ["no GPU count is given for b200-2000"]
