"""Quiet hours, through whole runs on a simulated clock."""

from datetime import datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from gpuradar.alerts.alert import Alert, Hit
from gpuradar.catalog.layout import new_version
from gpuradar.cli.run import exit_code
from gpuradar.clock import Deadline
from gpuradar.notify.destination import DeliveryError
from gpuradar.notify.text import plain
from gpuradar.pipeline.notify import deliver, delivery
from gpuradar.pipeline.plan import plan
from gpuradar.pipeline.run import run
from gpuradar.providers.errors import ProviderError
from tests.support.offers import gpu
from tests.support.pipeline import Clock, collect_once, deployment, keep_running, reconfigured

SUNDAY = datetime(2025, 8, 24, tzinfo=ZoneInfo("Asia/Tokyo"))
NIGHT = "22:00-07:00"
DROPS = {"name": "drops", "quiet_hours": NIGHT, "to": ["slack", "bus"], "mention": "here"}
BASE = {"timezone": "Asia/Tokyo", "destinations": {"bus": {"type": "eventbridge"}}, "rules": [DROPS]}
DOWN = ProviderError("HTTP 503")


def prices(east, west=10):
    return [gpu(east), gpu(west, region="us-west-2")]


class Team:
    """Hours count from Sunday's start in Tokyo, so 31 is 07:00 on Monday."""

    def __init__(self, folder, script, monkeypatch):
        self.script, self.error, self.got = script, None, []
        self.live = deployment(folder, BASE, clock=Clock(SUNDAY))
        monkeypatch.setattr(delivery, "connect", lambda settings, *_: SimpleNamespace(send=self._sender(settings.type)))
        monkeypatch.setattr(delivery, "ATTEMPTS", 1)

    def _sender(self, kind):
        def send(alert, deadline):
            if self.error:
                raise self.error
            self.got.append((kind, alert))

        return send

    def configure(self, **sections):
        self.live = reconfigured(self.live, BASE | sections)

    def at(self, hour):
        self.live.clock.now = (SUNDAY + timedelta(hours=hour)).astimezone(ZoneInfo("UTC"))

    def run(self, hour, reply=None):
        """What a run sends to Slack."""
        self.at(hour)
        if reply:
            self.script.set("aws", reply)
        before, self.report = len(self.got), run(self.live, ["aws"])
        return [alert for kind, alert in self.got[before:] if kind == "slack"]


@pytest.fixture
def team(tmp_path, script, monkeypatch):
    return Team(tmp_path / "store", script, monkeypatch)


def moves(alert):
    return [(hit.offer.region, hit.old_price, hit.offer.price) for hit in alert.hits]


def test_a_nights_drops_make_one_message_and_monday_one_digest(team):
    team.configure(digests=[{"name": "weekly", "at": "mon 09:00"}])
    team.run(12, prices(10))
    for hour, reply, events in ((23, prices(8), 1), (25, prices(8, 7), 2), (30.99, None, 2)):
        assert team.run(hour, reply) == []
        assert (len(team.got), exit_code(team.report), team.report.delivery.errors) == (events, 0, [])
        todo = plan(team.live, only_due=True, providers=["aws"])
        assert (todo.tasks, todo.close) == ([], False)
    team.at(31)
    assert [task.unfinished for task in plan(team.live, only_due=True, providers=["aws"]).tasks] == [True]
    [message] = team.run(31.05)
    assert moves(message) == [("us-west-2", 10, 7), ("us-east-1", 10, 8)]
    assert (message.mention, "quiet hours" in message.text) == ("here", True)
    later = [alert for hour in (32, 33, 33.1, 34) for alert in team.run(hour)]
    assert [(alert.kind, alert.seen_at) for alert in later] == [("digest", SUNDAY + timedelta(hours=33))]


def test_what_is_over_by_morning_goes_unmentioned(team):
    team.run(12, prices(10))
    team.run(23, prices(8, 7))
    [message] = team.run(31, prices(10, 7))
    assert moves(message) == [("us-west-2", 10, 7)]
    assert "us-east-1" not in message.text


def test_the_morning_message_has_the_mornings_market_and_the_pages_link(team):
    team.live.page = "https://prices.example/site/index.html"
    team.run(12, prices(10))
    team.run(23, prices(8))
    [message] = team.run(31, [*prices(8, "9.5"), gpu(5, region="us-east-2")])
    assert [(hit.rank.place, hit.rank.of, hit.cheapest.region) for hit in message.hits] == [(2, 3, "us-east-2")]
    assert message.page == team.live.page


def test_a_nights_best_prices_make_one_message(team):
    team.configure(rules=[DROPS | {"when": "best_price_drop"}])
    for hour, reply in ((12, prices(10)), (23, prices(8)), (25, prices(8, 6))):
        assert team.run(hour, reply) == []
    assert len(team.got) == 2
    assert [moves(alert) for hour in (31, 32) for alert in team.run(hour)] == [[("us-west-2", 10, 6)]]


def test_nothing_is_sent_if_nothing_still_holds(team):
    team.run(12, prices(10))
    team.run(23, prices(8))
    assert team.run(31, prices(10)) == team.live.outbox.waiting() == team.live.outbox.dead() == []
    assert exit_code(team.report) == 0


@pytest.mark.parametrize(("morning", "expected"), [(6, (10, 6)), (8, (10, 8))])
def test_two_falls_of_one_offer_count_from_the_first_peak(team, morning, expected):
    for hour, price in ((12, 10), (30.9, 8), (30.95, 6)):
        team.run(hour, prices(price))
    [message] = team.run(31, prices(morning))
    assert moves(message) == [("us-east-1", *expected)]


