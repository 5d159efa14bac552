"""The rows here are made up, in the shape of recorded ones."""

from decimal import Decimal

import pytest

from gpuradar.demo.server import Response
from gpuradar.offers.offer import Offer
from gpuradar.providers.azure import retail, terms
from tests.providers.test_azure_prices import A100, row
from tests.support.network import context_for

YEAR = 8760


def offer(name=A100, region="eastus", price="3", **fields):
    return Offer("azure", name, region, Decimal(price), gpu_name="A100", gpu_count=1, **fields)


def reservation(price="17520", term="1 Year", **fields):
    return row(price=price, type="Reservation", reservationTerm=term) | fields


def plans(*pairs, **fields):
    return row(savingsPlan=[{"term": term, "retailPrice": price} for term, price in pairs]) | fields


def page(*rows):
    return Response({"Items": rows})


RESERVED, PLANNED = page(reservation()), page(plans(("1 Year", "2.5")))


@pytest.fixture
def read(server):
    def read(reserved=RESERVED, *previews, offers=None):
        """Each request for the preview gets the next of `previews`, and the last one repeats."""
        waiting = list(previews or [PLANNED])

        def answer(request):
            if "api-version" not in request.query:
                return reserved
            return waiting.pop(0) if waiting[1:] else waiting[0]

        server.routes[:], server.requests[:] = [answer], []
        return terms(context_for(server, previous=offers or [offer()]))

    return read


def prices(reading, purchase):
    return {term.hours: term.hourly for term in reading.rows if term.purchase == purchase}


def test_a_reservation_is_priced_for_its_whole_term_and_a_savings_plan_by_the_hour(read):
    reserved = page(reservation(), reservation("39420", "3 Years"), reservation("43800", "5 Years"))
    reading = read(reserved, page(plans(("3 Years", "1.75"), ("1 Year", "2.5"))))
    assert prices(reading, "reserved") == {YEAR: 2, 3 * YEAR: Decimal("1.5"), 5 * YEAR: 1}
    assert prices(reading, "savings-plan") == {YEAR: Decimal("2.5"), 3 * YEAR: Decimal("1.75")}
    assert (reading.failures, reading.warnings) == ({}, [])


def test_a_term_of_two_digits_is_read_whole(read):
    assert prices(read(page(reservation("87600", "10 Years"))), "reserved") == {10 * YEAR: 1}


def test_only_savings_plans_are_asked_of_the_preview(read, server):
    read()
    reserved, planned = (request.query for request in server.requests)
    assert reserved["$filter"].endswith("priceType eq 'Reservation'")
    assert (reserved.get("api-version"), planned["api-version"]) == (None, "2023-01-01-preview")


def test_sixty_regions_take_one_sweep_for_each_purchase(read, server):
    regions = [f"region{number}" for number in range(60)]
    planned = page(*(plans(("1 Year", "2"), armRegionName=region) for region in regions))
    reading = read(RESERVED, planned, offers=[offer(region=region) for region in regions])
    assert (len(server.requests), len(reading.rows)) == (2, 60)
    assert not any("armRegionName" in request.query["$filter"] for request in server.requests)


def test_a_size_outside_the_n_series_is_asked_for_by_name(read, server):
    read(offers=[offer(), offer("Standard_PB6s")])
    assert "armSkuName eq 'Standard_PB6s'" in server.requests[0].query["$filter"]


@pytest.mark.parametrize(
    "other",
    [
        {"effectiveEndDate": "2026-07-31T23:59:00Z", "effectiveStartDate": "2026-02-01T00:00:00Z"},
        {"effectiveStartDate": "2026-09-01T00:00:00Z"},
        {"effectiveStartDate": "2025-01-01T00:00:00Z"},
        {"productName": "Virtual Machines Some Series Windows"},
        {"productName": "Some Series Dedicated Host"},
        {"skuName": "NC24ads Spot"},
        {"armRegionName": "westus"},
        {"armSkuName": "Standard_D2s_v5"},
        {"type": "DevTestConsumption"},
    ],
)
def test_a_row_of_another_time_product_or_place_is_not_taken(read, other):
    reserved = page(reservation(), reservation("20000", **other))
    reading = read(reserved, page(plans(("1 Year", "2.5")), plans(("1 Year", "2.9"), retailPrice="4", **other)))
    assert [(term.hourly, term.region) for term in reading.rows] == [(2, "eastus"), (Decimal("2.5"), "eastus")]
    assert reading.warnings == []


def test_no_row_and_a_price_of_zero_both_mean_not_sold(read):
    reading = read(page(reservation("0")), page(row()))
    assert (reading.rows, reading.failures, reading.warnings) == ([], {}, [])


@pytest.mark.parametrize(
    "wrong", [{"retailPrice": "2"}, {"retailPrice": "200000"}, {"reservationTerm": "Soon"}, {"currencyCode": "EUR"}]
)
def test_one_wrong_row_is_left_out_with_a_warning(read, wrong):
    reading = read(page(reservation(), reservation("39420", "3 Years") | wrong))
    assert prices(reading, "reserved") == {YEAR: 2}
    assert reading.warnings[0].startswith("1 of 2 reservations are left out")


@pytest.mark.parametrize("broken", [Response("", 403), Response('{"Items": ['), page(reservation("2")), page(None)])
def test_reservations_fail_alone(read, broken):
    reading = read(broken)
    assert (list(reading.failures), [term.purchase for term in reading.rows]) == ([("*", "reserved")], ["savings-plan"])


@pytest.mark.parametrize("broken", [Response("", 400), page(), page(plans(("1 Year", "21900")))])
def test_savings_plans_fail_alone(read, broken):
    reading = read(RESERVED, broken)
    assert (list(reading.failures), [term.purchase for term in reading.rows]) == ([("*", "savings-plan")], ["reserved"])


def test_a_sweep_that_breaks_off_gives_none_of_its_rows(read):
    first = Response({"Items": [plans(("1 Year", "2"))], "NextPageLink": f"{retail.URL}?api-version=1&$skip=1"})
    reading = read(RESERVED, first, Response("", 404))
    assert (prices(reading, "savings-plan"), list(reading.failures)) == ({}, [("*", "savings-plan")])


def test_a_region_that_the_preview_leaves_out_is_asked_for_again_and_then_fails_alone(read, server):
    offers = [offer(region=region) for region in ("eastus", "westus", "uksouth")]
    reading = read(RESERVED, PLANNED, page(plans(("1 Year", "2"), armRegionName="westus")), offers=offers)
    assert {term.region for term in reading.rows if term.purchase == "savings-plan"} == {"eastus", "westus"}
    assert list(reading.failures) == [("uksouth", "savings-plan")]
    assert "(armRegionName eq 'uksouth' or armRegionName eq 'westus')" in server.requests[-1].query["$filter"]


def test_with_no_on_demand_accelerator_nothing_is_asked(read, server):
    reading = read(offers=[offer(spot=True), Offer("azure", "Standard_D2s_v5", "eastus", Decimal(1))])
    assert (reading.rows, server.requests) == ([], [])
