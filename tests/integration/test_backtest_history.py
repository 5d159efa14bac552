"""Rules on 17 months of recorded A100 spot prices."""

import csv
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import groupby, islice, pairwise
from pathlib import Path

from gpuradar.backtest.history import read_history
from tests.support.shared import shared_path

HISTORY = "data/history/a100_spot.csv.gz"


def test_the_default_rule_catches_every_large_decline_with_few_alerts(gpuradar):
    alerts = gpuradar("backtest", shared_path(HISTORY), "--json").json
    with shared_path("data/history/a100_spot_declines.csv").open() as file:
        declines = list(csv.DictReader(file))
    missed = [
        decline
        for decline in declines
        if not any(
            a["zone"] == decline["zone"] and decline["peak_time"] < a["time"] <= decline["trough_time"] for a in alerts
        )
    ]
    assert (len(declines), missed) == (21, [])
    assert len(alerts) == 155


def test_best_price_drop_sends_few_messages_and_one_during_each_large_fall_of_the_lowest_price(gpuradar):
    Path("gpuradar.yaml").write_text("rules: [{name: best, when: best_price_drop, match: a100 spot}]")
    sent = [datetime.fromisoformat(a["time"]) for a in gpuradar("backtest", shared_path(HISTORY), "--json").json]
    prices, lowest = {}, {}
    for time, offer in read_history(shared_path(HISTORY)):
        prices[offer.zone] = offer.price
        lowest[time] = min(prices.values())
    month, fifth = timedelta(days=30), Decimal("0.8")
    falls = []  # from each time, until the price is first 20% lower
    for start, price in lowest.items():
        later = (time for time in lowest if start < time <= start + month and lowest[time] <= price * fifth)
        falls += [(start, end) for end in islice(later, 1)]
    assert falls
    assert [(start, end) for start, end in falls if not any(start < time <= end for time in sent)] == []
    assert len(sent) == 9


def test_the_simpler_rules_in_the_docs_are_noisy_or_blind(gpuradar):
    Path("gpuradar.yaml").write_text("rules: [{name: any-drop, min_drop: 0%, window: 1s, cooldown: 0}]")
    offers = sorted((offer for _, offer in read_history(shared_path(HISTORY))), key=lambda offer: offer.zone)
    steps = [b.price / a.price for _, zone in groupby(offers, lambda offer: offer.zone) for a, b in pairwise(zone)]
    assert len(gpuradar("backtest", shared_path(HISTORY), "--json").json) == sum(step < 1 for step in steps) == 3710

    Path("gpuradar.yaml").write_text("rules: [{name: below-previous-run, min_drop: 10%, window: 1s, cooldown: 0}]")
    assert gpuradar("backtest", shared_path(HISTORY), "--json").json == []
