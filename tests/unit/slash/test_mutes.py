import pytest

from gpuradar.clock import utcnow
from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.state.mutes import MUTES
from gpuradar.store.table import Put
from tests.support.offers import gpu
from tests.support.slash import DEALS, OTHER

TWO_CHANNELS = {
    "destinations": {"deals": {"type": "slack", "channel": "#deals"}, "other": {"type": "slack", "channel": OTHER}},
    "rules": [{"name": "big drops", "to": ["deals", "other"]}],
}


def channels(alerts):
    return sorted(channel for channel, _ in alerts)


@pytest.fixture
def slack(slack):
    slack.configure(TWO_CHANNELS)
    slack.tick(gpu(100))
    return slack


def test_a_mute_silences_one_channel_ends_by_itself_and_leaves_no_backlog(slack):
    assert "muted in this channel until" in slack.say("mute big drops for 2 days")
    assert "muted until" in slack.say("watches")
    assert "muted" not in slack.say("watches", OTHER) + slack.say("status", OTHER)
    assert [channels(slack.tick(gpu(price))) for price in (80, 60)] == [[OTHER], [OTHER]]
    slack.clock.advance(days=2)
    assert slack.tick(gpu(60)) == slack.deployment.outbox.waiting() == []
    assert "muted" not in slack.say("watches")
    assert channels(slack.tick(gpu(40))) == ["#deals", OTHER]


@pytest.mark.parametrize("end", [lambda slack: slack.clock.advance(hours=2), lambda slack: slack.say("unmute")])
def test_what_was_found_during_a_mute_is_dropped_even_if_its_delivery_is_late(slack, end):
    slack.say("mute big drops 1h")
    slack.find(gpu(80))
    slack.clock.advance(seconds=1)
    end(slack)
    assert channels(slack.deliver()) == [OTHER]
    assert channels(slack.tick(gpu(60))) == ["#deals", OTHER]


def test_a_watch_can_be_muted(slack):
    slack.configure()
    slack.say("watch a100")
    slack.tick(gpu(100))
    slack.say("mute a100 1h")
    assert slack.tick(gpu(80)) == []
    slack.say("unmute a100")
    assert channels(slack.tick(gpu(60))) == [DEALS]


def test_a_channel_that_a_rule_does_not_post_to_cannot_mute_or_see_it(slack):
    assert "has no rule" in slack.say("mute big drops 2d", "C0THIRD")
    assert "big drops" not in slack.say("watches", "C0THIRD")
    assert "is in gpuradar.yaml" in slack.say("unwatch big drops")
    assert channels(slack.tick(gpu(80))) == ["#deals", OTHER]


def test_a_rule_that_moves_to_another_channel_leaves_its_mute_behind(slack):
    slack.say("mute big drops 2d")
    slack.configure(TWO_CHANNELS | {"rules": [{"name": "big drops", "to": "deals", "channel": "#moved"}]})
    assert channels(slack.tick(gpu(80))) == ["#moved"]


def test_the_webhook_s_channel_can_mute_once_it_is_named(slack):
    config = {"rules": [{"name": "big drops"}]}
    slack.configure(config, SLACK_WEBHOOK_URL=SLACK_WEBHOOK)
    assert "SLACK_CHANNEL" in slack.say("mute big drops 2d")
    assert channels(slack.tick(gpu(80))) == ["webhook"]
    slack.configure(config, SLACK_WEBHOOK_URL=SLACK_WEBHOOK, SLACK_CHANNEL=DEALS)
    slack.say("mute big drops 2d")
    assert slack.tick(gpu(60)) == []


@pytest.mark.parametrize("length", ["0", "30s", "91d", "2", "soon", "-1d"])
def test_a_length_that_is_out_of_range_or_unclear_mutes_nothing(slack, length):
    assert "is muted" not in slack.say(f"mute big drops {length}")
    assert slack.deployment.table.query(MUTES) == []


def test_neither_a_replayed_nor_a_delayed_mute_undoes_an_unmute(slack):
    replayed, delayed = slack.command("mute big drops 2d"), slack.command("mute big drops 3d")
    slack.send(replayed)
    slack.say("unmute big drops")
    slack.send(replayed)
    slack.send(delayed)
    assert channels(slack.tick(gpu(80))) == ["#deals", OTHER]


def test_an_unreadable_mute_silences_nothing(slack):
    slack.deployment.table.commit(Put(MUTES, f"{DEALS}#big drops", {"until": "later"}))
    assert channels(slack.tick(gpu(80))) == ["#deals", OTHER]


def test_the_command_line_lists_mutes(slack, gpuradar, tmp_path):
    slack.clock.now = utcnow()
    slack.say("mute big drops 2d")
    assert "big drops  #deals (C0DEALS)" in gpuradar("status", "--store", tmp_path).out
    assert [mute["rule"] for mute in gpuradar("status", "--json", "--store", tmp_path).json["mutes"]] == ["big drops"]
