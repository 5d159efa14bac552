"""What people and programs get once Slack is back."""

from contextlib import suppress
from itertools import count
from types import SimpleNamespace

import pytest

from gpuradar.clock import Deadline
from gpuradar.notify.destination import DeliveryError
from gpuradar.notify.slack_message import message
from gpuradar.notify.text import plain
from gpuradar.pipeline import diff
from gpuradar.pipeline.notify import deliver, delivery
from gpuradar.state.heads import read_head
from tests.support.faults import Killed, Tap, restorer
from tests.support.offers import gpu
from tests.support.pipeline import collect_once, deployment, reconfigured

DESTINATIONS = {"bus": {"type": "eventbridge"}, "mail": {"type": "sns"}}
DROPS = {"name": "drops", "cooldown": 0, "to": ["slack", "bus", "mail"], "mention": "here"}


class Outage:
    """Every destination is down until `back` is called."""

    def __init__(self, folder, script, monkeypatch):
        self.script, self.error, self.got = script, DeliveryError("HTTP 503"), []
        self.live = deployment(folder, {"destinations": DESTINATIONS, "rules": [DROPS]})
        monkeypatch.setattr(delivery, "connect", lambda settings, *_: SimpleNamespace(send=self._sender(settings.type)))
        monkeypatch.setattr(delivery, "ATTEMPTS", 1)

    def _sender(self, kind):
        def send(alert, deadline):
            if self.error:
                raise self.error
            self.got.append((kind, alert))

        return send

    def rules(self, *rules):
        self.live = reconfigured(self.live, {"destinations": DESTINATIONS, "rules": list(rules)})

    def see(self, *offers, **later):
        self.live.clock.advance(**later or {"hours": 1})
        self.script.set(provider := offers[0].provider, list(offers))
        collect_once(self.live, provider)
        for step in (diff.prices, diff.availability):
            step(self.live, provider, Deadline(60))
        deliver(self.live, Deadline(60), provider)

    def back(self, kind="slack", provider=None):
        self.error = None
        deliver(self.live, Deadline(60), provider)
        return [alert for to, alert in self.got if to == kind]


@pytest.fixture
def outage(tmp_path, script, monkeypatch):
    return Outage(tmp_path / "store", script, monkeypatch)


def test_a_drop_that_is_over_is_not_told_as_a_drop_and_pings_nobody(outage):
    for price, hours in ((10, 1), (8, 1), (10, 23)):
        outage.see(gpu(price), hours=hours)
    [alert] = outage.back()
    assert plain(alert).split("\n\n")[:2] == [
        "Late news from rule drops: none of it still holds",
        "This message is 23h late. No longer true of p4d.24xlarge spot in us-east-1.",
    ]
    assert "<!here>" not in str(message(alert))
    assert [hit.offer.price for event in outage.back("eventbridge") for hit in event.hits] == [8]


def test_people_get_one_message_and_programs_every_event(outage):
    for price in [10, 8] * 8 + [7.5]:
        outage.see(gpu(price), gpu(10 if price != 8 else 9, region="over"))
    [alert], [mail] = outage.back(), outage.back("sns")
    assert alert == mail
    assert plain(alert).split("\n\n")[:2] == [
        "A100 spot price drop: $0.9375/h per GPU (40 GB), down 25%, on AWS us-east-1",
        "8 alerts in one, up to 15h late. Still true now: 1 offer, below. No longer true of p4d.24xlarge spot in over.",
    ]
    assert (alert.hits[0].standing.place, "Cheapest of" in plain(alert)) == (1, False)
    assert (alert.mention, len(outage.back("eventbridge"))) == ("here", 8)
    assert (outage.live.outbox.waiting(), len(outage.live.outbox.sent())) == ([], 24)


def test_each_rule_has_one_message_across_clouds_however_short_the_outage(outage):
    outage.rules(DROPS, DROPS | {"name": "deep", "min_drop": "30%", "channel": "#deep"})
    for price in (10, 6):
        for provider in ("aws", "azure"):
            outage.see(gpu(price, provider=provider), seconds=1)
    sent = outage.back(provider="azure")
    assert [(alert.rule, alert.channel, len(alert.hits)) for alert in sorted(sent, key=lambda alert: alert.rule)] == [
        ("deep", "#deep", 2),
        ("drops", None, 2),
    ]
    assert outage.back() == sent


