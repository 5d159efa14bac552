import pytest

from gpuradar.config.model import ProviderSettings
from gpuradar.offers.accelerators import models
from gpuradar.pipeline.collect.gate import Doubts, Verdict, judge
from gpuradar.pipeline.collect.units import misfits, usual_prices
from tests.support.offers import gpu
from tests.support.pipeline import listing

WEST = gpu(region="west")


def h100(price, count=8, **fields):
    usual = {"provider": "verda", "instance_name": f"size-{count}", "gpu_name": "H100", "spot": False}
    return gpu(price, gpu_count=count, **usual | fields)


def verdicts(*replies, trusted=()):
    found = [Verdict()]
    for run, reply in enumerate(replies):
        collection = listing(*reply) if isinstance(reply, list) else reply
        stored = Doubts.model_validate(found[-1].doubts.model_dump(mode="json"))
        found.append(judge(found[-1].offers, stored, collection, str(run), None, trusted))
    return found[1:]


@pytest.mark.parametrize("factor", [100, 0.01, 88, 1 / 60, 730, 8, 1 / 8])
def test_a_price_in_another_unit_is_never_published(factor):
    wrong = h100(20 * factor)
    assert [v.offers for v in verdicts([wrong, WEST], [wrong, WEST])] == [[WEST]] * 2
    assert [v.offers for v in verdicts([h100(20)], [wrong], [wrong], [wrong])] == [[h100(20)]] * 4


@pytest.mark.parametrize(
    "offer",
    [
        h100(0.79, 1, gpu_name="H200", spot=True),
        h100(6.32, gpu_name="H200", spot=True),
        h100(0.27, 1, provider="vastai", spot=True),
        h100(186.6, provider="azure"),
        h100(98.32, provider="shadeform", variant="aws"),
        h100(7.4, 1, provider="aws", gpu_name="T4"),
        h100(60, 1, gpu_name="Z900"),
    ],
)
def test_real_bargains_and_dear_prices_pass(offer):
    assert misfits([offer], []) == []


def test_a_machine_at_the_price_of_one_of_its_cards_is_held():
    one, eight = h100(6, 1), h100(6)
    assert (misfits([eight], []), misfits([one, eight], []), misfits([eight], [h100(48)])) == ([], [eight], [eight])


@pytest.mark.parametrize(("price", "is_held"), [(3.85, True), (3.99, True), (4.41, True), (5, False), (8, False)])
def test_eight_cards_at_a_dear_clouds_price_for_one_are_held_at_first_sight(price, is_held):
    assert bool(misfits([h100(price)], [])) == is_held


def test_a_price_that_drifts_out_of_the_tables_range_passes():
    assert verdicts([h100(5)], [h100(3)], [h100(2)])[-1].offers == [h100(2)]


def test_a_held_offer_keeps_its_price_and_takes_its_new_stock():
    assert verdicts([h100(20)], [h100(2000, availability="available")])[-1].offers == [
        h100(20, availability="available")
    ]


def test_each_collection_warns_and_one_gives_notice_even_if_the_region_goes_unread():
    reply = [h100(2000), WEST]
    found = verdicts(reply, listing(WEST, failed=["us-east-1"]), listing(WEST, skipped=["us-east-1"]), reply, [WEST])
    assert [(len(v.warnings), len(v.notices)) for v in found] == [(1, 1), (1, 0), (1, 0), (1, 0), (0, 0)]
    assert "size-8 at $250.00 per H100" in found[0].warnings[0]
    assert "providers.verda.trusted_prices" in found[0].notices[0]


def test_one_wild_reading_gives_no_notice_and_a_second_does():
    found = verdicts(*([h100(price)] for price in (20, 2000, 20, 2000, 2001, 2002)))
    assert [len(verdict.notices) for verdict in found] == [0, 0, 0, 0, 1, 0]


def test_a_collector_that_repeats_its_feed_is_given_the_held_prices():
    reply = [h100(2000), h100(300, 1), WEST]
    last = verdicts([h100(20), WEST], reply)[-1]
    assert set(last.doubts.as_reported(last.offers)) == set(reply)


@pytest.mark.parametrize(
    ("word", "passes"), [("nvidia h100", True), ("SIZE-8", True), ("size-*", True), ("all", True), ("H200", False)]
)
def test_a_trusted_price_is_published_as_no_new_offer(word, passes):
    [held] = verdicts([h100(2000), WEST])
    trusted = ProviderSettings(trusted_prices=word).trusted_prices
    verdict = judge(held.offers, held.doubts, listing(h100(2000), WEST), "next", None, trusted)
    assert (h100(2000) in verdict.offers, h100(2000).key in verdict.quiet, not verdict.warnings) == (passes,) * 3


def test_the_table_names_known_models_and_its_figures_rise():
    assert usual_prices().keys() <= models().keys()
    assert all(0 < usual.low < usual.high <= usual.large for usual in usual_prices().values())


def test_a_units_leap_is_held_even_inside_a_large_clouds_range_but_not_the_end_of_a_mistake():
    def aws(price, count=8):
        return h100(price, provider="aws")._replace(gpu_count=count)

    assert misfits([aws(160)], [aws(20)]) == [aws(160)]
    assert (misfits([aws(20)], [aws(2000)]), misfits([aws(20)], [aws(20, 1)])) == ([], [])
