import pytest

from gpuradar.offers import places
from gpuradar.offers.accelerators import read_table
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer
from gpuradar.providers.registry import PROVIDERS
from gpuradar.providers.scaleway import ZONES
from tests.support.offers import gpu


@pytest.mark.parametrize(
    ("provider", "region", "country", "continent"),
    [
        ("aws", "us-gov-west-1", "US", "north-america"),
        ("aws", "us-east-1-lim-1", "PE", "south-america"),
        ("aws", "cn-north-1", "CN", "asia"),
        ("aws", "ap-east-1", "HK", "asia"),
        ("aws", "me-south-1", "BH", "asia"),
        ("azure", "northeurope", "IE", "europe"),
        ("gcp", "asia-east1", "TW", "asia"),
        ("lambdalabs", "me-west-1", "IL", "asia"),
        ("linode", "eu-west", "GB", "europe"),
        ("vastai", "NO", "NO", "europe"),
        ("runpod", "US-DE-9", "US", "north-america"),
        ("runpod", "EU-DE-9", "DE", "europe"),
        ("runpod", "OC-AU-1", "AU", "oceania"),
        ("cloudrift", "eu-west-uk-ma-1", "GB", "europe"),
        ("tensordock", "united-states-georgia-atlanta", "US", "north-america"),
        ("tensordock", "czech-republic-prague", "CZ", "europe"),
        ("verda", "FIN-01", "FI", "europe"),
        ("aws", "us-north-9", None, None),
        ("aws", "us-east-1-xyz-1", None, None),
        ("azure", "us-east-1", None, None),
        ("vastai", "EU", None, None),
        ("tensordock", "georgia-atlanta", None, None),
        ("oci", "global", None, None),
        *((provider, "unknown", None, None) for provider in ("vastai", "runpod", "tensordock", "cloudrift")),
    ],
)
def test_an_offer_is_placed_by_its_cloud_and_region_and_never_by_a_guess(provider, region, country, continent):
    offer = gpu(provider=provider, region=region)
    assert (offer.country, offer.continent) == (country, continent)
    assert (offer.to_json()["country"], offer.to_json()["continent"]) == (country, continent)
    assert "country" not in Offer._fields


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_cloud_has_regions_and_each_has_a_country(provider):
    regions = places.possible_regions(provider)
    assert regions
    assert {region for region in regions if not places.country_of(provider, region)} <= {"georgia"}


def test_the_regions_that_collectors_ask_for_have_a_country():
    asked = [("azure", row["name"]) for row in read_table("regions.csv", "gpuradar.providers.azure")]
    assert [pair for pair in (*asked, *(("scaleway", name) for name in ZONES)) if places.is_new(*pair)] == []


def test_the_eu_is_its_member_states_and_europe_is_more():
    union, continent = places.countries_in(["eu"]), places.countries_in(["Europe"])
    assert len(union) == 27
    assert union < continent
    assert {"GB", "CH", "NO", "IS"} <= continent - union


def test_each_country_is_found_by_its_code_and_by_each_of_its_names():
    for code, country in places.countries().items():
        assert {places.location(name) for name in (code, country.name, *country.other_names)} == {code}
    assert [places.location(name) for name in ("Türkiye", "U.S.A.", "the Netherlands")] == ["TR", "US", "NL"]


@pytest.mark.parametrize(("text", "hint"), [("Japn", "'Japan'"), ("eastus", "`region`"), ("", "Give a country")])
def test_an_unknown_location_is_refused_with_a_hint(text, hint):
    with pytest.raises(ValueError, match=hint):
        Filter(exclude_location=text)


def test_an_offer_of_unknown_place_is_in_no_location_and_so_is_not_excluded():
    offer = gpu(region="us-north-9")
    assert not Filter(location=places.continents())(offer)
    assert Filter(exclude_location="US")(offer)


def test_a_count_in_a_gpu_name_is_not_dropped():
    offers = [gpu(gpu_count=count) for count in (1, 8, 0.125)]
    assert [offer.gpu_count for offer in Filter(gpu_name="8 x a100").select(offers)] == [8]
    assert [offer.gpu_count for offer in Filter(gpu_name="A100 MIG 1g.5gb").select(offers)] == [0.125]
