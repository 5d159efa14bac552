from decimal import Decimal

import pytest

from tests.support.offers import gpu
from tests.support.rules import Watch, rule


def rises(prices, hours=1, **fields):
    """What fires along these prices, as (low, price). None is a reading without the offer."""
    watch = Watch(rule("price_rise", **fields))
    fired = [one for price in prices for one in watch.see(*([gpu(price)] if price else []), hours=hours)]
    return [(float(firing.old_price), float(firing.offer.price)) for firing in fired]


@pytest.mark.parametrize(
    ("prices", "fired"),
    [
        ([10, 10.9, 9], []),
        ([10, 9, 9.5, 9.9], [(9, 9.9)]),
        ([10, 11, 11.5, 11.5, 12.1], [(10, 11), (11, 12.1)]),
        ([10, 12, 10.2, 12], [(10, 12), (10.2, 12)]),
        ([10, 18, 15, 18], [(10, 18)]),
        ([10, None, 12], [(10, 12)]),
    ],
)
def test_a_rise_from_the_low_is_told_once_until_it_goes_further_or_has_come_back(prices, fired):
    assert rises(prices) == fired


@pytest.mark.parametrize(
    ("prices", "fired"),
    [
        ([10, 99, 10, 10], []),
        ([10, 3, 10, 10], []),
        ([10, 99, None, 10], []),
        ([10, 99, 12], [(10, 12)]),
        ([10, 30, 30], [(10, 30)]),
        ([10, 4, 4, 10, 10], [(4, 10)]),
        ([10, 4, 4.1, 5], [(4, 5)]),
    ],
)
def test_a_price_that_doubles_or_halves_counts_once_it_is_borne_out(prices, fired):
    assert rises(prices, hours=14) == fired


def test_a_low_counts_while_it_was_in_force_in_the_window():
    assert rises([10, 10.5, 11], hours=29 * 24) == [(10, 11)]
    assert rises([10, 10.5, 11], hours=31 * 24) == []


def test_a_wild_rise_is_told_although_its_wait_is_longer_than_the_window():
    assert rises([10, 30, 30], hours=14, window="1h") == [(10, 30)]


def test_a_rise_that_the_cooldown_held_back_is_told_when_it_ends():
    assert rises([10, 18, 15, 18, 18], hours=3 * 24) == [(10, 18), (15, 18)]


def test_min_rise_sets_the_size_and_a_rise_out_of_a_price_limit_counts():
    assert rises([10, 10.5], min_rise="5%", match={"max_price": 10}) == [(10, 10.5)]
    assert rises([11, 13], match={"max_price": 10}) == []


def test_an_exchange_rate_is_no_rise():
    watch = Watch(rule("price_rise"))
    fired = [
        watch.see(gpu(usd, currency="EUR", native_price=Decimal(eur))) for usd, eur in ((10, 10), (15, 10), (18, 12))
    ]
    assert [[firing.old_price for firing in some] for some in fired] == [[], [], [15]]