def test_a_message_that_is_a_little_late_and_still_true_is_unchanged(outage):
    outage.see(gpu(10))
    outage.see(gpu(8))
    outage.live.clock.advance(minutes=5)
    assert outage.back() == outage.back("eventbridge") != []


@pytest.mark.parametrize(
    ("settings", "readings", "true", "over"),
    [
        ({"when": "in_stock"}, ["unavailable", "available"], {"price": 99}, {"availability": "unavailable"}),
        ({"when": "sold_out"}, ["available", "unavailable"], {"price": 99}, {"availability": "available"}),
        ({"when": "price_below", "match": {"max_price": 12}}, ["unknown"], {"price": 11}, {"price": 13}),
    ],
)
@pytest.mark.parametrize("holds", [True, False])
def test_each_kind_of_news_is_checked_against_the_present(outage, settings, readings, true, over, holds):
    outage.rules({"name": "rule", **settings})
    for stock in readings:
        outage.see(gpu(availability=stock))
    outage.see(gpu(**{"availability": readings[-1]} | (true if holds else over)))
    assert [len(alert.hits) for alert in outage.back()] == [holds]


def test_an_exchange_rate_neither_ends_nor_enlarges_a_drop_that_waited(outage):
    for euros, rate in ((10, 1), (8, 1), (8, 1.5)):
        outage.see(gpu(euros * rate, currency="EUR", native_price=gpu(euros).price))
    assert [(hit.old_price, hit.offer.price) for hit in outage.back()[0].hits] == [(15, 12)]


def test_news_that_cannot_be_checked_is_sent_and_says_so(outage):
    for price in (10, 8, 10):
        outage.see(gpu(price))
    outage.live.blobs.delete(read_head(outage.live.table, "aws").entry["files"]["gpu"]["path"])
    [alert] = outage.back()
    assert (len(alert.hits), alert.text) == (1, "This message is 1h late. Whether it still holds could not be checked.")


def test_a_lost_body_costs_only_its_own_alert(outage):
    outage.rules({"name": "drops"})
    for price in (10, 8, 6):
        outage.see(gpu(price))
    outage.live.blobs.delete(outage.live.outbox.waiting()[0].body)
    assert ([alert.hits[0].offer.price for alert in outage.back()], len(outage.live.outbox.dead())) == ([6], 1)


def test_dead_letters_that_are_resent_come_as_one_too(outage):
    outage.rules({"name": "drops"})
    outage.error = DeliveryError("no_service", permanent=True)
    for price in (10, 8, 6):
        outage.see(gpu(price))
    for letter in outage.live.outbox.dead():
        outage.live.outbox.revive(letter, outage.live.clock())
    assert [alert.text.split(",")[0] for alert in outage.back()] == ["2 alerts in one"]


@pytest.mark.parametrize("overlapped", [False, True])
def test_a_run_that_dies_or_is_overlapped_at_any_point_loses_nothing(outage, overlapped):
    outage.rules({"name": "drops"})
    for price in (10, 8, 6, 5):
        outage.see(gpu(price))
    restore, outage.error = restorer(outage.live), None
    for point in count():
        fresh, outage.got = restore(), []
        tap = Tap(point, (lambda fresh=fresh: deliver(fresh, Deadline(60))) if overlapped else None)
        with suppress(Killed):
            deliver(tap.on(fresh), Deadline(60))
        fresh.clock.advance(minutes=5)
        deliver(fresh, Deadline(60))
        assert (fresh.outbox.waiting(), len(fresh.outbox.sent())) == ([], 3)
        assert len({alert.id for _, alert in outage.got}) == 1
        assert len(outage.got) <= (1 if overlapped else 2)
        assert outage.got[0][1].hits[0].offer.price == 5
        if not tap.struck:
            break
    assert point >= 12


def test_a_drop_that_lasts_is_told_although_a_further_one_is_over(outage):
    for price in (10, 8, 6, 8):
        outage.see(gpu(price))
    [alert] = outage.back()
    assert [(hit.old_price, hit.offer.price) for hit in alert.hits] == [(10, 8)]
