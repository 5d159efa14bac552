"""What a user learns from one command holds for the others, and every table fits a narrow terminal."""

import sys
from datetime import timedelta
from pathlib import Path

import pytest
from rich.console import Console

from gpuradar import Catalog, InputError
from gpuradar.cli import output
from tests.support import compute, invoice
from tests.support.network import NOW
from tests.support.offers import gpu
from tests.support.published import Store

engine = compute.engine

LONG = "Standard_NC264lds_xl_RTXPRO6000BSE_v6"
WIDE = {"provider": "azure", "instance_name": LONG, "region": "germanywestcentral", "availability": "available"}
INVOICE = ("invoice", "metrics.json", "--rates", "rates.yaml", "--output", "out", "--compare")


@pytest.fixture(autouse=True)
def store(gpuradar, tmp_path):
    made = Store(tmp_path / ".gpuradar")
    others = [gpu(99, provider=name, gpu_count=1) for name in ("digitalocean", "lambdalabs", "scaleway")]
    for days, price in ((9, 24), (0, 16)):
        made.publish(NOW - timedelta(days), gpu(price, spot=False, **WIDE), gpu(40), *others * bool(days))
    invoice.metrics(invoice.pod(1, 4, 10, gpus=1, product=invoice.SXM4, project="vision-lab-7f3a21"))
    invoice.rates()


def in_terminal(monkeypatch, width):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    terminal = Console(width=width, color_system=None, markup=False, soft_wrap=True)
    monkeypatch.setattr(output, "_console", lambda _: terminal)


@pytest.mark.parametrize(
    "command", [("query",), ("diff",), ("versions",), ("fit", "--params", "7B"), ("torchx",), INVOICE]
)
def test_a_table_fits_80_columns_and_loses_no_word(gpuradar, monkeypatch, command):
    piped = gpuradar(*command).out
    in_terminal(monkeypatch, 80)
    narrow = gpuradar(*command).out
    assert max(map(len, piped.splitlines())) > 80 >= max(map(len, narrow.splitlines()))
    assert sorted(narrow.replace(",", " ").split()) == sorted(piped.replace(",", " ").split())


def test_a_wide_terminal_keeps_one_line_a_row(gpuradar, monkeypatch):
    piped = gpuradar("query").out
    in_terminal(monkeypatch, 200)
    assert gpuradar("query").out == piped


def test_a_sort_field_may_be_spelt_as_in_json(gpuradar):
    assert gpuradar("query", "--sort", "price_per_gpu", "--reverse", "--json").json[0]["price_per_gpu"] == 99
    assert gpuradar("query", "--sort", "gpu_name").code == 0
    result = gpuradar("query", "--sort", "colour")
    assert (result.code, "price-per-gpu" in result.err) == (2, True)


def test_a_long_list_of_names_says_how_many_more_there_are(gpuradar, tmp_path):
    Store(tmp_path / "many").publish(NOW, *(gpu(region=f"r{number}") for number in range(10)))
    assert gpuradar("query", "--region", "mars", "--store", "many").err.endswith("r7 and 2 more.\n")


def test_n_limits_a_list_and_never_counts_machines_to_create(gpuradar):
    assert len(gpuradar("fit", "--params", "7B", "-n", 1, "--json").json["offers"]) == 1
    assert gpuradar("find", "--gpu", "T4", "-n", 5).code == 2


def test_find_takes_a_count_after_the_gpu(engine, gpuradar):
    assert gpuradar("find", "--gpu", "T4:2", "--json").json["gpus"] == 2
    assert "disagree" in gpuradar("find", "--gpu", "T4:2", "--gpus", 4).err


def test_find_does_not_ignore_a_price_limit(gpuradar):
    result = gpuradar("find", "--gpu", "T4", "--max-price", 1)
    assert (result.code, "goes with --create" in result.err) == (2, True)


def test_export_prints_one_json_document(gpuradar):
    written = gpuradar("export", "--format", "csv", "--output", "all.csv", "--json").json
    assert written == {"version": Catalog(".gpuradar").version, "format": "csv", "rows": 5, "files": ["all.csv"]}
    assert len(gpuradar("export", "--format", "json", "--json").json) == 5
    assert gpuradar("export", "--format", "csv", "--json")[:2] == (2, "")


def test_a_report_named_as_a_file_is_that_file(gpuradar):
    assert gpuradar("report", "--output", "prices.html", "--json").json["path"] == "prices.html"
    assert Path("prices.html").is_file()


@pytest.mark.parametrize(
    ("flags", "cost"), [((), 20), (("--spot",), 50), (("--version", "2026-08-15"), 30), (("-p", "Azure"), 20)]
)
def test_an_invoice_chooses_offers_with_the_flags_of_query(gpuradar, flags, cost):
    assert gpuradar(*INVOICE, *flags, "--json").json["comparison"][0]["cloud_cost"] == cost


def test_an_invoice_refuses_a_misspelt_provider(gpuradar):
    result = gpuradar(*INVOICE, "--provider", "azrue")
    assert (result.code, "'azure'" in result.err, Path("out").exists()) == (2, True, False)


def test_a_period_is_text_or_a_timedelta_and_above_zero(gpuradar):
    catalog = Catalog(".gpuradar")
    assert catalog.history(every="1d").points == catalog.history(every=timedelta(1)).points != []
    assert gpuradar("history", "--every", "0").code == 2


@pytest.mark.parametrize("unset", [None, ""])
def test_a_store_from_an_unset_variable_is_wrong_input(unset):
    with pytest.raises(InputError, match="name a store"):
        Catalog(unset)
