import random

import pytest

from gpuradar.alerts.compose import compose
from gpuradar.alerts.steps import Step
from gpuradar.notify.text import plain
from tests.support.offers import gpu
from tests.support.rules import Watch, rule

IN, OUT, UNKNOWN = (gpu(availability=stock) for stock in ("available", "unavailable", "unknown"))
BOTH = pytest.mark.parametrize("when", ["in_stock", "sold_out"])


def messages(when, readings, minutes=10, **fields):
    """The alerts of these readings, with the place of each. The offer was sold out before, and None is no offer."""
    watch, sent = Watch(rule(when, **fields)), []
    watch.see(OUT)
    for place, offer in enumerate(readings):
        if firings := watch.see(*filter(None, [offer]), minutes=minutes):
            sent += [(place, alert) for alert in compose(str, watch.rule, firings, Step(watch.now, [], watch.offers))]
    return sent


@BOTH
@pytest.mark.parametrize("out", [OUT, None], ids=["sold out", "unlisted"])
@pytest.mark.parametrize("ends_in_stock", [True, False])
def test_a_day_of_flapping_is_told_once_and_again_when_it_has_settled(when, out, ends_in_stock):
    day = [IN, out] * 72
    sent = [alert for _, alert in messages(when, day + [IN if ends_in_stock else out] * 72, mention="here")]
    assert [(alert.kind, alert.hits[0].flapping) for alert in sent] == [
        (when, None),
        (when, "started"),
        ("in_stock" if ends_in_stock else "sold_out", "settled"),
    ]
    assert [plain(alert).partition(":")[0] for alert in sent[1:]] == [
        "A100 spot stock is flapping",
        f"A100 spot has settled {'in stock' if ends_in_stock else 'as sold out'}",
    ]
    assert sent[-1].mention == ("here" if sent[-1].kind == when else None)


@BOTH
@pytest.mark.parametrize("readings_a_turn", [2, 3, 4, 6])
def test_slower_flapping_sends_at_most_four_messages(when, readings_a_turn):
    day = ([IN] * readings_a_turn + [OUT] * readings_a_turn) * (72 // readings_a_turn)
    sent = messages(when, day + [IN] * 72)
    assert len(sent) <= 4
    assert sent[-1][1].kind == "in_stock"


@BOTH
def test_with_no_cooldown_every_change_is_sent(when):
    assert [alert.hits[0].flapping for _, alert in messages(when, [IN, OUT] * 72, cooldown=0)] == [None] * 72


def test_stock_that_comes_back_every_few_hours_is_news_each_time():
    assert [place for place, _ in messages("in_stock", ([IN] + [OUT] * 17) * 8)] == list(range(0, 144, 18))


def test_stock_that_is_unknown_when_it_would_settle_is_told_at_the_next_reading_that_is_known():
    place, alert = messages("in_stock", [IN, OUT] * 12 + [UNKNOWN] * 30 + [OUT])[-1]
    assert (place, alert.kind, alert.hits[0].flapping) == (54, "sold_out", "settled")


def test_after_it_has_settled_a_change_is_plain_news_again():
    place, alert = messages("in_stock", [IN, OUT] * 12 + [OUT] * 14 + [IN])[-1]
    assert (place, alert.kind, alert.hits[0].flapping) == (38, "in_stock", None)


@BOTH
def test_however_it_flaps_each_message_is_true_and_flapping_always_settles(when):
    started = 0
    for seed in range(60):
        dice = random.Random(seed)
        readings, turning = [IN], dice.choice([0.1, 0.3, 0.8])
        while len(readings) < 100:
            readings.append(dice.choice([IN, IN, OUT, None]) if dice.random() < turning else readings[-1])
        readings += readings[-1:] * 20
        sent = messages(when, readings)
        assert all((alert.kind == "in_stock") == (readings[place] == IN) for place, alert in sent), seed
        story = "".join({None: "-", "started": "(", "settled": ")"}[alert.hits[0].flapping] for _, alert in sent)
        assert set(story.replace("()", "")) <= {"-"}, seed
        started += story.count("(")
    assert started > 30
