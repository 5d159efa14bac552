import csv
import json
from decimal import Decimal

import pytest

from gpuradar.catalog.exports import gpuhunt
from gpuradar.demo.server import Response, Server
from tests.support.nebius_cloud import LARGE, SMALL, Nebius
from tests.support.provider_suite import ProviderSuite, collect
from tests.support.shared import shared_path


class TestNebius(ProviderSuite):
    provider = "nebius"
    keyless = "spot prices are public"

    def routes(self):
        return [Nebius()]

    def tables(self, request, body):
        return [body["items"]]

    def page(self, request, body):
        rows = body["items"]
        later = request.query.get("pageToken") == "rest"
        return Response({"items": rows[2:]} if later else {"items": rows[:2], "nextPageToken": "rest"})

    def bad_row(self, request, row):
        row["price"]["unitTitle"] = "vCPU hour"
        return row

    def unknown_gpu(self, request, row):
        return row | {"computeInstance": {"platform": "gpu-z900-sxm"}}


def read(route):
    with Server(route) as server:
        return collect(server, "nebius")


def test_the_recorded_prices_are_for_one_gpu_of_each_preset():
    reply = json.loads(shared_path("data/nebius/spot-price.json").read_text())
    with shared_path("data/nebius/presets.csv").open() as file:
        facts = {f"{row['platform']}_{row['preset']}": row for row in csv.DictReader(file)}
    run = read(lambda request: Response(reply))
    offers = run.verdict.offers
    assert (len(offers), run.warnings) == (24, [])
    h200 = {o.gpu_count: o.price for o in offers if (o.gpu_name, o.region) == ("H200", "eu-north1")}
    assert h200 == {1: Decimal("0.79"), 8: Decimal("6.32")}
    for offer in offers:
        row = facts[offer.instance_name]
        assert all(str(getattr(offer, n)) == row[n] for n in ("gpu_name", "gpu_memory", "gpu_count", "cpu", "memory"))
        assert (offer.spot, bool(offer.country)) == (True, True)
        assert offer.fabric == ("InfiniBand" if row["infiniband"] == "yes" else None)


def test_a_platform_of_unknown_sizes_is_listed_for_one_gpu_with_a_warning():
    nebius = Nebius()
    nebius.spot["eu-north1", "gpu-l40s-d"] = "0.7"
    run = read(nebius)
    offer = run.offers["nebius|gpu-l40s-d|eu-north1||spot|"]
    assert (offer.gpu_name, offer.gpu_count, offer.price, offer.cpu) == ("L40S", 1, Decimal("0.7"), None)
    assert "gpu-l40s-d" in run.warnings[0]


@pytest.mark.parametrize(("change", "reason"), [({"nextPageToken": "same"}, "do not end"), ({"items": []}, "nothing")])
def test_a_list_that_is_endless_or_empty_fails(change, reason):
    assert reason in read(lambda request: Response(Nebius()(request).body | change)).reasons


def test_the_gpuhunt_export_parts_platform_and_preset_by_a_space():
    rows = gpuhunt.to_csv(read(Nebius()).verdict.offers).decode()
    assert all(f"gpu-h200-sxm {preset},eu-north1," in rows for preset in (SMALL, LARGE))
