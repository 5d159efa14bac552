"""The rows here are made up, in the shape of RunPod's spec."""

from decimal import Decimal

import pytest

from gpuradar.demo.server import Response, Server
from gpuradar.offers.filters import Filter
from tests.support.provider_suite import KEY, ProviderSuite, collect, fired

H100 = "NVIDIA H100 PCIe"


def gpu(name=H100, secure=3.29, community=None, centres=("US-KS-2",), level="LOW", **more):
    row = {
        "id": name,
        "memory": 80,
        "secure": secure is not None,
        "community": community is not None,
        "price": {"secure": 0 if secure is None else secure, "community": 0.5 if community is None else community},
        "maxCount": {"secure": 8, "community": 2},
        "availability": level,
    }
    if centres:
        row["dataCenters"] = [{"id": centre, "name": centre, "availability": "LOW"} for centre in centres]
    return row | more


OTHERS = [gpu("NVIDIA L4", 0.4), gpu("NVIDIA L40S", 0.9, 0.7), gpu("NVIDIA B200", 6, centres=(), level="NONE")]
SOLD_OUT = gpu(centres=(), level="NONE")


class TestRunPod(ProviderSuite):
    provider = "runpod"
    secrets = {"RUNPOD_API_KEY": KEY}  # noqa: RUF012
    unpaged = "each reply lists every type"

    def routes(self):
        return [lambda request: Response({"gpus": OTHERS})]

    def tables(self, request, body):
        return [body["gpus"]]

    def bad_row(self, request, row):
        return row | {"price": {"secure": KEY, "community": KEY}}

    def unknown_gpu(self, request, row):
        return row | {"id": "NVIDIA Z900"}


@pytest.fixture
def look():
    with Server() as server:

        def look(row, after=None, others=OTHERS):
            """`row` may be a function of the query."""
            rows = (lambda query: [row, *others]) if isinstance(row, dict) else row
            server.routes = [lambda request: Response({"gpus": rows(request.query)})]
            return collect(server, "runpod", after, secrets={"RUNPOD_API_KEY": KEY})

        yield look


def follow(look, *rows):
    runs = [look(rows[0])]
    for row in rows[1:]:
        runs.append(look(row, runs[-1]))
    return runs


def pods(run, name=H100, count=1):
    return [offer for offer in run.verdict.offers if offer.instance_name == f"{count}x {name}"]


def stock(run, count=1):
    return {offer.region: offer.availability for offer in pods(run, count=count)}


def told(when, runs):
    return [region for name, region in fired(when, runs) if name == f"1x {H100}"]


def test_each_tier_and_count_is_asked_for(look):
    assert [request.query for request in look(gpu()).requests] == [
        {"include": "AVAILABILITY", "product": "POD", "cloud": cloud, "count": count}
        for cloud in ("SECURE", "COMMUNITY")
        for count in "1248"
    ]


def test_the_price_of_one_gpu_is_multiplied_by_the_count(look):
    [pod] = pods(look(gpu()), count=8)
    assert (pod.price, pod.spot, pod.cpu, pod.memory) == (Decimal("26.32"), False, None, None)
    assert (pod.gpu_count, pod.gpu_name, pod.gpu_memory, pod.gpu_form) == (8, "H100", 80, "PCIe")


def test_two_tiers_are_two_offers_and_a_cap_admits_only_the_cheap_one(look):
    both = pods(look(gpu("NVIDIA RTX A6000", 0.76, 0.49, ["EU-SE-1"], memory=48)), "NVIDIA RTX A6000", 2)
    assert {(o.variant, o.region, float(o.price)) for o in both} == {
        ("secure", "EU-SE-1", 1.52),
        ("community", "EU-SE-1", 0.98),
    }
    assert [offer.variant for offer in Filter(max_price=Decimal(1)).select(both)] == ["community"]


def test_a_new_price_replaces_the_old_even_where_it_is_sold_out(look):
    run = follow(look, gpu(secure=4.49), gpu(centres=["EU-RO-1"]))[-1]
    assert {o.region: float(o.price) for o in pods(run)} == {"US-KS-2": 3.29, "EU-RO-1": 3.29}


