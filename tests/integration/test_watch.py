"""The watch, minute by minute, with scripted clouds."""

from datetime import timedelta

import pytest

from gpuradar.config.model import Config
from gpuradar.offers.collection import Collection, Reading
from gpuradar.pipeline.run import run
from gpuradar.pipeline.watch import Lookout, allowance, delays
from gpuradar.providers.errors import ProviderError
from gpuradar.state.leases import lease
from gpuradar.state.looks import LOOKS, read_looks
from gpuradar.store.claims import Claim
from gpuradar.store.table import Put
from tests.support.faults import Killed, Tap
from tests.support.offers import gpu
from tests.support.pipeline import listing
from tests.support.watching import WatchedStack

STOCK = [{"name": "stock", "when": "in_stock", "match": "a100", "cooldown": 0}]
WEST = {"region": "us-west-2"}


def stocked(is_there, provider="cloudrift", **fields):
    return gpu(provider=provider, spot=False, availability="available" if is_there else "unavailable", **fields)


@pytest.fixture
def aws(tmp_path, script):
    def stack(*rules, **options):
        script.set("aws", [gpu(10), gpu(10, **WEST), gpu(30, spot=False), gpu(2, instance_name="g6", gpu_name="L4")])
        return WatchedStack(tmp_path, {"aws": options.pop("settings", {})}, list(rules), **options)

    return stack


@pytest.fixture
def rift(tmp_path, script):
    def stack(rules=STOCK, **options):
        script.set("cloudrift", [stocked(False)])
        return WatchedStack(tmp_path, {"cloudrift": {}}, rules, **options)

    return stack


def fall(script, price):
    """us-west-2 alone falls, and a collection reads only the regions that are not fresh."""
    offers = [gpu(10), gpu(price, **WEST), gpu(30, spot=False), gpu(2, instance_name="g6", gpu_name="L4")]
    script.set("aws", lambda c: listing(*(o for o in offers if o.region not in c.fresh), skipped=c.fresh))


def test_an_idle_stack_starts_only_what_is_due_and_its_providers_come_into_step(tmp_path, script):
    script.set("aws", [gpu()])
    script.set("cloudrift", [stocked(False)])
    stack = WatchedStack(tmp_path, {"aws": {"every": "2h"}, "cloudrift": {"every": "1h"}}, STOCK)
    stack.wait(59)
    assert stack.started == {}
    stack.wait(61)
    assert list(stack.started.values()) == [["cloudrift"], ["aws", "cloudrift"]]
    assert (len(script.looks["cloudrift"]), script.looks["aws"]) == (120, [])


def test_a_provider_that_is_out_of_step_is_never_late_and_joins_the_others(aws, script):
    stack = aws(settings={"every": "1h", "watch": False})
    stack.clock.advance(minutes=40)
    run(stack.deployment)
    stack.wait(200)
    assert [f"{c.now:%H:%M}" for c in script.contexts["aws"][2:]] == ["01:25", "02:10", "03:00", "04:00"]


def test_a_drop_is_told_within_four_minutes_from_its_region_alone_and_once(aws, script):
    stack = aws()
    stack.wait(1)
    fall(script, 8)
    assert stack.seconds_until_told() == 4 * 60
    assert script.contexts["aws"][-1].fresh == {"us-east-1"}
    assert {offer.key for offer in script.looks["aws"][0].watched} == {gpu().key, gpu(**WEST).key}
    stack.wait(110)
    assert (stack.causes(), len(stack.told)) == (["news"], 1)


def test_a_collection_for_news_does_not_move_the_schedule(aws, script):
    stack = aws()
    stack.wait(90)
    fall(script, 8)
    stack.wait(150)
    assert stack.causes() == ["news", "tick", "tick"]
    assert [(f"{c.now:%H:%M}", c.fresh) for c in script.contexts["aws"][2:]] == [("02:00", set()), ("04:00", set())]


def test_a_fall_that_would_not_fire_starts_nothing_until_it_adds_up(aws, script):
    stack = aws()
    for price in (9.6, 9.2):
        fall(script, price)
        stack.wait(10)
    assert stack.started == {}
    fall(script, 8.9)
    stack.wait(10)
    fall(script, 8.5)  # within the cooldown, and no further tenth
    stack.wait(10)
    assert (stack.causes(), len(stack.told)) == (["news"], 1)


