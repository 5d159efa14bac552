from decimal import Decimal

import pytest

from gpuradar.demo.server import Response, Server
from tests.support.provider_suite import KEY, ProviderSuite, collect

ADA = "g2-gpu-rtx4000a2-s"


def plan(name, label, hourly, gpus=0, prices=None, **fields):
    """A made-up row in the recordings' format."""
    regional = [{"id": region, "hourly": price} for region, price in (prices or {}).items()]
    hardware = {"gpus": gpus, "vcpus": 8, "memory": 32768, "disk": 655360}
    return {"id": name, "label": label, "price": {"hourly": hourly}, "region_prices": regional, **hardware, **fields}


class Cloud:
    def __init__(self):
        self.plans = [
            plan("g1-gpu-rtx6000-1", "Dedicated 32GB + RTX6000 GPU x1", 1.5, 1),
            plan(ADA, "RTX4000 Ada x2 Small", 1.04, 2, {"br-gru": 1.46}),
            plan("g6-standard-8", "Linode 32GB", 0.288, prices={"id-cgk": 0.346}),
        ]
        self.stock = {
            ("g1-gpu-rtx6000-1", "us-east"): True,
            (ADA, "us-east"): False,
            (ADA, "br-gru"): True,
            ("not-in-the-plans", "us-east"): True,
        }

    def __call__(self, request):
        stock = [{"plan": name, "region": region, "available": on} for (name, region), on in self.stock.items()]
        rows = stock if request.path.endswith("/availability") else self.plans
        return Response({"data": rows, "page": 1, "pages": 1, "results": len(rows)})


class TestLinode(ProviderSuite):
    provider = "linode"
    secrets = {"LINODE_TOKEN": KEY}  # noqa: RUF012

    def routes(self):
        return [Cloud()]

    def tables(self, request, body):
        return [body["data"]]

    def page(self, request, body):
        number = int(request.query["page"])
        return Response(body | {"data": body["data"][2 * number - 2 : 2 * number], "page": number, "pages": 2})

    def bad_row(self, request, row):
        return row | {"price": {"hourly": KEY}, "available": KEY}

    def unknown_gpu(self, request, row):
        return row | {"id": self.unknown_machine, "label": "Z900 x1 Small"} if "id" in row else None


@pytest.fixture
def linode():
    return Cloud()


@pytest.fixture
def look(linode):
    def run(after=None, reply=None, **options):
        server.routes = [lambda request: reply, linode]
        return collect(server, "linode", after, **options)

    with Server() as server:
        yield run


def places(run, name):
    return {o.region: (str(o.price), o.availability) for o in run.verdict.offers if o.instance_name == name}


def machine(run, name):
    return next(offer for offer in run.verdict.offers if offer.instance_name == name)


def test_a_plan_has_its_regions_price_and_stock(look):
    run = look()
    assert places(run, ADA) == {"us-east": ("1.04", "unavailable"), "br-gru": ("1.46", "available")}
    assert places(run, "not-in-the-plans") == {}
    offer = machine(run, ADA)
    assert (offer.cpu, offer.memory, offer.disk_size, offer.price_per_gpu) == (8, 32, 640, Decimal("0.73"))


def test_a_cpu_plan_without_stock_rows_is_in_every_region_as_unknown(look):
    usual = ("0.288", "unknown")
    assert places(look(), "g6-standard-8") == {"us-east": usual, "br-gru": usual, "id-cgk": ("0.346", "unknown")}


def test_a_gpu_plan_without_stock_rows_is_given_no_region_that_it_never_had(look, linode):
    first = look()
    del linode.stock["g1-gpu-rtx6000-1", "us-east"]
    assert places(look(first), "g1-gpu-rtx6000-1") == {"us-east": ("1.5", "unknown")}
    assert places(look(), "g1-gpu-rtx6000-1") == {"unknown": ("1.5", "unknown")}


@pytest.mark.parametrize(
    ("name", "label", "fields", "expected"),
    [
        ("g1-gpu-rtx6000-4", "Dedicated 128GB + RTX6000 GPU x4", {"gpus": 4}, (4, "RTX6000", 24)),
        ("g2-gpu-rtx4000a2-hs", "RTX4000 Ada x2 Medium High Storage", {"gpus": 2}, (2, "RTX4000Ada", 20)),
        ("g3-gpu-rtxpro6000-blackwell-8", "RTX PRO 6000 Blackwell x8", {"gpus": 8}, (8, "RTXPRO6000", 96)),
        ("g1-gpu-rtx4000a-4", "Large", {"gpus": 4}, (4, "RTX4000Ada", 20)),
        ("g9-gpu-rtx6000-1", "RTX6000 Next x1", {"gpus": 1}, (1, "RTX6000 Next", None)),
        ("vpu-2", "NETINT Quadra T1U x2 Small", {"accelerated_devices": 2}, (2, "NETINT Quadra T1U", None)),
        ("uncounted", "L4 x1", {"class": "gpu"}, (1, "L4", 24)),
    ],
)
def test_the_card_is_read_from_the_label_or_else_the_id(look, linode, name, label, fields, expected):
    linode.plans.append(plan(name, label, 2, **fields))
    offer = machine(look(), name)
    assert (offer.gpu_count, offer.gpu_name, offer.gpu_memory) == expected


def test_a_missing_price_is_never_zero_or_another_regions(look, linode):
    linode.plans += [
        plan("edge", "Edge", 0, prices={"us-den-1": 0.1}),
        plan("partial", "Partial", 1, prices={"br-gru": None}),
        plan("free", "Free", None),
    ]
    run = look()
    assert (set(places(run, "edge")), set(places(run, "partial"))) == ({"us-den-1"}, {"us-east"})
    assert run.verdict.bad_rows == {"a plan with no price": 1}


def test_an_empty_stock_list_keeps_the_last_good_offers(look, linode):
    first = look()
    linode.stock.clear()
    run = look(first)
    assert "stock list" in run.reasons
    assert run.offers == first.offers


@pytest.mark.parametrize(("pages", "reason"), [(1, "ended after 0 of 9 rows"), (10**6, "more than 200 pages")])
def test_a_list_that_ends_early_or_never_fails(look, pages, reason):
    assert reason in look(reply=Response({"data": [], "pages": pages, "results": 9})).reasons


def test_the_token_is_optional_and_a_refusal_names_it(look):
    assert not any("authorization" in request.headers for request in look().requests)
    assert "; set LINODE_TOKEN" in look(reply=Response({}, 401)).reasons
    assert "check or unset LINODE_TOKEN" in look(reply=Response({}, 401), secrets={"LINODE_TOKEN": KEY}).reasons


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_closed_stock_list_costs_no_price_and_moves_no_offer_that_it_had_placed(look, linode, status):
    def closed(request):
        return Response({}, status) if request.path.endswith("/availability") else None

    placed = look()
    with Server(closed, linode) as server:
        first, later = collect(server, "linode"), collect(server, "linode", placed)
    assert places(first, "g6-standard-8") == {"unknown": ("0.288", "unknown"), "id-cgk": ("0.346", "unknown")}
    assert str(status) in first.warnings[0]
    assert str(status) in later.reasons
    assert later.offers == placed.offers
