import json
from datetime import timedelta
from decimal import Decimal

from gpuradar import wording
from gpuradar.demo.server import Response, Server
from tests.support.network import NOW
from tests.support.provider_suite import KEY, ProviderSuite, collect, fired
from tests.support.resellers import prime, prime_item
from tests.support.shared import shared_path

SECRETS = {"PRIME_API_KEY": KEY}
MACHINES = [
    prime_item("datacrunch", "1H100.80S", 1, 2.5),
    prime_item("datacrunch", "1H100.80S", 1, 0.9, isSpot=True),
    prime_item("massedcompute", "h100", 8, 20),
]
CLUSTERS = [prime_item("massedcompute", "h100", count, 3 * count) for count in (8, 16, 32)]


class TestPrimeIntellect(ProviderSuite):
    provider = "primeintellect"
    secrets = SECRETS

    def routes(self):
        return [prime(MACHINES, CLUSTERS)]

    def tables(self, request, body):
        return [body["items"]]

    def page(self, request, body):
        start = 2 * (int(request.query["page"]) - 1)
        return Response(body | {"items": body["items"][start : start + 2]})

    def is_optional(self, request):
        return request.path.endswith("multi-node")

    def bad_row(self, request, row):
        return row | {"prices": {"onDemand": 200, "currency": "INR"}}

    def unknown_gpu(self, request, row):
        return row | {"cloudId": self.unknown_machine, "gpuType": "Z900_512GB"}


def read(route, after=None, **fields):
    with Server(route) as server:
        return collect(server, "primeintellect", after, secrets=SECRETS, **fields)


def test_the_vendors_data_is_read_though_it_ends_early():
    reply = json.loads(shared_path("data/primeintellect/availability-gpus.json").read_text())
    run = read(lambda request: Response(reply) if request.path.endswith("/gpus") else None)
    offer = run.offers["primeintellect|NVIDIA A100 80GB PCIe x1|US-KS-2||on-demand|resold:runpod"]
    assert (offer.price, wording.hardware(offer), offer.cpu) == (Decimal("1.6568"), "1 x A100 80 GB PCIe", 14)
    assert (len(run.offers), {offer.country for offer in run.verdict.offers}) == (8, {"US", "CA"})
    assert "ended after 8 of 608 rows" in run.warnings[0]


def test_an_offer_that_leaves_is_sold_out_for_30_days():
    runs = [read(prime(MACHINES))]
    for days in (0, 29, 30):
        runs.append(read(prime(MACHINES[:2]), runs[-1], now=NOW + timedelta(days=days)))
    assert [len(run.offers) for run in runs] == [3, 3, 3, 2]
    assert fired("sold_out", runs) == [("h100 x8", "FI-FIN-01")]
    assert not runs[-1].verdict.notices


def test_its_name_for_the_rtx_pro_6000_is_known():
    item = prime_item("dc_gnu", "gpu_1x", 1, 1.35, gpuType="RTX_PRO_6000B_96GB", socket="PCIe")
    assert [wording.hardware(offer) for offer in read(prime([item])).verdict.offers] == ["1 x RTXPRO6000 96 GB PCIe"]
