import csv
import io
from datetime import timedelta

import pytest

from gpuradar.cli.filter_options import _parameters
from gpuradar.clock import utcnow
from gpuradar.offers.filters import Filters
from tests.support.offers import cpu, gpu
from tests.support.published import Store

H100 = gpu(
    3,
    provider="lambdalabs",
    instance_name="one",
    spot=False,
    gpu_name="H100",
    gpu_count=1,
    gpu_memory=80,
    availability="available",
)
BIG = gpu(20, provider="azure", instance_name="=big()", region="eastus", gpu_memory=80)
ODD = gpu(30, provider="azure", instance_name="odd\x1b[2J", region="westus", gpu_name="Zeta9", gpu_memory=None)


@pytest.fixture(autouse=True)
def versions(tmp_path):
    store, now = Store(tmp_path / ".gpuradar"), utcnow()
    return [
        store.publish(now - timedelta(days=20), gpu(16), cpu(), BIG, ODD),
        store.publish(now - timedelta(days=10), gpu(8), cpu()),
        store.publish(now - timedelta(hours=3), gpu(10), cpu(), H100),
    ]


def test_every_filter_has_an_option():
    assert set(Filters.__annotations__) <= set(_parameters())


@pytest.mark.parametrize(
    ("arguments", "prices"),
    [
        ("", [0.1, 3, 10, 20, 30]),
        ("a100 spot us-*", [10]),
        ("eastus", [20]),
        ("under 2.50 a100-80gb", [20]),
        ("--gpu A100:8", [10, 20]),
        ("--gpu 80GB", [3, 20]),
        ("--gpu zeta9,h100", [3, 30]),
        ("--gpu zeta9:8", [30]),
        ("--provider Lambda --in-stock --on-demand", [3]),
        ("--min-gpu-memory 80GB --max-price $5", [3]),
        ("--min-compute-capability 9.0", [3]),
        ("--sort price-per-gpu", [10, 20, 3, 30, 0.1]),
        ("--sort gpu-memory --reverse --limit 3", [3, 20, 10]),
        ("--cheapest-per provider", [10, 20, 3]),
        ("a100 --cheapest-per model", [10, 20]),
        ("aws a100 --version 15d", [16]),
    ],
)
def test_a_query_takes_words_and_options(gpuradar, arguments, prices):
    result = gpuradar("query", "--json", *arguments.split())
    assert ([offer["price"] for offer in result.json], result.code) == (prices, 0)
    assert "warning" not in result.err


def test_the_table_leads_with_gpus_and_shows_price_per_gpu_stock_and_age(gpuradar):
    result = gpuradar("query")
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert lines[1] == "lambdalabs one us-east-1 on-demand 1 x H100 80 GB SXM $3.00 $3.00 in stock 3h"
    assert ("m5.large" in lines[-1], "\x1b" in result.out, "GPUs first" in result.err) == (True, False, True)


