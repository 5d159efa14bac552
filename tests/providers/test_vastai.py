"""The listings here are made up, in the shape of Vast's."""

import json
from datetime import timedelta
from decimal import Decimal

import pytest

from gpuradar.demo.server import Response, Server
from gpuradar.offers.accelerators import models
from gpuradar.offers.names import identify
from gpuradar.providers import vastai
from tests.support.network import NOW
from tests.support.provider_suite import KEY, ProviderSuite, collect, fired

H100 = "1x H100 80GB SXM"


def listing(name="H100 SXM", price=2.0, place="Texas, US", count=1, **more):
    return {
        "id": 1,
        "gpu_name": name,
        "num_gpus": count,
        "gpu_ram": 81559,
        "dph_base": price,
        "dph_total": price + 0.002,
        "min_bid": price,
        "geolocation": place,
        "cpu_cores_effective": 24.0 * count,
        "cpu_ram": 131072 * count,
        "cpu_arch": "amd64",
        "rentable": True,
    } | more


SAMPLE = [listing(), listing(price=17, count=8), listing(price=2.2, place=", SE", min_bid=1), listing("A100 SXM4", 1)]


def market(rows):
    def answer(request):
        query = json.loads(request.body)
        names = query.get("gpu_name", {}).get("in")
        found = [row for row in rows if names is None or row["gpu_name"] in names]
        # The fault that other clients met: a filter on the CUDA version hides listings that satisfy it.
        found = [] if "cuda_max_good" in query else sorted(found, key=lambda row: row["dph_total"])
        return Response({"offers": found[: min(query["limit"], 512)]})

    return answer


class TestVast(ProviderSuite):
    provider = "vastai"
    secrets = {"VAST_API_KEY": KEY}  # noqa: RUF012
    fields = {"models": ("A100", "H100")}  # noqa: RUF012
    unpaged = "a search has a row limit and no pages"

    def routes(self):
        return [market(SAMPLE)]

    def tables(self, request, body):
        return [body["offers"]]

    def bad_row(self, request, row):
        return row | {"dph_total": KEY}

    def unknown_gpu(self, request, row):
        return row | {"gpu_name": "Z900"}


@pytest.fixture
def look():
    with Server() as server:

        def look(rows, after=None, **options):
            server.routes = [rows if callable(rows) else market(rows)]
            defaults = {"secrets": {"VAST_API_KEY": KEY}, "models": ("A100", "H100")}
            return collect(server, "vastai", after, **defaults | options)

        yield look


def follow(look, first, *markets, **options):
    runs = [first]
    for rows in markets:
        runs.append(look(rows, runs[-1], **options))
    return runs


def offer(run, name=H100, region="US", spot=False):
    return next(o for o in run.verdict.offers if (o.instance_name, o.region, o.spot) == (name, region, spot))


def queries(run):
    return [json.loads(request.body) for request in run.requests]


def test_a_listing_has_its_own_share_of_the_machine_and_a_price_with_the_disk(look):
    found = offer(look(SAMPLE), "8x H100 80GB SXM")
    assert (found.price, found.availability) == (Decimal("17.002"), "available")
    assert (found.gpu_count, found.gpu_name, found.gpu_memory, found.gpu_form) == (8, "H100", 80, "SXM")
    assert (found.cpu, found.memory, found.disk_size, found.cpu_arch) == (192, 1024, 8, "x86")


def test_the_cheapest_is_kept_for_each_memory_form_count_country_and_market(look):
    rows = [
        listing("A100 SXM4", 1.5, min_bid=0.4),
        listing("A100 SXM4", 1.0, "Ohio, US", min_bid=0.9),
        listing("A100 SXM4", 0.7, gpu_ram=40960),
        listing("A100 PCIE", 0.8),
        listing("A100 SXM4", 2.0, count=2),
        listing("A100 SXM4", 1.1, None, cpu_cores_effective=None),
        listing("A100 SXM4", 0.1, rentable=False),
    ]
    assert {(o.instance_name, o.region, o.spot): float(o.price) for o in look(rows).verdict.offers} == {
        ("1x A100 80GB SXM", "US", False): 1.002,
        ("1x A100 80GB SXM", "US", True): 0.402,
        ("1x A100 40GB SXM", "US", False): 0.702,
        ("1x A100 80GB PCIe", "US", False): 0.802,
        ("2x A100 80GB SXM", "US", False): 2.002,
        ("1x A100 80GB SXM", "unknown", False): 1.102,
    }


