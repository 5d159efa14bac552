"""The examples of docs/sql.md, as the page has them."""

import re
from datetime import datetime
from decimal import Decimal

import duckdb
import pytest

from gpuradar.catalog.reader import Catalog
from gpuradar.catalog.rows import COLUMNS
from gpuradar.catalog.side import format as side
from gpuradar.offers.interruption import Interruption
from gpuradar.pipeline.publish import publish
from gpuradar.providers.side import SideReading
from gpuradar.terms.term import Term
from tests.support.offers import cpu, gpu
from tests.support.pipeline import collect_once, deployment
from tests.support.shared import ROOT
from tests.support.template import RESOURCES

PAGE = (ROOT / "docs/sql.md").read_text()
SLICE = gpu(1, provider="azure", instance_name='a "slice", half', region="NA", gpu_name="A10", gpu_count=0.5)


def examples(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


@pytest.fixture
def store(tmp_path, script):
    """AWS's price rises in the second week, so that an old file would win a query that read it."""
    stack = deployment(tmp_path / ".gpuradar", secrets={"VAST_API_KEY": "dummy-key"})
    for price in (8, 16):
        rows = {
            "terms": Term(*gpu()[:3], "reserved", 8760, Decimal(price + 4), "standard"),
            "interruptions": Interruption(*gpu()[:3], "<5%" if price == 8 else ">20%"),
        }
        script.sides = {("aws", kind): lambda _, row=row: SideReading([row]) for kind, row in rows.items()}
        replies = {
            "aws": [gpu(price), gpu(40, spot=False), cpu()],
            "azure": [gpu(24, provider="azure"), SLICE],
            "linode": [cpu(provider="linode")],
            "vastai": [gpu(1, provider="vastai")],
        }
        for name, offers in replies.items():
            script.set(name, offers)
            collect_once(stack, name)
        publish(stack)
        stack.clock.advance(days=7)
    return tmp_path / ".gpuradar"


@pytest.fixture
def database(store, monkeypatch):
    monkeypatch.chdir(store)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        yield connection


def test_the_duckdb_examples_give_the_latest_prices_and_their_history(database):
    _, latest, history = (database.execute(example).fetchall() for example in examples("sql")[:3])
    assert sorted(latest) == [("A10", 2, "azure"), ("A100", 2, "aws")]
    first, second = (datetime.fromisoformat(f"2026-08-{day}T12:00") for day in (20, 27))
    assert history == [("aws", first, 1), ("aws", second, 2), ("azure", first, 3)]


def test_the_duckdb_examples_give_the_latest_terms_and_bands(database):
    *_, terms, bands = (database.execute(example).fetchall() for example in examples("sql"))
    assert terms == [(*gpu()[:3], "reserved", "standard", 8760, 0, 175_200, 0.5)]
    assert bands == [(*gpu()[:3], ">20%")]


def test_the_pandas_example_reads_the_latest_public_offers(store, monkeypatch):
    monkeypatch.chdir(store.parent)
    (example,) = examples("python")
    exec(example, names := {})
    assert names["cheapest"].to_dict() == {"A10": 2, "A100": 2}
    assert sorted(names["offers"]["region"]) == ["NA", *["us-east-1"] * 3]


def test_the_athena_example_finds_each_version_in_its_path(database, store):
    database.execute("""
        CREATE VIEW offers AS
        SELECT *, filename AS "$path", split_part(filename, '/', 3) AS cloud, split_part(filename, '/', 4) AS kind,
               split_part(filename, '/', 5) AS day
        FROM read_csv('catalog/offers/*/*/*/*', filename = true, union_by_name = true)
    """)
    example = examples("sql athena")[0]
    found, entries = database.execute(example).fetchall(), Catalog(store).manifest["providers"]
    assert found[1:] == [("aws", entries["aws"]["version"], 2), ("azure", entries["azure"]["version"], 3)]


def test_the_athena_example_reads_the_newest_terms(database):
    database.execute("""
        CREATE VIEW terms AS SELECT *, filename AS "$path", split_part(filename, '/', 3) AS cloud
        FROM read_csv('catalog/terms/*/*', filename = true)
    """)
    assert database.execute(examples("sql athena")[1]).fetchall() == [(*gpu()[1:3], "reserved", "standard", 0, 20)]


@pytest.mark.parametrize("kind", side.COLUMNS)
def test_a_side_files_glue_table_has_its_columns_in_order(kind):
    table = RESOURCES[f"Glue{kind.title()}Table"]["Properties"]["TableInput"]
    assert [column["Name"] for column in table["StorageDescriptor"]["Columns"]] == list(side.COLUMNS[kind])


def test_the_page_names_every_column():
    assert [column for column in COLUMNS if f"`{column}`" not in PAGE] == []