@pytest.mark.parametrize(
    ("rule", "quiet", "price"),
    [
        ({"when": "best_price_drop"}, 9.5, 8),
        ({"when": "price_rise"}, 10.5, 12),
        ({"when": "price_below", "match": "a100 spot under 1.1"}, 9, 8),
    ],
)
def test_every_kind_of_price_rule_is_watched(aws, script, rule, quiet, price):
    stack = aws({"name": "rule", "match": "a100 spot"} | rule)
    fall(script, quiet)
    stack.wait(8)
    assert stack.started == {}
    fall(script, price)
    stack.wait(4)
    assert [alert.kind for _, alert in stack.told] == [rule["when"]]


def test_a_price_that_more_than_doubles_gets_both_its_readings_from_the_watch(aws, script):
    stack = aws({"name": "rises", "when": "price_rise", "match": "a100 spot"})
    stack.wait(1)
    fall(script, 25)
    stack.wait(130)
    assert [f"{c.now:%H:%M}" for c in script.contexts["aws"][1:]] == ["00:05", "00:13", "02:00"]
    assert [(f"{time:%H:%M}", alert.kind) for time, alert in stack.told] == [("00:15", "price_rise")]


@pytest.mark.parametrize("wild", [1, 100])
@pytest.mark.parametrize("first_seen_by", ["look", "collection"])
def test_a_glitch_of_a_few_minutes_is_not_borne_out(tmp_path, script, wild, first_seen_by):
    kinds = ("price_drop", "price_rise", "best_price_drop")
    script.set("cloudrift", [gpu(10, provider="cloudrift")])
    stack = WatchedStack(tmp_path, {"cloudrift": {"watch": "1m"}}, [{"name": kind, "when": kind} for kind in kinds])
    stack.clock.advance(minutes=30)
    script.set("cloudrift", [gpu(wild, provider="cloudrift")])
    if first_seen_by == "collection":
        run(stack.deployment)
    stack.wait(4)
    script.set("cloudrift", [gpu(10, provider="cloudrift")])
    stack.wait(10)
    stack.clock.advance(hours=2)
    stack.wait(10)
    assert stack.told == []


def test_stock_is_told_within_a_minute_each_time_that_it_comes_back(rift, script):
    stack = rift()
    for is_there in (True, False, True):
        script.set("cloudrift", [stocked(is_there)])
        stack.wait(1)
    assert [f"{time:%M}" for time, _ in stack.told] == ["01", "03"]
    assert stack.causes() == ["news"] * 3


def test_stock_in_a_region_that_the_cloud_never_listed_is_news(rift, script):
    stack = rift([STOCK[0] | {"match": {"gpu_name": "A100", "region": "us-west-2"}}])
    script.set("cloudrift", [stocked(True), stocked(False, **WEST)])
    stack.wait(2)
    assert stack.started == {}
    script.set("cloudrift", [stocked(True), stocked(True, **WEST)])
    assert stack.seconds_until_told() == 60


def test_an_offer_that_leaves_the_list_is_sold_out_after_two_looks(rift, script, tmp_path):
    script.set("cloudrift", [stocked(True), stocked(True, **WEST)])
    stack = WatchedStack(tmp_path, {"cloudrift": {}}, [{"name": "gone", "when": "sold_out"}])
    script.set("cloudrift", lambda context: Collection.of([stocked(True)]))
    assert stack.seconds_until_told() == 120


def test_news_that_collections_never_bear_out_is_asked_about_ever_less_often(rift, script):
    stack = rift()
    script.glimpses["cloudrift"] = [stocked(True)]
    stack.wait(110)
    assert [name[14:18] for name in stack.started] == ["0001", "0006", "0026", "0146"]
    assert stack.told == []


def test_a_provider_that_keeps_failing_is_left_to_its_own_retries(rift, script):
    stack = rift()
    script.glimpses["cloudrift"] = [stocked(True)]
    script.set("cloudrift", ProviderError("HTTP 503"))
    stack.wait(60)
    assert [name[14:18] for name in stack.started] == ["0001", "0010", "0020", "0040"]
    assert (len(script.looks["cloudrift"]), [alert.kind for _, alert in stack.told]) == (1, ["failing"])


def test_a_look_that_fails_backs_off_starts_nothing_and_shows_in_the_delays(rift, script):
    stack = rift()
    script.glimpses["cloudrift"] = ProviderError("HTTP 429")
    stack.wait(60)
    assert [f"{c.now:%M}" for c in script.looks["cloudrift"]] == ["01", "03", "07", "15", "31"]
    assert stack.started == {}
    assert of(stack) == delays.Delay(10800, False, "the look fails: HTTP 429")
    del script.glimpses["cloudrift"]
    stack.wait(1)
    assert of(stack) == delays.Delay(60, True)


