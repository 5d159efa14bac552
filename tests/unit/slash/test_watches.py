from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.demo.server import Response
from gpuradar.pipeline.collect.fetch import watched_models
from gpuradar.state.watches import WATCHES
from gpuradar.store.table import Put
from tests.support.offers import gpu
from tests.support.slash import DEALS, OTHER, TOKEN


@pytest.mark.parametrize(
    ("words", "when", "said"),
    [
        ("h100:8 under 2.50", "price_below", "(H100, 8 GPUs) costs at most $2.50 per GPU-hour"),
        ("h100 price drops below 2,50", "price_below", "(H100) costs at most $2.50 per GPU-hour"),
        ("a100:80gb spot us-*", "price_drop", "(A100, 80 GB per GPU, spot, in us-*) falls by 10% or more"),
        ("a100 drops by 15% under 2", "price_drop", "at most $2.00 per GPU-hour) falls by 15% or more"),
        ("h100:2+ in stock < 3", "in_stock", "(H100, at least 2 GPUs, at most $3.00 per GPU-hour) comes into stock"),
        ("h100 h200 lambda sold out", "sold_out", "(H100 or H200, on Lambda) sells out"),
        (
            "a100 efa interruptions under 10% drops 20%",
            "price_drop",
            "(A100, with EFA, with interruptions of at most 10%) falls by 20%",
        ),
        ("best a100 spot", "best_price_drop", "the best price per GPU (A100, spot) falls by 10% or more"),
        ("h100 cheapest price drops by 15%", "best_price_drop", "the best price per GPU (H100) falls by 15% or more"),
        ("h100 best_price_drop under 2", "best_price_drop", "(H100, at most $2.00 per GPU-hour) falls by 10%"),
        ("h100 on-demand price rises by 5%", "price_rise", "(H100, on-demand) rises by 5% or more from its lowest"),
        ("new b200", "new_offer", "(B200) is newly listed"),
        ("a10:1/6", "price_drop", "(A10, 1/6 GPU) falls"),
    ],
)
def test_the_words_decide_the_kind_and_the_bot_says_it_back_in_the_channel(slack, words, when, said):
    confirmation = slack.send(slack.command(f"watch {words}"))[0]
    assert (confirmation["channel"], slack.cloud.requests[0].headers["authorization"]) == (DEALS, f"Bearer {TOKEN}")
    assert said in confirmation["text"]
    assert [rule.when for rule in slack.deployment.rules()] == [when]
    assert said in slack.say("watches")
    assert "already watches that" in slack.say(f"watch {words.upper()}")


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("h100 aws in-stock", "no stock signal from AWS"),
        ("h100 runpod", "none of its providers is on"),
        ("h100 vast", "terms restrict"),
        ("h100 under 0", "No offer is free"),
        ("cpu under 1", "no price per GPU"),
        ("h100 in-stock sold-out", "one kind of news"),
        ("new h100 drops", "one kind of news"),
        ("h100 capacity blocks", "a `capacity` entry and rule in gpuradar.yaml"),
        ("h100 drops rises", "one kind of news"),
        ("best h100 rises", "not for the best price"),
        ("best a10:1/6", "only whole GPUs"),
        ("h100 drops 150%", "below 100%"),
        ("h100 over 3 under 2", "nothing can match"),
    ],
)
def test_a_watch_that_cannot_fire_is_refused(slack, words, why):
    assert why in slack.say(f"watch {words}")
    assert slack.watches() == []


def test_watches_of_rises_differ_by_their_size(slack):
    slack.say("watch h100 rises 5%")
    slack.say("watch h100 rises")
    assert sorted(rule.min_rise for rule in slack.deployment.rules()) == [Decimal("0.05"), Decimal("0.1")]


def test_the_asker_hears_what_a_new_watch_can_expect(slack):
    slack.find(gpu(12))
    assert "The cheapest now: $1.50 per GPU" in slack.say("watch a100 under 1")
    assert "match already" in slack.say("watch a100 under 2")
    assert "stays quiet until" in slack.say("watch a100:4")
    assert "no stock signal from AWS, Azure" in slack.say("watch a100 in-stock")


