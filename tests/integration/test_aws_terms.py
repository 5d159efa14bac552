"""AWS's reserved instances, Savings Plans and Spot Advisor."""

import gzip
import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from gpuradar.catalog.reader import Catalog
from gpuradar.demo import aws_side
from gpuradar.demo.server import Response, Server
from gpuradar.pipeline.collect.side_gate import judge
from gpuradar.providers.aws import commitments, interruptions, terms
from gpuradar.providers.aws.commitments import Feed
from gpuradar.providers.errors import ProviderError
from tests.support.aws_cloud import EAST, P4D, WEST
from tests.support.network import NOW, context_for
from tests.support.offers import gpu
from tests.support.shared import shared_path

P5, VIRGINIA = "p5.48xlarge", "US East (N. Virginia)"
OFFERS = [gpu("22.4", spot=False), gpu(12), gpu("22.4", spot=False, region=WEST)]


def answering(server, text, reply):
    server.routes.insert(0, lambda request: reply if text in request.path else None)


def read_feed(feed, *rows):
    with Server(lambda request: Response({"regions": {VIRGINIA: dict(enumerate(rows))}})) as server:
        return commitments.fetch(context_for(server).http, Feed(*feed, EAST, VIRGINIA), {P4D})


def test_one_run_has_the_reserved_prices_of_april_2025(replay, gpuradar):
    replay.set(aws="2025-04")
    assert gpuradar("run", "--provider", "aws").code == 0
    catalog = Catalog(".gpuradar")

    def prices(name):
        return {(t.plan, t.hours): str(t.hourly) for t in catalog.terms(instance_name=name, region=EAST)}

    plans = [("standard", 8760), ("standard", 26280), ("convertible", 8760), ("convertible", 26280)]
    assert [prices(P4D)[plan] for plan in plans] == ["20.1754983", "12.4989613", "24.2105979", "14.9987536"]
    assert [prices(P5).get(plan) for plan in plans] == [None, "43.15701", "77.427", "53.94547"]
    assert [prices("g5.xlarge")[plan] for plan in plans[:2]] == ["0.63378", "0.43459"]
    assert prices("p5en.48xlarge") == prices("m5.large") == {}
    year, three = (Decimal(prices(P4D)[plan]) for plan in plans[:2])
    assert (round(year * 8760, 2), round(three * 26280, 2)) == (Decimal("176737.37"), Decimal("328472.70"))
    spot, on_demand = catalog.query(instance_name=P4D, region=EAST)
    assert (on_demand.price, round(year / on_demand.price, 3)) == (Decimal("32.7726"), Decimal("0.616"))
    assert catalog.side.interruption_of(spot).band == "10-15%"


def test_a_term_of_an_earlier_date_is_held_against_todays_price_and_not_the_feeds(replay):
    replay.set(aws="2025-04")
    today = [gpu("21.957642", spot=False), gpu("50", spot=False, instance_name=P5)]
    verdict = judge(terms(context_for(replay, previous=today)), {}, today, NOW)
    dearest = {row.instance_name: row.hourly for row in sorted(verdict.rows, key=lambda row: row.hourly)}
    assert (dearest, verdict.bad_rows.total()) == ({P4D: Decimal("24.2105979"), P5: Decimal("53.94547")}, 1)


def test_every_plan_is_read_and_only_our_families_are_asked_for(cloud):
    reading = terms(context_for(cloud, previous=OFFERS))
    assert (reading.failures, len(reading.rows)) == ({}, 16)
    assert {(t.purchase, t.plan): t.hourly for t in reading.rows if t.hours == 8760} == {
        ("reserved", "standard"): Decimal("13.888"),
        ("reserved", "convertible"): Decimal("16.576"),
        ("savings-plan", "compute"): Decimal("17.472"),
        ("savings-plan", "ec2-instance"): Decimal("14.336"),
    }
    asked = [request.path for request in cloud.requests]
    assert f"instance-savings-plan-ec2/3 year/No Upfront/p4d/{VIRGINIA}/Linux/Shared/index.json" in " ".join(asked)
    assert len(asked) == 3 + 2 * 16


@pytest.mark.parametrize("status", [200, 403, 404])
def test_a_combination_that_is_not_sold_is_no_failure(cloud, status):
    answering(cloud, "ec2-reservedinstance/1 year", Response("<Error><Code>NoSuchKey</Code></Error>", status))
    reading = terms(context_for(cloud, previous=OFFERS))
    assert (reading.failures, len(reading.rows)) == ({}, 14)


@pytest.mark.parametrize(
    "reply",
    [
        Response('{"regions": {"US Ea'),
        Response(gzip.compress(b"{}" * 500)[:20]),
        Response("", 500),
        Response({"regions": {"Elsewhere": {}}}),
        Response({"regions": {VIRGINIA: {"a": {"Type": P4D}}}}),
        Response({"regions": {VIRGINIA: {"a": {"Instance Type": P4D, "price": "N/A"}}}}),
        Response({"manifest": {"currencyCode": "CNY"}, "regions": {VIRGINIA: {}}}),
    ],
)
def test_a_broken_feed_fails_only_its_region_and_purchase(cloud, reply):
    answering(cloud, f"ec2-reservedinstance/1 year/No Upfront/{VIRGINIA}", reply)
    reading = terms(context_for(cloud, previous=OFFERS))
    assert (list(reading.failures), len(reading.rows)) == ([(EAST, "reserved")], 15)


