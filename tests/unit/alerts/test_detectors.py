from decimal import Decimal

import pytest

from tests.support.offers import cpu, gpu
from tests.support.rules import Watch, rule

IN, OUT, UNKNOWN = (gpu(availability=stock) for stock in ("available", "unavailable", "unknown"))


def watching(*offers, when="price_drop", elsewhere=(), **fields):
    watch = Watch(rule(when, **fields), elsewhere)
    watch.see(*offers)
    return watch


def euros(price, rate, **fields):
    return gpu(Decimal(price) * Decimal(rate), currency="EUR", native_price=Decimal(price), **fields)


def falls(firings):
    return [(firing.old_price, firing.offer.price) for firing in firings]


def test_a_price_that_stood_for_40_days_and_then_fell_is_a_drop():
    assert falls(watching(gpu(100)).see(gpu(90), days=40)) == [(100, 90)]


def test_three_falls_of_4_percent_fire_on_the_third():
    watch = watching(gpu(100))
    assert [falls(watch.see(gpu(price), days=1)) for price in (96, 92, 88)] == [[], [], [(100, 88)]]


def test_a_peak_that_ended_before_the_window_is_forgotten():
    watch = watching(gpu(100))
    watch.see(gpu(95))
    assert watch.see(gpu(88), days=31) == []


def test_within_the_cooldown_only_a_further_min_drop_fires():
    watch = watching(gpu(100))
    fired = [falls(watch.see(gpu(price), hours=1)) for price in (60, 80, 70, 55, 54)]
    assert fired == [[(100, 60)], [], [], [], [(80, 54)]]


@pytest.mark.parametrize("recovery", [[300, 300], [300], [271], [250], [900, 900]], ids=str)
def test_a_price_that_is_back_near_its_old_peak_arms_the_rule_again(recovery):
    watch = watching(gpu(300))
    fired = [len(watch.see(gpu(price), hours=1)) for price in (100, *recovery, 210, 150)]
    assert fired == [1, *[0] * len(recovery), 1, 1]


def test_a_cooldown_that_the_first_release_began_runs_its_time():
    watch = watching(gpu(90))
    watch.state = {gpu().key: {"peaks": [], "fired": [watch.now.timestamp(), "90"]}}
    assert watch.see(gpu(100)) + watch.see(gpu(88)) == []


@pytest.mark.parametrize(("when", "news"), [("price_drop", [gpu(80), gpu(68)]), ("in_stock", [OUT, IN])])
def test_a_cooldown_that_a_wrong_clock_began_mutes_nothing(when, news):
    watch = watching(OUT._replace(price=Decimal(100)), when=when)
    assert watch.see(IN._replace(price=Decimal(70)), days=3650)
    watch.see(news[0], days=-3650)
    assert watch.see(news[1])


@pytest.mark.parametrize(
    ("then", "told"), [([gpu(70)], [(80, 70)]), ([gpu(79)], []), ([], [])], ids=["stands", "is over", "left"]
)
def test_a_held_drop_is_told_when_the_cooldown_ends_if_it_stands(then, told):
    watch = watching(gpu(100))
    assert [len(watch.see(gpu(price))) for price in (60, 80, 70)] == [1, 0, 0]
    assert watch.wake is not None
    watch.see(*then)
    assert falls(watch.wait(days=7)) == told
    assert watch.wake is None


@pytest.mark.parametrize(
    ("rival", "fires"),
    [
        (gpu(60, provider="azure"), True),
        (gpu(59, provider="azure"), False),
        (gpu(7, provider="azure", gpu_count=1), False),
        (gpu(10, provider="azure", availability="unavailable"), True),
        (gpu(10, provider="azure", gpu_name="T4"), True),
    ],
    ids=["just within", "just beyond", "cheaper per GPU", "sold out", "does not match"],
)
def test_near_best_measures_against_the_cheapest_matching_offer_anywhere(rival, fires):
    watch = watching(gpu(100), match={"gpu_name": "A100"}, near_best="50%", elsewhere=[rival])
    assert bool(watch.see(gpu(90))) == fires


def test_a_drop_that_was_too_far_from_the_best_keeps_its_peak():
    watch = watching(gpu(100), near_best="50%", elsewhere=[gpu(58, provider="azure")])
    assert [falls(watch.see(gpu(price))) for price in (90, 87)] == [[], [(100, 87)]]


def test_a_cpu_machine_counts_only_for_a_rule_that_asks_for_it():
    assert watching(cpu(1)).see(cpu("0.5")) == []
    assert watching(cpu(1), match={"instance_name": "m5.*"}).see(cpu("0.5"))
    assert watching(gpu(100), cpu(), near_best="0%").see(gpu(90), cpu())


def test_prices_in_different_currencies_are_never_compared():
    assert watching(gpu(100)).see(euros(50, 2)) == []
    watch = watching(gpu(100))
    watch.see()
    assert watch.see(euros(50, 2)) == []