def of(stack, provider="cloudrift"):
    [by_cloud] = delays.delays(stack.deployment, stack.deployment.rules()).values()
    return by_cloud[provider]


def test_the_delays_name_a_region_that_the_look_cannot_read(aws, script):
    stack = aws({"name": "all", "match": "a100 spot"}, {"name": "west", "match": {"spot": True, "region": "us-west-2"}})
    script.glimpses["aws"] = listing(gpu(10), failed=["us-west-2"])
    stack.wait(1)
    assert delays.delays(stack.deployment, stack.deployment.rules()) == {
        "all": {"aws": delays.Delay(240, True, "2h for us-west-2, where it cannot look")},
        "west": {"aws": delays.Delay(7200, False, "it cannot look at us-west-2")},
    }
    del script.glimpses["aws"]
    stack.wait(4)
    assert delays.delays(stack.deployment, stack.deployment.rules())["west"] == {"aws": delays.Delay(240, True)}


@pytest.mark.parametrize(
    ("rule", "delay"),
    [
        ({"when": "best_price_drop"}, (300, True, "3h for prices")),
        ({"when": "price_drop", "match": {"availability": "available"}}, (60, True, "3h for prices")),
        ({"when": "new_offer", "match": {"availability": "available"}}, (10800, False, "no cheap call shows it")),
        ({"when": "new_offer", "match": "b200"}, (10800, False, "no cheap call shows it")),
    ],
)
def test_the_delays_say_what_a_stock_list_does_not_show(tmp_path, script, rule, delay):
    script.set("scaleway", [stocked(True, "scaleway")])
    stack = WatchedStack(tmp_path, {"scaleway": {}}, [{"name": "rule"} | rule])
    stack.wait(1)
    assert of(stack, "scaleway") == delays.Delay(*delay)


def test_the_delays_count_the_wait_for_a_tick(aws):
    stack = aws(tick=45, watch=False)
    stack.wait(135)
    assert list(stack.started) == ["tick-20260820T0215"]
    assert of(stack, "aws").seconds == 135 * 60


@pytest.mark.parametrize("minutes", [3, 4], ids=["between-ticks", "at-a-tick"])
def test_a_watch_that_is_killed_at_any_point_loses_and_repeats_nothing(tmp_path, script, minutes):
    for point in range(100):
        script.set("cloudrift", [stocked(False)])
        stack, tap = WatchedStack(tmp_path / str(point), {"cloudrift": {}}, STOCK), Tap(point)
        stack.wait(minutes)
        script.set("cloudrift", [stocked(True)])
        stack.clock.advance(minutes=1)

        def start(name, providers, tap=tap, stack=stack):
            with tap.effect("start"):
                stack.start(name, providers)

        try:
            stack.watch(tap.on(stack.deployment), start)
        except Killed:
            stack.lookout = Lookout()
        stack.clock.advance(minutes=1)
        stack.watch()  # before any execution has got anywhere
        stack.wait(6)
        assert (stack.causes(), len(stack.told)) == (["news"], 1), point
        if not tap.struck:
            break
    assert 4 <= point < 99


def test_news_whose_execution_died_before_it_collected_gets_another(rift, script):
    stack = rift()
    script.set("cloudrift", [stocked(True)])
    stack.clock.advance(minutes=1)
    stack.watch(start=lambda name, providers: stack.started.update({name: providers}))
    assert stack.seconds_until_told() == 300


def test_a_tick_collects_news_that_is_left_by_watches_which_die_in_their_looks(rift, script, monkeypatch):
    stack = rift()
    script.set("cloudrift", [stocked(True)])
    stack.clock.advance(minutes=1)
    stack.watch(start=lambda name, providers: None)
    monkeypatch.setattr(stack.lookout, "look", lambda deployment, per_day: {})
    assert stack.seconds_until_told(most=130) == 14 * 60
    assert stack.causes() == ["tick"]


def test_a_fault_of_our_own_in_one_cloud_s_look_stops_no_other_s(tmp_path, script):
    script.set("cloudrift", [stocked(False)])
    script.set("linode", [stocked(False, "linode")])
    stack = WatchedStack(tmp_path, {"cloudrift": {}, "linode": {}}, STOCK)
    script.glimpses["cloudrift"] = Collection({"us-east-1": Reading([None])})
    script.set("linode", [stocked(True, "linode")])
    assert stack.seconds_until_told() == 60
    assert of(stack).note.startswith("the look fails: unexpected ")


