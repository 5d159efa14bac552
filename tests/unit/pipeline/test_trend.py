from decimal import Decimal

from gpuradar.clock import Deadline
from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.pipeline import diff
from gpuradar.pipeline.run import run
from tests.support.offers import gpu
from tests.support.pipeline import collect_once, deployment, queued


def slide(folder, script, prices, hours=1, provider="aws", config=None):
    live = deployment(folder, config, secrets={"SLACK_WEBHOOK_URL": SLACK_WEBHOOK, "VAST_API_KEY": "key"})
    for price in prices:
        live.clock.advance(hours=hours)
        script.set(provider, [gpu(price, provider=provider)])
        run(live, [provider])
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


def test_a_private_providers_alert_has_its_trend(tmp_path, script, cloud):
    assert slide(tmp_path, script, [9, 10, 8], hours=30, provider="vastai") == (9, 10, 8)


def test_it_reaches_back_no_further_than_the_retention_of_changes(tmp_path, script, cloud):
    assert slide(tmp_path, script, [7, 9, 10, 8], hours=40, config={"retention": {"history": "2d"}}) == (9, 10, 8)


def test_prices_that_were_collected_but_not_published_yet_are_in_it(tmp_path, script):
    live = deployment(tmp_path)
    for price in (9, 10, 9.5, 8):
        live.clock.advance(hours=1)
        script.set("aws", [gpu(price)])
        collect_once(live)
    diff.prices(live, "aws", Deadline(60))
    assert queued(live)[0].hits[0].trend == (9, 10, 9.5, 8)
