from decimal import Decimal
from itertools import permutations

import pytest

from gpuradar.offers.collection import EVERYWHERE, Collection, Failure, Reading
from gpuradar.pipeline.collect.gate import Doubts, Verdict, judge
from tests.support.offers import cpu, gpu
from tests.support.pipeline import listing

WEST = gpu(region="us-west-2")
CPUS = [cpu(instance_name=f"m{n}") for n in range(30)]


def after(previous, *replies, runs="abcdef", regions=None):
    """The verdict on the last of the replies, each a Collection or a list of offers."""
    verdict = Verdict(offers=previous)
    for run, reply in zip(runs, replies, strict=False):
        collection = reply if isinstance(reply, Collection) else listing(*reply)
        verdict = judge(verdict.offers, verdict.doubts, collection, run, regions)
    return verdict


def whole(*offers):
    return Collection.whole(Reading(list(offers)))


@pytest.mark.parametrize("how", ["failed", "empty"])
def test_a_failed_or_empty_region_keeps_its_offers_and_the_rest_move_on(how):
    stocked = WEST._replace(availability="available")
    verdict = after([gpu(), stocked], *[listing(gpu(9), **{how: ["us-west-2"]})] * 3)
    assert verdict.offers == [gpu(9), stocked]
    assert (verdict.accepted, set(verdict.failures), verdict.doubts) == ({"us-east-1"}, {"us-west-2"}, Doubts())


@pytest.mark.parametrize("reply", [whole(), Collection(), Collection(failures={EVERYWHERE: Failure("HTTP 500")})])
def test_an_empty_or_failed_reply_keeps_the_last_good_offers(reply):
    verdict = after([gpu(availability="available"), WEST], reply, reply)
    assert (verdict.offers, set(verdict.failures)) == ([gpu(availability="available"), WEST], {EVERYWHERE})


def test_a_reply_that_failed_in_part_proves_nothing_about_the_rest():
    broke_off = Collection(listing(gpu(9)).readings, {EVERYWHERE: Failure("page 2 failed")})
    half_read = Collection(whole(gpu(9), WEST._replace(spot=False)).readings, {"us-west-2": Failure("page 2 failed")})
    for reply in (broke_off, half_read):
        assert after([gpu(), WEST], reply, reply).offers == [gpu(9), WEST]


def test_a_region_that_never_had_offers_may_be_empty():
    verdict = after([gpu()], listing(gpu(), empty=["eastus2euap"]))
    assert (verdict.failures, verdict.accepted) == ({}, {"us-east-1", "eastus2euap"})


def test_a_skipped_region_is_left_as_it_is():
    verdict = after([gpu(), WEST], *[listing(skipped=["us-east-1", "us-west-2"])] * 2)
    assert (verdict.offers, verdict.failures, verdict.accepted) == ([gpu(), WEST], {}, set())


@pytest.mark.parametrize(
    "bad",
    [
        *(gpu(price) for price in ("0", "-1", "NaN", "sNaN", "Infinity", "1e30", "1e-30")),
        gpu(currency="EUR", native_price=Decimal("NaN")),
        *(gpu(instance_name=name) for name in ("", "a\nb", "x" * 300)),
        *(gpu(memory=size) for size in (-1, float("nan"), float("inf"), 1e300)),
        *(gpu(gpu_count=count) for count in (0, 1e-30)),
        gpu(gpu_name=None),
        WEST,
    ],
)
def test_a_bad_row_is_left_out_and_counted(bad):
    verdict = after([], Collection({"us-east-1": Reading([cpu(), bad])}))
    assert (verdict.offers, verdict.bad_rows.total(), verdict.failures) == ([cpu()], 1, {})


@pytest.mark.parametrize(("unreadable", "fails"), [(3, False), (4, True)])
def test_more_than_a_tenth_of_bad_rows_fails_the_region_and_drops_its_memo(unreadable, fails):
    dearer = [offer._replace(price=Decimal(1)) for offer in CPUS]
    verdict = after(CPUS, Collection({"us-east-1": Reading(dearer, ["no price"] * unreadable, {"etag": "1"})}))
    assert verdict.offers == (CPUS if fails else dearer)
    assert (bool(verdict.failures), bool(verdict.memos)) == (fails, not fails)
    assert verdict.bad_rows == {"no price": unreadable}


def test_a_missing_offer_stays_with_unknown_stock_and_goes_on_the_second_miss():
    before = [cpu(), gpu(availability="available")]
    assert after(before, [cpu()]).offers == [cpu(), gpu(availability="unknown")]
    assert after(before, [cpu()], [cpu()]).offers == [cpu()]