def test_a_drop_alerts_the_watching_channel_once_whatever_the_file_says(slack):
    slack.tick(gpu(24))
    slack.say("watch a100:8 under 2.50")
    slack.configure({"destinations": {"slack": {"type": "eventbridge"}}}, SLACK_WEBHOOK_URL=SLACK_WEBHOOK)
    assert slack.tick(gpu(24)) == []
    [(channel, text)] = slack.tick(gpu(19))
    assert channel == DEALS
    assert "$2.375 per GPU" in text
    assert slack.tick(gpu(19)) == []


@pytest.mark.parametrize("words", ["a100 spot", "a100 under 1.30"])
def test_a_drop_at_the_very_next_collection_is_news(slack, words):
    slack.tick(gpu(12))
    slack.say(f"watch {words}")
    [(_, text)] = slack.tick(gpu("9.6"))
    assert "$1.50 → $1.20 per GPU" in text


def test_a_watch_on_a_slice_or_on_an_unknown_gpu_matches_after_it_is_stored(slack):
    offers = gpu("0.1", gpu_name="A10", gpu_memory=24, gpu_count=1 / 6), gpu(instance_name="z", gpu_name="Zeta9")
    slack.tick(*offers)
    slack.say("watch a10:1/6 under 1")
    slack.say("watch zeta9 under 2", OTHER)
    assert {channel for channel, _ in slack.tick(*offers)} == {DEALS, OTHER}


def test_a_second_channel_s_watch_starts_afresh_even_after_the_first_is_removed(slack):
    slack.say("watch a100 under 2")
    assert len(slack.tick(gpu(12))) == 1
    slack.say("unwatch")
    slack.say("watch a100 under 2", OTHER)
    assert [channel for channel, _ in slack.tick(gpu(12))] == [OTHER]


def test_without_a_bot_token_no_watch_is_added_and_no_alert_goes_to_the_webhook(slack):
    slack.say("watch a100 under 2")
    slack.configure(SLACK_BOT_TOKEN="", SLACK_WEBHOOK_URL=SLACK_WEBHOOK)
    assert "gpuradar secret set SLACK_BOT_TOKEN" in slack.say("watch h100")
    assert len(slack.watches()) == 1
    assert slack.tick(gpu(12)) == []
    assert len(slack.deployment.outbox.dead()) == 1
    assert "1 alert could not be posted here" in slack.say("status")
    assert "could not be posted" not in slack.say("status", OTHER)


@pytest.mark.parametrize(
    ("refusal", "said", "kept"),
    [(Response({"ok": False, "error": "channel_not_found"}), "Invite", 0), (Response("busy", 503), "not proven", 1)],
)
def test_a_watch_is_not_kept_where_the_bot_may_not_post(slack, refusal, said, kept):
    slack.cloud.routes.insert(0, lambda request: refusal if "postMessage" in request.path else None)
    assert said in slack.say("watch a100")
    assert len(slack.watches()) == kept


def test_nothing_of_vast_reaches_a_channel_through_a_watch(slack):
    vast = gpu(4, provider="vastai", region="US")
    slack.tick(vast)
    assert "Watches leave out Vast" in slack.say("watch a100 l40s under 2")
    assert slack.tick(vast._replace(price=Decimal(3))) == []
    [(_, text)] = slack.tick(gpu(12))
    assert "Vast" not in text
    assert "L40S" not in watched_models(slack.deployment, "vastai")


def test_a_channel_lists_and_changes_only_its_own(slack):
    slack.say("watch a100")
    [rule] = slack.watches()
    slack.say("watch h100", OTHER)
    assert rule.name not in slack.say("watches", OTHER)
    assert "Name one of this channel's" in slack.say(f"unwatch {rule.name}", OTHER)
    assert "has no rule" in slack.say(f"mute {rule.name} 2d", OTHER)
    slack.say("unwatch all", OTHER)
    assert slack.watches() == [rule]


