from decimal import Decimal

import pytest

from gpuradar.alerts.match import Match
from gpuradar.catalog.descriptions import subject
from gpuradar.offers import hardware
from gpuradar.offers.accelerators import models, read_table
from gpuradar.offers.filters import CHOICES, Filter
from gpuradar.offers.words import parse
from tests.support.offers import cpu, gpu

MACHINES = {
    ("aws", "p5.48xlarge"): ("EFA", 3200),
    ("aws", "g5.xlarge"): (None, None),
    ("azure", "Standard_ND96isr_H100_v5"): ("InfiniBand", 3200),
    ("azure", "Standard_ND96is_H100_v5"): (None, None),
    ("azure", "Standard_ND96isrf_H100_v5"): ("InfiniBand", None),
    ("azure", "Standard_ND96isrf_H200_v5"): ("InfiniBand", None),
    ("gcp", "a3-highgpu-8g"): ("GPUDirect-TCPX", 800),
    ("gcp", "a3-highgpu-4g"): (None, None),
    ("gcp", "a3-ultragpu-8g"): ("RoCE", 3200),
    ("vultr", "p5.48xlarge"): (None, None),
}
OFFERS = [gpu(1, provider=provider, instance_name=name) for provider, name in MACHINES]


def test_a_fabric_belongs_to_one_clouds_machine():
    assert [(offer.to_json()["fabric"], offer.to_json()["fabric_gbit_s"]) for offer in OFFERS] == [*MACHINES.values()]


@pytest.mark.parametrize(
    ("words", "fabrics"),
    [
        ("InfiniBand", {"InfiniBand"}),
        ("a100 with ib or EFA", {"InfiniBand", "EFA"}),
        ("rdma", {"InfiniBand", "EFA", "RoCE"}),
        ("gpudirect", {"GPUDirect-TCPX"}),
        ("fabric", {"InfiniBand", "EFA", "RoCE", "GPUDirect-TCPX"}),
    ],
)
def test_words_ask_for_a_fabric_in_a_query_and_in_a_rule(words, fabrics):
    for wanted in (Filter(**parse(words)), Match.model_validate(words).filter()):
        assert {offer.fabric for offer in wanted.select(OFFERS)} == fabrics


def test_an_unknown_fabric_is_refused():
    with pytest.raises(ValueError, match=r"fabric is one of infiniband, .* not 'ethernet'"):
        Filter(fabric="ethernet")


@pytest.mark.parametrize(
    ("name", "form", "count", "tflops"),
    [
        ("H100", "SXM", 8, 7912),
        ("H100", "PCIe", 8, 6048),
        ("H100", None, 8, None),
        ("H100NVL", "PCIe", 1, 835),
        ("A100", None, 2, 624),
        ("A10G", "PCIe", 1, 70),
        ("A10", "PCIe", 1 / 6, 125 / 6),
        ("A100", "SXM", None, None),
        ("Zeta 9", None, 8, None),
    ],
)
def test_peak_tflops_follow_the_form_and_the_count(name, form, count, tflops):
    offer = gpu(3, gpu_name=name, gpu_form=form, gpu_count=count)
    assert offer.peak_tflops == pytest.approx(tflops)
    assert offer.to_json()["price_per_tflops"] == pytest.approx(tflops and 3 / tflops)


def test_a_slice_at_its_share_of_the_price_is_level_with_the_whole_card():
    whole, sixth = gpu(3, gpu_name="A10", gpu_count=1), gpu("0.5", gpu_name="A10", gpu_count=1 / 6)
    assert whole.price_per_tflops == sixth.price_per_tflops == Decimal("0.024")
    assert (cpu(1).peak_tflops, cpu(1).price_per_tflops) == (None, None)


def test_the_tables_use_the_names_that_offers_have():
    assert hardware.tflops().keys() <= models().keys()
    assert {fabric.name.lower() for fabric in hardware.fabrics().values()} <= set(CHOICES["fabric"])
    sizes = {row["name"] for row in read_table("gpu_sizes.csv", "gpuradar.providers.azure")}
    assert {row["instance_name"] for row in read_table("fabrics.csv") if row["provider"] == "azure"} <= sizes


def test_every_accelerator_type_that_ec2_gives_an_efa_has_the_fabric():
    types = [row for row in read_table("instance_types.csv", "gpuradar.providers.aws") if row["accelerator"]]
    wrong = [
        r["name"] for r in types if (r["efa_interfaces"] != "0") != bool(hardware.fabric_of("aws", r["name"]).name)
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("filters", "said"),
    [
        ({"instance_name": ["m5.large"], "spot": True}, "m5.large, spot"),
        ({"gpu_name": ["A100"], "instance_name": ["p4d.*"]}, "A100, of type p4d.*"),
        ({"fabric": ["infiniband", "efa"], "location": ["JP"]}, "offers with InfiniBand or EFA, in Japan"),
        ({"gpu_name": ["H100"], "min_fabric_gbit_s": 1600}, "H100, at least 1600 Gbit/s of fabric"),
    ],
)
def test_filters_are_said_back_with_a_noun_first(filters, said):
    assert subject(filters, "offers") == said
