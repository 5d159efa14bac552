"""Azure's terms on recorded rows, and its eviction rates through the real SDK's sign-in."""

import json
import sys
import threading
from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from gpuradar.demo.server import Response, Server
from gpuradar.providers.azure import collect, evictions, interruptions, prices, terms
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.http import Limits
from tests.integration.test_azure_recorded import AUGUST_FIRST, recorded
from tests.integration.test_azure_sdk import KEYS, SECRET, WRONG_SECRET, answer, override
from tests.providers.test_azure_prices import A100
from tests.providers.test_azure_terms import offer
from tests.support.network import context_for

GRAPH = "management.azure.com/providers/Microsoft.ResourceGraph/resources"


def terms_in(rows, now):
    by_region = defaultdict(list)
    for row in rows:
        by_region[row["armRegionName"]].append(row)
    offers = [offer for region, some in by_region.items() for offer in prices.read(some, region, now).offers]
    with Server(lambda request: Response({"Items": rows})) as server:
        reading = terms(context_for(server, now=now, previous=offers))
    assert (reading.failures, reading.warnings) == ({}, [])
    return reading.rows


def by_years(rows, name, region, purchase):
    ours = (term for term in rows if (term.instance_name, term.region, term.purchase) == (name, region, purchase))
    return {term.hours // 8760: (str(round(term.hourly, 6)), round(term.hourly * term.hours, 2)) for term in ours}


def test_recorded_reservations_are_the_current_ones_and_not_the_cheapest(replay):
    replay.set(azure="month-change")
    context = context_for(replay, now=AUGUST_FIRST, regions=["eastus2", "usgovvirginia"])
    context.previous = [offer for reading in collect(context).readings.values() for offer in reading.offers]
    reading = terms(context)
    assert (reading.failures, reading.warnings) == ({}, [])
    a100 = by_years(reading.rows, "Standard_NC48ads_A100_v4", "eastus2", "reserved")
    assert a100 == {1: ("4.802055", 42066), 3: ("2.726104", 71642)}
    h200 = by_years(reading.rows, "Standard_ND96isr_H200_v5", "usgovvirginia", "reserved")
    assert h200 == {1: ("58.151598", 509408), 3: ("52.777397", 1386990)}


def test_a_whole_recorded_region_gives_each_gpu_size_its_two_reservations():
    rows = terms_in(recorded("retail_francecentral_2021-12.json.gz")["items"], datetime(2021, 12, 15, tzinfo=UTC))
    assert by_years(rows, "Standard_NC6s_v3", "francecentral", "reserved")[1] == ("2.280594", 19978)
    assert len(rows) == 14  # and none for the dedicated host


def test_recorded_savings_plans_are_hourly_in_any_order_and_may_be_absent():
    now = datetime(2026, 10, 20, tzinfo=UTC)
    rows = terms_in(recorded("retail_savings_plan_t4.json")["Items"], now)
    assert [(term.purchase, term.hours, term.hourly) for term in rows] == [
        ("savings-plan", 8760, Decimal("0.3973404")),
        ("savings-plan", 26280, Decimal("0.2908254")),
    ]
    assert terms_in(recorded("retail_no_savings_plan_gb200.json")["Items"], now) == []


def rate(band, name=A100, region="eastus"):
    return {"sku": name.lower(), "location": region, "rate": band}


@pytest.fixture
def azure():
    pytest.importorskip("azure.identity")
    with Server(answer) as server:
        yield server


def serve(server, *pages, headers=None):
    def route(request):
        if (request.method, request.path, request.headers.get("authorization")) != ("POST", GRAPH, "Bearer token"):
            return None
        number = int(json.loads(request.body)["options"].get("$skipToken", 0))
        more = {"$skipToken": str(number + 1)} if pages[number + 1 :] else {}
        return Response({"data": pages[number], "resultTruncated": "false"} | more, headers=headers or {})

    server.routes.append(route)


def context_of(server, regions=("eastus",), secrets=KEYS, **options):
    offers = [offer(region=region, spot=True) for region in regions] + [offer(region="ondemand")]
    return context_for(server, previous=offers, secrets=secrets, limits=Limits(backoff=0), **options)


def test_each_band_is_joined_to_its_spot_offer_across_pages(azure):
    bands = {"a": "0-5", "b": "5-10", "c": "10-15", "d": "15-20", "e": "20+", "f": "", "ondemand": "0-5"}
    rows = [rate(band, region=region) for region, band in bands.items()]
    serve(azure, rows[:2], [*rows[2:], rate("0-5", "Standard_NV6", "a")])
    reading = interruptions(context_of(azure, "abcdefg"))
    assert [(row.instance_name, row.region, row.band) for row in reading.rows] == [
        (A100, *pair) for pair in zip("abcde", ("<5%", "5-10%", "10-15%", "15-20%", ">20%"), strict=True)
    ]
    assert reading.warnings == []
    request = azure.requests[-1]
    assert request.query == {"api-version": "2024-04-01"}
    options = {"resultFormat": "objectArray", "$top": 1000, "$skipToken": "1"}
    assert json.loads(request.body) == {"query": evictions.QUERY, "options": options}


def test_a_spent_quota_is_waited_out(azure):
    quota = {"x-ms-user-quota-remaining": "0", "x-ms-user-quota-resets-after": "00:00:03"}
    serve(azure, [rate("0-5")], [], headers=quota)
    context, waits = context_of(azure), []
    context.http.sleep = waits.append
    interruptions(context)
    assert waits == [3]


def test_an_unknown_band_is_left_out_with_a_warning(azure):
    serve(azure, [rate("0-5"), rate(SECRET, region="westus")])
    reading = interruptions(context_of(azure, ("eastus", "westus")))
    assert (len(reading.rows), len(reading.warnings)) == (1, 1)
    assert SECRET not in reading.warnings[0]


@pytest.mark.parametrize(
    ("path", "response", "reason"),
    [
        ("/token", Response(WRONG_SECRET, 401), "AADSTS7000215"),
        (GRAPH, Response({"error": {"message": SECRET}}, 403), "Reader role"),
        (GRAPH, Response("", 429), "too many requests"),
        (GRAPH, Response({"data": []}), "no eviction rates"),
        (GRAPH, Response({"data": {"columns": [], "rows": []}}), "unknown shape"),
        (GRAPH, Response({"data": [rate("0-5")], "resultTruncated": "true"}), "cut its answer short"),
        (GRAPH, Response({"data": [rate("0-5")], "$skipToken": "again"}), "not finished"),
        (GRAPH, Response({"data": [rate("low")]}), "five bands"),
    ],
)
def test_a_failure_names_its_cause_and_no_secret(azure, caplog, path, response, reason):
    override(azure, path, response)
    with pytest.raises(ProviderError, match=reason) as error:
        interruptions(context_of(azure))
    assert SECRET not in str(error.value) + caplog.text


def test_a_sign_in_that_hangs_is_left_behind(azure, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr("azure.identity.ClientSecretCredential.get_token", lambda *_: released.wait(60))
    try:
        with pytest.raises(ProviderError, match="time ran out"):
            interruptions(context_of(azure, seconds=0.05))
    finally:
        released.set()


def test_without_credentials_nothing_is_asked(azure):
    assert (interruptions(context_of(azure, secrets={})), azure.requests) == (None, [])


def test_a_missing_extra_names_its_install_command(azure, monkeypatch):
    monkeypatch.setitem(sys.modules, "gpuradar.providers.azure.sdk", None)
    with pytest.raises(ProviderError, match=r"\.\[azure\]"):
        interruptions(context_of(azure))
