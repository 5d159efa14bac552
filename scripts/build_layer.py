"""Builds a Lambda layer for `sam build`: build_layer.py core|cloud-sdks FOLDER.

It fetches Lambda's own wheels and compiles nothing native, so any Python with pip will do, on any system.
With GPURADAR_BUILD_FOR set to an interpreter, it builds for that one instead, as an emulator needs.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

import runtime_python  # beside this script

ROOT = Path(__file__).resolve().parents[1]
# pip does not infer the older tags from the newest. Amazon Linux 2023 has glibc 2.34.
PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 35))]
# botocore describes some 400 services. These are the ones that the functions call.
SERVICES = {
    "dynamodb",
    "ec2",
    "events",
    "lambda",
    "pricing",
    "s3",
    "secretsmanager",
    "service-quotas",
    "sns",
    "ssm",
    "stepfunctions",
    "sts",
}
UNUSED = ("bin", "boto3/examples", "botocore/data/*/*/examples-1.json", "azure/mgmt/compute/aio", "**/*.pyi")


def pins(layer: str) -> list[str]:
    """The SDK layer is only ever used with the core one, so it leaves out what that has."""
    own, core = ((ROOT / f"requirements/layer-{name}.txt").read_text().split() for name in (layer, "core"))
    return own if layer == "core" else [pin for pin in own if pin not in core]


def install(requirements: list[str], target: Path, native: str | None) -> None:
    command = [sys.executable, "-m", "pip", *(["--python", native] if native else []), "install", "--quiet"]
    command += ["--disable-pip-version-check", "--no-deps", "--no-compile", "--only-binary=:all:"]
    if not native:
        command += ["--python-version", runtime_python.RUNTIME, "--implementation", "cp"]
        command += [f"--platform={platform}" for platform in PLATFORMS]
    subprocess.run([*command, "--target", target, *requirements], check=True)


def prune(target: Path) -> None:
    services = (path for path in target.glob("botocore/data/*") if path.is_dir() and path.name not in SERVICES)
    for path in [*services, *(path for pattern in UNUSED for path in target.glob(pattern))]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def compile_bytecode(target: Path, python: str) -> None:
    """Lambda cannot write bytecode to /opt, and zipping changes the times that ordinary bytecode is checked by."""
    options = ["-q", "-j0", "--invalidation-mode", "unchecked-hash", "-s", str(target), "-p", "/opt/python"]
    # A fixed seed, so that an unchanged layer has the same bytes and is not uploaded again.
    subprocess.run([python, "-m", "compileall", *options, target], env=os.environ | {"PYTHONHASHSEED": "0"}, check=True)


def main(layer: str, folder: str) -> None:
    target, native = Path(folder, "python"), os.environ.get("GPURADAR_BUILD_FOR")
    install(pins(layer), target, native)
    if layer == "core":
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "layers/core/gpuradar", target / "gpuradar", ignore=skipped)
    prune(target)
    if python := native or runtime_python.find():
        compile_bytecode(target, python)
    else:
        print(f"No Python {runtime_python.RUNTIME} found: the layer has no bytecode, so cold starts take longer.")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except subprocess.CalledProcessError as error:
        sys.exit(f"cannot build the {sys.argv[1]} layer: `{error.cmd[2]}` failed, for the reason above")
