from types import SimpleNamespace

import pytest

from gpuradar.errors import InputError
from gpuradar.offers.filters import Filter
from gpuradar.torchx import NoResourceError, cheapest, named_resources
from gpuradar.torchx.resource import EFA, INSTANCE_TYPE, NEURON, resource_for
from gpuradar.torchx.selection import from_offers
from gpuradar.torchx.usable_memory import Floor, measurements, taxed, usable_memory
from tests.support.offers import cpu, gpu


def catalog(*offers):
    return SimpleNamespace(query=lambda **filters: Filter(**filters).select(offers))


def test_a_gpu_machine_has_its_cards_taxed_memory_type_and_efa():
    resource = resource_for(gpu())
    assert resource.name == "aws_p4d.24xlarge"
    assert resource.arguments == {
        "cpu": 96, "gpu": 8, "memMB": 1132416, "capabilities": {INSTANCE_TYPE: "p4d.24xlarge"}, "devices": {EFA: 4},
    }  # fmt: skip


def test_trainium_is_a_device_and_asks_for_less_than_ecs_offers():
    chips = {"gpu_count": 16, "gpu_name": "Trainium", "gpu_vendor": "aws"}
    resource = resource_for(gpu(instance_name="trn1.32xlarge", memory=512, **chips))
    assert (resource.gpu, resource.memMB, resource.devices) == (0, 503296, {EFA: 8, NEURON: 16})


@pytest.mark.parametrize(
    ("name", "vendor", "count", "expected"),
    [
        ("A10", "nvidia", 1 / 6, (1, {})),
        ("MI300X", "amd", 8, (0, {"amd.com/gpu": 8})),
        ("MI25", "amd", 0.5, (0, {"amd.com/gpu": 1})),
        ("Gaudi", "intel", 8, (0, {"habana.ai/gaudi": 8})),
    ],
)
def test_only_nvidia_cards_are_gpus_and_a_fraction_is_one_device(name, vendor, count, expected):
    resource = resource_for(gpu(provider="azure", gpu_name=name, gpu_vendor=vendor, gpu_count=count))
    assert (resource.gpu, resource.devices) == expected


def test_each_n1_variant_has_its_own_name_and_the_hosts_type():
    host = {"provider": "gcp", "instance_name": "n1-standard-8"}
    offers = [cpu(**host), *(gpu(n, **host, variant=f"{n}x-nvidia-tesla-t4", gpu_count=n) for n in (1, 2))]
    found = from_offers(offers).resources
    assert {name: (r.gpu, r.capabilities[INSTANCE_TYPE]) for name, r in found.items()} == {
        "gcp_n1-standard-8": (0, "n1-standard-8"),
        "gcp_n1-standard-8_1x-nvidia-tesla-t4": (1, "n1-standard-8"),
        "gcp_n1-standard-8_2x-nvidia-tesla-t4": (2, "n1-standard-8"),
    }


@pytest.mark.parametrize(
    ("offers", "reason"),
    [
        ([gpu(memory=None)], "memory are unknown"),
        ([gpu(cpu=None)], "vCPUs or memory"),
        ([gpu(cpu=0.25)], "less than one vCPU"),
        ([gpu(gpu_count=None)], "count is unknown"),
        ([gpu(gpu_name="U30", gpu_vendor="xilinx")], "no known device"),
        ([gpu(gpu_name="Mystery", gpu_vendor=None)], "no known device"),
        ([gpu(), gpu(region="us-west-2", gpu_count=4)], "disagree"),
    ],
)
def test_a_machine_that_cannot_be_described_is_left_out_with_its_reason(offers, reason):
    found = from_offers(offers)
    assert found.resources == {}
    assert reason in found.left_out["aws_p4d.24xlarge"]


def test_a_region_without_specs_does_not_hide_a_type():
    found = from_offers([gpu(1, region="new", memory=None), gpu(2)])
    assert (found.resources["aws_p4d.24xlarge"].offer, found.left_out) == (gpu(2), {})


def test_no_measured_type_asks_for_more_than_it_had_whatever_the_catalog_says():
    assert len(measurements()) > 1000
    for name, (gib, measured) in measurements().items():
        assert 0.98 * min(measured, taxed(gib)) < usable_memory("aws", name, gib)[0] <= measured, name
        assert usable_memory("aws", name, gib * 2)[0] <= measured, name


def test_the_estimate_holds_for_families_that_it_has_not_seen():
    machines = measurements()
    family = {name: name.partition(".")[0] for name in machines}
    too_high = []
    for held_out in set(family.values()):
        floor = Floor(machine for name, machine in machines.items() if family[name] != held_out)
        too_high += [n for n, (gib, mib) in machines.items() if family[n] == held_out and floor.estimate(gib) > mib]
    assert too_high == ["vt1.3xlarge"]
    assert (len(machines), sum(taxed(gib) > mib for gib, mib in machines.values())) == (1093, 263)


@pytest.mark.parametrize(("gib", "percent"), [(0.25, 79), (2, 87), (16, 91), (768, 94), (2048, 96), (32768, 96)])
def test_an_unmeasured_machine_loses_more_the_smaller_it_is(gib, percent):
    memory, basis = usable_memory("gcp", "p4d.24xlarge", gib)
    assert (round(100 * memory / (gib * 1024)), basis) == (percent, "estimated")


def test_cheapest_skips_what_torchx_cannot_use():
    offers = catalog(
        gpu(1, provider="vastai"), gpu(2, instance_name="new", memory=None), gpu(9, spot=False), gpu(5), cpu()
    )
    assert cheapest(offers, gpu_name="A100").offer == gpu(5)
    assert cheapest(offers, gpu_name="A100", spot=False).offer.price == 9
    with pytest.raises(NoResourceError, match="aws_new: its vCPUs or memory are unknown"):
        cheapest(offers, instance_name="new")
    with pytest.raises(NoResourceError, match="no AWS, Azure or GCP offer"):
        cheapest(offers, gpu_name="H100")
    with pytest.raises(InputError, match="not 'vastai'"):
        cheapest(offers, provider="vastai")


def test_unpriced_types_are_added_on_request_and_have_no_offer():
    offers = catalog(gpu())
    assert list(named_resources(offers, gpu_name="A100").resources) == ["aws_p4d.24xlarge"]
    found = named_resources(offers, unpriced=True, gpu_name="A100", region="us-*", min_price=5).resources
    assert {name: r.offer for name, r in found.items()} == {"aws_p4d.24xlarge": gpu(), "aws_p4de.24xlarge": None}
    assert named_resources(offers, unpriced=True, provider="gcp").resources == {}
