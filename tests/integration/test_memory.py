"""Commands under a cap on their address space. The cap is a fifth of the documented one, and the inputs are smaller."""

import gzip
import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import models
from tests.support.invoice import metrics, pod, rates
from tests.support.network import NOW
from tests.support.offers import gpu
from tests.support.published import Store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

MIB = 2**20
CAPPED = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({300 * MIB}, {300 * MIB}))
from gpuradar.cli.app import main
"""
METRICS = '{"start_date": "2025-05-01", "end_date": "2025-05-01", "memory_metrics": [], "cpu_metrics": ['
HISTORY = "time,provider,instance_name,region,spot,gpu_name,gpu_count,price\n"
INVOICE = ("invoice", "input", "--rates", "rates.yaml", "--output", "out")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rates()


def capped(*arguments, code="main(sys.argv[1:])"):
    return subprocess.run([sys.executable, "-c", CAPPED + code, *arguments], capture_output=True, text=True)


def packed(start, repeated="", mebibytes=0, end="", encoding="utf-8"):
    text = start + repeated * (mebibytes * MIB // max(len(repeated), 1)) + end
    return gzip.compress(text.encode(encoding), compresslevel=1)


def refusal(done):
    [line] = done.stderr.splitlines()
    return done.returncode, line


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ((METRICS, "{},", 16, "{}]}"), "cpu_metrics[0].metric: this has to be an object with namespace and pod"),
        ((METRICS + '"🚀', "a", 64, '"]}'), "input:1: a value is over the limit of 8,388,608 characters"),
        ((METRICS, "\n", 80, "]", "utf-16"), f"input:{80 * MIB + 1}: this is not valid JSON"),
    ],
    ids=["empty series", "wide string", "empty lines in UTF-16"],
)
def test_a_metrics_file_that_unpacks_to_nonsense_is_refused_for_what_it_is(content, cause):
    Path("input").write_bytes(packed(*content))
    code, line = refusal(capped(*INVOICE))
    assert code == 2
    assert cause in line


def test_metrics_that_do_not_fit_in_memory_as_text_are_billed():
    text = Path(metrics(pod(2, 4, 24, project="🚀"), pod(1, 4, 24, name="b", project="🚀"))).read_text()
    Path("input").write_bytes(packed(text[:-1].replace(json.dumps("🚀"), '"🚀"'), " ", 80, "}"))
    [line] = json.loads(capped(*INVOICE, "--json").stdout)["lines"]
    assert (line["project"], line["su_hours"]) == ("🚀", 72)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ((HISTORY, ",", 48), "input:2: this row is over the limit of 1,048,576 characters"),
        ((HISTORY, '"a longer cell, over two\nlines",', 48), "input:2: this row is over the limit"),
        ((HISTORY, "\n", 48), "input is over the limit of 2,500,000 lines. Split it"),
    ],
    ids=["commas", "cells over many lines", "empty lines"],
)
def test_a_history_that_unpacks_to_nonsense_is_refused_by_its_limit(content, cause):
    Path("input").write_bytes(packed(*content))
    code, line = refusal(capped("backtest", "input"))
    assert code == 2
    assert cause in line


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (("SPOTPRICEHISTORY\t", "a\t", 48), "input:1: this is not one spot price"),
        (('{"SpotPriceHistory": [{"a": "🚀', "a", 64, '"}]}'), "input:1: a value is over the limit"),
    ],
    ids=["one long line", "wide string"],
)
def test_aws_output_that_unpacks_to_nonsense_is_refused_for_what_it_is(content, cause):
    Path("input").write_bytes(packed(*content))
    code, line = refusal(capped("backtest", "input"))
    assert (code, cause in line) == (2, True)


def test_a_history_that_does_not_fit_in_memory_as_text_is_replayed():
    row = "2026-01-0{},aws,p4d.24xlarge,us-east-1,true,A100,8,{},🚀" + "x" * 4000 + "\n"
    Path("input").write_bytes(packed(HISTORY.replace("\n", ",note\n"), row.format(1, 10), 80, row.format(2, 5)))
    assert [alert["price"] for alert in json.loads(capped("backtest", "input", "--json").stdout)] == [5]


def catalog_with(data):
    Store(Path("store")).publish(NOW, gpu())
    manifest = json.loads(Path("store/catalog/latest.json").read_text())
    file = manifest["providers"]["aws"]["files"]["gpu"]
    Path("store", file["path"]).write_bytes(data)
    file["sha256"] = hashlib.sha256(data).hexdigest()
    Path("store/catalog/latest.json").write_text(json.dumps(manifest))


def test_a_catalog_file_of_one_huge_row_is_refused_by_its_limit():
    catalog_with(packed("", ",", 128))
    code, line = refusal(capped("query", "--store", "store"))
    assert code == 1
    assert ".csv.gz is over the limit of 65,536 characters" in line


def test_a_manifest_of_millions_of_values_is_refused_by_its_limit():
    catalog_with(b"")
    Path("store/catalog/latest.json").write_text("[" + "{}," * 5_000_000 + "{}]")
    code, line = refusal(capped("query", "--store", "store"))
    assert code == 1
    assert "latest.json is over the limit of 805,306,368 bytes of memory" in line


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_a_model_file_of_millions_of_values_is_refused_by_its_limit(name):
    Store(Path("store")).publish(NOW, gpu())
    data = b"[" + b"{}," * 5_000_000 + b"{}]"
    models.write(Path("model"), {name: data if name == "config.json" else models.framed(data)})
    code, line = refusal(capped("fit", "model", "--store", "store"))
    assert code == 2
    assert f"{name} is over the limit of 2,000,000 JSON values" in line


INSTEAD = """
import threading
import gpuradar.cli.versions
def versions():
    {}
gpuradar.cli.versions.versions = versions
main(["versions"])
"""


def test_running_out_of_memory_is_an_error_of_one_line():
    code, line = refusal(capped(code=INSTEAD.format("print(len([[n] for n in range(10**9)]))")))
    assert (code, line.partition(".")[0]) == (1, "error: out of memory")


def test_the_threads_of_a_run_leave_room_under_the_cap():
    body = """together = threading.Barrier(33)
    for _ in range(32):
        threading.Thread(target=together.wait, daemon=True).start()
    print(len(bytes(150 * 2**20)))
    together.wait()"""
    assert capped(code=INSTEAD.format(body)).stdout == f"{150 * MIB}\n"
