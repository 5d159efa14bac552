"""What a query adds to an offer: its fabric, peak TFLOPS, interruption band and the user's price."""

import csv
import io
from datetime import timedelta
from pathlib import Path

import pytest

from gpuradar import Catalog, CatalogWarning
from gpuradar.clock import stamp, utcnow
from gpuradar.offers.interruption import Interruption
from tests.support.offers import gpu
from tests.support.published import Store, serve

H100 = {"gpu_name": "H100", "gpu_memory": 80}
OFFERS = [
    gpu(8),
    gpu(9, region="us-west-2"),
    gpu(10, region="eu-west-1"),
    gpu(30, spot=False),
    gpu(26, provider="azure", instance_name="Standard_ND96isr_H100_v5", region="eastus", spot=False, **H100),
    gpu(3, provider="runpod", instance_name="pcie", spot=False, gpu_count=1, gpu_form="PCIe", **H100),
    gpu(1, provider="runpod", instance_name="formless", spot=False, gpu_count=1, gpu_form=None, **H100),
]
LEFT_OUT = r"leaves out 1 spot offer of unknown band (aws 1)"
MEASURED = (utcnow() - timedelta(days=40)).replace(microsecond=0)


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / ".gpuradar")
    store.publish(utcnow() - timedelta(hours=2), *OFFERS)
    bands = [Interruption("aws", "p4d.24xlarge", *one) for one in (("us-east-1", ">20%"), ("us-west-2", "5-10%"))]
    store.publish_side(utcnow() - timedelta(hours=1), *bands, as_of=MEASURED)
    return store


def test_a_spot_offer_shows_its_band_with_its_age(gpuradar, store):
    found = gpuradar("query", "aws", "--json").json
    assert [offer["interruption"] for offer in found] == [">20%", "5-10%", None, None]
    assert (found[0]["interruption_as_of"], "your_price" in found[0]) == (stamp(MEASURED), False)
    row = next(csv.DictReader(io.StringIO(gpuradar("query", "aws", "--csv").out)))
    assert [row[name] for name in ("interruption", "fabric", "fabric_gbit_s", "peak_tflops")] == [
        ">20%",
        "EFA",
        "400",
        "2496",
    ]
    table = gpuradar("query", "aws")
    assert ["unknown" in line for line in table.out.splitlines()[1:]] == [False, False, True, False]
    assert all(text in table.out + table.err for text in (">20%", "EFA 400 Gbit/s", "(40d old)", "do not compare"))


@pytest.mark.parametrize("arguments", ["--max-interruption 10%", "interruption under 15%"])
def test_a_limit_on_interruptions_counts_the_offers_of_unknown_band(gpuradar, store, arguments):
    result = gpuradar("query", *arguments.split(), "--json")
    assert ([offer["price"] for offer in result.json], LEFT_OUT in result.err) == ([9], True)
    assert gpuradar("history", *arguments.split(), "--json").json["current"]["price"] == 9 / 8
    assert gpuradar("digest", *arguments.split(), "--json").out.count("us-west-2") == 1


def test_the_library_and_a_check_of_the_rules_count_them_too(gpuradar, store):
    with pytest.warns(CatalogWarning, match="1 spot offer of unknown band"):
        assert Catalog(store.folder).query(max_interruption="5-10%") == [OFFERS[1]]
    Path("gpuradar.yaml").write_text("rules: [{name: calm, match: {max_interruption: 10%}}]")
    result = gpuradar("config", "check")
    assert LEFT_OUT in result.out + result.err


def test_a_limit_that_nothing_passes_is_named(gpuradar, store):
    assert "--max-interruption 5% matches none" in gpuradar("query", "--max-interruption", "<5%").err
    assert gpuradar("query", "--max-interruption", "0.1")[:2] == (2, "")


@pytest.mark.parametrize("arguments", ["--on-demand --json", "aws on-demand", "-n 2"])
def test_a_query_that_shows_no_spot_offer_reads_no_side_file(gpuradar, store, arguments):
    path = "/" + store.entries["aws"]["side"]["interruptions"]["path"]
    with serve(store.folder) as server:
        assert "INTERRUPTION" not in gpuradar("query", *arguments.split(), "--store", server.url).out
        assert path not in server.asked
        gpuradar("query", "--spot", "--store", server.url)
        assert path in server.asked


def test_a_damaged_file_of_bands_is_a_warning(gpuradar, store):
    (store.folder / store.entries["aws"]["side"]["interruptions"]["path"]).write_bytes(b"cut")
    result = gpuradar("query", "--spot", "--json")
    assert (result.code, [offer["interruption"] for offer in result.json]) == (0, [None] * 3)
    assert result.err.count("warning") == 1


def test_price_per_tflops_is_labelled_as_peak_and_puts_the_unknown_last(gpuradar, store):
    order = ("query", "--on-demand", "--sort", "price-per-tflops")
    assert [offer["price"] for offer in gpuradar(*order, "--json").json] == [26, 3, 30, 1]
    assert [offer["price"] for offer in gpuradar(*order, "--reverse", "--json").json] == [30, 3, 26, 1]
    table = gpuradar(*order)
    assert all(text in table.out + table.err for text in ("$/PEAK TFLOPS/H", "7,912", "$0.003286", "peak figures"))


def test_a_discount_orders_and_limits_by_your_price_and_keeps_the_list_price(gpuradar, store):
    Path("gpuradar.yaml").write_text("discounts: {aws: 18%}")
    found = gpuradar("query", "--min-price", "10", "--max-price", "27", "--json").json
    assert [(offer["price"], offer["your_price"]) for offer in found] == [(10, 10), (30, 24.6), (26, 26)]
    assert (found[1]["price_per_gpu"], found[1]["your_price_per_gpu"]) == (3.75, 3.075)
    (row,) = csv.DictReader(io.StringIO(gpuradar("query", "aws", "on-demand", "--csv").out))
    assert (row["price"], row["your_price"]) == ("30", "24.6")
    table = gpuradar("query", "aws", "on-demand").out
    assert all(text in table for text in ("YOUR $/H", "$24.60", "LIST $/H", "$30.00", "$3.075"))
    assert "YOUR" not in gpuradar("query", "azure").out
    assert "The lowest is $24.60" in gpuradar("query", "aws", "on-demand", "--max-price", "20").err
