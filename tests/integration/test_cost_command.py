"""gpuradar cost and Catalog.cost, on stores that are written directly, on the sample cloud and on recorded replies."""

import csv
import io
import sys
from datetime import timedelta
from decimal import Decimal as D
from pathlib import Path

import pytest
from rich.console import Console

from gpuradar import Catalog, InputError
from gpuradar.catalog.capacity import write_entries
from gpuradar.catalog.series.reader import Series
from gpuradar.cli import cost, output
from gpuradar.clock import utcnow
from gpuradar.offers.interruption import Interruption
from gpuradar.providers.registry import PROVIDERS
from gpuradar.terms.capacity import Block, BlockQuota, NoBlock, Offered, Quota, Score
from gpuradar.terms.term import Term
from tests.support.offers import gpu
from tests.support.published import Store, serve

P5 = ("aws", "p5.48xlarge", "us-east-1")


def h100(price, **fields):
    return gpu(price, **{"instance_name": "p5.48xlarge", "gpu_name": "H100", "gpu_memory": 80} | fields)


@pytest.fixture
def now():
    return utcnow().replace(microsecond=0)


@pytest.fixture
def store(gpuradar, tmp_path, now):
    store = Store(tmp_path / ".gpuradar")
    for days, price in ((120, 5), (100, 18), (40, 30), (20, 20)):
        store.publish(now - timedelta(days), h100(price), h100(56, spot=False), gpu(1, gpu_name="L4", gpu_count=0.5))
    plain = h100(16, provider="verda", instance_name="=8H100", region="FIN-01", spot=False, availability="available")
    store.publish(now - timedelta(hours=2), plain, plain._replace(region="FIN-02", availability="unavailable"))
    terms = Term(*P5, "reserved", 8760, D(35), "standard"), Term(*P5, "flex-start", 0, D(30), most_hours=168)
    store.publish_side(now - timedelta(hours=1), *terms, Interruption(*P5, ">20%"), as_of=now - timedelta(20))
    return store


def by_purchase(result):
    assert result.code == 0, result.err
    return {o["purchase"]: o for o in result.json["options"] if o["provider"] == "aws"}


def test_sixteen_a100s_for_a_year_at_the_prices_of_april_2025(gpuradar, replay):
    replay.set(aws="2025-04")
    assert gpuradar("run", "--provider", "aws").code == 0
    job = ("cost", "16xA100", "--for", "1y", "--region", "us-east-1")

    def totals():
        p4d = [o for o in gpuradar(*job, "--json").json["options"] if o["instance_name"] == "p4d.24xlarge"]
        assert {option["machines"] for option in p4d} == {2}
        return {(o["purchase"], o["term"], o["plan"]): o["total"] for o in p4d}

    reserved, on_demand = ("reserved", "1y", "standard"), ("on-demand", None, None)
    assert [totals()[way] for way in (reserved, on_demand)] == [353_474.73, 574_175.95]
    assert all(figure in gpuradar(*job).out for figure in ("$353,474.73", "$574,175.95", "62% of 1y"))
    Path("gpuradar.yaml").write_text("discounts: {aws: 18%}")
    assert [totals()[way] for way in (reserved, on_demand)] == [353_474.73, 470_824.28]
    assert "18% off aws on-demand" in gpuradar(*job).out
    assert len(gpuradar("query", "--instance", "p4d.24xlarge", "--region", "us-east-1", "--json").json) == 2


def test_the_sample_cloud_has_a_commitment_in_view(gpuradar, cloud):
    assert gpuradar("run", "--provider", "aws").code == 0
    assert "reserved 1y standard" in gpuradar("cost", "16xA100", "--for", "1y").out


def test_json_is_by_total_and_the_table_puts_a_fabric_first(gpuradar, store):
    options = gpuradar("cost", "60xH100", "--for", "3w", "--json").json["options"]
    assert [
        (o["provider"], o["purchase"], o["machines"], o["spare_gpus"], o["hourly"], o["total"]) for o in options
    ] == [
        *[("verda", "on-demand", 8, 4, 16, 64_512)] * 2,
        ("aws", "spot", 8, 4, 20, 80_640),
        ("aws", "on-demand", 8, 4, 56, 225_792),
        ("aws", "reserved", 8, 4, 35, 2_452_800),
    ]
    table = gpuradar("cost", "60", "H100s", "for", "3", "weeks").out
    rows = [line for line in table.splitlines() if line.lstrip().startswith("$")]
    assert [row.split()[3] for row in rows[:2]] == ["aws", "aws"]
    assert ["in stock" in rows[3], "sold out" in rows[4], "(4 GPUs spare)" in rows[0], ">20%" in rows[0]] == [True] * 4
    assert "with a fabric, or in one machine, come first. The lowest total without one is $64,512.00" in table
    assert "fabric" not in gpuradar("cost", "8xH100", "--for", "3w").out


