"""Each detector against a naive reading of its rule, which keeps no state and rereads the whole series."""

import random
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise, product

import pytest

from gpuradar.alerts.detectors import flapping
from gpuradar.alerts.steps import snapshot
from tests.support.network import NOW
from tests.support.offers import gpu
from tests.support.rules import Watch, rule

SEEDS = range(60)
HOUR = timedelta(hours=1)
STOCK = ("available", "available", "unavailable", "unavailable", "unknown")
MACHINES = [
    gpu(instance_name=name, gpu_name=model, region=region)
    for (name, model), region in product([("a", "A100"), ("b", "A100"), ("h", "H100")], ["us-1", "us-2", "eu-1"])
]
ZONAL = [gpu(instance_name=name, region="us-3", zone=zone) for name, zone in product("ab", ["z1", "z2"])]


def random_series(chance, *, floating, machines=MACHINES, churn=0.06):
    """(time, catalog) pairs. Prices and times lie on a coarse grid, so that they often meet a limit exactly."""
    now, rate, series = NOW, Decimal(1), []
    books = {machine: [Decimal(100), chance.choice(STOCK), chance.random() < 0.5] for machine in machines}
    for _ in range(50):
        now += HOUR * chance.choice([1, 1, 1, 2, 3, 6, 24])
        if floating and chance.random() < 0.4:
            rate = Decimal(chance.choice(["0.7", "0.9", "1", "1.25"]))
        for book in books.values():
            if chance.random() < 0.3:
                book[0] = Decimal(chance.choice([64, 72, 80, 81, 86, 90, 95, 100, 100, 110]))
            if chance.random() < 0.35:
                book[1] = chance.choice(STOCK)
            if chance.random() < (churn if book[2] else 0.2):
                book[2] = not book[2]
        converted = lambda price: {"currency": "EUR", "native_price": price} if floating else {}  # noqa: E731
        offers = [
            machine._replace(price=price * rate, availability=stock, **converted(price))
            for machine, (price, stock, listed) in books.items()
            if listed
        ]
        series.append((now, snapshot(offers)))
    return series


def detected(settings, series):
    watch = Watch(settings)
    fired = [
        firing
        for time, offers in series
        for firing in watch.see(*offers.values(), seconds=(time - watch.now).total_seconds())
    ]
    for _ in range(2):
        watch.see(days=400)
    assert (watch.state, watch.wake) == ({}, None), "state outlived every offer, cooldown and window"
    return fired


def histories(series):
    """For each watched offer, its (time, offer or None) at every reading."""
    keys = [machine.key for machine in MACHINES if machine.gpu_name == "A100" and machine.region.startswith("us-")]
    return {key: [(time, offers.get(key)) for time, offers in series] for key in keys}


def scope(limit=None):
    return {"gpu_name": "A100", "region": "us-*"} | ({"max_price": limit} if limit else {})


def naive_drops(history, min_drop, window, cooldown, limit):
    alerts, fell_from = [], None
    for index, (now, offer) in enumerate(history):
        if offer is None or (limit and offer.price > limit):
            continue
        start = max([now - window, *(time for time, *_ in alerts)])
        spans = [(then.billed_price, end) for (_, then), (end, _) in pairwise(history[: index + 1]) if then]
        peak, until = max((span for span in spans if span[1] > start), default=(0, None))
        bars = [peak]
        for time, low, *_ in alerts[-1:]:
            recovered = peak > fell_from * (1 - min_drop) or peak >= low + (fell_from - low) * 3 / 4
            bars += [low] if now - time < cooldown and not recovered else []
        if all(offer.billed_price < bar and (bar - offer.billed_price) / bar >= min_drop for bar in bars):
            alerts.append((now, offer.billed_price, peak * offer.price / offer.billed_price, until))
            fell_from = peak
    return alerts


@pytest.mark.parametrize("floating", [False, True], ids=["dollars", "floating euros"])
def test_price_drop_agrees_with_rereading_the_window(floating):
    total = 0
    for seed in SEEDS:
        chance = random.Random(seed)
        percent, window, cooldown = chance.choice([0, 10, 20]), chance.choice([3, 24, 720]), chance.choice([0, 6, 48])
        limit = None if floating else chance.choice([None, 81])
        settings = rule(match=scope(limit), min_drop=f"{percent}%", window=f"{window}h", cooldown=f"{cooldown}h")
        series = random_series(chance, floating=floating)
        expected = [
            (key, *alert)
            for key, history in histories(series).items()
            for alert in naive_drops(history, Decimal(percent) / 100, window * HOUR, cooldown * HOUR, limit)
        ]
        found = [(f.offer.key, f.time, f.offer.billed_price, f.old_price, f.since) for f in detected(settings, series)]
        assert sorted(found) == sorted(expected), f"seed {seed}"
        total += len(found)
    assert total > 300