def test_a_provider_that_is_being_collected_is_neither_looked_at_nor_started_again(rift, script):
    stack = rift()
    stack.clock.advance(minutes=179)
    now = stack.clock()
    with lease(stack.deployment.table, "cloudrift", Claim.take("slow", now, 900, local=False), now):
        stack.wait(10)
    assert (stack.started, script.looks["cloudrift"]) == ({}, [])


def test_a_cloud_that_never_rests_spends_the_allowance_and_a_quiet_one_stays_quick(tmp_path, script, monkeypatch):
    monkeypatch.setattr(allowance, "BURST", 3)
    script.set("cloudrift", lambda context: [stocked(len(script.contexts["cloudrift"]) % 2 == 0)])
    script.glimpses["cloudrift"] = lambda context: [stocked(context.watched[0].availability != "available")]
    script.set("linode", [stocked(False, "linode")])
    stack = WatchedStack(tmp_path, {"cloudrift": {}, "linode": {}}, STOCK, per_day=72)
    stack.wait(65)
    assert stack.causes() == ["news"] * (3 + 3)
    assert len(script.looks["cloudrift"]) == 6
    assert of(stack) == delays.Delay(20 * 60, True, "its news outruns WatchBudget")
    stack.told.clear()
    script.set("linode", [stocked(True, "linode")])
    stack.wait(1)
    assert [alert.provider for _, alert in stack.told] == ["linode"]


@pytest.mark.parametrize("off", [{"looking": False}, {"watch": False}, {"settings": {"watch": "off"}}])
def test_watching_can_be_turned_off(aws, script, off):
    stack = aws(**off)
    fall(script, 8)
    assert stack.seconds_until_told(most=120) in (7140, 7200)
    assert script.looks["aws"] == []
    assert of(stack, "aws") == delays.Delay(7200, False, "watching is off")


def test_a_cloud_s_looks_can_be_spaced(aws, script):
    stack = aws({"name": "any", "match": "a100"}, settings={"watch": "10m"})
    stack.wait(30)
    assert len(script.looks["aws"]) == 3
    assert of(stack, "aws") == delays.Delay(600, True, "2h for on-demand prices")
    with pytest.raises(ValueError, match="the shortest interval is 1m"):
        Config.model_validate({"providers": {"aws": {"watch": "10s"}}})


def test_no_provider_is_collected_on_schedule_more_often_than_the_tick(aws):
    stack = aws(settings={"every": "1m"}, tick=15)
    stack.wait(45)
    assert [name[-4:] for name in stack.started] == ["0000", "0015", "0030", "0045"]


def test_a_damaged_item_and_a_wrong_clock_stop_no_look(rift, script):
    stack = rift()
    stack.deployment.table.commit(Put(*LOOKS, {"providers": 7}))
    stack.clock.advance(days=400)
    stack.lookout.look(stack.deployment)
    assert read_looks(stack.deployment.table).providers["cloudrift"].at == stack.clock()
    stack.clock.advance(days=-400)
    script.set("cloudrift", [stocked(True)])
    assert stack.seconds_until_told() == 60


def test_news_that_was_collected_by_a_clock_a_little_ahead_costs_one_more_collection(aws, script):
    stack = aws()
    stack.clock.advance(minutes=50)
    fall(script, 8)
    stack.wait(1)
    stack.clock.advance(minutes=-50)
    stack.wait(60)
    assert (stack.causes(), len(stack.told)) == (["news", "tick"], 1)


def test_the_delays_say_when_the_schedule_has_stopped(rift):
    stack = rift()
    assert "has not run yet" in delays.stopped(stack.deployment)
    stack.wait(1)
    assert delays.stopped(stack.deployment) is None
    stack.clock.now += timedelta(hours=3)
    assert "last ran 3h ago" in delays.stopped(stack.deployment)


def test_only_a_stack_that_watches_a_cloud_collects_it_less_often():
    def minutes(written, watching=True):
        return Config.model_validate(written).in_stack(watching=watching).every("lambdalabs") // timedelta(minutes=1)

    assert (minutes({}), minutes({"providers": {"lambdalabs": {"every": "10m"}}})) == (180, 10)
    assert (
        minutes({}, False) == minutes({"watch": False}) == minutes({"providers": {"lambdalabs": {"watch": False}}}) == 5
    )
