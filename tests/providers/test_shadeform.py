from decimal import Decimal

import pytest

from gpuradar import wording
from gpuradar.demo.server import Server
from gpuradar.offers.places import country_of
from tests.support.provider_suite import KEY, ProviderSuite, collect
from tests.support.resellers import place, shade, shadeform

ROWS = [
    shade("crusoe", "A100_80Gx8", 1320, num_gpus=8, gpu_type="A100_80G", interconnect="sxm4"),
    shade("massedcompute", "H100", 273, num_gpus=1, gpu_type="H100", interconnect="pcie"),
    shade("denvr", "H100", 250, place("houston-usa-1", False), num_gpus=1, gpu_type="H100"),
]


class TestShadeform(ProviderSuite):
    provider = "shadeform"
    secrets = {"SHADEFORM_API_KEY": KEY}  # noqa: RUF012
    unpaged = "one reply lists every type"

    def routes(self):
        return [shadeform(ROWS)]

    def tables(self, request, body):
        return [body["instance_types"]]

    def bad_row(self, request, row):
        return row | {"hourly_price": 13.2}

    def unknown_gpu(self, request, row):
        return shade("crusoe", "Z900x8", 9000, num_gpus=8, gpu_type="Z900")


def read(*rows):
    with Server(shadeform(list(rows))) as server:
        return collect(server, "shadeform")


def test_an_offer_is_in_dollars_and_names_the_cloud_that_runs_it():
    offer = read(*ROWS).offers["shadeform|A100_80Gx8|desmoines-usa-1||on-demand|resold:crusoe"]
    assert (offer.price, wording.hardware(offer)) == (Decimal("13.2"), "8 x A100 80 GB SXM")
    assert wording.instance(offer) == "A100_80Gx8 (resold from crusoe)"
    assert offer.to_json().items() >= {"resold": True, "resold_from": "crusoe", "country": "US"}.items()


def test_a_spot_price_is_in_dollars_and_one_in_cents_is_left_out_with_a_warning():
    prices = ("0.30", "", "0", "30", "NaN", "free")
    spots = [place(f"oslo-norway-{n}", rental_type="spot", hourly_price=price) for n, price in enumerate(prices)]
    run = read(shade("verda", "A6000", 60, place("oslo-norway-0", False, rental_type="on_demand"), *spots))
    found = {(offer.spot, offer.price, offer.availability) for offer in run.verdict.offers}
    assert found == {(False, Decimal("0.6"), "unavailable"), (True, Decimal("0.3"), "available")}
    assert "verda A6000" in run.warnings[0]


@pytest.mark.parametrize(
    ("name", "given", "hardware"),
    [
        ("A100_sxm4_80Gx8", {}, "8 x A100 80 GB SXM"),
        ("A100x2", {"gpu_type": "A100_80G"}, "2 x A100 80 GB"),
        ("H100_nvlx2", {"gpu_type": "H100", "num_gpus": 2}, "2 x H100NVL 94 GB PCIe"),
        ("H100_nvlinkx8", {"num_gpus": 0}, "8 x H100 80 GB"),
        ("A6000_plus", {}, "1 x A6000 48 GB PCIe"),
        ("RTX4090", {}, "1 x RTX4090 24 GB PCIe"),
        ("Z900x4", {}, "4 x Z900"),
        ("cpu_small", {"gpu_type": "CPU", "num_gpus": 0}, "16 vCPU, 128 GiB"),
    ],
)
def test_the_name_supplies_what_the_configuration_leaves_out(name, given, hardware):
    assert wording.hardware(read(shade("crusoe", name, 500, **given)).verdict.offers[0]) == hardware


def test_a_region_names_its_country():
    regions = {"london-uk-1": "GB", "canada-1": "CA", "us-central-1": "US", "tokyo-japan-2": "JP", "eu-north-1": None}
    assert {name: getattr(country_of("shadeform", name), "code", None) for name in regions} == regions
