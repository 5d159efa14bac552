"""The package as users install it: in a fresh environment, away from the checkout."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.gcp import service_account_key
from tests.support.shared import ROOT

PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


def call(*command, cwd, code=0):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == code, done.stdout + done.stderr
    return done


@pytest.fixture
def project(tmp_path):
    copy = tmp_path / "project"
    shutil.copytree(
        ROOT / "layers/core", copy / "layers/core", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def wheel(project):
    call(*PIP, "wheel", "--no-deps", "--wheel-dir", project.parent, ".", cwd=project)
    return next(project.parent.glob("gpuradar-*.whl"))


def git_url(project):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for arguments in (("init", "--quiet"), ("add", "."), ("commit", "--quiet", "--message", "test")):
        call(*git, *arguments, cwd=project)
    return f"git+{project.as_uri()}"


def files_in(package):
    return {path.relative_to(package) for path in package.rglob("*.*") if "__pycache__" not in path.parts}


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo_and_collects(source, project, tmp_path, cloud, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # it could lead back to the checkout
    home = tmp_path / "home"
    call(sys.executable, "-m", "venv", "--without-pip", home, cwd=tmp_path)
    pins = ("--constraint", ROOT / "requirements/run.txt")
    call(*PIP, "--python", home / "bin/python", "install", "--no-compile", *pins, source(project), cwd=tmp_path)
    assert files_in(next(home.glob("lib/*/site-packages/gpuradar"))) == files_in(project / "layers/core/gpuradar")
    shutil.rmtree(project)

    gpuradar = home / "bin/gpuradar"
    demo = call(gpuradar, "demo", "--store", "sample", cwd=home).stdout
    assert "A100 spot price drop" in demo
    assert "uPlot" in Path(re.search(r"sample web page: +(.*)", demo)[1]).read_text(encoding="utf-8")
    call(gpuradar, "run", "--provider", "aws,azure", cwd=home)
    assert json.loads(call(gpuradar, "query", "--gpu", "A100", "--json", cwd=home).stdout)

    monkeypatch.setenv("GCP_CREDENTIALS_JSON", service_account_key())
    assert 'pip install ".[gcp]"' in call(gpuradar, "run", "--provider", "gcp", cwd=home, code=1).stderr
