"""The replies are made up, in the format of Hot Aisle's spec."""

import json
from decimal import Decimal

import pytest

from gpuradar.demo.server import Response
from tests.support.market import market_prices
from tests.support.provider_suite import KEY, ProviderSuite, collect, fired

SECRETS = {"HOTAISLE_API_KEY": KEY, "HOTAISLE_TEAM_HANDLE": "our-team"}
PATH = "admin.hotaisle.app/api/teams/our-team/virtual_machines/available/"
ONE, TWO = "1xMI300X-13c-224gb-12000d", "2xMI300X-26c-448gb-12000d"


def row(count, model="MI300X", **fields):
    specs = {"cpu_cores": 13 * count, "ram_capacity": 224 * count * 2**30, "disk_capacity": 12 * 10**12}
    specs["gpus"] = [{"count": count, "manufacturer": "AMD", "model": model}]
    return {"Quantity": 2, "MinimumReservationMinutes": 30, "OnDemandPrice": 299 * count, "Specs": specs} | fields


def cloud(body):
    def answer(request):
        if (request.path, request.headers["authorization"]) == (PATH, f"Token {KEY}"):
            return Response(body)
        return Response("Not Found: Resource not found", 404)

    return answer


class TestHotaisle(ProviderSuite):
    provider = "hotaisle"
    secrets = SECRETS
    unpaged = "one reply lists all that is free"
    lists_only_stock = True

    def hidden(self):
        return [KEY]

    def routes(self):
        return [cloud([row(1), row(2), row(4)])]

    def tables(self, request, body):
        return [body]

    def bad_row(self, request, row):
        return row | {"OnDemandPrice": KEY}

    def unknown_gpu(self, request, _):
        return row(8, "Z900")


def read(server, rows, after=None, secrets=SECRETS):
    server.routes = [cloud(json.dumps(rows))]
    return collect(server, "hotaisle", after, secrets=secrets)


def stock(run):
    return {offer.instance_name: offer.availability for offer in run.verdict.offers}


def test_a_price_is_in_cents_and_sizes_are_in_bytes(server):
    [offer] = read(server, [row(2)]).verdict.offers
    assert (offer.instance_name, offer.price, offer.gpu_count, offer.gpu_memory) == (TWO, Decimal("5.98"), 2, 192)
    assert (offer.cpu, offer.memory, offer.disk_size) == (26, 448, 12_000)
    assert (offer.region, offer.country, offer.gpu_vendor) == ("us-michigan-1", "US", "amd")


def test_the_price_per_gpu_agrees_with_the_market(server):
    assert float(read(server, [row(4)]).verdict.offers[0].price_per_gpu) == market_prices("hotaisle")["mi300x"]


@pytest.mark.parametrize("nothing", [[], None])
def test_a_shape_that_leaves_the_list_is_sold_out_until_it_returns(server, nothing):
    runs = [read(server, [row(1), row(2)])]
    for rows in ([row(1)], nothing, nothing, [row(2)]):
        runs.append(read(server, rows, runs[-1]))
    assert stock(runs[3]) == {ONE: "unavailable", TWO: "unavailable"}
    assert stock(runs[1]) == {ONE: "available", TWO: "unavailable"}
    assert fired("in_stock", runs[1:]) == [(TWO, "us-michigan-1")]


def test_a_first_reply_with_nothing_free_says_so(server):
    assert "sold out" in read(server, []).reasons


def test_a_row_without_gpus_or_a_price_is_skipped_and_sells_nothing_out(server):
    cpu = row(1)
    del cpu["Specs"]["gpus"]
    run = read(server, [row(1), cpu, row(2, OnDemandPrice=None), {"Quantity": 1}], read(server, [row(2)]))
    assert (stock(run), run.verdict.bad_rows) == ({ONE: "available", TWO: "unknown"}, {})
    assert run.warnings == [f"no price is given for {TWO}"]


def test_an_unreadable_row_sells_nothing_out(server):
    assert stock(read(server, [row(1), row(2, model=None)], read(server, [row(2)])))[TWO] == "unknown"


def test_a_shape_listed_twice_is_in_stock_if_either_is(server):
    run = read(server, [row(1), row(1, Quantity=0), row(2, Quantity=0)])
    assert (stock(run), run.verdict.conflicts) == ({ONE: "available", TWO: "unavailable"}, 0)


@pytest.mark.parametrize("team", ["", "another/team"])
def test_a_missing_or_wrong_team_is_named(server, team):
    assert "HOTAISLE_TEAM_HANDLE" in read(server, [row(1)], secrets=SECRETS | {"HOTAISLE_TEAM_HANDLE": team}).reasons