@pytest.mark.parametrize(("width", "first"), [(80, "aws p5.48xlarge 20d"), (120, "aws p5.48xlarge us-east-1 20d")])
def test_a_narrow_terminal_has_the_machine_beside_its_total_and_the_rest_in_words(
    store, capsys, monkeypatch, width, first
):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr(output, "_console", lambda _: Console(width=width, color_system=None, soft_wrap=True))
    catalog = Catalog(store.folder)
    cost._print_table(catalog, catalog.cost("60xH100", "3w"), None, every=False)
    table = capsys.readouterr().out.partition("\n\n")[0]
    assert max(map(len, table.splitlines())) <= width
    said = " ".join(table.split())
    assert f"$80,640.00 $2.50 spot {first}" in said
    assert "8 machines of 8 x H100 80 GB" in said
    assert "interrupted >20%; 90-day range: $72,576-$120,960" in said


def test_a_spot_total_has_the_range_of_90_days(gpuradar, store, now):
    spot = by_purchase(gpuradar("cost", "8xH100", "--for", "100h", "--json"))["spot"]
    assert (spot["total"], spot["total_low"], spot["total_high"]) == (2000, 1800, 3000)
    table = gpuradar("cost", "8xH100", "--for", "100h").out
    assert "$1,800-$3,000" in table
    assert "assumes today's price" in table
    then = by_purchase(gpuradar("cost", "8xH100", "--for", "100h", "--json", "--at", "50d"))
    assert (then.keys(), then["spot"]["total_low"], then["spot"]["total_high"]) == ({"spot", "on-demand"}, 500, 1800)


def test_the_past_is_read_only_for_spot_rows(gpuradar, store, monkeypatch):
    monkeypatch.delattr(Series, "replay")
    assert gpuradar("cost", "8xH100", "on-demand", "--for", "1d").code == 0
    assert Catalog(store.folder).cost("8xH100", "1d", ranges=False).options


def test_it_says_what_it_does_not_know(gpuradar, store):
    said = gpuradar("cost", "16xH100", "--for", "3w").err
    for gap in (
        "AWS's flex-start is left out: it runs for at most 7 days",
        "The terms of Verda have not been read",
        "The terms of AWS are 20d old",
        "No savings-plan price is known for these machines on AWS",
        "The prices of AWS are up to 20d old",
        "No stock signal from AWS:",
        "not offered to you: 1 option on Verda",
        "do not compare across clouds: AWS's are 20d old",
        "Not in this catalog: Azure,",
    ):
        assert gap in said


def test_the_clouds_that_are_expected_to_have_terms_are_those_that_collect_them():
    assert [name for name, provider in PROVIDERS.items() if bool(provider.side("terms")) != provider.terms] == []


@pytest.fixture
def capacity(store, now):
    def block(days, hours, total, region="us-east-1"):
        start = now + timedelta(days)
        return Block(*P5[:2], region, 2, start, start + timedelta(hours=hours), D(total), now, f"{region}a")

    scores = Score(*P5, 1, "high", "9/10", now), Score(*P5, 4, "low", "3/10", now)
    blocks = block(2, 48, 4584), block(1, 44, 4000), block(9, 48, 4700, "us-east-2")
    write_entries(store.blobs, "aws", {"training": [*scores, *blocks, Quota(*P5, False, 1, "192 vCPUs", now)]})


def test_a_block_has_its_own_quota_and_facts_that_are_old_or_of_another_variant_do_not_count(gpuradar, store, now):
    start = now + timedelta(2)
    block = Block(*P5, 2, start, start + timedelta(2), D(4584), now)
    others = Score(*P5, 2, "high", "9/10", now - timedelta(8)), Quota(*P5, True, 0, "none", now, "other")
    write_entries(store.blobs, "aws", {"training": [block, BlockQuota(*P5, 1, "192 vCPUs", now), *others]})
    found = by_purchase(gpuradar("cost", "16xH100", "aws", "--for", "2d", "--json"))
    assert [found[way]["quota_machines"] for way in ("capacity-block", "on-demand", "spot")] == [1, None, None]
    assert found["spot"]["score"] is None


