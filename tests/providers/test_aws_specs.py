import json
import subprocess
import sys
from decimal import Decimal

import pytest

from gpuradar.offers.accelerators import model
from gpuradar.providers.aws.descriptions import read_description
from gpuradar.providers.aws.instance_types import instance_type, instance_types, read_table
from gpuradar.providers.aws.specs import ACCELERATED_SERIES, priced, with_specs
from tests.support.shared import ROOT


def offer(name, *described):
    listed = priced(name, "us-east-1", Decimal(1), "")
    return with_specs([listed], {item["InstanceType"]: read_description(item) for item in described})[0]


def gpus(found):
    return found.gpu_count, found.gpu_name, found.gpu_memory


def description(name, card, count, mebibytes, **more):
    gpu = {"Name": card, "Manufacturer": "NVIDIA", "Count": count, "MemoryInfo": {"SizeInMiB": mebibytes}, **more}
    host = {"VCpuInfo": {"DefaultVCpus": 4}, "MemoryInfo": {"SizeInMiB": 16384}}
    return {"InstanceType": name, "GpuInfo": {"Gpus": [gpu]}, **host}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("g6.xlarge", (1, "L4", 24)),
        ("g5.xlarge", (1, "A10G", 24)),
        ("g6e.xlarge", (1, "L40S", 48)),
        ("g6.48xlarge", (8, "L4", 24)),
        ("p5en.48xlarge", (8, "H200", 141)),
        ("p3dn.24xlarge", (8, "V100", 32)),
        ("p3.2xlarge", (1, "V100", 16)),
        ("p2.16xlarge", (16, "K80", 12)),
        ("g3.8xlarge", (2, "M60", 8)),
        ("g4ad.16xlarge", (4, "V520", 8)),
        ("dl1.24xlarge", (8, "Gaudi", 32)),
        ("trn2.48xlarge", (16, "Trainium2", 96)),
        ("trn2u.48xlarge", (16, "Trainium2", 96)),
        ("m5.large", (0, None, None)),
    ],
)
def test_a_type_has_its_count_its_model_and_the_nominal_memory_of_one_card(name, expected):
    assert gpus(offer(name)) == expected


def test_a_slice_of_a_card_is_priced_as_a_slice():
    found = offer("g6f.large")
    assert (gpus(found), found.price_per_gpu) == ((0.125, "L4", 24), 8)


def test_inferentia_is_an_accelerator_but_not_an_nvidia_one():
    found = offer("inf2.24xlarge")
    assert (gpus(found), found.gpu_vendor) == ((6, "Inferentia2", 32), "aws")


def test_p5_is_640_gb_of_h100_sxm():
    found = offer("p5.48xlarge")
    assert (found.gpu_name, found.gpu_count * found.gpu_memory, found.gpu_form) == ("H100", 640, "SXM")
    assert model(found.gpu_name).compute_capability == (9, 0)
    assert (found.cpu, found.memory, found.cpu_arch, found.disk_size) == (192, 2048, "x86", 30400)


def test_every_accelerated_type_in_the_table_has_a_count_a_model_and_memory():
    names = [name for name in instance_types() if ACCELERATED_SERIES.match(name)]
    assert len(names) > 100
    assert [name for name in names if not all(gpus(offer(name)))] == []


def test_the_table_gives_efa_interfaces_and_neuron_devices():
    found = [instance_type(name) for name in ("p5.48xlarge", "trn1.32xlarge", "m5.large")]
    assert [(facts.efa_interfaces, facts.neuron_devices) for facts in found] == [(32, 0), (8, 16), (0, 0)]
    assert instance_type("m99.large") is None


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (description("g9.large", "L4", 1, 22888), (1, "L4", 24)),
        (description("g9.large", "L4", 4, 91553), (4, "L4", 24)),
        (description("g9.large", "L4", 8, 183105), (8, "L4", 24)),
        (description("g9.large", "L4", 0, 5722, GpuPartitionSize=0.25, LogicalGpuCount=1), (0.25, "L4", 24)),
        (description("g9.large", "L4", 0, 5722), (None, "L4", 24)),
        (description("p5en.48xlarge", "NVIDIA", 8, 144384), (8, "H200", 141)),
        (description("p5en.24xlarge", "NVIDIA", 4, 144384), (4, "H200", 141)),
        (description("p9.large", "NVIDIA", 8, 144384), (8, "p9", None)),
        (description("p9.large", "Zeta 9", 8, 307200), (8, "Zeta 9", 300)),
        ({"InstanceType": "p9.large"}, (None, "p9", None)),
        ({"InstanceType": "p5.48xlarge"}, (8, "H100", 80)),
    ],
)
def test_the_faults_of_ec2s_descriptions_do_not_reach_an_offer(item, expected):
    assert gpus(offer(item["InstanceType"], item)) == expected


def run_script(tmp_path, dump):
    (tmp_path / "dump.json").write_text(json.dumps(dump))
    command = [sys.executable, ROOT / "scripts/aws_types.py", "dump.json", "--table", "table.csv"]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)


def test_the_script_keeps_retired_types_and_leaves_out_incomplete_ones(tmp_path):
    run_script(tmp_path, {"InstanceTypes": [description("p3.2xlarge", "V100", 1, 16384)]})
    result = run_script(tmp_path, [description("g6.xlarge", "L4", 1, 22888), description("p9.large", "NVIDIA", 8, 1)])
    forms = {name: facts.accelerator_form for name, facts in read_table(tmp_path / "table.csv").items()}
    assert forms == {"g6.xlarge": "PCIe", "p3.2xlarge": "SXM"}
    assert "Left out p9.large" in result.stdout


def test_the_script_refuses_a_file_that_is_not_a_dump(tmp_path):
    result = run_script(tmp_path, {"Reservations": []})
    assert (result.returncode, (tmp_path / "table.csv").exists()) == (2, False)
    assert "cannot read dump.json" in result.stderr
