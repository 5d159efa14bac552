from datetime import timedelta
from decimal import Decimal

import pytest

from gpuradar import wording
from gpuradar.alerts.alert import Past, Standing
from gpuradar.notify.text import headline, plain
from tests.support.network import NOW
from tests.support.offers import cpu, gpu
from tests.unit.notify.samples import alert, crowd, digest, drop, health, hit

EACH = "$1.00/h per GPU (40 GB)"
AZURE = gpu("1.31", provider="azure", instance_name="ND96", region="eastus", gpu_count=1)


def past(low, high, days=90, price=8):
    return Past(since=NOW - timedelta(days=days), low=low, high=high, price=price, cheaper_share=Decimal("0.25"))


def ranked(place, of=120, **fields):
    return hit(
        cheapest=gpu(8) if place == 1 else gpu(4, region="eu-west-1"), standing=Standing(place=place, of=of, **fields)
    )


def test_a_drop_gives_every_fact():
    one = drop(zone="use1-az4", currency="EUR", native_price=Decimal("7.25"))
    facts = {"cheapest": one.offer, "standing": Standing(place=1, of=41, runner_up=AZURE), "past": past(8, 12)}
    one = one.model_copy(update=facts)
    assert plain(alert(one, page="https://gpus.example/")).splitlines() == [
        "A100 spot price drop: $1.00/h per GPU (40 GB), down 20%, on AWS us-east-1 (use1-az4)",
        "",
        "8 x A100 40 GB SXM spot: p4d.24xlarge, AWS us-east-1 (use1-az4)",
        "  $10.00 → $8.00/h ($1.25 → $1.00 per GPU), down 20% since 2026-08-17 12:00 UTC",
        "  Cheapest of 41; next is Azure at $1.31 (ND96, eastus)",
        "  Its lowest price in the last 90 days (high $1.50)",
        "  Billed as EUR 7.25/h",
        "  75% below on-demand ($32.00/h)",
        "  Machines join by EFA at 400 Gbit/s",
        "  Stock unknown",
        "  Launch on AWS: https://console.aws.amazon.com/ec2/home?region=us-east-1"
        "#LaunchInstances:instanceType=p4d.24xlarge",
        "  See the offer: https://gpus.example/#offer=aws%7Cp4d.24xlarge%7Cus-east-1%7Cuse1-az4%7Cspot%7C",
        "",
        "Seen 2026-08-20 12:00 UTC by rule a100-spot-drops.",
    ]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (alert(drop(), hit()), f"A100 spot price drop: {EACH}, down 20%, on AWS us-east-1 (+1 more)"),
        (alert(kind="best_price_drop"), f"A100 spot best price drop: {EACH}, down 20%, on AWS us-east-1"),
        (
            alert(hit(old_price=Decimal(5)), kind="price_rise"),
            f"A100 spot price rise: {EACH}, up 60%, on AWS us-east-1",
        ),
        (alert(kind="price_below"), f"A100 spot below your price limit: {EACH}, down 20%, on AWS us-east-1"),
        (alert(hit(), kind="in_stock", already=True), f"A100 spot already in stock: {EACH} on AWS us-east-1"),
        (
            alert(hit(), drop(gpu_name="L4", spot=False), kind="sold_out"),
            f"A100 spot sold out: last at {EACH} on AWS us-east-1 (+1 more, with L4)",
        ),
        (alert(hit(cpu()), kind="new_offer"), "CPU newly offered: $0.10/h on AWS us-east-1"),
        (digest(), "Weekly GPU prices"),
        (digest(kind="greeting", title=""), "gpuradar is watching"),
        (health(), "Collection is failing for AWS"),
        (health("recovered"), "Collection has recovered for AWS"),
        (health("notice", provider="gone"), "Notice about the collection for gone"),
        (health("test", provider=""), "Test message from gpuradar"),
    ],
)
def test_each_kind_has_its_own_headline(message, expected):
    assert headline(message) == expected


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        (hit(gpu("0.5", gpu_count=1 / 6)), "1/6 x A100"),
        (hit(gpu("0.5", gpu_count=1 / 6)), "$0.50/h ($3.00 per GPU)"),
        (hit(gpu(gpu_count=None, gpu_memory=None, gpu_form=None)), "\nA100 spot: p4d"),
        (hit(cpu()), "2 vCPU, 8 GiB on-demand"),
        (hit(gpu("2.99999"), old_price=Decimal("3.00001")), "$3.00001 → $2.99999/h"),
        (hit(old_price=Decimal(0)), "$0.00 → $8.00/h"),
        (hit(on_demand=Decimal(4)), "100% above on-demand"),
        (hit(cheapest=gpu(8)), "The cheapest like offer on any cloud"),
        (hit(cheapest=AZURE), "The cheapest like offer is Azure at $1.31 per GPU (ND96, eastus)"),
        (ranked(1, of=1), "The only like offer\n"),
        (ranked(1, runner_up=gpu(8, region="us-west-2")), "Joint cheapest of 120; next is AWS at $1.00 (us-west-2)"),
        (ranked(1, runner_up=AZURE, bounded=True), "Cheapest of 120 where the rule looks; next"),
        (ranked(22), "22nd of 120 by price; the cheapest is AWS at $0.50 (eu-west-1)"),
        (ranked(112), "112th of 120"),
        (hit(past=past(8, 12, days=89.9)), "Its lowest price in the 89 days on record (high $1.50)"),
        (hit(past=past(4, 8, days=1)), "Its highest price in the 24 hours on record (low $0.50)"),
        (hit(past=past(8, 12, days=0.01)), "Its lowest price in a record of under 2 hours"),
        (hit(past=past(4, 12)), "It was cheaper for 25% of the last 90 days (low $0.50, high $1.50)"),
        (hit(past=past(4, 12, price=4)), "It cost $0.50 to $1.50 in the last 90 days"),
        (hit(past=past(8, 8)), "Its price has not moved in the last 90 days"),
        (hit(gpu(availability="available")), "In stock"),
        (hit(gpu(availability="unavailable")), "Out of stock"),
        (hit(seen_at=NOW - timedelta(hours=2)), "Seen 2026-08-20 10:00 UTC"),
    ],
)
def test_unusual_hits_read_truly(one, expected):
    assert expected in plain(alert(one))


