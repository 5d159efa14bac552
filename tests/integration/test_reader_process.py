import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpuradar.cli.app import COMMANDS
from tests.support.network import NOW
from tests.support.offers import cpu, gpu
from tests.support.published import Store, serve

REPORT = """
import atexit, sys
before = set(sys.modules)
new = lambda: {name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names
atexit.register(lambda: print(*sorted(name for name in new() if not name.startswith("_sysconfig")), file=sys.stderr))
"""


@pytest.fixture
def folder(tmp_path):
    store = Store(tmp_path)
    store.publish(NOW, gpu(11), cpu())
    store.publish(NOW, gpu(10), cpu())
    return tmp_path


def imported_by(code, *arguments):
    done = subprocess.run([sys.executable, "-c", REPORT + code, *arguments], capture_output=True, text=True, check=True)
    return set(done.stderr.splitlines()[-1].split())


def test_reading_a_folder_or_a_url_imports_only_the_standard_library(folder):
    code = """
import gpuradar
for store in sys.argv[1:]:
    catalog = gpuradar.Catalog(store, "2999-01-01")
    assert catalog.checked_at(*catalog.query(gpu_name="a100-40gb", allowed_flags=[]))
    assert catalog.versions() and catalog.diff().changed and catalog.history().points
"""
    with serve(folder) as web:
        assert imported_by(code, folder, web.url) == {"gpuradar"}


@pytest.mark.parametrize("arguments", [["--help"], ["query", "--gpu", "A100"]])
def test_help_and_a_query_import_no_cloud_sdk(folder, monkeypatch, arguments):
    monkeypatch.setenv("GPURADAR_STORE", str(folder))
    imported = imported_by("from gpuradar.cli.app import main; main()", *arguments)
    assert "typer" in imported
    assert not imported & {"boto3", "botocore", "azure", "google", "slack_sdk", "requests"}


@pytest.mark.parametrize("more", [[], ["--json"], ["--csv"], ["--gpu", "A100", "--max-price", "20", "--sort", "cpu"]])
def test_a_query_imports_neither_pydantic_nor_rich_nor_another_command(folder, monkeypatch, more):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import gpuradar.__main__"
    command = [sys.executable, "-c", code, "query", "a100", "spot", "--store", folder, *more]
    *printed, last = subprocess.check_output(command, text=True).splitlines()
    modules = set(last.split())
    assert "A100" in "".join(printed)
    assert not modules & {"pydantic", "rich", "yaml", "gpuradar.deployment", "gpuradar.pipeline"}
    assert {name for name in modules if name.startswith("gpuradar.config.")} <= {"gpuradar.config.files"}
    assert {name for names in COMMANDS.values() for name in names if f"gpuradar.cli.{name}" in modules} == {"query"}


def test_every_command_has_its_help_without_the_extras():
    code = """
import contextlib, sys
sys.modules.update(google=None, azure=None, aws_lambda_powertools=None)
from gpuradar.cli.app import main
for name in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        main([name, "--help"])
"""
    names = [name for names in COMMANDS.values() for name in names]
    pages = subprocess.check_output([sys.executable, "-c", code, *names], text=True)
    assert [name for name in names if f"gpuradar {name} [OPTIONS]" not in pages] == []


@pytest.mark.parametrize("arguments", [["query"], ["query", "--csv"], ["query", "--json"], ["history", "--json"]])
def test_a_closed_pipe_is_quiet(folder, monkeypatch, arguments):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "gpuradar", *arguments, "--store", folder]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writing)
    assert done.stderr == ""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs a device that is always full")
@pytest.mark.parametrize("arguments", ["query", "history --csv", "export -f prometheus"])
def test_a_full_disk_is_named(folder, monkeypatch, arguments):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    command = [sys.executable, "-m", "gpuradar", *arguments.split(), "--store", folder]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "error: cannot write the output: No space left on device\n")


def test_the_benchmark_runs_and_both_libraries_agree():
    script = Path(__file__).parents[2] / "benchmarks/read_catalog.py"
    command = [sys.executable, script, "--sizes", "1000", "--repeats", "1"]
    assert "1,000 offers, loopback HTTP" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_plain_library_query_loads_no_table_side_file_or_writer(folder):
    code = "import sys, gpuradar; assert gpuradar.Catalog(sys.argv[1]).query(gpu_name='A100'); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code, folder], text=True).split())
    ours = (
        "drafts",
        "terms",
        "catalog.side",
        "offers.hardware",
        "offers.places",
        "offers.regions",
        "offers.interruption",
    )
    assert not modules & {"csv", *(f"gpuradar.{name}" for name in ours)}
