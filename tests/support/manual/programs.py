"""The manual's programs other than gpuradar.

Each function takes the Reader and the command's words, and returns what it prints. It runs the command where that works
offline and is quick. Otherwise it checks what it can, and calls `reader.not_run` with the reason.
"""

import csv
import json
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import botocore.session
from botocore import xform_name
from botocore.validate import validate_parameters

from tests.support.gcp import federation_config
from tests.support.shared import ROOT
from tests.support.template import TEMPLATE

E2E = "tests/e2e/test_stack.py"
SAM_RUN_BY = {
    ("build",): f"{E2E}::test_the_layers_have_bytecode_and_fit_in_lambda",
    ("deploy",): "tests/promises/test_upgrade.py::test_an_upgrade_keeps_the_data",
    ("deploy", "--guided"): f"{E2E}::test_a_guided_deployment_neither_shows_nor_saves_the_webhook",
    ("deploy", "--parameter-overrides"): f"{E2E}::test_an_update_keeps_all_data",
}
SCRIPTS_RUN_BY = {  # as typed, they would write over the bundled tables
    "scripts/aws_types.py": "tests/providers/test_aws_specs.py::test_the_script_keeps_retired_types",
    "scripts/azure_sizes.py": "tests/integration/test_azure_recorded.py::test_the_script_adds_cpu_sizes",
}
# The AWS CLI's own commands and options, which botocore's models lack.
AWS_COMMANDS = {"s3 rb": {"force"}, "logs tail": {"since", "filter-pattern"}}
AWS_OPTIONS = {"region", "output", "query", "max-items"}
AWS_RENAMED = {"notification-endpoint": "endpoint"}
# Their programs are not installed and need an account, so a new one has to be compared with its reference by eye.
ELSEWHERE = (
    "az vm list-skus",
    "gcloud config set project",
    "gcloud iam workload-identity-pools create",
    "gcloud iam workload-identity-pools create-cred-config",
    "gcloud iam workload-identity-pools providers create-aws",
    "gcloud projects add-iam-policy-binding",
    "gcloud projects describe",
    "gcloud services enable",
    "git pull",
)


def as_it_is(reader, words):
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make(reader, words):
    """Runs a target that is one gpuradar command."""
    plan = subprocess.run(["make", "--dry-run", "--no-print-directory", *words[1:]], cwd=ROOT, capture_output=True)
    assert plan.returncode == 0, plan.stderr
    last = shlex.split(plan.stdout.decode().splitlines()[-1])
    if Path(last[0]).name == "gpuradar":
        return reader.gpuradar(last)
    if Path(last[0]).name == "python":
        _check_script(last[1:])
    return reader.not_run("it takes minutes")


def python(reader, words):
    if words[1:3] == ["-m", "tests.support.saved"]:
        reader.monkeypatch.setattr("sys.argv", words[2:])
        runpy.run_path(str(ROOT / "tests/support/saved.py"), run_name="__main__")
        printed = reader.capsys.readouterr().out
        assert "The offers are the saved ones." in printed
        return printed
    script = _check_script(words[1:])
    if script.startswith("benchmarks/"):
        return reader.not_run("it takes minutes")
    return reader.not_run(_run_by(SCRIPTS_RUN_BY[script]))


def _check_script(words):
    """The script is there, and has these options. Returns its path."""
    if words[0] == "-m":
        module = words[1].replace(".", "/")
        words = [f"{module}/__main__.py" if (ROOT / module).is_dir() else f"{module}.py", *words[2:]]
    options = re.findall(r'add_argument\(\s*"(--[\w-]+)"', (ROOT / words[0]).read_text())
    assert {word for word in words if word.startswith("--")} <= set(options), f"{words[0]} has only {options}"
    _check_parameters(words)
    return words[0]


def _check_parameters(words):
    for name, value in (word.split("=", 1) for word in words if re.match(r"\w+=", word)):
        assert name in TEMPLATE["Parameters"], f"the template has no parameter {name}"
        assert value in map(str, TEMPLATE["Parameters"][name].get("AllowedValues", [value])), f"{name} refuses {value}"


def _run_by(test):
    file, name = test.split("::")
    assert f"def {name}" in (ROOT / file).read_text(), f"{test} is gone"
    return f"{file} runs it"


def sam(reader, words):
    _check_parameters(words)
    if test := SAM_RUN_BY.get(tuple(word for word in words[1:] if "=" not in word)):
        return reader.not_run(_run_by(test))
    as_it_is(reader, [sys.executable, ROOT / "scripts/offline_sam.py", *words[1:], "--help"])
    return reader.not_run("it needs a stack; the SAM CLI has parsed it")