@pytest.mark.parametrize("bid", [None, 0, 2.0, 13.3])
def test_a_bid_that_saves_nothing_or_is_not_set_is_no_spot_offer(look, bid):
    assert [o.spot for o in look([listing(min_bid=bid)]).verdict.offers] == [False]


def test_a_free_listing_does_not_displace_the_cheapest(look):
    run = look([listing(price=0), listing()])
    assert (offer(run).price, run.verdict.bad_rows.total()) == (Decimal("2.002"), 1)


def test_new_ids_and_a_new_order_change_nothing(look):
    rows = [*SAMPLE, listing(cpu_ram=65536)]
    first = look(rows)
    assert look([row | {"id": 7, "machine_id": 9} for row in reversed(rows)], first).offers == first.offers


def test_no_server_side_filter_hides_an_h200(look):
    run = look([listing("H200", 3, gpu_ram=143771, cuda_max_good=12.4)], models=["H200"])
    assert offer(run, "1x H200 141GB SXM").availability == "available"


@pytest.mark.parametrize(
    ("watched", "names"),
    [
        (["A10", "A100"], [{"A10"}, {"A100 PCIE", "A100 SXM", "A100 SXM4"}]),
        (["H100"], [{"H100 SXM", "H100 PCIE", "H100 NVL"}]),
        (["H100", "H100NVL"], [{"H100 SXM", "H100 PCIE"}, {"H100 NVL"}]),
        (["A100", "H200"], [{"A100 PCIE", "A100 SXM", "A100 SXM4"}, {"H200", "H200 NVL"}]),
    ],
)
def test_each_model_is_asked_for_once_in_all_its_spellings(look, watched, names):
    assert [set(query["gpu_name"]["in"]) for query in queries(look(SAMPLE, models=watched))] == names


def test_every_spelling_is_a_known_model():
    assert [name for name in vastai.SPELLINGS if not identify(name).known] == []


@pytest.mark.parametrize(("regions", "sent"), [(["us", "SE"], {"in": ["US", "SE"]}), (["U*"], None), (None, None)])
def test_configured_countries_narrow_the_search_unless_they_are_patterns(look, regions, sent):
    assert queries(look(SAMPLE, regions=regions))[0].get("geolocation") == sent


@pytest.mark.parametrize("count", [1, 2, 4, 7, len(models())])
def test_hourly_collections_stay_within_the_row_limits(look, count):
    limits = [query["limit"] for query in queries(look([], models=list(models())[:count]))]
    assert len(limits) > count
    assert 1 <= min(limits) <= max(limits) <= 512
    assert 24 * sum(limits) < 20_000


def test_only_an_eleventh_request_waits(look):
    watched = ["H100", *list(models())[:10]]
    assert look(SAMPLE, models=watched[:10]).waits == []
    assert look(SAMPLE, models=watched).waits == [pytest.approx(55, abs=5)]


def test_a_minute_that_has_passed_by_itself_is_not_waited_for(look, monkeypatch):
    seconds = iter(range(0, 10**6, 7))
    monkeypatch.setattr(vastai, "monotonic", lambda: next(seconds))
    assert look(SAMPLE, models=["H100", *list(models())[:11]]).waits == []


def test_models_that_time_did_not_reach_go_first_next_time(look):
    options = {"models": ["A100", *list(models())[:9], "H100"], "seconds": 30}
    first = look(SAMPLE, **options)
    assert (first.waits, first.reasons, len(first.requests)) == ([], "", 10)
    assert "no time was left to ask for H100" in first.warnings[0]
    assert offer(look(SAMPLE, first, **options)).availability == "available"


@pytest.mark.parametrize("rows", [400, 64])
def test_absence_from_a_full_page_is_unknown(look, rows):
    runs = follow(look, look(SAMPLE), *[[listing()] * rows + SAMPLE[-1:]] * 3)
    assert offer(runs[-1], "8x H100 80GB SXM").availability == "unknown"
    assert "only the cheapest listings were read for H100" in runs[-1].warnings[0]
    assert fired("sold_out", runs) == []


