import json
from datetime import timedelta
from decimal import Decimal

import pytest

from gpuradar.alerts.detectors.best_price import BestPrices
from gpuradar.alerts.steps import Step, changes_between, snapshot
from gpuradar.backtest.engine import backtest
from gpuradar.pipeline.diff.past import from_readings
from tests.support.network import NOW
from tests.support.offers import gpu
from tests.support.rules import rule

DEAR = gpu(20, provider="azure")
OUT = {"availability": "unavailable"}


class Market:
    """Each call is one run, with a restart before it. The first is the baseline."""

    def __init__(self, *offers, **fields):
        self.rule, self.now, self.offers = rule("best_price_drop", **fields), NOW, snapshot(offers)
        self.prices = BestPrices(self.rule)
        for name in {offer.provider for offer in offers}:
            self.prices.look(name, Step(NOW, [], _of(name, self.offers)))

    def see(self, *offers, glitches=(), **later):
        """What fired, as (old price, price)."""
        self.now += timedelta(**later or {"hours": 1})
        self.prices = BestPrices(self.rule, json.loads(json.dumps(self.prices.dump())))
        before, self.offers = self.offers, snapshot(offers)
        for name in sorted({offer.provider for offer in (*before.values(), *offers)}):
            after = _of(name, self.offers)
            self.prices.take(name, Step(self.now, changes_between(_of(name, before), after, (), glitches), after))
        return [(firing.old_price, firing.offer.price) for firing in self.prices.judge(self.now)]


def _of(provider, offers):
    return {key: offer for key, offer in offers.items() if offer.provider == provider}


def euro(price, rate, **fields):
    return gpu(Decimal(str(price)) * Decimal(str(rate)), currency="EUR", native_price=Decimal(str(price)), **fields)


@pytest.mark.parametrize("other", [{"gpu_name": "H100"}, {"gpu_memory": 80}, {"spot": False}])
def test_each_model_memory_size_and_market_has_its_own_series(other):
    market = Market(gpu(5), gpu(10, zone="b", **other))
    assert market.see(gpu(5), gpu(9, zone="b", **other)) == [(10, 9)]


def test_the_next_cheapest_offer_of_the_same_cloud_takes_over():
    market = Market(gpu(10), gpu(12, zone="b"))
    assert market.see(gpu(15), gpu(12, zone="b")) == []
    assert market.see(gpu(10), gpu(12, zone="b")) == [(12, 10)]


def test_a_fall_of_exactly_min_drop_fires_whatever_the_number_of_gpus():
    assert Market(gpu(10, gpu_count=3)).see(gpu(9, gpu_count=3)) == [(10, 9)]


@pytest.mark.parametrize("fields", [OUT, {"gpu_count": 0.5}, {"gpu_count": None}])
def test_what_is_sold_out_or_no_whole_card_does_not_count(fields):
    assert Market(gpu(10)).see(gpu(10), gpu("0.1", zone="b", **fields)) == []


def test_a_cheaper_offer_that_comes_into_stock_is_a_drop():
    assert Market(gpu(10, **OUT), DEAR).see(gpu(10, availability="available"), DEAR) == [(20, 10)]


@pytest.mark.parametrize("away", [[gpu(10, **OUT)], []])
@pytest.mark.parametrize(
    ("hours", "price", "fired"), [(23, 10, []), (25, 10, [(20, 10)]), (23, 8, [(10, 8)]), (25, 8, [(20, 8)])]
)
def test_the_cheapest_offers_return_is_news_only_after_a_day(away, hours, price, fired):
    market = Market(gpu(10), DEAR)
    assert market.see(*away, DEAR) == []
    assert market.see(gpu(price, availability="available"), DEAR, hours=hours) == fired


def test_a_return_is_not_told_within_the_cooldown_or_when_that_ends():
    market = Market(DEAR)
    assert market.see(gpu(10), DEAR) == [(20, 10)]
    assert market.see(DEAR) == market.see(gpu(10), DEAR, days=5) == market.see(gpu(10), DEAR, days=5) == []


def test_the_only_offer_is_compared_with_its_price_before_it_left():
    market = Market(gpu(10))
    assert (market.see(), market.see(gpu(8), days=5)) == ([], [(10, 8)])