def aws(reader, words):
    positional, *options = re.split(r"\0--", "\0".join(words[1:]))
    service, command, *_ = positional.split("\0")
    given = {name: values for name, *values in (option.split("\0") for option in options)}
    own = {AWS_RENAMED.get(name, name): values for name, values in given.items() if name not in AWS_OPTIONS}
    if (known := AWS_COMMANDS.get(f"{service} {command}")) is not None:
        assert set(own) <= known
        return reader.not_run("the AWS CLI is not installed; its options are known ones")

    model = _model(service)
    operations = {xform_name(name, "-"): name for name in model.operation_names}
    assert command in operations, f"{service} has no {command}"
    shape = model.operation_model(operations[command]).input_shape
    members = {xform_name(name, "-"): name for name in shape.members}
    assert set(own) <= set(members), f"{command} has only {list(members)}"
    request = {members[name]: _typed(values, shape.members[members[name]]) for name, values in own.items()}
    validate_parameters(request, shape)
    reader.not_run("the AWS CLI is not installed; botocore's model accepts the request")
    return _spot_history(given["region"][0], request) if command == "describe-spot-price-history" else ""


@cache
def _model(service):
    return botocore.session.get_session().get_service_model(service)


def _typed(values, shape):
    if shape.type_name == "list":
        return [_typed([value], shape.member) for value in values]
    if shape.type_name == "boolean":
        return True
    [value] = values
    assert value in (getattr(shape, "enum", None) or [value]), f"{shape.name} cannot be {value}"
    return int(value) if shape.type_name == "integer" else value


def _spot_history(region, request):
    """Twelve weeks of made-up prices: one zone stays dear, and the other drifts, falls and recovers."""
    weekly = {
        "a": [14, 14, 15, 13, 12.5, 14, 15, 15, 13, 12.5, 14, 14],
        "b": [12, 12, 11.6, 12, 11.2, 10.4, 9.6] + [11] * 5,
    }
    start = datetime(2026, 6, 1, 6, tzinfo=UTC)
    rows = [
        {
            "AvailabilityZone": f"{region}{zone}",
            "InstanceType": name,
            "ProductDescription": product,
            "SpotPrice": f"{price:.6f}",
            "Timestamp": (start + timedelta(weeks=week)).isoformat(),
        }
        for name in request["InstanceTypes"]
        for product in request["ProductDescriptions"]
        for zone, prices in weekly.items()
        for week, price in enumerate(prices)
    ]
    return json.dumps({"SpotPriceHistory": rows[::-1]}, indent=4)


def pip(reader, words):
    _, command, target = words
    folder, _, extras = target.rstrip("]").partition("[")
    project = tomllib.loads(((ROOT if folder == "." else Path(folder)) / "pyproject.toml").read_text())
    assert command == "install"
    if folder != ".":
        return reader.not_run(_run_by("tests/integration/test_torchx.py::test_every_name_of_three_clouds_resolves"))
    assert set(filter(None, extras.split(","))) <= set(project["project"]["optional-dependencies"])
    return reader.not_run(_run_by("tests/integration/test_packaging.py::test_an_installed_copy_runs_the_demo"))


def sky(reader, words):
    """The export that was just written sells these GPUs."""
    name, count = words[words.index("--gpus") + 1].split(":")
    files = Path("~/.sky/catalogs").expanduser().glob("*/*/vms.csv")
    rows = [row for file in files for row in csv.DictReader(file.read_text().splitlines())]
    price = "SpotPrice" if "--use-spot" in words else "Price"
    assert any(
        row["AcceleratorName"] == name and float(row["AcceleratorCount"]) == int(count) and row[price] for row in rows
    )
    return reader.not_run("it would rent a machine; test_skypilot.py has SkyPilot plan on an export")


def torchx(reader, words):
    """The package that was just written has this resource."""
    name = words[words.index("-h") + 1]
    assert any(name in file.read_text() for file in Path().glob("*/**/*.py")), f"no package has {name}"
    return reader.not_run("it needs a cluster; test_torchx.py has TorchX resolve every name")


def elsewhere(reader, words):
    assert any(words[: len(known.split())] == known.split() for known in ELSEWHERE), "ELSEWHERE lacks this command"
    for word in words:
        if word.startswith("--output-file="):
            Path(word.partition("=")[2]).write_text(federation_config())
    return reader.not_run("it needs an account or a remote")


PROGRAMS = {
    **dict.fromkeys(("echo", "openssl", "tar"), as_it_is),
    **{known.split()[0]: elsewhere for known in ELSEWHERE},
    **{program.__name__: program for program in (aws, make, pip, python, sam, sky, torchx)},
}
