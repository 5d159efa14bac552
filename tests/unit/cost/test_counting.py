"""The cost benchmark's counting, against figures worked out by hand."""

import re
from datetime import timedelta

import pytest

from benchmarks.cost import functions
from benchmarks.cost.clouds import VOLUMES, Cloud, Seconds, Volume, collector_seconds
from benchmarks.cost.day import STANDING, START, TICKS, Day
from benchmarks.cost.machine import Machine
from benchmarks.cost.meter import GB, PRICES, Meter, dollars, monthly
from benchmarks.cost.report import report
from benchmarks.cost.resources import Resources
from benchmarks.cost.services import Services, item_size
from gpuradar.providers.registry import PROVIDERS
from gpuradar.wording import span
from tests.support.template import ROOT

AGE = 11.5 * 365 / 12


@pytest.fixture
def aws():
    return Services(Meter(), lambda: START, {".zip": 14})


def key(name):
    return {"pk": {"S": "p"}, "sk": {"S": name}}


def item(name, size, **more):
    """The names, and the keys' values, take 7 bytes."""
    return {"Item": key(name) | {"v": {"S": "x" * (size - 7)}} | more}


def counted(aws, operation, request):
    aws.meter.accounts.clear()
    aws.answer(operation, request)
    return {name: amount for name, amount in aws.meter.total().items() if amount}


def test_an_items_size_counts_names_utf8_digits_and_nesting():
    nested = {"m": {"M": {"ok": {"BOOL": True}}}, "l": {"L": [{"NULL": True}, {"S": "ab"}]}}
    assert item_size({"name": {"S": "é"}, "n": {"N": "123.4500"}}) == (4 + 2) + (1 + 4)
    assert item_size(nested) == (1 + 3 + 1 + 3) + (1 + 3 + 2 + 3)


def test_a_write_is_billed_by_the_larger_of_the_old_and_the_new_item(aws):
    assert counted(aws, "PutItem", item("a", 1024))["write_units"] == 1
    assert counted(aws, "PutItem", item("a", 2049))["write_units"] == 3
    assert counted(aws, "PutItem", item("a", 1025))["write_units"] == 3
    assert counted(aws, "DeleteItem", {"Key": key("a")})["write_units"] == 2
    assert counted(aws, "DeleteItem", {"Key": key("a")}) == {"write_units": 1}


def test_a_transaction_costs_twice_what_a_batch_does(aws):
    items = [item("a", 10), item("b", 1025)]
    assert (
        counted(aws, "BatchWriteItem", {"RequestItems": {"t": [{"PutRequest": i} for i in items]}})["write_units"] == 3
    )
    assert counted(aws, "TransactWriteItems", {"TransactItems": [{"Put": i} for i in items]}) == {"write_units": 6}


def test_a_query_is_rounded_up_as_a_whole_and_a_weak_read_costs_half(aws):
    for name in "abc":
        aws.answer("PutItem", item(name, 1500))
    query = {"ExpressionAttributeValues": {":pk": {"S": "p"}}}
    assert counted(aws, "Query", query | {"ConsistentRead": True}) == {"read_units": 2}
    assert counted(aws, "Query", query | {"ConsistentRead": True, "Limit": 2}) == {"read_units": 1}
    assert counted(aws, "Query", query) == {"read_units": 1}
    assert counted(aws, "GetItem", {"Key": key("missing"), "ConsistentRead": True}) == {"read_units": 1}


def test_an_item_is_stored_until_it_expires_or_else_all_year(aws):
    expiry = {"N": str(int((START + timedelta(days=90)).timestamp()) + 1)}  # ten digits: 6 bytes, and 3 for the name
    assert counted(aws, "PutItem", item("a", 100))["table_gb"] * GB == pytest.approx(200 * AGE)
    assert counted(aws, "PutItem", item("b", 100, ttl=expiry))["table_gb"] * GB == pytest.approx(209 * 90)


def test_objects_pile_up_unless_they_are_replaced_deleted_or_expire(aws):
    put = {"Key": "a", "Body": b"x" * 1000}
    assert counted(aws, "PutObject", put) == {"s3_puts": 1, "s3_gb": pytest.approx(1000 * AGE / GB)}
    assert counted(aws, "PutObject", put) == {"s3_puts": 1}
    assert counted(aws, "GetObject", put) == {"s3_gets": 1}
    copy = {"Key": "a.zip", "CopySource": put}
    assert counted(aws, "CopyObject", copy) == {"s3_puts": 1, "s3_gb": pytest.approx(14_000 / GB)}
    assert counted(aws, "DeleteObject", copy) == {}
    assert counted(aws, "DeleteObject", put) == {"s3_gb": pytest.approx(-1000 * AGE / GB)}


@pytest.mark.parametrize(("memory", "expected"), [(1024, 1.728 + 2), (512, (3.456 + 2) / 2), (2048, (1 + 2) * 2)])
def test_cpu_time_stretches_with_a_smaller_share_of_a_vcpu_and_waiting_does_not(memory, expected):
    assert functions.gb_seconds(memory, cpu=1, waited=2) == pytest.approx(expected, abs=0.0011)


def test_a_month_multiplies_requests_but_not_what_is_held():
    assert dollars(monthly({"transitions": 12_000, "alarms": 3, "s3_gb": 10})) == pytest.approx(9.125 + 0.3 + 0.23)


def test_what_cannot_be_counted_stops_the_count(aws):
    with pytest.raises(SystemExit, match="Scan"):
        aws.answer("Scan", {})
    with pytest.raises(SystemExit, match="Pause"):
        Machine({"StartAt": "Pause", "States": {"Pause": {"Type": "Wait"}}}, print, lambda data: None).execute("", {})