def test_scores_blocks_and_quota_go_with_their_options(gpuradar, capacity, now):
    job = ("cost", "16xH100", "aws", "--for", "2d")
    result = gpuradar(*job, "--json", "--region", "us-east-1")
    found = by_purchase(result)
    block = found["capacity-block"]
    assert (block["total"], block["hourly"], block["zone"], block["availability"]) == (
        4584,
        47.75,
        "us-east-1a",
        "available",
    )
    assert (found["spot"]["score"], found["spot"]["quota_machines"]) == ("3/10", None)
    assert (found["on-demand"]["score"], found["on-demand"]["quota_machines"], block["quota_machines"]) == (
        None,
        1,
        None,
    )
    assert "is left out: it is shorter than the job" in result.err
    assert "allows 1 of the 2 on-demand p5.48xlarge that the job needs (192 vCPUs)" in result.err
    assert all(cell in gpuradar(*job).out for cell in ("score 3/10 for 4", "quota 1 of 2", "starts 20"))

    later = gpuradar(*job, "--start", f"{now + timedelta(5):%Y-%m-%d}", "--purchase", "capacity-blocks", "--json").json
    assert [(o["region"], o["total"], o["break_even"]) for o in later["options"]] == [("us-east-2", 4700, None)]
    assert by_purchase(gpuradar(*job, "spot", "--json")).keys() == {"spot"}
    assert by_purchase(gpuradar(*job, "in-stock", "--json")).keys() == {"capacity-block"}


def test_the_accounts_refusals_and_block_quota_are_shown(gpuradar, store, now):
    start, job = now + timedelta(1), ("cost", "16xH100", "aws", "--for", "1d")
    block = Block(*P5, 2, start, start + timedelta(1), D(2292), now)
    write_entries(store.blobs, "aws", {"a": [block, BlockQuota(*P5, 0, "0 vCPUs", now)]})
    result = gpuradar(*job, "--json")
    assert [by_purchase(result)[way]["quota_machines"] for way in ("capacity-block", "on-demand")] == [0, None]
    assert "allows 0 of the 2 block p5.48xlarge" in result.err

    earlier = Offered(*P5, True, "in a zone", now - timedelta(1))
    refusals = [NoBlock(*P5, "none for sale", now), Offered(*P5, False, "in no zone", now)]
    write_entries(store.blobs, "aws", {"a": refusals, "b": [earlier]})
    assert {option["availability"] for option in by_purchase(gpuradar(*job, "--json")).values()} == {"unavailable"}
    result = gpuradar(*job)
    assert "not offered to you" in result.out
    assert "no block of p5.48xlarge in us-east-1 (none for sale)" in result.err


def test_a_machine_that_is_not_sold_on_demand_still_has_its_terms(gpuradar, store, now):
    a4 = gpu(40, provider="gcp", instance_name="a4-highgpu-8g", region="us-central1", gpu_name="B200")
    store.publish(now, a4)
    store.publish_side(now, Term(*a4[:3], "flex-start", 0, D(64), most_hours=168))

    def totals(*words):
        return {o["purchase"]: o["total"] for o in gpuradar("cost", "8xB200", "10h", *words, "--json").json["options"]}

    assert (totals(), totals("on-demand")) == ({"spot": 400, "flex-start": 640}, {"flex-start": 640})


def test_a_slot_for_a_larger_job_does_not_hide_the_calendars_price(store, now):
    a3 = h100(88, provider="gcp", instance_name="a3-highgpu-8g", region="us-central1", spot=False)
    store.publish(now, a3)
    store.publish_side(now, Term(*a3[:3], "capacity-block", 0, D(40), "calendar", least_hours=24, most_hours=2160))
    write_entries(store.blobs, "gcp", {"a": [Block(*a3[:3], 8, now + timedelta(4), now + timedelta(25), None, now)]})

    def blocks(*job):
        found = Catalog(store.folder).cost(*job, purchase="capacity-block")
        assert not any("left out" in note for note in found.notes)
        return [(option.total, option.availability) for option in found.options]

    assert blocks("64xH100", "3w") == [(161_280, "available")]
    assert blocks("8xH100", "12h") == [(960, "unknown"), (161_280, "available")]


