"""Holds the page's scripts to the commands' answers: each table of cases is put to both."""

import csv
import io
import json
from decimal import Decimal
from itertools import permutations
from random import Random
from urllib.parse import urlencode

import pytest

from gpuradar import wording
from gpuradar.catalog.cost.text import wins
from gpuradar.catalog.reader import Catalog
from gpuradar.cli.cost import TABLE_ROWS
from gpuradar.errors import InputError
from gpuradar.inputs import jobs
from gpuradar.notify.links import launch_url
from gpuradar.offers import words
from gpuradar.offers.accelerators import models, read_table
from gpuradar.offers.filters import Filter
from gpuradar.providers.registry import PROVIDERS
from gpuradar.terms import ranking
from gpuradar.web import site
from tests.support import browser as browsers
from tests.support import web_catalog
from tests.support.cli import invoke
from tests.unit.offers import test_words

browser, store = browsers.browser, web_catalog.store

SEARCHES = [
    *("us", "us-", "usa", "us-*", "australia", "EU", "europe not:uk", "eastus", "not:azure not:us", "north america"),
    *("8 x H100", "8x h100", "8xH100", "H100:8", "8 × H100 80 GB SXM", "1/6 × A10 24 GB PCIe", "l4", "l40s", "a10"),
    *("a100 h100 l40s under 1.861", "a100-80gb spot", "80GB+ on demand", "in stock", "sold-out", "h100 pcie", "x86"),
    *("infiniband", "rdma", "fabric", "nvidia over 10", "interruptions under 10%", "p4d.*", "instance:*_[a-h]10?_v?"),
    *("us-central1-a", "g6.xlarge", "Standard_ND96isr_H100_v5 japan", "scale", "cpu", "raw:vu47p", "region:*[!0-9]"),
    *("p4d", "h10", "constructor", "__proto__", "a100 8", "location:mars", "côte d'ivoire", "interruption:1"),
]
JOBS = [
    *(("16xA100", length, "") for length in ("1y", "3w", "36h", "18mo", "4 years", "1h30m", "a week", "1,5d")),
    *(("v100", length, daily) for length in ("1y", "45d", "100h", "5h") for daily in ("", "8", "7.5h")),
    *(("6xA100", "10mo", "1"), ("20 gpus aws", "14mo", "7"), ("t4", "10mo", "1"), ("3 gpus azure", "10mo", "1")),
    *(("60 H200s", length, "") for length in ("12h", "5d", "36h", "3w", "100d")),
    *(("1000xH200", "3d", ""), ("H100:64 us spot", "3w", ""), ("64xH100 8x on-demand europe", "6mo", "12")),
    *(("8xA100 under 2", "1y", ""), ("A100 interruptions under 10%", "1d", ""), ("2 l40s in stock", "1d", "")),
    *(("64 x h100 for 3 weeks 8h/day japan", "", ""), ("16 gpus p4d.24xlarge", "1y", ""), ("a10", "1d", "")),
    *(("8xH100", length, "") for length in ("", "6m", "3", "soon", "0h", "999y", "1,000h")),
    *((said, "1d", "") for said in ("0xH100", "8 nodes h100", "8 p4d.24xlarge", "8xH100:4", "H100:2+", "8xZ9")),
    *((f"8 gpus {way}", "5d", "") for way in ("reserved", "Savings Plans, committed", "flex-start", "capacity block")),
    *((f"8xA100 {way}", "1y", "8") for way in ("purchase:spot", "--purchase on-demand", "purchase=lease")),
    *(("h100", "1d", daily) for daily in ("0", "25", "x")),
]


@pytest.fixture(scope="module")
def page(browser, store):
    with browsers.watched_page(browser, store / site.PAGE) as opened:
        yield opened


@pytest.fixture(scope="module")
def catalog(store):
    return Catalog(store)


@pytest.fixture
def read(catalog, monkeypatch):
    """The filters of some words, or None if they are refused."""
    monkeypatch.setattr("difflib.get_close_matches", lambda *_, **__: [])  # the hints are slow
    names = catalog.names()

    def filters(text):
        try:
            return words.parse(text, PROVIDERS, names)
        except words.WordError:
            return None

    return filters


def test_words_stand_for_the_same_filters(page, read):
    own_tests = (test_words.test_words_become_filters, test_words.test_what_is_not_understood_says_why)
    cases = [*SEARCHES, *(case[0] for test in own_tests for case in test.pytestmark[0].args[1]), *models()]
    cases += [f"{label}{provider.title} spot" for provider in PROVIDERS.values() for label in ("", "not:")]
    cases += [row["alias"] for row in read_table("aliases.csv")] + [row["label"] for row in read_table("labels.csv")]
    cases += [name for row in read_table("countries.csv") for name in (row["name"], row["code"].lower())]
    some = (
        "l4",
        "4090",
        "rtx",
        "2",
        "x",
        "nvlink",
        "spot",
        "sxm5",
        "aws",
        "us",
        "IN",
        "at",
        "24gb",
        "or",
        "under",
        "gpus",
    )
    cases += map(" ".join, Random(1).sample(list(permutations(some, 3)), 600))
    found = page.evaluate(
        "cases => cases.map((text) => attempt(() => parseWords(text))).map((f) => (f.error ? null : f))", cases
    )

    def plain(filters):
        return filters and {name: float(v) if isinstance(v, Decimal) else v for name, v in filters.items()}

    assert dict(zip(cases, found, strict=True)) == {text: plain(read(text)) for text in cases}


