from decimal import Decimal

import pytest
import yaml

from gpuradar.config.loader import parse
from gpuradar.errors import InputError
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer

P4D = Offer("aws", "p4d.24xlarge", "us-east-1", Decimal("32.7726"), gpu_name="A100", gpu_count=8, gpu_memory=40)
SPOT = P4D._replace(spot=True, price=Decimal(12))
AZURE = P4D._replace(provider="azure", instance_name="Standard_ND96asr_v4", region="eastus", price=Decimal("27.197"))


def discounts(text):
    return parse(f"discounts: {text}", "gpuradar.yaml").your_discounts


@pytest.mark.parametrize(
    "text",
    [
        "{aws: 18%}",
        "{AWS: 18}",
        "{aws: '18 %', gcp: 5%}",
        "[{match: aws, percent: 18%}]",
        "[{Match: {Provider: aws}, Percent: 18}]",
        "[{match: [aws, a100], percent: 18%}]",
        "[{match: aws on demand, percent: 18%}]",
        "[{match: {provider: aws, spot: false}, percent: 18%}]",
        "{match: aws p4d.24xlarge, percent: 18%}",
    ],
)
def test_a_discount_is_for_on_demand_prices_unless_it_says_otherwise(text):
    found = discounts(text)
    assert round(found.price(P4D) * 2 * 8760, 2) == Decimal("470824.28")
    assert [found.share(SPOT), found.share(AZURE), found.share(P4D, "reserved")] == [0, 0, 0]


@pytest.mark.parametrize(
    ("match", "ways"),
    [
        ("aws spot", {"spot"}),
        ("aws preemptible", {"spot"}),
        ("{spot: true}", {"spot"}),
        ("aws spot and on-demand", {"spot", "on-demand"}),
        ("reserved", {"reserved"}),
        ("'aws, Savings Plans, reserved, a100'", {"savings-plan", "reserved"}),
        ("{purchase: [on_demand, reserved]}", {"on-demand", "reserved"}),
        ("{purchase: reserved, spot: false}", {"reserved"}),
    ],
)
def test_a_match_may_ask_for_other_ways_to_buy(match, ways):
    found = discounts(f"[{{match: {match}, percent: 10%}}]")
    assert {way for way in ("on-demand", "spot", "reserved", "savings-plan") if found.share(P4D, way)} == ways
    assert bool(found.share(SPOT)) == ("spot" in ways)


def test_the_first_that_matches_applies_and_none_stacks():
    found = discounts("[{match: aws us-west-2, percent: 0%}, {match: aws, percent: 18%}, {percent: 5%}]")
    shares = [found.share(offer) for offer in (P4D._replace(region="us-west-2"), P4D, AZURE)]
    assert shares == [0, Decimal("0.18"), Decimal("0.05")]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{awz: 18%}", "discounts.awz: unknown provider 'awz'. Did you mean 'aws'"),
        ("{aws: 100%}", "discounts.aws: a discount is at least 0% and below 100%"),
        ("{aws: -18%}", "at least 0%"),
        ("{aws: 0.18}", "ambiguous"),
        ("{aws: }", "empty"),
        ("{aws: 1%, AWS: 2%}", "set twice"),
        ("18%", "for each provider"),
        ("[{match: aws}]", r"discounts\[0\].percent: this key is required"),
        ("[{match: {provider: awz}, percent: 5}]", "unknown provider"),
        ("[{match: aws under 3, percent: 5}]", "cannot depend on max_price_per_gpu"),
        ("[{match: aws in-stock, percent: 5}]", "cannot depend on availability"),
        ("[{match: {purchase: reserve}, percent: 5}]", "Did you mean 'reserved'"),
        ("[{match: {purchase: reserved, spot: true}, percent: 5}]", "disagree"),
        ("[{match: aws, purchase: reserved, percent: 5}]", "belongs under `match`"),
    ],
)
def test_a_fault_is_named(text, said):
    with pytest.raises(InputError, match=said):
        discounts(text)


def test_limits_and_order_follow_your_price():
    found = discounts("{aws: 18%}")

    def select(**filters):
        return list(map(found.listed, found.select(lambda given: Filter(**given).select([AZURE, P4D]), filters)))

    assert select() == [P4D, AZURE]
    assert select(max_price=Decimal("26.873532")) == select(max_price_per_gpu=3.36) == [P4D]
    assert select(min_price=27) == [AZURE]
    assert str(select()[0].price) == "32.7726"


def test_the_settings_read_back_as_the_same_discounts():
    config = parse("discounts: [{match: aws h100:8 spot, percent: 7.5%}, {match: {spot: false}, percent: 3}]", "a")
    again = parse(yaml.safe_dump({"discounts": [entry.settings() for entry in config.discounts]}), "b")
    assert again.your_discounts.entries == config.your_discounts.entries
