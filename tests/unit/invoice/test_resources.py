from decimal import Decimal

import pytest

from gpuradar.invoice import bill
from gpuradar.invoice.resources import CPU, GPU, MEMORY, OTHER, PART, kind_of
from tests.support.invoice import H100, metrics, pod, rates, write
from tests.support.shared import ROOT

CASES = ROOT / "tests/cases/invoice"
NAMES = {
    CPU: "cpu",
    MEMORY: "memory",
    GPU: """nvidia.com/gpu nvidia_com_gpu nvidia.com/gpu.shared nvidia.com/mig-1g.10gb.me nvidia.com/GA102GL_A10
        nvidia.com/GRID_T4-1Q nvidia.com/NVIDIA_A10-12Q nvidia.com/h200 amd.com/gpu amd.com/cpx_nps4 gpu.intel.com/i915
        gpu.intel.com/xe habana.ai/gaudi google.com/tpu aws.amazon.com/neuron aws.amazon.com/neuroncore
        huawei.com/Ascend910B hygon.com/dcunum cambricon.com/vmlu volcano.sh/vgpu-number aliyun.com/gpu-count""",
    PART: """nvidia.com/gpumem nvidia.com/gpucores nvidia_com_gpumem_percentage volcano.sh/vgpu-memory
        aliyun.com/gpu-mem tencent.com/vcuda-core koordinator.sh/gpu-memory-ratio huawei.com/Ascend910B-memory
        hygon.com/dcucores cambricon.com/mlu.smlu.vcore gpu.intel.com/millicores""",
    OTHER: """ephemeral-storage hugepages-2Mi attachable-volumes-aws-ebs nvidia.com/hostdev nvidia.com/mlnxnics
        nvidia.com/rdma_shared_device_a nvidia.com/priority nvidia.com/GH100_H100_NVSwitch nvidia.com/roce_gdr rdma/hca
        nvidia.com/sriov_gpu0 nvidia.com/bf3 vpc.amazonaws.com/efa devices.kubevirt.io/kvm sgx.intel.com/epc
        gpu.intel.com/i915_monitoring kubernetes.io/batch-memory example.com/memory example.com/output""",
}


@pytest.mark.parametrize("kind", NAMES)
def test_a_resource_is_known_by_its_name(kind):
    assert {name: kind_of(name) for name in NAMES[kind].split()} == dict.fromkeys(NAMES[kind].split(), kind)


def hours(invoice):
    return [(line.su_type.removeprefix("OpenShift "), line.su_hours) for line in invoice.lines]


def sharing(asked, product=H100, cores=1, types=""):
    """The invoice of one pod's 8 hours with these resources."""
    series = (pod(None, None, 8, gpus=amount, product=product, resource=name) for name, amount in asked.items())
    return bill(metrics(pod(cores, 4, 8), *series), "rates.yaml", gpus=write("gpus.yaml", types))


def test_disk_is_not_billed_as_memory():
    invoice = bill(CASES / "disk-only.json", "rates.yaml")
    assert (invoice.total, len(invoice.unbilled)) == (0, 1)
    assert invoice.to_json()["other_resources"] == [{"project": "team-a", "resource": "ephemeral-storage", "pods": 1}]
    assert "'ephemeral-storage' were left unbilled" in invoice.warnings[-1]


def test_disk_beside_memory_changes_nothing():
    disk = pod(None, 400, at=0.5)
    disk["memory_metrics"][0]["metric"]["resource"] = "ephemeral-storage"
    invoice = bill(metrics(pod(1, 8, 2), disk), "rates.yaml")
    assert (hours(invoice), len(invoice.months[0].pods), len(invoice.warnings)) == ([("CPU", 4)], 1, 1)


@pytest.mark.parametrize(("cores", "units"), [(124, 1), (128, 2)])  # NERC's H100 unit includes 124
def test_a_network_device_is_no_gpu_and_includes_no_cores(cores, units):
    rates(GPUH100=("4", 1, 124, 368640))
    file = write("metrics.json", (CASES / "gpu-and-nic.json").read_text().replace('"124"', f'"{cores}"'))
    invoice = bill(file, "rates.yaml")
    assert (hours(invoice), invoice.total, invoice.unpriced) == ([("GPUH100", units)], 4 * units, [])


def test_percentages_are_not_gpus():
    invoice = bill(CASES / "hami.json", "rates.yaml")
    assert ([use.gpu_hours for use in invoice.gpu_use], invoice.unpriced) == ([Decimal("0.25")], [])
    assert "'nvidia.com/gpucores', 'nvidia.com/gpumem-percentage'" in invoice.warnings[-1]


@pytest.mark.parametrize(
    ("asked", "cores", "billed"),
    [
        ({"nvidia.com/gpu": 2, "nvidia.com/gpucores": 50, "nvidia.com/gpumem-percentage": 25}, 1, 8),
        ({"nvidia.com/gpu": 1, "nvidia.com/gpumem": 10240}, 1, 1),
        ({"nvidia.com/gpu": 1, "nvidia.com/gpumem": 10240}, 93, 6),
        ({"nvidia.com/gpu": 1, "nvidia.com/gpucores": 25}, 1, 8),
        ({"nvidia.com/gpumem-percentage": 50}, 1, 4),
        ({"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 20480}, 1, 2),
        ({"nvidia_com_gpu": 1}, 1, 8),
    ],
)
def test_a_part_of_a_gpu_is_billed_as_that_part(asked, cores, billed):
    assert hours(sharing(asked, cores=cores)) == [("GPUH100", billed)]


@pytest.mark.parametrize(
    ("asked", "product", "key"),
    [
        ({"nvidia.com/gpu.shared": 1}, H100, "nvidia.com/gpu.shared"),
        ({"nvidia.com/gpu": 1}, f"{H100}-SHARED", f"{H100}-SHARED"),
        ({"nvidia.com/gpu-10gb": 1}, H100, "nvidia.com/gpu-10gb"),
        ({"nvidia.com/sharedgpu": 1}, H100, "nvidia.com/sharedgpu"),
        ({"aliyun.com/gpu-mem": 20}, H100, "aliyun.com/gpu-mem"),
    ],
)
def test_a_part_of_unknown_size_is_unpriced_until_its_size_is_given(asked, product, key):
    [gap] = sharing(asked, product).unpriced
    assert (gap.gpu_hours, "under `shared`" in gap.reason) == (8, True)
    assert hours(sharing(asked, product, types=f"shared: {{{key}: 1/4}}")) == [("GPUH100", 2)]


def test_another_maker_s_gpu_is_billed_by_its_own_product_only():
    rates(GPUMI300X=("3", 1, 24, 245760))
    assert hours(sharing({"amd.com/gpu": 1}, "AMD-Instinct-MI300X")) == [("GPUMI300X", 8)]
    assert hours(sharing({"amd.com/gpu": 1})) == [("Unknown GPU", 8)]


def test_the_user_s_word_on_a_resource_holds():
    types = f"resources: {{example.com/card: {H100}}}\nnot_gpus: [example.com/gpu-licence]"
    invoice = sharing({"example.com/card": 1, "example.com/gpu-licence": 5}, types=types)
    assert (hours(invoice), invoice.unpriced) == ([("GPUH100", 8)], [])