@pytest.mark.parametrize("naming", ["{name}", "`{name}`", "{suffix}", "A100", "under 2 a100:8"])
def test_a_watch_is_removed_by_its_name_or_its_words(slack, naming):
    slack.say("watch a100:8 under 2")
    [rule] = slack.watches()
    slack.say("watch h100")
    assert "Name one" in slack.say("unwatch")
    [message] = slack.send(slack.command("unwatch " + naming.format(name=rule.name, suffix=rule.name[-6:])))
    assert message["response_type"] == "in_channel"
    assert [rule.match.gpu_name for rule in slack.watches()] == [("h100",)]


def test_an_alert_that_is_waiting_goes_with_its_watch(slack):
    slack.say("watch a100 under 2")
    slack.find(gpu(12))
    assert len(slack.deployment.outbox.waiting()) == 1
    slack.say("unwatch")
    assert slack.deliver() == slack.deployment.outbox.waiting() == []


def test_the_limits_hold_when_commands_arrive_together(slack, monkeypatch):
    monkeypatch.setattr("gpuradar.slash.channel.MOST_PER_CHANNEL", 2)
    monkeypatch.setattr("gpuradar.slash.channel.MOST_IN_ALL", 3)
    commands = [slack.command(f"watch a100 under {price}") for price in range(1, 7)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(slack.send, commands))
    assert len(slack.watches()) == 2
    assert sum("A channel can have 2" in message["text"] for message in slack.cloud.slack) == 4
    slack.say("watch a100", OTHER)
    assert "together can have 3" in slack.say("watch h100", OTHER)


def test_a_replayed_command_neither_repeats_itself_nor_undoes_a_later_one(slack):
    refused, watch = slack.command("unwatch all"), slack.command("watch a100")
    slack.send(refused)
    slack.send(watch)
    assert slack.send(watch) == slack.send(refused) == []
    assert len(slack.watches()) == 1
    slack.say("unwatch a100")
    assert slack.send(watch) == slack.watches() == []


def test_a_command_that_was_overtaken_changes_nothing_but_an_unrelated_one_does(slack):
    unwatch, unrelated = slack.command("unwatch all"), slack.command("watch h100")
    slack.say("watch a100")
    assert "later command" in slack.send(unwatch)[0]["text"]
    slack.send(unrelated)
    assert len(slack.watches()) == 2


@pytest.mark.parametrize("damage", [{"match": {"gpu_name": "Gone9000"}}, {"when": "later"}, {"name": "watch:other"}])
def test_an_unreadable_watch_stops_no_other_and_can_be_removed(slack, damage):
    slack.say("watch h100")
    table = slack.deployment.table
    [item] = table.query(WATCHES)
    table.commit(Put(WATCHES, item.key, item.data | {"rule": item.data["rule"] | damage}), Put(WATCHES, "junk", {}))
    slack.say("watch a100 under 2")
    assert len(slack.tick(gpu(12))) == 1
    assert f"{item.key}: cannot be read" in slack.say("watches")
    slack.say(f"unwatch {item.key}")
    assert table.get(WATCHES, item.key) is None


def test_the_command_line_lists_and_removes_watches_and_keeps_their_names_out_of_the_file(slack, gpuradar, tmp_path):
    slack.say("watch h100:8 under 2.50")
    [rule] = slack.watches()
    store = ("--store", tmp_path)
    [listed] = gpuradar("status", "--json", *store).json["watches"]
    assert (listed["name"], listed["channel"], listed["rule"]["when"]) == (rule.name, DEALS, "price_below")
    assert "#deals (C0DEALS)" in gpuradar("status", *store).out
    shown = gpuradar("config", "show", *store)
    assert (rule.name in shown.out, "Watches from Slack" in shown.err) == (False, True)

    (tmp_path / "taken.yaml").write_text(f'rules: [{{name: "{rule.name}"}}]')
    assert "are for /gpu" in gpuradar("config", "check", "taken.yaml", *store).err
    assert gpuradar("config", "unwatch", rule.name, "nothing", *store).code == 2
    assert slack.watches() == [rule]
    assert gpuradar("config", "unwatch", rule.name, *store).code == 0
    assert slack.watches() == []