def as_last_moved(history, moved):
    """The history with each reading in which nothing `moved` replaced by the one before."""
    kept = history[:1]
    for time, offer in history[1:]:
        last = kept[-1][1]
        kept.append((time, last if offer and last and moved(offer) == moved(last) else offer))
    return kept


def naive_turns(readings, is_due, cooldown):
    """`is_due` gets the known readings so far, and the time of the last alert."""
    alerts = []
    known = [(time, state) for time, state in readings if state != "unknown"]
    for index, (now, _) in enumerate(known):
        last = alerts[-1] if alerts else NOW
        if (not alerts or now - last >= cooldown) and is_due(known[: index + 1], last):
            alerts.append(now)
    return alerts


def is_on_and_untold(known, last_alert):
    return known[-1][1] == "on" and (last_alert == NOW or any(s != "on" for t, s in known if t > last_alert))


def is_out_and_untold(known, last_alert):
    before = [(time, state) for time, state in known if state != "out"]
    return known[-1][1] == "out" and bool(before) and before[-1][1] == "on" and before[-1][0] > last_alert


def stock_state(offer, limit):
    if offer is None or offer.availability == "unavailable":
        return "out"
    return "unknown" if offer.availability == "unknown" else "dear" if limit and offer.price > limit else "on"


def price_state(offer, limit):
    return "on" if offer and offer.price <= limit else "dear"


@pytest.mark.parametrize("floating", [False, True], ids=["dollars", "floating euros"])
@pytest.mark.parametrize(
    ("kind", "state", "is_due", "moved"),
    [
        ("price_below", price_state, is_on_and_untold, lambda offer: offer.billed_price),
        ("in_stock", stock_state, is_on_and_untold, lambda offer: (offer.billed_price, offer.availability)),
        ("sold_out", stock_state, is_out_and_untold, lambda offer: (offer.billed_price, offer.availability)),
    ],
    ids=["price_below", "in_stock", "sold_out"],
)
def test_a_level_fires_once_a_turn_and_once_a_cooldown(kind, state, is_due, moved, floating, monkeypatch):
    monkeypatch.setattr(flapping, "has_started", lambda *_: False)  # test_flapping.py has that
    total = 0
    for seed in SEEDS:
        chance = random.Random(seed)
        limit = 86 if kind == "price_below" else chance.choice([None, 86])
        # Held news is checked against a limit at the day's rate, so that case has an example and no model.
        cooldown = 0 if floating and limit else chance.choice([0, 3, 12, 48])
        series = random_series(chance, floating=floating)
        expected = [
            (key, time)
            for key, history in histories(series).items()
            for time in naive_turns(
                [(time, state(offer, limit)) for time, offer in as_last_moved(history, moved)], is_due, cooldown * HOUR
            )
        ]
        found = detected(rule(kind, match=scope(limit), cooldown=f"{cooldown}h"), series)
        assert sorted((firing.offer.key, firing.time) for firing in found) == sorted(expected), f"seed {seed}"
        assert all(firing.already == (firing.time == series[0][0]) for firing in found)
        total += len(found)
    assert total > 300


def naive_arrivals(series, window):
    for index, (now, offers) in enumerate(series[1:], 1):
        lately = [
            o for (_, then), (end, _) in pairwise(series[: index + 1]) if end > now - window for o in then.values()
        ]
        for offer in offers.values():
            zones = {o.zone for o in lately if (o.gpu_name, o.region) == (offer.gpu_name, offer.region)}
            if offer.region.startswith("us-") and offer.zone not in zones:
                yield offer.key, now


@pytest.mark.parametrize("floating", [False, True], ids=["dollars", "floating euros"])
def test_new_offer_agrees_with_rereading_where_each_model_has_been(floating):
    total = 0
    for seed in SEEDS:
        chance = random.Random(seed)
        window = chance.choice([1, 6, 24])
        series = random_series(chance, floating=floating, machines=MACHINES + ZONAL, churn=0.3)
        found = detected(rule("new_offer", match={"region": "us-*"}, window=f"{window}h"), series)
        expected = naive_arrivals(series, window * HOUR)
        assert sorted((firing.offer.key, firing.time) for firing in found) == sorted(expected), f"seed {seed}"
        total += len(found)
    assert total > 300