@pytest.mark.parametrize(
    ("level", "expected"), [("HIGH", "available"), ("NONE", "unavailable"), (None, "unknown"), ("SOON", "unknown")]
)
def test_stock_has_three_states_and_a_price_alone_is_unknown(look, level, expected):
    assert stock(look(gpu(secure=1.09, centres=(), level=level))) == {"unknown": expected}


def test_stock_differs_by_count_and_tier(look):
    def rows(query):
        has_stock = (query["cloud"], query["count"]) == ("SECURE", "1")
        return [gpu(community=2) if has_stock else gpu(community=2, centres=(), level="NONE")]

    in_stock = [(o.gpu_count, o.variant) for o in look(rows).verdict.offers if o.availability == "available"]
    assert in_stock == [(1, "secure")]


def test_a_data_centre_that_sells_out_stays_as_unavailable(look):
    runs = follow(look, gpu(centres=["US-KS-2", "EU-RO-1"]), gpu(), SOLD_OUT, SOLD_OUT, SOLD_OUT)
    assert stock(runs[1]) == {"US-KS-2": "available", "EU-RO-1": "unavailable"}
    assert stock(runs[-1]) == {"US-KS-2": "unavailable", "EU-RO-1": "unavailable"}
    assert told("sold_out", runs) == ["EU-RO-1", "US-KS-2"]


def test_a_first_restock_is_told_once_and_the_placeholder_leaves(look):
    runs = follow(look, SOLD_OUT, gpu(), gpu())
    assert (told("in_stock", runs), told("sold_out", runs)) == (["US-KS-2"], [])
    assert stock(runs[-1]) == {"US-KS-2": "available"}


def test_data_centres_that_come_and_go_from_a_reply_with_stock_are_no_sell_out(look):
    runs = follow(look, gpu(), gpu(centres=()), gpu(centres=()), gpu(), gpu(), gpu())
    assert stock(runs[2]) == {"US-KS-2": "unknown", "unknown": "available"}
    assert told("sold_out", runs) == []


def test_stock_in_a_data_centre_under_an_overall_none_is_unknown(look):
    assert stock(look(gpu(level="NONE"))) == {"US-KS-2": "unknown"}


def test_a_pod_above_the_largest_size_is_listed_only_if_it_once_was(look):
    small = gpu(maxCount={"secure": 4, "community": 0})
    assert stock(look(small), 8) == {}
    assert stock(look(small, look(gpu())), 8) == {"US-KS-2": "unavailable"}


@pytest.mark.parametrize(
    "row",
    [gpu(secure=None), gpu("unknown"), gpu(secure=0, level="NONE"), gpu(secure=0.5, level="NONE")],
    ids=["in no tier", "no type", "zero", "never priced"],
)
def test_a_placeholder_price_is_no_offer_and_no_bad_row(look, row):
    run = look(row)
    assert (pods(run, row["id"]), run.verdict.bad_rows, run.reasons) == ([], {}, "")


def test_fifty_cents_is_a_price_once_it_has_had_stock(look):
    runs = follow(look, gpu(secure=0.5), SOLD_OUT | {"price": {"secure": 0.5, "community": 0.5}})
    assert [stock(run) for run in runs] == [{"US-KS-2": "available"}, {"US-KS-2": "unavailable"}]


def test_stock_without_a_price_is_a_bad_row(look):
    assert "a GPU type in stock with no price" in look(gpu(secure=0), others=OTHERS * 9).verdict.bad_rows


def test_a_mig_slice_is_a_fraction_and_slices_never_add_up_to_a_card(look):
    run = look(gpu("NVIDIA RTX PRO 6000 Blackwell Server Edition MIG 1g.24gb", 0.59, memory=24))
    [piece] = [offer for offer in run.verdict.offers if offer.gpu_name == "RTXPRO6000"]
    assert (piece.gpu_count, piece.gpu_memory, piece.price_per_gpu) == (0.25, 96, Decimal("2.36"))


@pytest.mark.parametrize("rows", [[], [{"gpuId": H100}]], ids=["empty", "changed"])
def test_one_useless_reply_among_good_ones_keeps_the_last_good_offers(look, rows):
    first = look(gpu())
    run = look(lambda query: rows if query["count"] == "8" else [gpu(), *OTHERS], first)
    assert "8x pods in the secure cloud lists no GPU type" in run.reasons
    assert run.offers == first.offers