def test_words_find_the_same_offers(page, catalog, read):
    cases = [text for text in SEARCHES if read(text) is not None]
    found = page.evaluate("cases => cases.map((text) => passing(offers, parseWords(text)).map((o) => o.key))", cases)
    for text, keys in zip(cases, found, strict=True):
        assert set(keys) == {offer.key for offer in catalog.select(Filter(**read(text)))}, text
    assert [text for text, keys in zip(cases, found, strict=True) if not keys] == ["cpu", "côte d'ivoire"]


@pytest.mark.parametrize(
    ("view", "arguments"),
    [
        ({}, ""),
        ({"model": ["A100", "H100 80 GB", "L40S 48 GB"], "max-total": 5}, "-g A100 -g H100 -g L40S --max-price 5"),
        ({"q": "8xH100 spot", "place": ["US", "EU"], "max": 3.9}, "8xH100 spot us EU under 3.9"),
        ({"cloud": ["gcp", "scaleway"], "sort": "-total"}, "gcp scaleway --reverse"),
    ],
)
def test_the_export_is_the_commands_csv(page, store, capsys, view, arguments):
    page.goto(f"{page.home}#{urlencode(view, doseq=True)}")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    exported = download.value.path().read_bytes().decode()
    printed = invoke(["query", *arguments.split(), "--csv", "--store", store], capsys).out
    assert exported.splitlines(keepends=True) == printed.splitlines(keepends=True)
    cells = [cell for row in csv.reader(io.StringIO(exported)) for cell in row]
    assert len(cells) > 100
    assert not any(cell.startswith(("=", "@", "+")) for cell in cells)


@pytest.mark.filterwarnings("ignore:the limit on interruptions")
def test_a_job_has_the_same_options_totals_and_table(page, catalog):
    script = """(cases) => JSON.stringify(cases.map((typed) => {
        const found = attempt(() => optionsFor(readJob(...typed)));
        return found.error ? null : {
            options: found.map((o) => [o.offer.key, o.term.purchase, o.machines, o.total, o.upfront, money(o.hourly)]),
            break_even: found.map((o) => (breakEven(o) || null)?.toFixed(4) ?? null),
            table: shortlist(found, FIRST_OPTIONS).map((o) => [o.offer.key, o.total, `${winsAbove(o)}`, o.others ?? 0]),
        };
    }))"""

    def answer(said, length, daily):
        said, ways = jobs.purchases(said)
        try:
            found = catalog.cost(said, length or None, hours_per_day=daily or None, purchase=ways, ranges=False).options
        except InputError:
            return None
        shown = ranking.shortlist(found, TABLE_ROWS)
        hidden = ranking.other_places(found, shown)
        return {
            "options": [
                [o.offer.key, o.purchase, o.machines, float(o.total), float(o.upfront), wording.money(o.hourly)]
                for o in found
            ],
            "break_even": [o.break_even and f"{o.break_even:.4f}" for o in found],
            "table": [[o.offer.key, float(o.total), wins(o), hidden.pop(ranking.kind(o), 0)] for o in shown],
        }

    answers = json.loads(page.evaluate(script, [list(job) for job in JOBS]))
    for job, found in zip(JOBS, answers, strict=True):
        assert found == answer(*job), job
    assert len({option[1] for found in filter(None, answers) for option in found["options"]}) == 7  # every way to buy


def test_money_and_shares_are_rounded_alike(page):
    prices = ["159.72", "8.0004", "0.08", "0.000123", "79.996", "799.96", "12345.64", "8", "12.552"]
    found = page.evaluate("prices => prices.map((price) => money(price / 8))", list(map(float, prices)))
    assert found == [wording.money(Decimal(price) / 8) for price in prices]
    shares = ["0", "0.0004", "0.045", "0.0995", "0.385", "0.997", "1", "2.345"]
    found = page.evaluate("shares => shares.map(percent)", list(map(float, shares)))
    assert found == [wording.percent(Decimal(share)) for share in shares]


def test_each_offer_has_its_alerts_launch_link(page, catalog):
    found = page.evaluate("Object.fromEntries(offers.map((offer) => [offer.key, launchUrl(offer)]))")
    assert found == {offer.key: launch_url(offer) for offer in catalog.query()}