def test_only_misses_in_a_row_count():
    assert gpu() in after([cpu(), gpu()], [cpu()], [cpu(), gpu()], [cpu()]).offers


@pytest.mark.parametrize("reply", [listing(gpu()), whole(gpu())])
def test_a_region_that_is_no_longer_listed_goes_like_any_missing_offer(reply):
    assert after([gpu(), WEST], reply).offers == [gpu(), WEST]
    assert after([gpu(), WEST], reply, reply).offers == [gpu()]


@pytest.mark.parametrize(
    ("prices", "published"),
    [
        (["2"], "2"),  # exactly 80%
        (["1.99"], "10"),
        (["1", "1"], "1"),
        (["1", "1.1"], "1.1"),
        (["1", "0.01"], "10"),
        (["1", "10", "1"], "10"),
        (["1", "5"], "5"),
        (["150"], "150"),
    ],
)
def test_a_fall_of_over_80_percent_waits_for_the_next_collection(prices, published):
    assert after([gpu(10)], *([gpu(price)] for price in prices)).offers == [gpu(published)]


def test_a_held_price_does_not_hold_back_the_stock():
    assert after([gpu(10)], [gpu(1, availability="available")]).offers == [gpu(10, availability="available")]


def test_a_fall_is_judged_in_the_providers_own_currency():
    def euros(price, native):
        return gpu(price, currency="EUR", native_price=Decimal(native))

    assert after([euros(11, 10)], [euros(1, 10)]).offers == [euros(1, 10)]
    assert after([euros(11, 10)], [euros("1.1", 1)]).offers == [euros(11, 10)]
    assert after([euros(11, 10)], [euros("1.1", 1)], [euros(2, 1)]).offers == [euros(2, 1)]


def test_a_retry_of_the_same_run_confirms_neither_a_miss_nor_a_fall():
    assert after([gpu(10), cpu()], [gpu(1)], [gpu(1)], runs="aa").offers == [gpu(10), cpu()]
    assert after([gpu(10), cpu()], *[[gpu(1)]] * 3, runs="aab").offers == [gpu(1)]


def test_a_failure_in_between_neither_confirms_nor_forgets_a_doubt():
    replies = [[gpu(1)], listing(failed=["us-east-1"]), [gpu(1)]]
    assert after([gpu(10), cpu()], *replies[:2]).offers == [gpu(10), cpu()]
    assert after([gpu(10), cpu()], *replies).offers == [gpu(1)]


def test_zonal_prices_and_the_regional_one_replace_each_other_at_once():
    zonal = [gpu(9, zone="use1-az4"), gpu(11, zone="use1-az6")]
    for old, new in (([gpu()], zonal), (zonal, [gpu()])):
        verdict = after(old, new)
        assert (verdict.offers, verdict.doubts, verdict.notices) == (new, Doubts(), [])
    assert after(zonal, zonal[:1]).offers == zonal


def test_a_lost_model_is_published_with_one_notice():
    verdicts = [after([gpu(), *CPUS], *[CPUS] * misses) for misses in (1, 2, 3)]
    assert [verdict.notices for verdict in verdicts] == [[], ["No longer listed anywhere: A100."], []]
    assert verdicts[1].offers == CPUS


def test_a_model_that_is_still_sold_elsewhere_is_not_lost():
    assert after([gpu(), WEST, *CPUS], *[[WEST, *CPUS]] * 2).notices == []


@pytest.mark.parametrize(("gone", "notices"), [(5, []), (6, ["6 of 30 offers have gone."])])
def test_losing_a_fifth_of_the_offers_gives_a_notice(gone, notices):
    verdict = after(CPUS, *[CPUS[gone:]] * 2)
    assert (verdict.offers, verdict.notices) == (CPUS[gone:], notices)


def test_of_rows_with_one_identity_the_same_one_is_kept_in_any_order():
    for rows in permutations([gpu(9), gpu(10, cpu=48), gpu(10)]):
        verdict = after([], rows)
        assert (verdict.offers, verdict.conflicts) == ([gpu(10)], 2)


def test_a_region_taken_out_of_the_configuration_leaves_at_once_and_is_no_loss():
    verdict = after([cpu(), WEST], whole(cpu(), WEST), regions=["US-EAST-*"])
    assert (verdict.offers, verdict.notices) == ([cpu()], [])


@pytest.mark.parametrize("reply", [whole(gpu()), Collection()])
def test_a_misspelt_region_pattern_is_named_and_costs_no_offer(reply):
    verdict = after([gpu()], reply, regions=["us-esat-1"])
    assert verdict.offers == [gpu()]
    assert "us-esat-1" in verdict.failures[EVERYWHERE].reason