def test_the_dashboard_is_billed_only_when_it_is_switched_on():
    assert "dashboards" not in Resources({}).standing()
    assert Resources({"Dashboard": "ENABLED"}).standing().count("dashboards") == 1


def test_a_small_day_gives_the_figures_worked_out_by_hand(monkeypatch):
    monkeypatch.setattr(functions, "cold_start", lambda module: 0)
    others = ", ".join(f"{name}: false" for name in PROVIDERS if name != "scaleway")
    config = f"providers: {{scaleway: {{every: 6h}}, {others}}}"
    rates = {"minutes": 360, "changes": 0.5, "stock": 0.2}
    volume = Volume(regions=1, cpu=[4, 0], gpu=[10, 0], requests=1, wait=1000, source="", **rates)
    resources = Resources({"TickMinutes": "60", "Watch": "DISABLED"})
    day = Day(resources, {"scaleway": Cloud("scaleway", volume, Seconds())}, config.encode())
    day.run()

    # 24 ticks; 4 collect, and 2 of those find that 2 offers' stock has changed.
    total, accounts = day.meter.total(), day.meter.accounts
    assert "transitions" not in accounts[TICKS]
    collecting = ["start", "Plan", "IfAnyWork", "Providers", "Collect", "IfChanged"]
    collecting += ["Publish", "IfMore", "Published", "end"]
    following = ["Diffs", "DiffPrices", "DiffAvailability", "Notify"]
    assert accounts["scaleway"]["transitions"] == 4 * len(collecting) + 2 * len(following)
    assert (total["schedules"], total["invocations"]) == (24, 24 + 4 * 3 + 2 * 3)
    # Every item is under 1 KB. Each collection takes and frees its lease.
    unchanged = 2 + len(["head"])
    changed = 2 + 2 * len(["head", "version"]) + 2 * len(["offer", "its change"]) + len(["mirror's cursor"])
    followed = len(["rule's cursor", "prices' mark", "availability's mark", "publish's mark"])
    marks = 4 * len(["uptime"]) + len(["the day's sweep", "the day's look for damage"]) + 24 * len(["the tick"])
    assert total["write_units"] == 2 * unchanged + 2 * (changed + followed) + marks
    assert len(day.services.items["offers#scaleway"]) == 10
    assert sum(len(items) for name, items in day.services.items.items() if name.startswith("changes#")) == 2 * 2
    assert "s3_puts" not in accounts[TICKS]
    assert 4 * 1000 / 2 < total["gb_seconds"] < 4 * 1000 / 2 + 100  # the waits at 512 MB outweigh all the rest
    assert [accounts[STANDING][name] for name in ("metrics", "alarms", "secrets")] == [1, 3, 1]
    assert total["recovery_gb"] == total["table_gb"] > 0
    assert list(report(day))[-1] == f"Total for the twelfth month: ${dollars(monthly(total)):.2f}"


def test_a_cloud_changes_as_much_however_often_it_is_read():
    volume = Volume(
        regions=1, cpu=[0, 0], gpu=[100, 0], minutes=60, changes=1, stock=0.1, requests=1, wait=1, source=""
    )
    often, once = (Cloud("runpod", volume, Seconds()) for _ in range(2))
    first = [offer for reading in once.collect(START).readings.values() for offer in reading.offers]
    for minute in range(181):
        often.look(START + timedelta(minutes=minute), [])
    once.collect(START + timedelta(hours=3))
    assert often.offers == once.offers
    assert len(set(once.offers) - set(first)) == 30


@pytest.mark.parametrize(
    ("config", "cause"),
    [("aws: {regions: [us-east-1]}", "aws.regions cannot be simulated"), ("gcp: {enabled: true}", "--keys gcp")],
)
def test_a_configuration_that_cannot_be_simulated_is_refused(config, cause):
    keyless = dict.fromkeys(name for name, provider in PROVIDERS.items() if not provider.keys)
    with pytest.raises(SystemExit, match=cause):
        Day(Resources({}), keyless, f"providers: {{{config}}}".encode()).run()


def test_every_provider_has_a_volume_and_a_measured_collector():
    assert VOLUMES.keys() == collector_seconds().keys() == PROVIDERS.keys()


def documented(heading):
    """The rows of each table in docs/cost.md whose first column has this heading."""
    tables = re.findall(rf"^\| {heading} .*\n.*\n((?:\|.*\n)+)", (ROOT / "docs/cost.md").read_text(), re.MULTILINE)
    return [[cell.strip(" *`") for cell in row.split("|")[1:-1]] for table in tables for row in table.splitlines()]


def test_the_documented_bill_follows_from_the_prices_and_is_within_the_budget():
    *items, (_, _, total) = documented("Item")
    names = {price["title"]: name for name, price in PRICES.items()}
    costs = [dollars({names[title]: float(amount.replace(",", ""))}) for title, amount, _ in items]
    assert [float(cost) for *_, cost in items] == pytest.approx(costs, abs=0.008)
    assert float(total) == pytest.approx(sum(costs), abs=0.01)
    assert float(total) <= 5


@pytest.mark.parametrize(("heading", "budget"), [("Part", 5), ("With every key", 8)])
def test_the_documented_parts_are_those_of_the_stack_and_add_up_to_its_total(heading, budget):
    parts = documented(heading)
    total = float((documented("Item") if heading == "Part" else [parts.pop()])[-1][-1])
    assert sum(float(row[4]) for row in parts) == pytest.approx(total, abs=0.06)
    assert total <= budget
    on = (provider for provider in PROVIDERS.values() if heading != "Part" or not provider.keys)
    defaults = {provider.name: span(provider.every_when_watched) for provider in on}
    assert {row[0]: row[2] for row in parts} == defaults | {TICKS: "1m", STANDING: ""}
