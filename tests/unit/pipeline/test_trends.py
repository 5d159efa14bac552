from decimal import Decimal

from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.pipeline.run import run
from tests.support.offers import gpu
from tests.support.pipeline import deployment


def slide(folder, script, prices, hours=1):
    live = deployment(folder, secrets={"SLACK_WEBHOOK_URL": SLACK_WEBHOOK})
    for price in prices:
        live.clock.advance(hours=hours)
        script.set("aws", [gpu(price)])
        run(live, ["aws"])
    return live.outbox.alert(live.outbox.sent()[-1]).hits[0].trend


def test_a_drop_reaches_a_plain_webhook_with_its_recent_prices(tmp_path, script, cloud):
    assert slide(tmp_path, script, [10, 9.6, 9.6, 9.2, 8.8]) == tuple(map(Decimal, ("10", "9.6", "9.2", "8.8")))
    (message,) = cloud.slack
    assert "Recent prices █▆▃▁" in message["text"]
    assert "Recent prices █▆▃▁" in str(message["blocks"])


def test_a_long_slide_is_thinned_and_keeps_both_ends(tmp_path, script, cloud):
    trend = slide(tmp_path, script, [10 - Decimal(n) / 25 for n in range(26)])
    assert (len(trend), trend[0], trend[-1]) == (16, 10, 9)


def test_a_price_that_ended_before_the_last_30_days_is_left_out(tmp_path, script, cloud):
    assert slide(tmp_path, script, [5, 10, 10, 8], hours=20 * 24) == (10, 8)
