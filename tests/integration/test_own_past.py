"""Where an alert says that a price stands in its own record."""

from datetime import timedelta
from decimal import Decimal

from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.notify.text import plain
from gpuradar.pipeline.run import run
from tests.support.offers import gpu
from tests.support.pipeline import deployment


def last_hit(folder, script, readings, config=None):
    """Each reading is the days since the one before, and the offer."""
    live = deployment(folder, config, secrets={"SLACK_WEBHOOK_URL": SLACK_WEBHOOK})
    for days, offer in readings:
        live.clock.advance(days=days)
        script.set("aws", [offer])
        run(live, ["aws"])
    return live.outbox.alert(live.outbox.sent()[-1]).hits[0]


def test_each_price_of_the_last_90_days_counts_for_as_long_as_it_stood(tmp_path, script, cloud):
    hit = last_hit(tmp_path, script, [(0, gpu(6)), (20, gpu(7)), (40, gpu(10)), (72, gpu(8))])
    assert (hit.seen_at - hit.past.since, hit.past.low, hit.past.high) == (timedelta(days=90), 7, 10)
    assert "It was cheaper for 20% of the last 90 days (low $0.875, high $1.25)" in cloud.slack[-1]["text"]


def test_a_short_record_is_named_as_one(tmp_path, script, cloud):
    last_hit(tmp_path, script, [(0, gpu(10)), (3.5, gpu(8))])
    assert "Its lowest price in the 3 days on record (high $1.25)" in cloud.slack[-1]["text"]


def test_an_exchange_rate_is_no_move_and_a_stock_alert_has_a_past(tmp_path, script, cloud):
    euros = {"currency": "EUR", "native_price": Decimal(7)}
    readings = [(0, gpu(7.5, availability="unavailable", **euros)), (5.5, gpu(8, availability="available", **euros))]
    last_hit(tmp_path, script, readings, {"rules": [{"name": "stock", "when": "in_stock"}]})
    assert "Its price has not moved in the 5 days on record" in cloud.slack[-1]["text"]


def test_the_record_starts_with_the_days_from_before_the_first_collection(radar):
    radar.aws.past((120, "14"), (60, "12"), (20.25, "9"), (20, "13"), (5, "11"))
    radar.run()
    radar.move("9.5")
    outbox = radar.deployment.outbox
    words = plain(outbox.alert([*outbox.sent(), *outbox.dead(), *outbox.waiting()][0]))
    assert "It was cheaper for 0.3% of the last 90 days (low $1.125, high $1.75)" in words
