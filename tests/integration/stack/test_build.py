"""The Makefiles that `sam build` runs, where there is no POSIX shell."""

import os
import subprocess
import sys
from runpy import run_path
from typing import get_args

import pytest

from gpuradar.providers.aws.signed import Service
from tests.support.template import ROOT

# Splits at spaces outside double quotes and runs the result, which is all that a recipe may ask of cmd.exe.
PLAIN_SHELL = """
import csv, os, sys
[words] = csv.reader([sys.argv[2]], delimiter=" ")
os.execv(words[0], words)
"""


def make(folder, *arguments):
    command = ["make", "--makefile", ROOT / folder / "Makefile", *arguments]
    return subprocess.check_output(command, cwd=ROOT / folder, env={"PATH": os.environ["PATH"]}, text=True)


def test_the_handlers_are_built_without_a_posix_shell(tmp_path):
    shell, built = tmp_path / "plain", tmp_path / "my build"
    shell.write_text(f"#!{sys.executable}{PLAIN_SHELL}")
    shell.chmod(0o755)
    make("functions", "build-PlanFunction", f"SHELL={shell}", f"PYTHON={sys.executable}", f"ARTIFACTS_DIR={built}")
    handlers = {path.relative_to(ROOT / "functions") for path in ROOT.glob("functions/*/app.py")}
    assert {path.relative_to(built) for path in built.rglob("*") if path.is_file()} == handlers


@pytest.mark.parametrize(
    ("folder", "target", "layer"), [("core", "CoreLayer", "core"), ("cloud_sdks", "CloudSdksLayer", "cloud-sdks")]
)
def test_a_layer_is_one_python_call_on_windows(folder, target, layer):
    windows = ("OS=Windows_NT", rf"MAKEFILE_LIST=C:\My Code\radar\layers\{folder}\Makefile", r"ARTIFACTS_DIR=C:\o ut")
    recipe = make(f"layers/{folder}", "--dry-run", f"build-{target}", *windows)
    assert recipe == f'python "C:/My Code/radar/scripts/build_layer.py" {layer} "C:\\o ut"\n'


def test_the_layer_keeps_the_model_of_every_service_that_a_collector_calls(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    assert set(get_args(Service)) <= run_path(str(ROOT / "scripts/build_layer.py"))["SERVICES"]
