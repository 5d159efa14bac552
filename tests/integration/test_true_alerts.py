"""Random prices, glitches, stock, outages and restarts: each alert is true, and each lasting drop is told once."""

import random
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from types import SimpleNamespace

import pytest

from gpuradar.catalog.files import read_file
from gpuradar.clock import Deadline
from gpuradar.errors import GpuradarError
from gpuradar.notify.destination import DeliveryError
from gpuradar.pipeline import diff
from gpuradar.pipeline.notify import deliver, delivery
from gpuradar.state.heads import read_head
from tests.support.faults import Killed, Tap
from tests.support.offers import gpu
from tests.support.pipeline import Clock, collect_once, deployment

KINDS = ("price_drop", "in_stock", "sold_out")
CONFIG = {
    "destinations": {"bus": {"type": "eventbridge"}},
    "rules": [{"name": kind, "when": kind, "to": ["slack", "bus"]} for kind in KINDS],
    "health": {"to": ["bus"]},
}
TOP, READINGS, CALM = Decimal(100), 70, 8


class Machine:
    """Its price steps down by 30% or goes back to the top, and each level lasts until it has been read twice."""

    def __init__(self, region, dice):
        self.region, self._dice, self._turning = region, dice, dice.choice([0.1, 0.7])
        self.price, self.stock, self.read = TOP, "unavailable", 0
        self.drops, self.listed = [], {}  # each drop's two prices; by time, the real price and stock

    def reading(self, now, *, calm):
        dice, factor = self._dice, 1
        if not calm and dice.random() < self._turning:
            self.stock = "available" if self.stock == "unavailable" else "unavailable"
        if not calm and self.read >= 2 and (luck := dice.random()) < 0.5:
            old, self.read = self.price, 0
            if luck < 0.15:
                factor, self.read = dice.choice([3, 100]) * TOP / self.price, -1
            elif luck < 0.25 or self.price < 20:
                self.price = TOP
            else:
                self.price *= Decimal("0.7")
                self.drops.append((old, self.price))
        self.listed[now] = self.price, self.stock
        return gpu(round(self.price * factor, 6), region=self.region, availability=self.stock)

    def at(self, time):
        return self.listed[max(then for then in self.listed if then <= time)]


@pytest.mark.parametrize("seed", range(8))
def test_each_alert_was_true_and_each_lasting_drop_is_told_once(tmp_path, script, monkeypatch, seed):
    dice, clock, events, messages = random.Random(seed), Clock(), {}, []
    machines = {region: Machine(region, dice) for region in ("east", "west")}
    down = False

    def connect(settings, secrets, tap):
        def send(alert, deadline):
            if settings.type == "slack" and down:
                raise DeliveryError("HTTP 503")
            with tap.effect("send"):
                if settings.type == "slack":
                    stored = read_file(live.blobs, read_head(live.table, "aws").entry["files"]["gpu"])
                    messages.append((alert, {offer.region: offer for offer in stored}))
                else:
                    events[alert.id] = alert

        return SimpleNamespace(send=send)

    monkeypatch.setattr(delivery, "connect", connect)
    monkeypatch.setattr(delivery, "ATTEMPTS", 1)
    for number in range(READINGS + CALM):
        calm = not 0 < number < READINGS
        clock.advance(minutes=60 if calm else dice.choice([20, 20, 45]))
        down = not calm and dice.random() < (0.85 if down else 0.1)
        fails = not calm and dice.random() < 0.1
        script.set(
            "aws", GpuradarError("down") if fails else [m.reading(clock(), calm=calm) for m in machines.values()]
        )
        live = deployment(tmp_path, CONFIG, clock=clock)  # each run is a restart
        tapped = Tap(dice.randrange(40) if not calm and dice.random() < 0.25 else None).on(live)
        with suppress(Killed):
            collect_once(tapped)
            for machine in () if fails else machines.values():
                machine.read += 1
            for step in (diff.prices, diff.availability):
                step(tapped, "aws", Deadline(60))
            deliver(tapped, Deadline(60))

    hits = [(alert.kind, hit) for alert in events.values() for hit in alert.hits]
    for region, machine in machines.items():
        drops = [
            (hit.old_price, hit.offer.price)
            for kind, hit in hits
            if kind == "price_drop" and hit.offer.region == region
        ]
        assert Counter(drops) == Counter(machine.drops) != Counter()
        stock = [(hit.seen_at, kind) for kind, hit in hits if kind != "price_drop" and hit.offer.region == region]
        assert max(stock)[1] == ("in_stock" if machine.stock == "available" else "sold_out")
    for kind, hit in hits:
        price, stock = machines[hit.offer.region].at(hit.seen_at)
        if kind == "price_drop":
            assert hit.offer.price == price
        elif hit.seen_at in machines[hit.offer.region].listed and not hit.flapping:
            assert stock == hit.offer.availability
    for alert, stored in messages:
        for hit in alert.hits:
            now = stored[hit.offer.region]
            assert (
                now.price < hit.old_price if alert.kind == "price_drop" else now.availability == hit.offer.availability
            )
    assert (live.outbox.waiting(), live.outbox.dead()) == ([], [])
    assert any("late" in alert.text for alert, _ in messages)
