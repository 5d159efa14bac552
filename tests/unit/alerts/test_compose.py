import json
from datetime import timedelta
from decimal import Decimal

import pytest

from gpuradar.alerts.alert import Standing
from gpuradar.alerts.compose import compose
from gpuradar.alerts.steps import Firing, Step, snapshot
from gpuradar.notify import event
from tests.support.network import NOW
from tests.support.offers import gpu
from tests.support.rules import rule
from tests.unit.notify import samples


def hits(fired, others=(), elsewhere=(), **settings):
    step = Step(NOW, [], snapshot([*fired, *others]), lambda: elsewhere)
    return compose(str, rule(**settings), [Firing(offer, NOW) for offer in fired], step)[0].hits


def test_the_best_deal_is_the_lowest_price_per_gpu():
    small, large = gpu(2, instance_name="small", gpu_count=1), gpu(8)
    assert [hit.offer for hit in hits([small, large])] == [large, small]


def test_on_demand_is_the_same_machine_in_the_same_region():
    others = [gpu(32, spot=False), gpu(20, spot=False, region="us-west-2"), gpu(5, spot=False, instance_name="p3")]
    fired = [gpu(8), gpu(9, zone="use1-az1"), gpu(10, region="eu-west-1"), others[0]]
    assert [hit.on_demand for hit in hits(fired, others)] == [32, 32, None, None]


def test_the_cheapest_like_offer_is_the_same_card_and_market_and_can_be_had():
    best = gpu("0.9", provider="azure", gpu_count=1)
    unlike = [{"gpu_name": "T4"}, {"gpu_memory": 80}, {"spot": False}, {"gpu_count": 0.5}]
    decoys = [gpu("0.1", provider="gcp", **fields) for fields in (*unlike, {"availability": "unavailable"})]
    assert hits([gpu(8)], elsewhere=[*decoys, best])[0].cheapest == best
    assert hits([gpu(7)], elsewhere=[*decoys, best])[0].cheapest == gpu(7)


def test_the_rank_counts_like_offers_and_level_ones_share_a_place():
    fired = [gpu(price, zone=f"z{n}") for n, price in enumerate((4, 8, "8.0001", 12))]
    others = [gpu(6, provider="azure"), gpu(1, provider="gcp", spot=False), gpu(1, availability="unavailable")]
    found = [(hit.rank.place, hit.rank.of, hit.rank.runner_up) for hit in hits(fired, elsewhere=others)]
    assert found == [(1, 5, others[0]), (3, 5, None), (3, 5, None), (5, 5, None)]


def test_an_offer_is_no_rival_to_itself_at_a_later_price():
    [hit] = hits([gpu(8)], [gpu(4), gpu(9, region="us-west-2")])
    assert (hit.cheapest, hit.rank.place, hit.rank.of, hit.rank.runner_up.price) == (gpu(8), 1, 2, 9)


def test_a_sold_out_offer_has_an_alternative_and_no_rank():
    [hit] = hits([gpu(2, availability="unavailable")], [gpu(9, region="us-west-2")])
    assert (hit.cheapest.price, hit.rank) == (9, None)


@pytest.mark.parametrize("border", [{"location": "US"}, {"exclude_location": "IE"}, {"exclude_region": "eu-*"}])
@pytest.mark.parametrize(("abroad", "bounded"), [(4, True), (8, False), (9, False)])
def test_an_offer_beyond_the_rules_borders_is_neither_counted_nor_named(border, abroad, bounded):
    others = [gpu(abroad, region="eu-west-1"), gpu(10, region="us-west-2")]
    [hit] = hits([gpu(8)], others, match=border)
    assert hit.rank == Standing(place=1, of=2, runner_up=others[1], bounded=bounded)
    [sent] = json.loads(event.encode(samples.alert(hit)))["hits"]
    assert (sent["cheapest"] is None, sent["rank"]["bounded"]) == (bounded, bounded)


def test_a_machine_with_an_unknown_count_is_never_the_cheapest():
    part = gpu(1, gpu_count=0.5)
    assert hits([part], elsewhere=[gpu("0.1", provider="gcp", gpu_count=None)])[0].cheapest == part


def test_two_drops_of_one_offer_read_as_one_from_the_first_peak():
    later = NOW + timedelta(hours=1)
    firings = [Firing(gpu(9), NOW, Decimal(10), NOW), Firing(gpu(8), later, Decimal(9), later)]
    [alert] = compose(str, rule(mention="here", channel="#gpus"), firings, Step(later, [], snapshot([gpu(8)])))
    assert [(hit.old_price, hit.offer.price, hit.since) for hit in alert.hits] == [(10, 8, NOW)]
    assert (alert.seen_at, alert.mention, alert.channel) == (later, "here", "#gpus")


def test_a_sold_out_offer_comes_last_however_cheap():
    gone, there = gpu(2, region="eu-west-1", availability="unavailable"), gpu(8)
    assert [hit.offer for hit in hits([gone, there])] == [there, gone]
