import pytest

from gpuradar.alerts.bands import with_bands
from gpuradar.alerts.match import Match
from gpuradar.alerts.rules import Rule
from gpuradar.offers.filters import Filter
from gpuradar.offers.interruption import Interruption
from gpuradar.offers.words import WordError, parse
from tests.support.offers import gpu

BANDS = ["<5%", "5-10%", "10-15%", "15-20%", ">20%"]
OFFERS = [*(gpu(region=band) for band in BANDS), gpu(region="unknown"), gpu(region="<5%", spot=False)]


def band_of(offer):
    return Interruption("aws", offer.instance_name, offer.region, offer.region) if offer.region in BANDS else None


@pytest.mark.parametrize(
    ("limit", "passing"),
    [("<5%", 1), (5, 1), ("10%", 2), ("5-10%", 2), (" 10 % ", 2), (14.9, 2), ("20%", 4), (">20%", 5), (100, 5)],
)
def test_a_limit_keeps_the_spot_offers_whose_whole_band_is_within_it(limit, passing):
    assert Filter(band_of, max_interruption=limit).select(OFFERS) == OFFERS[:passing]
    assert Filter(band_of, max_interruption=limit, spot=True).without("spot").select(OFFERS) == OFFERS[:passing]


@pytest.mark.parametrize("limit", [0.1, 0, "4%", ">10%", "101%", "low", -5, True, "nan", [10], ""])
def test_a_limit_that_means_nothing_is_refused(limit):
    with pytest.raises(ValueError, match="interruptions"):
        Filter(max_interruption=limit)


@pytest.mark.parametrize(
    "words",
    [
        "interruption under 10%",
        "Interruptions <10%",
        "interruption<=10%",
        "interruption:10%",
        "interruption:5-10%",
        "interruption: 10 %",
        "max-interruption 10%",
        "eviction rate below 10%",
        "with under 10% interruptions",
        "<10% preemption",
    ],
)
def test_words_limit_the_band_and_leave_the_price_alone(words):
    assert parse(f"h100, {words} under 2") == {"gpu_name": ["h100"], "max_interruption": 10, "max_price_per_gpu": 2}


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("h100 under 10%", "interruption under 10%"),
        ("interruptions over 10%", "interruption under 10%"),
        ("interruption:1%", "write 5%"),
        ("on-demand interruption:10%", "Only spot offers"),
    ],
)
def test_unclear_words_about_a_band_are_refused(words, advice):
    with pytest.raises(WordError, match=advice):
        parse(words)


def test_a_rule_watches_every_band_and_matches_those_within_its_limit():
    plain = Rule(name="calm", match="a100 interruption under 10%")
    assert plain.matches.select(OFFERS) == []
    rule = with_bands(plain, band_of)
    assert (rule.matches.select(OFFERS), rule.watches.select(OFFERS)) == (OFFERS[:2], OFFERS)
    assert rule.fingerprint == Rule(name="same", match={"gpu_name": "a100", "max_interruption": "5-10%"}).fingerprint
    assert rule.settings()["match"]["max_interruption"] == "10%"
    with pytest.raises(ValueError, match="only spot offers"):
        Match(spot=False, max_interruption=10)
