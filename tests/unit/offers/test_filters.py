from decimal import Decimal

import pytest

from gpuradar.offers.filters import NAMES, Filter
from gpuradar.offers.offer import cheapest_first
from tests.support.offers import cpu, gpu

OFFERS = {
    "cpu": cpu("0.1", cpu_arch="arm", disk_size=100),
    "a100": gpu("10", zone="use1-az4", disk_size=8000, availability="unavailable"),
    "a100-80": gpu(
        "3.3", provider="azure", instance_name="NC24ads", region="eastus", spot=False, cpu=24, memory=220,
        gpu_count=1, gpu_memory=80, gpu_form="PCIe", availability="available", variant="secure [eu]",
    ),
    "a10": gpu(
        "0.454", instance_name="NV6", cpu=6, memory=55,
        gpu_count=1 / 6, gpu_name="A10", gpu_memory=24, gpu_form=None,
    ),
    "mi300x": gpu("20", instance_name="amd", gpu_name="MI300X", gpu_memory=192, gpu_vendor="amd", gpu_form=None),
    "new": gpu(
        "50", instance_name="z9", cpu=None, memory=None, cpu_arch=None,
        gpu_count=None, gpu_name="Zeta 9", gpu_memory=None, gpu_vendor=None, gpu_form=None,
    ),
}  # fmt: skip
ALL = " ".join(OFFERS)

CASES = [
    ({}, ALL),
    ({"gpu_name": None, "spot": None}, ALL),
    ({"provider": "AZURE"}, "a100-80"),
    ({"provider": ["azure", "aws"]}, ALL),
    ({"location": ["Japan", "usa"]}, ALL),
    ({"location": "EU"}, ""),
    ({"exclude_location": "north-america"}, ""),
    ({"exclude_provider": "AWS"}, "a100-80"),
    ({"exclude_region": "us-east-?"}, "a100-80"),
    ({"provider": []}, ""),
    ({"instance_name": ["p4d.*", "nv6"]}, "a100 a10"),
    ({"region": "east*"}, "a100-80"),
    ({"region": "us-east"}, ""),
    ({"zone": "use1-*"}, "a100"),
    ({"variant": "secure [eu]"}, "a100-80"),
    ({"spot": False}, "cpu a100-80"),
    ({"availability": "available"}, "a100-80"),
    ({"availability": "unavailable"}, "a100"),
    ({"availability": "unknown"}, "cpu a10 mi300x new"),
    ({"cpu_arch": "arm"}, "cpu"),
    ({"max_interruption": ">20%"}, ""),
    ({"fabric": "EFA"}, "a100"),
    ({"fabric": ["IB", "roce"]}, ""),
    ({"min_fabric_gbit_s": 400}, "a100"),
    ({"max_fabric_gbit_s": 399}, ""),
    ({"min_peak_tflops": 2496}, "a100 mi300x"),
    ({"max_peak_tflops": 312}, "a100-80 a10"),
    ({"gpu_name": "a100"}, "a100 a100-80"),
    ({"gpu_name": "A10"}, "a10"),
    ({"gpu_name": "A100-80GB"}, "a100-80"),
    ({"gpu_name": "NVIDIA A100 SXM4"}, "a100"),
    ({"gpu_name": ("zeta 9", "MI300X")}, "mi300x new"),
    ({"gpu_vendor": "AMD"}, "mi300x"),
    ({"gpu_form": "pcie"}, "a100-80"),
    ({"min_cpu": 24}, "a100 a100-80 mi300x"),
    ({"max_cpu": 6}, "cpu a10"),
    ({"min_memory": 55, "max_memory": 220}, "a100-80 a10"),
    ({"min_disk_size": 101, "max_disk_size": 200}, "cpu a100 a100-80 a10 mi300x new"),
    ({"min_gpu_count": 1}, "a100 a100-80 mi300x"),
    ({"min_gpu_count": 1 / 6, "max_gpu_count": 1 / 6}, "a10"),
    ({"max_gpu_count": 0}, "cpu"),
    ({"min_gpu_memory": 80}, "a100-80 mi300x"),
    ({"max_gpu_memory": 24}, "cpu a10"),
    ({"min_total_gpu_memory": 320}, "a100 mi300x"),
    ({"max_total_gpu_memory": 4}, "cpu a10"),
    ({"min_compute_capability": (8, 6)}, "a10"),
    ({"min_compute_capability": 8}, "a100 a100-80 a10"),
    ({"min_compute_capability": "10.0"}, ""),
    ({"max_compute_capability": 8.0}, "a100 a100-80"),
    ({"min_price": 3.3, "max_price": Decimal(10)}, "a100 a100-80"),
    ({"max_price": 0.454}, "cpu a10"),
    ({"min_price_per_gpu": 2.724}, "a100-80 a10"),
    ({"max_price_per_gpu": 2.724}, "a100 a10 mi300x"),
    ({"gpu_name": "A100", "min_gpu_memory": 80, "min_gpu_count": 0}, "cpu a100-80"),
    ({"gpu_vendor": "amd", "min_gpu_count": 0, "min_cpu": 4}, "mi300x"),
]


@pytest.mark.parametrize(("filters", "expected"), CASES, ids=str)
def test_a_filter_keeps_just_the_offers_that_match(filters, expected):
    test = Filter(**filters)
    assert [name for name, offer in OFFERS.items() if test(offer)] == expected.split()
    assert test.select(iter(OFFERS.values())) == [OFFERS[name] for name in expected.split()]
    assert not (test.needs_accelerator and "cpu" in expected.split())


def test_every_filter_has_a_case():
    assert {name for filters, _ in CASES for name in filters} == set(NAMES)


@pytest.mark.parametrize("filters", [{"gpu_name": "A100"}, {"min_gpu_count": 0.1}, {"max_price_per_gpu": 3}])
def test_a_filter_that_needs_a_card_says_so(filters):
    assert Filter(**filters).needs_accelerator


def test_the_cheapest_spot_offer_is_not_tied_to_the_cheapest_on_demand_region():
    prices = {"us-central1": ("2.953", "1.037"), "asia-east1": ("3.10", "0.90")}
    offers = [gpu(pair[spot], region=region, spot=spot) for region, pair in prices.items() for spot in (False, True)]
    assert min(Filter(spot=True).select(offers), key=cheapest_first) == gpu("0.90", region="asia-east1")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("spot", "false"),
        ("region", 5),
        ("gpu_name", [4090]),
        ("availability", "yes"),
        ("min_cpu", "many"),
        ("min_cpu", True),
        ("max_price", float("nan")),
        ("min_compute_capability", "8.6.1"),
        ("min_compute_capability", (8,)),
    ],
)
def test_a_wrong_value_names_its_filter(name, value):
    with pytest.raises(ValueError, match=f"^{name} "):
        Filter(**{name: value})


def test_an_unknown_filter_is_named_beside_the_real_ones():
    with pytest.raises(TypeError, match=r"'gpu'.*gpu_name"):
        Filter(gpu="A100")


@pytest.mark.parametrize(
    ("bound", "kept"), [({"min_disk_size": 101}, [512, None]), ({"max_disk_size": 100}, [100, None])]
)
def test_a_disk_bound_holds_only_a_disk_that_the_buyer_cannot_choose(bound, kept):
    fixed = [gpu(provider="lambdalabs", disk_size=size) for size in (100, 512, None)]
    assert [offer.disk_size for offer in Filter(**bound).select(fixed)] == kept
    assert all(Filter(**bound)(gpu(provider="aws", disk_size=size)) for size in (0, 8000))
