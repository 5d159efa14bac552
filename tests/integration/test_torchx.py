"""Generated packages in the real TorchX, and the command against TorchX's own table."""

import csv
import json
import os
import re
import subprocess
import sys
from importlib.resources import files

from gpuradar.torchx import write_module, write_package
from gpuradar.torchx.resource import EFA, INSTANCE_TYPE, NEURON
from gpuradar.torchx.selection import from_offers
from tests.support.gcp import service_account_key
from tests.support.offers import gpu
from tests.support.shared import ROOT, shared_path

PYTHON = ROOT / ".tools/torchx/bin/python"
DOCS = (ROOT / "docs/torchx.md").read_text(encoding="utf-8")
FIELDS = ("cpu", "gpu", "memMB", "capabilities", "devices")
RESOLVE = """
import json, sys
from torchx.specs import resource
print(json.dumps({name: vars(resource(h=name)) for name in json.load(sys.stdin)}))
"""
# As TorchX's main branch does: import the module that the variable names, and call its mapping's values.
LOAD_MODULE = """
import importlib, json, os, sys
factories = importlib.import_module(os.environ["TORCHX_CUSTOM_NAMED_RESOURCES"]).NAMED_RESOURCES
assert "torchx" not in sys.modules, "torchx.specs may be the importer, so this would be a cycle"
from torchx.specs import Resource
assert all(type(factory()) is Resource for factory in factories.values())
print(json.dumps({name: vars(factory()) for name, factory in factories.items()}))
"""


def in_torchx(*arguments, given=None, cwd=None, **variables):
    assert PYTHON.exists(), "run `make setup`"
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        [PYTHON, *arguments], input=json.dumps(given), cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def install_and_resolve(package, names, target):
    pip = (sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "--python", PYTHON)
    subprocess.run([*pip, "install", "--no-index", "--no-cache-dir", "--target", target, package], check=True)
    return json.loads(in_torchx("-c", RESOLVE, given=list(names), PYTHONPATH=target))


def test_every_name_of_three_clouds_resolves_after_pip_install(gpuradar, cloud, tmp_path, monkeypatch):
    monkeypatch.setenv("GCP_CREDENTIALS_JSON", service_account_key())
    gpuradar("run")
    listed = gpuradar("torchx", "--output", "machines", "--name", "My_machines", "--json").json
    expected = {r["name"]: {field: r[field] for field in FIELDS} for r in listed["resources"]}
    assert {name.partition("_")[0] for name in expected} == {"aws", "azure", "gcp"}
    assert expected["gcp_a2-highgpu-1g"]["gpu"] == 1
    assert install_and_resolve(tmp_path / "machines", expected, tmp_path / "site") == expected
    assert sorted(map(str, tmp_path.glob("machines/*.*"))) == sorted(str(tmp_path / f) for f in listed["files"])


def test_provider_text_stays_text_in_the_sdist_the_entry_points_and_the_module(tmp_path):
    names = ["a.b", "a-b", "a_b", "A_b", "a b", "a/b", '"""\nraise SystemExit(9)#', "x' = 'y\\", "[é]=\0{0}%s"]
    resources = from_offers(gpu(provider="gcp", instance_name=name) for name in names).resources
    expected = {name: resource.arguments for name, resource in resources.items()}
    assert sorted(found["capabilities"][INSTANCE_TYPE] for found in expected.values()) == sorted(names)

    write_package(resources.values(), tmp_path / "package")
    sdist = in_torchx("-c", "import _gpuradar_build as b; print(b.build_sdist('..'))", cwd=tmp_path / "package")
    assert install_and_resolve(tmp_path / sdist.strip(), expected, tmp_path / "site") == expected

    write_module(resources.values(), tmp_path / "mine.py")
    loaded = in_torchx("-c", LOAD_MODULE, PYTHONPATH=tmp_path, TORCHX_CUSTOM_NAMED_RESOURCES="mine")
    assert json.loads(loaded) == expected


def test_the_command_lists_writes_and_refuses(gpuradar, cloud, tmp_path):
    gpuradar("run")
    assert re.search(r"aws_p4d.24xlarge +96 +8 +1132416 +tax +4 efa", gpuradar("torchx", "a100").out)
    assert "TORCHX_CUSTOM_NAMED_RESOURCES=mine" in gpuradar("torchx", "--module", "mine.py").out
    written = (tmp_path / "mine.py").read_bytes()
    nothing = gpuradar("torchx", "--min-gpu-count", "999", "--module", "mine.py", "--json")
    assert (nothing.code, nothing.json["resources"], (tmp_path / "mine.py").read_bytes()) == (1, [], written)
    for wrong in (["--module", "x.txt"], ["--name", "x"], ["-o", "x", "--module", "x.py"], ["-p", "runpod"]):
        assert gpuradar("torchx", *wrong).code == 2
    into_a_file = gpuradar("torchx", "-o", "mine.py")
    assert (into_a_file.code, "mine.py" in into_a_file.err) == (1, True)


def test_the_documented_python_runs_and_gives_a_real_resource(gpuradar, cloud):
    gpuradar("run")
    scope = {}
    exec(re.search(r"```python\n(.*?)```", DOCS, re.DOTALL)[1], scope)
    code = (
        "from gpuradar.catalog.reader import Catalog; from gpuradar.torchx import cheapest; import json;"
        "print(json.dumps(vars(cheapest(Catalog('.gpuradar'), gpu_name='A100', min_gpu_count=8, spot=False)"
        ".to_torchx())))"
    )
    assert json.loads(in_torchx("-c", code, PYTHONPATH=ROOT / "layers/core")) == scope["best"].arguments
    assert scope["best"].gpu == 8


def test_torchxs_table_is_reproduced_but_for_the_documented_differences(gpuradar, replay):
    with shared_path("data/tools/torchx_aws.csv").open() as file:
        table = list(csv.DictReader(file))
    gpuradar("run", "--provider", "aws")
    documented = set(re.findall(r"^\| `(aws_\S+)` \| (\w+) \| (\d+) \| (\d+) \|", DOCS, re.MULTILINE))
    ours = {resource["name"]: resource for resource in gpuradar("torchx", "--json").json["resources"]}
    differences = set()
    for row in table:
        found = ours[name := row.pop("name")]
        found |= {"efa": found["devices"].get(EFA, 0), "neuron": found["devices"].get(NEURON, 0)}
        assert found["capabilities"] == {INSTANCE_TYPE: name.removeprefix("aws_")}
        differences |= {(name, key, value, str(found[key])) for key, value in row.items() if int(value) != found[key]}
    assert differences == documented
    assert f"Of the {len(table)} AWS" in DOCS
    assert f"{len(table) - len({name for name, *_ in differences})} are reproduced" in DOCS


def test_the_bundled_measurements_are_what_the_script_makes(tmp_path):
    source = shared_path("data/tools/ec2instances.info/manually_fetched_data.json.gz")
    script = ROOT / "scripts/torchx_memory.py"
    subprocess.run([sys.executable, script, source, "--output", tmp_path / "made.csv"], check=True)
    assert (tmp_path / "made.csv").read_bytes() == files("gpuradar.torchx").joinpath("measured.csv").read_bytes()