def test_csv_keeps_a_providers_text_as_text(gpuradar):
    (row,) = csv.DictReader(io.StringIO(gpuradar("query", "eastus", "--csv").out))
    assert (row["instance_name"], row["price_per_gpu"]) == ("'=big()", "2.5")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--gpu b200", "--gpu b200 matches none. They have: A100, H100, Zeta9."),
        ("--gpu H1OO", "Did you mean 'H100'?"),
        ("--region eastsu", "Did you mean 'eastus'?"),
        ("--provider gcp", "The catalog has: aws, azure, lambdalabs."),
        ("h100 under 2", "without --max-price-per-gpu 2: 1 offer. The lowest is $3.00."),
        ("h100 azure --max-price 1 --spot", "--provider azure leaves none of those that pass --gpu h100"),
    ],
)
def test_an_empty_result_says_which_filter_emptied_it(gpuradar, arguments, message):
    result = gpuradar("query", "--json", *arguments.split())
    assert (result.code, result.json) == (0, [])
    assert message in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("query --provider azrue", "Did you mean 'azure'?"),
        ("query h1oo", "Did you mean 'H100'?"),
        ("query --gpu A100:lots", "a count or a size"),
        ("query --gpu spot", "--gpu takes a model"),
        ("query --gpu ,", "--gpu is empty"),
        ("query --max-price nan", "--max-price"),
        ("query --min-cpu -1", "cannot be negative"),
        ("query --min-cpu 8 --max-cpu 4", "nothing can match"),
        ("query --availability maybe", "Choose from"),
        ("query spot --on-demand", "spot or on-demand"),
        ("query --json --csv", "not both"),
        ("query --version soon", "not a date or time"),
        ("diff soon", "not a date or time"),
        ("history --csv --json", "not both"),
        ("history --every often", "not a duration"),
    ],
)
def test_a_bad_value_exits_2_and_says_why(gpuradar, arguments, message):
    result = gpuradar(*arguments.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_versions_are_listed_oldest_first(gpuradar, versions):
    assert [entry["version"] for entry in gpuradar("versions", "--json").json] == versions
    (row,) = gpuradar("versions", "--limit", 1).out.splitlines()[1:]
    assert (row.split()[0], row.endswith("5  aws, lambdalabs")) == (versions[-1], True)


def test_diff_compares_the_last_two_unless_told(gpuradar, versions):
    found = gpuradar("diff", "--json").json
    assert (found["before"], found["after"], found["added"]) == (*versions[1:], [H100.to_json()])
    assert [change["price_change"] for change in found["changed"]] == [0.25]
    assert "down 50% from $16.00" in gpuradar("diff", *versions[:2]).out
    assert "0 changed, 0 added, 0 removed" in gpuradar("diff", "--provider", "azure").err


def test_history_charts_the_price_and_says_where_it_stands(gpuradar):
    lines = gpuradar("history", "a100").out.splitlines()
    top, bottom = lines[1], lines[10]
    assert (top.split()[0], bottom.split()[0]) == ("$2.00", "$1.00")
    assert top.index("█") < top.rindex("█") == bottom.index("█") < bottom.rindex("█")
    assert lines[-1] == "The price is 25% above the low and 38% below the high. It was lower 49% of the time."
    found = gpuradar("history", "a100", "--since", "5d", "--json").json
    assert [found[name]["price"] for name in ("low", "high", "current")] == [1, 1.25, 1.25]


def test_history_as_csv_has_the_points_of_its_json_each_with_its_end(gpuradar, versions):
    lines = list(csv.DictReader(io.StringIO(gpuradar("history", "a100", "--csv").out)))
    found = gpuradar("history", "a100", "--json").json["points"]
    assert [(line["time"], line["version"]) for line in lines] == [(p["time"], p["version"]) for p in found]
    assert [(line["price"], line["price_per_gpu"]) for line in lines] == [("16", "2"), ("8", "1"), ("10", "1.25")]
    assert [line["until"] for line in lines[:-1]] == [line["time"] for line in lines[1:]]
    assert lines[-1]["until"] > lines[-1]["time"]


def test_history_as_csv_leaves_a_gap_empty_and_a_providers_text_as_text(gpuradar):
    gap, offer = csv.DictReader(io.StringIO(gpuradar("history", "h100", "--csv").out))
    assert ({name for name in gap if gap[name]}, offer["price"]) == ({"time", "until", "version"}, "3")
    assert ",'=big()," in gpuradar("history", "a100", "azure", "--csv").out


def test_history_as_csv_of_no_version_is_its_header(gpuradar):
    result = gpuradar("history", "--until", "30d", "--csv")
    assert (result.code, result.out.count("\n"), "no version" in result.err) == (0, 1, True)


def test_a_flat_or_empty_history_is_no_failure(gpuradar):
    assert "has not changed" in gpuradar("history", "h100").out
    result = gpuradar("history", "b200", "--json")
    assert (result.code, result.json["low"], "matches none" in result.err) == (0, None, True)