def test_a_familys_feed_that_goes_missing_keeps_its_rows(cloud):
    offers = [*OFFERS, gpu(56, spot=False, instance_name=P5)]
    last = dict.fromkeys(terms(context_for(cloud, previous=offers)).rows, NOW)
    answering(cloud, "3 year/No Upfront/p5/", Response("", 403))
    verdict = judge(terms(context_for(cloud, previous=offers)), last, offers, NOW)
    assert [(t.instance_name, t.plan, t.hours) for t in verdict.kept] == [(P5, "ec2-instance", 26280)]


@pytest.mark.parametrize(
    ("years", "payment", "recurring", "upfront", "hourly"),
    [(1, "Partial Upfront", "0.029", "252", "0.057767"), (3, "All Upfront", "0", "949", "0.036111")],
)
def test_an_upfront_is_spread_over_the_term(years, payment, recurring, upfront, hourly):
    row = {"Instance Type": P4D, "price": recurring, "LeaseContractLength": f"{years}yr", "PurchaseOption": payment}
    (term,), faults = read_feed(("standard", years, payment), row | {"riupfront:PricePerUnit": upfront}, row)
    assert (round(term.hourly, 6), term.upfront, len(faults)) == (Decimal(hourly), Decimal(upfront), 1)


def test_a_savings_plans_price_has_its_upfront_in_it_and_only_plain_shared_linux_counts():
    row = {"ec2:InstanceType": P4D, "price": "15", "ec2:Tenancy": "Shared", "ec2:PreInstalledSW": "NA"}
    others = ({"ec2:Tenancy": "Dedicated"}, {"ec2:PreInstalledSW": "SQL Web"}, {"PurchaseOption": "No Upfront"})
    (term,), faults = read_feed(("compute", 1, "All Upfront"), row, *(row | other for other in others))
    assert (term.hourly, term.upfront, faults) == (15, 15 * 8760, [])


def test_the_advisors_recorded_bands(replay):
    feed = json.loads(gzip.decompress(shared_path("data/aws/feed_spot_advisor.json.gz").read_bytes()))
    listed = [(name, region) for region, by in feed["spot_advisor"].items() for name in by["Linux"] if name[0] in "gp"]
    offers = [gpu(instance_name=name, region=region) for name, region in [*listed, ("p6-b200.48xlarge", EAST)]]
    bands = {row[1:3]: row.band for row in interruptions(context_for(replay, previous=offers)).rows}
    assert (len(bands), list(bands.values()).count(">20%")) == (682, 290)
    assert [bands[P5, region] for region in (EAST, WEST, "us-east-2")] == [">20%", "5-10%", "5-10%"]
    assert (bands[P4D, EAST], bands.get(("p6-b200.48xlarge", EAST))) == ("10-15%", None)


@pytest.mark.parametrize(
    ("header", "date"), [("Fri, 20 Mar 2026 08:00:00 GMT", datetime(2026, 3, 20, 8, tzinfo=UTC)), ("soon", None)]
)
def test_the_advisors_date_is_its_last_modified_and_its_band_the_label(cloud, header, date):
    rates = {EAST: {"Linux": {P4D: {"r": 1, "s": -4}}, "Windows": {P4D: {"r": 0}}}, WEST: {"Linux": {P4D: {"r": 9}}}}
    feed = {"ranges": [{"index": 1, "label": "5-10%", "max": 11}], "spot_advisor": rates}
    answering(cloud, aws_side.ADVISOR, Response(feed, headers={"Last-Modified": header}))
    reading = interruptions(context_for(cloud, previous=OFFERS))
    assert ([row.band for row in reading.rows], reading.as_of) == (["5-10%"], date)
    assert list(reading.failures) == [(WEST, "spot")]


def test_an_empty_advisor_is_a_failure(cloud):
    answering(cloud, aws_side.ADVISOR, Response({"ranges": [], "spot_advisor": {}}))
    with pytest.raises(ProviderError, match="no Linux rate"):
        interruptions(context_for(cloud, previous=OFFERS))


@pytest.mark.parametrize("reply", [Response("", 404), Response("", 403), Response('{"regions": {"US')])
def test_with_every_side_feed_broken_a_run_succeeds_with_a_warning_for_each_kind(cloud, gpuradar, reply):
    for text in ("reservedinstance", "savingsplan", aws_side.ADVISOR):
        answering(cloud, text, reply)
    result, status = gpuradar("run", "--provider", "aws"), gpuradar("status")
    assert (result.code, status.code, result.err.count("warning"), status.out.count("not all read")) == (0, 0, 2, 2)
    catalog = Catalog(".gpuradar")
    assert (bool(catalog.query()), catalog.side.as_of("aws", "terms")) == (True, None)


def test_a_cut_feed_is_not_said_to_be_missing_because_another_is(gpuradar, replay):
    replay.set(aws="2025-04", overrides=[{"match": "reservedinstance", "status": 200, "body": '{"regions": {"US'}])
    result = gpuradar("run", "--provider", "aws")
    [line] = [line for line in result.err.splitlines() if "Terms" in line]
    assert result.code == 0
    assert "read: savings-plan: every feed is missing or refused; reserved in us-east-1: " in line
    assert line.endswith("text that is not JSON")