def test_a_best_price_is_compared_only_per_gpu():
    words = plain(alert(kind="best_price_drop"))
    assert "$8.00/h. Best price per GPU: $1.25 → $1.00, down 20% since" in words
    assert "$10.00" not in words


def test_a_digest_is_its_sections():
    assert plain(digest(("Best prices", ["A100 $1.00", "  in\x1b\nus-east-1"]), ("", []), ("Failing", []))) == (
        "Weekly GPU prices\n\nBest prices\n  A100 $1.00\n    in us-east-1\n\nFailing\n\n"
        "As of 2026-08-20 12:00 UTC, from digest weekly."
    )


def test_a_sold_out_offer_is_not_called_the_cheapest():
    words = plain(alert(hit(cheapest=gpu(8)), kind="sold_out"))
    assert "Last listed at $8.00/h" in words
    assert "cheapest" not in words.lower()


def test_a_rank_goes_with_a_stale_cheapest():
    stale = ranked(3).model_copy(update={"cheapest": None})
    assert "of 120" not in plain(alert(stale))


def test_only_a_models_best_hit_is_in_full_but_any_says_that_it_is_out_of_stock():
    words = plain(alert(*[drop()] * 8, drop(gpu_name="L4"), drop(availability="unavailable")))
    assert [words.count(fact) for fact in ("down 20% since", "on-demand", "Launch on", "Out of stock")] == [10, 2, 4, 1]


def test_hits_past_the_limit_are_counted():
    words = plain(crowd(), limit=3)
    assert "instance_name-2" in words
    assert "instance_name-3" not in words
    assert "And 497 more offers." in words


def test_control_characters_are_removed_and_a_name_stays_on_its_line():
    nasty = "a\x1b[2J\x07\u202e\u200b\x9b\r\nb"
    for message in (alert(drop(instance_name=nasty, gpu_name=nasty), rule=nasty), health(text=nasty, provider=nasty)):
        assert plain(message).replace("\n", "").isprintable()
        assert "a[2J b" in headline(message)


@pytest.mark.parametrize(
    ("amount", "expected"),
    [("1.097295", "$1.097"), ("21.957642", "$21.96"), ("3", "$3.00"), ("0.00042", "$0.00042"), ("1E+3", "$1,000.00")],
)
def test_money_keeps_four_digits_and_the_cents(amount, expected):
    assert wording.money(Decimal(amount)) == expected


@pytest.mark.parametrize(
    ("fraction", "expected"), [("0.19986", "20%"), ("0.045", "4.5%"), ("0.997", "99.7%"), ("0.0001", "<0.1%")]
)
def test_a_percentage_is_not_rounded_to_nothing_or_everything(fraction, expected):
    assert wording.percent(Decimal(fraction)) == expected
