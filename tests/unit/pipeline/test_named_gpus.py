import pytest

from gpuradar.pipeline.collect.gate import Doubts, judge
from tests.support.offers import cpu, gpu
from tests.support.pipeline import listing
from tests.support.rules import Watch, rule


def judged(name, previous=(), **fields):
    return judge(previous, Doubts(), listing(cpu(4, provider="new", instance_name=name, **fields)), "run")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gpu_2x_a100_80gb_sxm4", (2, "A100", 80, "SXM")),
        ("gpu-mi300x1-192gb", (1, "MI300X", 192, None)),
        ("gpu-4000adax2-40gb", (2, "RTX4000Ada", 20, "PCIe")),
        ("n3-H100x2-NVLink", (2, "H100", 80, None)),
        ("H100-NVL-2", (2, "H100NVL", 94, "PCIe")),
        ("H100-SXM-2-80G", (2, "H100", 80, "SXM")),
        ("4L40S.80V", (4, "L40S", 48, "PCIe")),
        ("gpu-h200-sxm/1gpu-16vcpu-200gb", (1, "H200", 141, "SXM")),
    ],
)
def test_a_machine_listed_without_gpus_gets_those_of_its_name(name, expected):
    verdict = judged(name)
    assert [(o.gpu_count, o.gpu_name, o.gpu_memory, o.gpu_form) for o in verdict.offers] == [expected]
    assert verdict.warnings == []


@pytest.mark.parametrize(("name", "card"), [("h100-380", "H100"), ("gpu-large", "gpu-large"), ("H100-mig-1", "H100")])
def test_a_count_that_the_name_does_not_give_is_warned_of(name, card):
    verdict = judged(name)
    assert [(offer.gpu_count, offer.gpu_name) for offer in verdict.offers] == [(None, card)]
    assert verdict.warnings == [f"no GPU count, and so no price per GPU: {name}"]


@pytest.mark.parametrize(
    "name", ["VM.Standard.A2.8", "c3-nogpu", "h100-host-no-gpu", "s-2-4090", "xh100-2", "0gpu-4vcpu"]
)
def test_a_word_that_only_resembles_a_gpu_makes_no_gpu_machine(name):
    assert not judged(name).offers[0].has_accelerator


def test_the_reply_has_the_last_word():
    [offer] = judged("gpu_8x_h100_sxm5", gpu_name="H200", gpu_count=1).offers
    assert (offer.gpu_count, offer.gpu_name, offer.gpu_form) == (1, "H200", None)


def test_a_machine_that_had_gpus_and_has_none_is_warned_of():
    before = gpu(4, provider="new", instance_name="big", spot=False)
    assert judged("big", [before]).warnings == ["had GPUs, and now listed without: big"]


@pytest.mark.parametrize("when", ["price_below", "in_stock", "new_offer", "price_drop", "price_rise", "sold_out"])
@pytest.mark.parametrize("was", [{"gpu_count": None}, {"gpu_name": "p4d"}, {"gpu_form": None}])
def test_a_corrected_spec_fires_no_rule(when, was):
    watch = Watch(rule(when, match="a100:8 sxm <2/gpu"))
    watch.see(gpu(availability="available", **was))
    assert watch.see(gpu(availability="available"), hours=1) == []
