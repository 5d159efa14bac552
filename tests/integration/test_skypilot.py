"""The export in the real SkyPilot: its optimizer and its listing of GPUs, with no network and no credentials."""

from decimal import Decimal

import pytest

from gpuradar.catalog.exports import skypilot
from gpuradar.catalog.exports.skypilot.files import CLOUDS
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Offer
from gpuradar.providers.aws import specs
from gpuradar.providers.aws.instance_types import instance_types
from gpuradar.providers.azure import sizes
from tests.support.skypilot import ask


def sold(provider, name, region, price, card=None, count=1, *, cpu=16, memory=128, **fields):
    cards = identify(card).fields(count) if card else {}
    return Offer(provider, name, region, Decimal(price), cpu=cpu, memory=memory, **cards, **fields)


def on_gcp(name, price, card=None, count=1, **fields):
    return [sold("gcp", name, "us-central1", price, card, count, zone=f"us-central1-{z}", **fields) for z in "ab"]


OFFERS = [
    *specs.with_specs((Offer("aws", t.name, "us-east-2", Decimal(t.cpu)) for t in instance_types().values()), {}),
    *(Offer("azure", name, "eastus", Decimal(2), **sizes.specs(name)) for name in sizes.table()),
    sold("azure", "Dadsv5_Type1", "eastus", "7"),
    *on_gcp("a3-highgpu-1g", "4.68", "H100", spot=True),
    *on_gcp("a3-highgpu-8g", "88", "H100", 8),
    *on_gcp("a3-highgpu-8g", "37", "H100", 8, spot=True),
    *on_gcp("a3-edgegpu-8g", "80", "H100", 8),
    *on_gcp("a3-megagpu-8g", "93", "H100", 8),
    *on_gcp("a3-ultragpu-8g", "38.12", "H200", 8, spot=True),
    *on_gcp("a4-highgpu-8g", "51.55", "B200", 8, spot=True),
    *on_gcp("a4x-highgpu-4g", "60", "GB200", 4),
    *on_gcp("g4-standard-6", "0.65", "RTX PRO 6000", 0.125),
    *on_gcp("g4-standard-48", "3.38", "RTX PRO 6000"),
    *on_gcp("n1-highmem-4", "0.24", cpu=4, memory=26),
    *on_gcp("n1-highmem-4", "0.59", "T4", cpu=4, memory=26, variant="1x-nvidia-tesla-t4"),
    sold("digitalocean", "gpu-h100x1-80gb", "tor1", "3.39", "H100"),
    sold("digitalocean", "gpu-h100x1-80gb-contracted", "tor1", "2", "H100", variant="contracted"),
    sold("lambdalabs", "gpu_8x_a100_80gb_sxm4", "unknown", "22.32", "A100 80GB", 8),
    sold("nebius", "gpu-h200-sxm_8gpu-128vcpu-1600gb", "eu-north1", "6.32", "H200", 8, spot=True),
    sold("nebius", "gpu-rtx6000_1gpu-24vcpu-218gb", "us-central1", "1.8", "RTX PRO 6000"),
    sold("oci", "BM.GPU.H100.8", "global", "80", "H100", 8),
    sold("oci", "VM.Standard.E4.Flex", "global", "0.148", cpu=8, memory=32, variant="4ocpu-32gb"),
    sold("runpod", "2x NVIDIA H100 80GB HBM3", "EUR-IS-3", "5.98", "H100", 2, cpu=None, memory=None, variant="secure"),
    sold("runpod", "2x NVIDIA H100 80GB HBM3", "EUR-IS-3", "4", "H100", 2, cpu=None, memory=None, variant="community"),
    sold("shadeform", "A100_80Gx2", "culpeper-usa-1", "4", "A100 80GB", 2, variant="resold:crusoe"),
    sold("shadeform", "A100_80Gx2", "culpeper-usa-1", "1", "A100 80GB", 2, variant="resold:crusoe", spot=True),
    sold("shadeform", "A100-80GBx2", "culpeper-usa-1", "3", "A100 80GB", 2, variant="resold:denvr"),
    sold("shadeform", "A100_80G_sxm4x8", "culpeper-usa-1", "18.4", "A100 80GB", 8, variant="resold:crusoe"),
    sold("verda", "1RTXPRO6000.30V", "unknown", "0.59", "RTX PRO 6000", spot=True),
]
SPOT = {"use_spot": True}
# Where, what is asked for, and what SkyPilot's plan has to say. None is no plan.
CASES = [
    ("gcp", {"accelerators": "H100", **SPOT}, {"type": "a3-highgpu-1g", "price": 4.68}),
    ("gcp", {"accelerators": "H200:8", **SPOT}, {"type": "a3-ultragpu-8g", "price": 38.12}),
    ("gcp", {"accelerators": "B200:8", **SPOT}, {"type": "a4-highgpu-8g", "price": 51.55}),
    ("gcp", {"accelerators": "H100"}, None),
    ("gcp", {"accelerators": "H200:8"}, None),
    ("gcp", {"accelerators": "B200:8"}, None),
    ("gcp", {"instance_type": "a3-highgpu-1g"}, None),
    ("gcp", {"accelerators": "H100:8"}, {"type": "a3-highgpu-8g", "price": 88}),
    ("gcp", {"accelerators": "H100:8", **SPOT}, {"price": 37}),
    ("gcp", {"accelerators": "H100-MEGA:8"}, {"type": "a3-megagpu-8g"}),
    ("gcp", {"accelerators": "RTXPRO6000"}, {"type": "g4-standard-48", "price": 3.38}),
    ("gcp", {"accelerators": "T4"}, {"type": "n1-highmem-4", "price": 0.59}),
    ("aws", {"accelerators": "Gaudi HL-205:8"}, {"type": "dl1.24xlarge", "price": 96}),
    ("aws", {"accelerators": "Radeon Pro V520"}, {"type": "g4ad.xlarge"}),
    ("aws", {"accelerators": "Trainium:16"}, {"region": "us-east-2"}),
    ("aws", {"accelerators": "L4:0.125"}, {"type": "g6f.large"}),
    ("aws/us-east-2/use2-az3", {"accelerators": "A100-80GB:8"}, {"type": "p4de.24xlarge"}),
    ("aws", {"accelerators": "T4", "local_disk": "nvme:900+"}, {"type": "g4dn.8xlarge"}),
    ("azure", {"accelerators": "Radeon MI25"}, {"type": "Standard_NV32as_v4"}),
    ("azure", {"accelerators": "A10:0.167"}, {"type": "Standard_NV6ads_A10_v5"}),
    ("azure", {"instance_type": "Standard_D2_v2"}, {"image": "skypilot:custom-gpu-ubuntu-v1"}),
    ("azure", {"instance_type": "Standard_NV6"}, {"image": "skypilot:custom-gpu-ubuntu-v1"}),
    ("azure", {"cpus": "8", "memory": "32"}, {"type": "Standard_D8s_v5", "image": "skypilot:custom-cpu-ubuntu-v2"}),
    ("do", {"accelerators": "H100"}, {"type": "gpu-h100x1-80gb", "price": 3.39}),
    ("lambda/us-west-1", {"accelerators": "A100-80GB:8"}, {"type": "gpu_8x_a100_80gb_sxm4", "price": 22.32}),
    ("nebius", {"accelerators": "H200:8", **SPOT}, {"region": "eu-north1", "price": 6.32}),
    ("nebius", {"accelerators": "RTX6000"}, {"type": "gpu-rtx6000_1gpu-24vcpu-218gb"}),
    ("oci/us-ashburn-1/US-ASHBURN-AD-1", {"accelerators": "H100:8"}, {"type": "BM.GPU.H100.8", "price": 80}),
    ("oci/uk-london-1", {"cpus": "8"}, {"type": "VM.Standard.E4.Flex$_8_32"}),
    ("runpod", {"accelerators": "H100-SXM:2"}, {"type": "2x_H100-SXM_SECURE", "region": "IS", "price": 5.98}),
    ("shadeform", {"accelerators": "A100-80GB:2"}, {"type": "crusoe_A100-80GBx2", "price": 4}),
    ("shadeform", {"accelerators": "A100-80GB:8"}, {"type": "crusoe_A100-80G-sxm4x8", "region": "culpeper-usa-1"}),
    ("verda/FIN-03", {"accelerators": "RTX-PRO-6000", **SPOT}, {"type": "1RTXPRO6000.30V", "region": "FIN-03"}),
    (None, {"accelerators": "H200:8", **SPOT}, {"price": 6.32}),
    (None, {"accelerators": "H100:8"}, {"region": "eastus", "price": 2}),
]