def test_absence_beside_an_unreadable_row_is_unknown(look):
    runs = follow(look, look(SAMPLE), *[[listing(num_gpus=None), *SAMPLE[1:]]] * 3)
    assert offer(runs[-1]).availability == "unknown"


def test_a_listing_without_a_country_has_not_sold_out_once_countries_are_configured(look):
    runs = follow(look, look([*SAMPLE, listing(place=None)]), *[SAMPLE] * 3, regions=["US", "SE"])
    assert offer(runs[-1], region="unknown").availability == "unknown"


def test_a_model_no_longer_watched_has_not_sold_out(look):
    runs = follow(look, look(SAMPLE), *[SAMPLE] * 3, models=["A100"])
    assert {found.gpu_name for found in runs[1].verdict.offers} == {"A100"}
    assert not any(run.verdict.notices for run in runs)
    assert fired("sold_out", runs) == []


def test_a_newly_watched_model_is_no_new_offer(look):
    runs = follow(look, look(SAMPLE, models=["A100"]), SAMPLE, models=["A100", "H100"])
    assert offer(runs[-1]).availability == "available"
    assert fired("new_offer", runs) == []


def test_an_offer_beyond_a_full_page_for_a_day_leaves_without_selling_out(look):
    crowded = [listing()] * 400 + SAMPLE[-1:]
    runs = follow(look, look(SAMPLE), crowded)
    runs.append(follow(look, runs[-1], crowded, now=NOW + timedelta(days=1))[-1])
    assert "8x H100 80GB SXM" not in {found.instance_name for found in runs[-1].verdict.offers}
    assert fired("sold_out", runs) == []


@pytest.mark.parametrize("watched", [["H100"], ["A100", "H100"]])
def test_one_empty_reply_for_a_model_is_neither_a_failure_nor_a_sell_out(look, watched):
    runs = follow(look, look(SAMPLE, models=watched), SAMPLE[-1:], SAMPLE, models=watched)
    assert (runs[1].reasons, offer(runs[1]).availability) == ("", "unknown")
    assert fired("sold_out", runs) == fired("in_stock", runs) == []


def test_a_second_absence_is_a_sell_out_and_the_return_a_restock(look):
    runs = follow(look, look(SAMPLE), SAMPLE[1:], SAMPLE[1:], SAMPLE[1:], SAMPLE)
    assert [offer(run).availability for run in runs[1:]] == ["unknown", "unavailable", "unavailable", "available"]
    assert fired("sold_out", runs) == [(H100, "US")]
    assert not any(run.verdict.notices for run in runs)


def test_a_sold_out_offer_leaves_after_a_week(look):
    sold_out = follow(look, look(SAMPLE), SAMPLE[1:], SAMPLE[1:])[-1]
    for days, left in ((6, 0), (7, 1)):
        later = follow(look, sold_out, SAMPLE[1:], SAMPLE[1:], now=NOW + timedelta(days))[-1]
        assert len(later.offers) == len(sold_out.offers) - left


def test_a_used_up_quota_is_named_and_ends_the_collection(look):
    first = look(SAMPLE)
    run = look(lambda request: Response({"error": "search_quota_exceeded", "retry_after": 9000}, 429), first)
    assert "daily row quota is used up (search_quota_exceeded)" in run.reasons
    assert (run.offers, len({request.body for request in run.requests})) == (first.offers, 1)


def test_a_plain_429_is_not_blamed_on_the_quota_or_quoted(look):
    reasons = look(lambda request: Response(f"slow down, {KEY}", 429)).reasons
    assert "10 searches a minute" in reasons
    assert "quota" not in reasons
    assert KEY not in reasons


def test_a_wrong_key_is_named_though_vast_answers_404(look):
    assert "check VAST_API_KEY" in look(lambda request: Response({"error": "auth_error"}, 404)).reasons


def test_nothing_is_asked_without_a_key(look):
    run = look(SAMPLE, secrets={})
    assert (run.reasons, run.requests) == ("no credentials: set VAST_API_KEY", [])