@pytest.mark.parametrize("fields", [{}, {"when": "price_below", "match": {"max_price": 85}}])
def test_an_exchange_rate_neither_fires_nor_enlarges_a_fall(fields):
    watch = watching(euros(100, "1.2"), **fields)
    assert watch.see(euros(100, "0.8")) == []
    assert watch.see(euros(100, "0.8", availability="available")) == []
    watch.see(euros(100, "1.2"))
    assert falls(watch.see(euros(80, 1))) == [(100, 80)]


def test_held_news_is_dropped_if_the_rate_has_taken_it_over_the_limit():
    watch = watching(euros(80, 1), when="price_below", match={"max_price": 85})
    assert watch.see(euros(90, 1)) + watch.see(euros(80, 1)) + watch.see(euros(80, "1.2"), days=7) == []
    assert watch.wake is None


@pytest.mark.parametrize(
    ("when", "says"),
    [("price_drop", 0), ("price_below", 1), ("in_stock", 1), ("sold_out", 0), ("new_offer", 0)],
)
def test_a_baseline_says_once_what_already_matches_or_nothing(when, says):
    watch = Watch(rule(when, match={"max_price": 20}))
    offers = IN, OUT._replace(region="us-west-2", price=Decimal(30))
    assert [firing.already for firing in watch.see(*offers)] == [True] * says
    assert watch.wait(days=60) == []


def test_stock_that_flaps_for_ten_minutes_and_then_stays_is_told_at_once_and_an_hour_later():
    watch = watching(OUT, when="in_stock")
    assert [len(watch.see(offer, minutes=2)) for offer in (IN, OUT, IN, OUT, IN)] == [1, 0, 0, 0, 0]
    assert [len(watch.wait(minutes=minutes)) for minutes in (51, 1, 600)] == [0, 1, 0]


@pytest.mark.parametrize(("when", "start"), [("in_stock", IN), ("sold_out", OUT), ("sold_out", IN)])
def test_unknown_stock_changes_nothing(when, start):
    watch = watching(start, when=when)
    assert watch.see(UNKNOWN, days=1) + watch.see(start, days=1) == []


def test_unknown_stock_does_not_rearm_a_price_limit_that_asks_for_stock():
    watch = watching(IN, when="price_below", match={"max_price": 20, "availability": "available"})
    assert watch.see(UNKNOWN, days=8) + watch.see(IN, days=8) == []


def test_held_stock_that_is_unknown_when_the_cooldown_ends_waits_without_waking():
    watch = watching(IN, when="in_stock")
    assert watch.see(OUT) + watch.see(IN) + watch.see(UNKNOWN) + watch.wait(hours=2) == []
    assert watch.wake is None
    assert len(watch.see(IN)) == 1


def test_an_offer_that_was_in_stock_and_leaves_has_sold_out():
    watch = watching(IN, when="sold_out")
    assert watch.see(UNKNOWN) == []
    assert [firing.offer for firing in watch.see()] == [OUT]


def test_an_offer_that_sells_out_by_leaving_within_the_cooldown_is_told_when_it_ends():
    watch = watching(IN, when="sold_out")
    assert [len(watch.see(*offers)) for offers in ([OUT], [IN], [UNKNOWN], [])] == [1, 0, 0, 0]
    assert [firing.offer for firing in watch.wait(hours=1)] == [OUT]
    assert watch.wake is None


def test_a_region_that_is_switched_off_has_not_sold_out():
    assert watching(IN, when="sold_out").see(quiet_regions=[IN.region]) == []


@pytest.mark.parametrize(("when", "series"), [("in_stock", [OUT, IN, OUT, IN]), ("sold_out", [IN, OUT, IN, OUT])])
@pytest.mark.parametrize("leaves", [False, True])
def test_a_held_offer_that_turns_out_to_be_another_model_is_let_go(when, series, leaves):
    watch = Watch(rule(when, match={"gpu_name": "A100"}))
    assert sum(len(watch.see(offer)) for offer in series) == 1
    assert watch.see(series[-1]._replace(gpu_name="H100")) == []
    assert (watch.see(hours=2) if leaves else watch.wait(hours=2)) + watch.wait(hours=4) == []
    assert (watch.state, watch.wake) == ({}, None)


def test_an_offer_whose_model_is_newly_recognised_is_watched_from_then_on():
    watch = watching(IN._replace(gpu_name="XYZ"), when="sold_out", match={"gpu_name": "A100"})
    assert [len(watch.see(offer)) for offer in (IN, OUT)] == [0, 1]


@pytest.mark.parametrize(
    ("arrival", "fires"),
    [
        (gpu(region="us-west-2"), True),
        (gpu(instance_name="p5", gpu_name="H100"), True),
        (gpu(instance_name="p4de", gpu_memory=80), True),
        (gpu(instance_name="p4d.2xlarge"), False),
        (gpu(spot=False), False),
        (gpu(zone="use1-az1"), False),
    ],
    ids=["region", "model", "memory", "size", "market", "first zonal price"],
)
def test_new_offer_is_about_a_model_reaching_a_place(arrival, fires):
    assert bool(watching(gpu(), when="new_offer").see(gpu(), arrival)) == fires
