"""The watch with the real collectors, against recorded replies."""

import json

import pytest

from gpuradar.cli import run as command
from gpuradar.pipeline.watch import Lookout
from gpuradar.state.heads import read_head
from tests.support.pipeline import deployment
from tests.support.watching import WatchedStack

EURO = {"exchange_rates": {"EUR": 1.1}}
STOCK = [{"name": "l4", "when": "in_stock", "match": "l4:1"}]


@pytest.fixture(autouse=True)
def sold_out(isolated, replay):
    replay.set(scaleway_stock={"L4-1-24G": "shortage"})


def test_scaleway_s_stock_is_told_at_the_next_minute_from_its_stock_list_alone(tmp_path, replay):
    stack = WatchedStack(tmp_path, {"scaleway": {}}, [{"name": "all", "when": "in_stock"}], **EURO)
    replay.requests.clear()
    stack.wait(3)
    assert stack.started == {}
    assert replay.requests
    assert all("/fr-par-1/products/servers/availability" in str(request) for request in replay.requests)
    replay.set(scaleway_stock={"L4-1-24G": "available"})
    assert stack.seconds_until_told() == 60
    assert [hit.offer.instance_name for hit in stack.told[0][1].hits] == ["L4-1-24G"]


def test_an_aws_spot_drop_is_told_within_four_minutes_with_the_default_rule(tmp_path, replay):
    stack = WatchedStack(tmp_path, {"aws": {"zones": False, "regions": ["us-east-1", "eu-north-1", "sa-east-1"]}})
    stack.wait(1)
    replay.set(aws_spot_scale={"p4d.24xlarge": 0.85})
    assert stack.seconds_until_told() == 240
    stack.wait(8)
    assert (stack.causes(), len(stack.told)) == (["news"], 1)


def test_azure_s_real_drop_is_found_by_asking_for_the_watched_sizes(tmp_path, replay):
    stack = WatchedStack(tmp_path, {"azure": {"regions": "westeurope"}})
    replay.requests.clear()
    stack.wait(1)
    assert (len(replay.requests), stack.started) == (1, {})
    replay.set(azure="august")
    assert stack.seconds_until_told(most=30) == 1800
    assert len(stack.told[0][1].hits) == 3


def test_a_local_watch_tells_slack_and_status_says_how_soon(tmp_path, replay, gpuradar):
    webhook = {"SLACK_WEBHOOK_URL": f"{replay.url}/hooks.slack.com/services/T/B/X"}
    local, lookout = deployment(tmp_path / "store", {"rules": STOCK, **EURO}, secrets=webhook), Lookout()
    for _ in range(2):
        command._tick(local, lookout, ["scaleway"], False)
        local.clock.advance(seconds=30)
    checked = read_head(local.table, "scaleway").last_check
    replay.set(scaleway_stock={"L4-1-24G": "available"})
    for sent in (0, 1, 1):
        command._tick(local, lookout, ["scaleway"], False)
        local.clock.advance(seconds=30)
        assert len(replay.slack) == sent
    assert read_head(local.table, "scaleway").scheduled == checked

    (tmp_path / "rules.yaml").write_text(json.dumps({"rules": STOCK}))
    status = ("status", "--store", str(tmp_path / "store"), "--config", str(tmp_path / "rules.yaml"))
    [rule] = gpuradar(*status, "--json").json["rules"]
    assert rule["news_within"]["scaleway"] == {"seconds": 60, "watched": True, "note": None}
    assert "aws" not in rule["news_within"]  # it has no stock signal
    assert ["l4", "1m"] in [line.split()[:2] for line in gpuradar(*status).out.splitlines()]