def test_nothing_of_the_account_is_read_over_http(gpuradar, store, capacity):
    with serve(store.folder) as server:
        found = by_purchase(gpuradar("cost", "16xH100", "--for", "2d", "--json", "--store", server.url))
    assert (found.keys(), found["spot"]["score"]) == ({"spot", "on-demand", "reserved", "flex-start"}, None)
    assert [path for path in server.asked if "private" in path] == []


def test_a_price_limit_holds_for_each_options_own_price(gpuradar, store):
    found = by_purchase(gpuradar("cost", "8xH100", "under", "4.40", "--for", "1y", "--json"))
    assert found.keys() == {"spot", "reserved"}


def test_a_limit_on_interruptions_keeps_only_spot(gpuradar, store):
    found = [by_purchase(gpuradar("cost", "8xH100", "1y", "--max-interruption", n, "--json")) for n in ("100%", "20%")]
    assert [list(options) for options in found] == [["spot"], []]


def test_csv_has_the_keys_of_json_and_runs_no_formula(gpuradar, store):
    job = ("cost", "8xH100", "--for", "6mo", "--hours-per-day", "8")
    first, *rest = csv.DictReader(io.StringIO(gpuradar(*job, "--csv").out))
    assert (first["instance_name"], first["hours"], first["total"], len(rest)) == ("'=8H100", "1460", "23360", 5)
    assert list(first) == list(gpuradar(*job, "--json").json["options"][0])


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("8xB200", "--gpu B200 matches none"),
        ("1xL4", "Only slices of a card match"),
        ("8xH100 under 1", "The lowest price is $2.00 per GPU-hour"),
        ("8xH100 --purchase committed", "There is on-demand, reserved, spot"),
        ("8xH100 capacity blocks", "with a `capacity` entry"),
    ],
)
def test_an_empty_result_says_why(gpuradar, store, words, why):
    result = gpuradar("cost", *words.split(), "--for", "1y", "--json")
    assert (result.code, result.json["options"]) == (0, [])
    assert why.lower() in result.err.lower()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("8xH100", "how long"),
        ("8xH1OO --for 1d", "Did you mean 'H100'"),
        ("8xH100 1d --purchase reservd", "'reserved'"),
    ],
)
def test_wrong_input_exits_2(gpuradar, store, words, cause):
    result = gpuradar("cost", *words.split())
    assert (result.code, result.out) == (2, "")
    assert cause in result.err


@pytest.mark.parametrize(
    ("words", "ways"),
    [
        ("reserved 8xH100 for 1d", {"reserved"}),
        ("8xH100 for 1d Flex start, savings plans", {"flex-start"}),
        ("8xH100 for 1d \u2014purchase on-demand reserved aws", {"on-demand", "reserved"}),
    ],
)
def test_a_way_to_buy_may_stand_among_the_words(gpuradar, store, words, ways):
    assert {option["purchase"] for option in gpuradar("cost", words, "--json").json["options"]} == ways


def test_a_monthly_cap_is_no_commitment_and_a_long_job_is_told_of_it(store, now):
    store.publish(now, gpu("1.5", provider="linode", gpu_name="RTX6000", gpu_count=1, spot=False))
    week, month = (Catalog(store.folder).cost("1xRTX6000 linode", length) for length in ("1w", "1mo"))
    assert [(option.purchase, option.total) for option in month.options] == [("on-demand", 1095)]
    assert [any("cap a month's bill" in note for note in one.notes) for one in (week, month)] == [False, True]


def test_the_library_takes_words_or_values(store):
    catalog = Catalog(store.folder)
    said = catalog.cost("16xH100 aws", "1y", purchase="reserved")
    given = catalog.cost(16, timedelta(365), purchase=["reserved"], gpu_name="H100", provider="aws")
    assert said.options == given.options
    assert [(o.total, o.term, o.break_even) for o in said.options] == [(D("613200.00"), "1y", D("0.625"))]
    assert len(catalog.cost("8xH100 aws on-demand", "1y", provider=("verda",)).options) == 4
    with pytest.raises(InputError, match="spot or on-demand"):
        catalog.cost("8xH100 spot", "1y", spot=False)