@pytest.mark.parametrize(("hours", "sent_at"), [(None, 24), ("off", 24), ("22:00-05:00", 29), ("22:00-09:00", 33)])
def test_an_edit_of_the_hours_counts_for_what_already_waits(team, hours, sent_at):
    team.run(12, prices(10))
    team.run(23, prices(8))
    team.configure(rules=[DROPS | {"quiet_hours": hours}])
    assert [hour for hour in (24, 29, 31, 33) if team.run(hour)] == [sent_at]


def test_the_top_level_hours_are_a_default_that_holds_no_digest(team):
    rules = [{"name": "asleep"}, {"name": "awake", "quiet_hours": False}]
    team.configure(quiet_hours=NIGHT, rules=rules, digests=[{"name": "asleep", "at": "23:00"}])
    team.run(12, prices(10))
    assert {(alert.kind, alert.rule) for alert in team.run(23, prices(8))} == {
        ("price_drop", "awake"),
        ("digest", "asleep"),
    }
    assert [alert.rule for alert in team.run(31)] == ["asleep"]


def test_a_quiet_weekend_does_not_count_towards_giving_up(team):
    team.configure(rules=[DROPS | {"quiet_hours": "sat-sun", "to": "slack"}])
    team.run(-30, prices(10))
    team.run(-23, prices(8))
    keep_running(team.live, hours=47)
    team.error = DeliveryError("HTTP 503")
    for _ in range(delivery.GIVE_UP_ATTEMPTS + 1):
        assert deliver(team.live, Deadline(60)).dead == 0
    keep_running(team.live, hours=25)
    assert deliver(team.live, Deadline(60)).dead == 1


@pytest.mark.parametrize(
    ("fails_at", "recovers_at", "expected"), [(23, 26, []), (23, None, ["failing"]), (13, 26, ["recovered"])]
)
def test_a_failure_that_began_and_ended_in_the_night_is_not_told(team, fails_at, recovers_at, expected):
    team.configure(health={"quiet_hours": NIGHT})
    team.run(12, prices(10))
    for attempt in range(3):
        team.run(fails_at + attempt / 10, DOWN)
    assert team.run(recovers_at or 26, recovers_at and prices(10)) == []
    assert [alert.kind for alert in team.run(31)] == expected


def test_the_health_alerts_of_a_night_come_as_one(team):
    team.configure(quiet_hours=NIGHT)
    team.at(23)
    for provider in ("aws", "azure") * 3:
        team.script.set(provider, DOWN)
        collect_once(team.live, provider)
    [message] = team.run(31)
    assert "failing for AWS" in plain(message)
    assert "failing for Azure" in plain(message)


def test_of_digests_that_waited_for_slack_the_newest_is_sent(team):
    team.configure(rules=[], digests=[{"name": "daily", "at": "09:00"}])
    team.run(8, prices(16))
    team.error = DeliveryError("HTTP 503")
    team.run(9)
    team.run(33, prices(8))
    team.error = None
    [digest] = team.run(36)
    assert "$1.00" in digest.title
    assert "waited 3h" in digest.text
    assert "replaces 1 earlier digest" in digest.text


def morning(team, kind, night, offers, **settings):
    """What Slack gets at 07:00 for the night's alerts, each an offer and its old price, given the offers then."""
    team.configure(rules=[DROPS | {"when": kind, **settings}])
    team.at(23)
    for offer, old_price in night:
        team.live.clock.advance(minutes=1)
        now = team.live.clock()
        hit = Hit(offer=offer, seen_at=now, old_price=Decimal(old_price))
        alert = Alert(id=new_version(now), kind=kind, rule="drops", provider=offer.provider, seen_at=now, hits=(hit,))
        team.live.table.commit(*team.live.outbox.prepare(alert, ["slack"], now))
    team.at(31)
    for provider in {offer.provider for offer in offers}:
        team.script.set(provider, [offer for offer in offers if offer.provider == provider])
        collect_once(team.live, provider)
    deliver(team.live, Deadline(60))
    assert team.live.outbox.waiting() == []
    return [moves(alert) for _, alert in team.got]


@pytest.mark.parametrize(("price", "holds"), [(15, True), (11, True), ("10.5", False), (9, False)])
def test_a_rise_holds_while_it_is_large_enough_from_the_first_low(team, price, holds):
    found = morning(team, "price_rise", [(gpu(12), 10), (gpu(14), 12)], [gpu(price)])
    assert found == [[("us-east-1", 10, Decimal(price))]] * holds


def azure(price, **fields):
    return gpu(price, **{"provider": "azure", "region": "westus3", "gpu_count": 1} | fields)


@pytest.mark.parametrize(
    ("offers", "expected"),
    [
        ([gpu(12), azure(1)], ("westus3", 2, 1)),
        ([gpu(12), azure(3)], ("us-east-1", 16, 12)),
        ([gpu(12), azure(1, availability="unavailable")], ("us-east-1", 16, 12)),
        ([gpu(16), azure(3), gpu(10, region="us-west-2")], ("us-west-2", 16, 10)),
        ([gpu(16), azure(3), gpu(1, region="eu-west-1"), azure("0.1", instance_name="x", gpu_count=0.5)], None),
        ([gpu(16), azure("1.9")], None),
    ],
)
def test_best_prices_of_one_model_merge_into_the_best_that_still_holds(team, offers, expected):
    found = morning(team, "best_price_drop", [(gpu(12), 16), (azure(1), "1.5")], offers, match="a100 us")
    assert found == ([[expected]] if expected else [])
