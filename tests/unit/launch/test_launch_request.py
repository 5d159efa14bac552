import json
import re

import pytest

from gpuradar.errors import InputError
from gpuradar.launch.request import read_gpu_config
from tests.support.shared import ROOT


def read(tmp_path, encoding="utf-8", **instance):
    path = tmp_path / "gpu-config.json"
    config = {"number_of_instances": "2", "instance_config": {"machine_type": "n1-standard-4", **instance}}
    path.write_text(json.dumps(config), encoding)
    return read_gpu_config(path)


def test_values_may_be_written_as_people_write_them(tmp_path):
    request = read(tmp_path, "utf-16", zone="US-West1-a, europe-*", disk_size="1 TB", gpuType=" \uff344 ")
    assert (request.zones, request.disk_size, request.gpu, request.count) == (("us-west1-a", "europe-*"), 1024, "t4", 2)


@pytest.mark.parametrize(
    ("instance", "cause"),
    [
        ({"zones": ["us-west1-a"]}, "instance_config.zones: unknown key. Did you mean 'zone'"),
        ({"number_of_gpus": 1.5}, "number_of_gpus: '1.5' is not a whole number"),
        ({"number_of_gpus": 0}, "number_of_gpus: .* greater than or equal to 1"),
        ({"number_of_gpus": True}, "number_of_gpus: "),
        ({"name": "my/../machine"}, "name: 'my/../machine' is not a name"),
        ({"image": "projects/a/global/images/../b"}, "image: .* is not an image"),
        ({"preemptible": "maybe"}, "preemptible: 'maybe'"),
        ({"preemptable": True}, "Did you mean 'preemptible'"),
        ({"preemptible": False, "provisioningModel": "spot"}, "ask for both markets"),
        ({"disk_size": "big"}, "disk_size: 'big' is not a size"),
    ],
)
def test_a_wrong_value_is_named_with_its_key(tmp_path, instance, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, **instance)


def test_the_files_of_forks_are_read():
    folder = ROOT / "tests/cases/find"
    assert read_gpu_config(folder / "image.json").source_image == "projects/example-images/global/images/course-v1"
    request = read_gpu_config(folder / "preemptible.json")
    assert (request.spot, request.gpus) == (False, 4)


@pytest.mark.parametrize("keys", [{"preemptible": "True"}, {"spot": True}, {"provisioning_model": "SPOT"}])
def test_each_way_to_ask_for_spot_machines_is_read(tmp_path, keys):
    assert read(tmp_path, **keys).spot


@pytest.mark.parametrize(
    ("keys", "path"),
    [
        ({"image": "https://compute.googleapis.com/compute/v1/projects/ml/global/images/a"}, "projects/ml/{}/a"),
        (
            {"image": "https://console.cloud.google.com/compute/imagesDetail/projects/ml/global/images/a?project=b"},
            "projects/ml/{}/a",
        ),
        ({"image": "ml/a", "image_alt1": "a spare one", "_comment": "why"}, "projects/ml/{}/a"),
        ({"image": "a", "image_project": "ml", "image_family": "b"}, "projects/ml/{}/a"),
        ({"image": "family/a"}, "{}/family/a"),
        ({"image": "", "image_project": "ml", "image_family": "b"}, "projects/ml/{}/family/b"),
    ],
)
def test_an_image_is_named_by_its_address_path_or_name(tmp_path, keys, path):
    assert read(tmp_path, **keys).source_image == path.format("global/images")


def test_only_the_find_command_imports_the_launcher():
    package = ROOT / "layers/core/gpuradar"
    sources = [
        path for path in (*package.rglob("*.py"), *ROOT.glob("functions/**/*.py")) if path.parent.name != "launch"
    ]
    imports = re.compile(r"gpuradar\.launch|from gpuradar import .*\blaunch\b|InstancesClient\(")
    assert {path for path in sources if imports.search(path.read_text())} == set(package.glob("cli/find*.py"))
