"""RunPod's savings plans and Verda's long-term periods. The replies are made up, in the shape of their clients."""

import json
from decimal import Decimal

import pytest

from gpuradar.demo.server import Response
from gpuradar.offers.offer import Offer
from gpuradar.providers import linode, runpod, verda, vultr
from gpuradar.providers.errors import ProviderError
from tests.providers.test_verda import SECRETS, TOKEN
from tests.providers.test_verda import verda as verda_cloud
from tests.support.network import context_for
from tests.support.provider_suite import KEY

H100 = "NVIDIA H100 PCIe"
PODS = [
    Offer("runpod", f"{count}x {name}", "US-KS-2", Decimal(3 * count), variant=tier, gpu_name="H100", gpu_count=count)
    for name, count, tier in ((H100, 8, "secure"), (H100, 1, "community"), ("NVIDIA L4", 1, "secure"))
]
MACHINE = Offer("verda", "8H100.80S.176V", "FIN-01", Decimal(20), gpu_name="H100", gpu_count=8)
MACHINES = [MACHINE, MACHINE._replace(spot=True), Offer("verda", "CPU.4V.16G", "FIN-01", Decimal(1))]


@pytest.fixture
def read(server):
    def read(module, *routes, secrets=None):
        server.routes[:] = [route if callable(route) else lambda _, route=route: route for route in routes]
        server.requests.clear()
        offers = PODS if module is runpod else MACHINES
        return module.terms(context_for(server, previous=offers, secrets=secrets or {"RUNPOD_API_KEY": KEY}))

    return read


def gpu_types(*rows, **more):
    return Response({"data": {"gpuTypes": rows}} | more)


def test_a_runpod_plan_is_per_gpu_prepaid_and_only_in_the_secure_tier(read, server):
    fields = {"oneWeekPrice": 2.9, "oneMonthPrice": 2.8, "threeMonthPrice": 2.7, "sixMonthPrice": 2.6}
    unsold = {"id": "NVIDIA L4", "oneWeekPrice": None, "oneMonthPrice": 0}
    reading = read(runpod, gpu_types({"id": H100, "oneYearPrice": 2.5, **fields}, unsold))
    assert {(t.instance_name, t.variant, t.purchase) for t in reading.rows} == {
        (f"8x {H100}", "secure", "savings-plan")
    }
    hourly = {168: "23.2", 730: "22.4", 2190: "21.6", 4380: "20.8", 8760: "20.0"}
    assert {term.hours: str(term.hourly) for term in reading.rows} == hourly
    assert reading.rows[0].upfront == Decimal("3897.6")
    (request,) = server.requests
    assert (request.path, request.headers.get("authorization")) == ("api.runpod.io/graphql", None)
    assert reading.warnings == []


@pytest.mark.parametrize("status", [200, 400])
def test_runpod_is_asked_again_without_a_field_that_it_may_not_know(read, status):
    def answer(request):
        if "oneYearPrice" in json.loads(request.body)["query"]:
            return Response({"errors": [{"message": "Cannot query field"}]}, status)
        return gpu_types({"id": H100, "sixMonthPrice": 2})

    assert [(term.hours, term.hourly) for term in read(runpod, answer).rows] == [(4380, 16)]


def test_a_runpod_price_in_another_unit_is_left_out(read):
    reading = read(runpod, gpu_types({"id": H100, "oneMonthPrice": 2000}, {"id": "NVIDIA L4", "oneMonthPrice": 2}))
    assert ([term.instance_name for term in reading.rows], len(reading.warnings)) == (["1x NVIDIA L4"], 1)


@pytest.mark.parametrize(
    "response",
    [
        Response("retired", 410),
        Response({"data": None, "errors": [{"message": KEY}]}),
        gpu_types({"id": H100, "oneMonthPrice": None}, errors=[{"message": KEY}]),
        gpu_types(),
        gpu_types({"id": H100, "oneMonthPrice": KEY}),
    ],
)
def test_a_runpod_reply_that_cannot_be_trusted_fails(read, response):
    with pytest.raises(ProviderError) as error:
        read(runpod, response)
    assert KEY not in str(error.value)


def period(value, unit, percent, enabled=True):
    return {"is_enabled": enabled, "unit_name": unit, "unit_value": value, "discount_percentage": percent}


def test_verda_takes_each_periods_percent_off_the_on_demand_price(read):
    ladder = [(1, "month", 2), (3, "month", 3), (6, "months", 4), (1, "year", 8), (2, "YEAR", 25)]
    reading = read(verda, Response([*(period(*step) for step in ladder), period(3, "year", None, enabled=False)]))
    hourly = {730: "19.6", 2190: "19.4", 4380: "19.2", 8760: "18.4", 17520: "15"}
    assert [(term.hours, term.hourly) for term in reading.rows] == [(h, Decimal(p)) for h, p in hourly.items()]
    assert {(term.instance_name, term.purchase) for term in reading.rows} == {(MACHINE.instance_name, "reserved")}
    assert reading.warnings == []


@pytest.mark.parametrize("wrong", [period(1, "moon", 5), period(0, "year", 5), period(1, "year", 100), None])
def test_a_wrong_verda_period_is_left_out_and_only_wrong_ones_fail(read, wrong):
    reading = read(verda, Response([period(1, "month", 2), wrong]))
    assert (len(reading.rows), len(reading.warnings)) == (1, 1)
    with pytest.raises(ProviderError, match="1 of 1 long-term periods"):
        read(verda, Response([wrong]))


def test_verda_is_signed_in_to_only_if_it_asks(read):
    def periods(request):
        signed = request.headers.get("authorization") == f"Bearer {TOKEN}"
        return Response([period(1, "year", 8)]) if signed else Response({}, 401)

    assert len(read(verda, verda_cloud(), periods, secrets=SECRETS).rows) == 1
    with pytest.raises(ProviderError, match="401"):
        read(verda, periods)


@pytest.mark.parametrize("module", [linode, vultr])
def test_a_monthly_cap_is_not_a_term(module):
    assert not hasattr(module, "terms")