def test_a_peak_counts_while_it_was_in_force_in_the_window():
    old, recent = Market(gpu(10)), Market(gpu(10))
    assert old.see(gpu("9.5"), days=40) == recent.see(gpu("9.5"), days=40) == old.see(gpu(9), days=31) == []
    assert recent.see(gpu(9), days=29) == [(10, 9)]


def test_news_that_the_cooldown_held_back_is_told_when_it_ends():
    market = Market(gpu(20))
    assert [market.see(gpu(price)) for price in (12, 14, 12)] == [[(20, 12)], [], []]
    assert market.prices.wake == (NOW + timedelta(days=7, hours=1)).timestamp()
    assert market.see(gpu(12), days=7) == [(14, 12)]


def test_a_price_that_keeps_bouncing_is_told_twice_and_then_only_for_a_further_fall():
    market = Market(gpu(18))
    assert [market.see(gpu(price)) for price in (10, 18) * 4][::2] == [[(18, 10)], [(18, 10)], [], []]
    assert market.see(gpu(9)) == [(18, 9)]


def test_an_exchange_rate_neither_fires_nor_adds_to_a_fall():
    market = Market(euro(10, "1.2"), gpu("11.9", provider="azure"))
    rival = gpu("11.9", provider="azure")
    assert market.see(euro(10, 1), rival) == market.see(euro("9.5", "0.9"), rival) == []
    assert market.see(euro(9, "0.9"), rival) == [(9, Decimal("8.1"))]


def test_an_exchange_rate_does_not_fire_by_way_of_an_offer_that_was_away():
    market = Market(euro(10, "1.2"), DEAR)
    assert market.see(euro(10, "1.2", **OUT), DEAR) == market.see(euro(10, 1), DEAR) == []


@pytest.mark.parametrize("hours", [1, 48])
@pytest.mark.parametrize(("price", "fired"), [(10, []), (8, [(10, 8)])])
def test_a_glitch_is_no_peak(hours, price, fired):
    market = Market(gpu(10), DEAR)
    assert market.see(gpu(99), DEAR) == market.see(gpu(99), gpu(19, provider="azure"), hours=hours) == []
    assert market.see(gpu(price), gpu(19, provider="azure"), glitches=[gpu().key]) == fired


def test_a_wild_price_that_was_borne_out_is_a_peak():
    market = Market(gpu(10))
    assert (market.see(gpu(25)), market.see(gpu(10))) == ([], [(25, 10)])


@pytest.mark.parametrize("was", [{"gpu_count": 4}, {"gpu_memory": 80}, {"gpu_name": "H100"}])
def test_a_corrected_spec_is_no_drop(was):
    assert Market(gpu(10, **was), DEAR).see(gpu(10), DEAR) == []


def test_a_price_limit_holds_back_falls_that_end_above_it():
    market = Market(gpu(16), match={"max_price_per_gpu": 1.5})
    assert (market.see(gpu(14)), market.see(gpu(12))) == ([], [(16, 12)])


@pytest.mark.parametrize("state", [[1], {"a": 1}, {"a": {"on": True}}, {"a": {"peaks": [["x", 1]]}}])
def test_what_is_not_its_state_is_refused(state):
    with pytest.raises(ValueError, match="validation error"):
        BestPrices(rule("best_price_drop"), state)


def test_in_a_history_rows_of_one_time_are_one_run_and_only_a_new_region_is_a_baseline():
    days = [
        [gpu(10), gpu(15, provider="azure")],
        [gpu(15), gpu(10, provider="azure")],
        [gpu(8, region="new"), gpu(9, provider="oci")],
        [gpu(7, region="new", zone="new"), gpu(6, provider="azure")],
        [gpu(5, zone="new")],
    ]
    readings = [(NOW + timedelta(days=day), offer) for day, offers in enumerate(days) for offer in offers]
    alerts = backtest([rule("best_price_drop")], from_readings(readings))
    assert [(a.provider, a.hits[0].old_price, a.hits[0].offer.price) for a in alerts] == [
        ("azure", 8, 6),
        ("aws", 6, 5),
    ]