@pytest.fixture(scope="module")
def answer(tmp_path_factory):
    requests = [{"infra": where, **request} for where, request, _ in CASES]
    return ask(skypilot.catalogs(OFFERS).files, tmp_path_factory.mktemp("home"), requests)


@pytest.mark.parametrize("number", range(len(CASES)), ids=[f"{where} {[*asked.values()]}" for where, asked, _ in CASES])
def test_the_optimizer_plans_what_is_sold_and_nothing_else(answer, number):
    plan, expected = answer["plans"][number], CASES[number][2]
    if expected is None or plan is None:
        assert plan == expected
    else:
        assert {key: plan[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("folder", [cloud.folder for cloud in CLOUDS.values()])
def test_every_clouds_gpus_are_listed_with_their_memory(answer, folder):
    listed = answer["listings"][folder]
    assert listed
    assert all(row["device_memory"] >= 1 for row in listed)


def test_gcps_listing_has_whole_prices_and_only_machines_sold_on_demand(answer):
    prices = {row["instance_type"]: row["price"] for row in answer["listings"]["gcp"]}
    expected = {"a3-highgpu-8g": 88, "a3-megagpu-8g": 93, "g4-standard-48": 3.38, "n1-highmem-4": 0.59}
    assert prices == pytest.approx(expected)


def test_aws_h100s_have_their_efa_interfaces(answer):
    assert answer["efa"] == {"1": 1, "8": 32}


def test_skypilot_needed_nothing_from_the_network(answer):
    assert answer["tried"] == []
