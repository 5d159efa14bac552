from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpuradar import Catalog, CatalogWarning
from gpuradar.alerts.rules import Rule
from gpuradar.cli.deployments import open_deployment
from gpuradar.clock import utcnow
from gpuradar.config.loader import parse
from tests.support.offers import gpu
from tests.support.published import Store

OFFERS = [
    gpu(1),
    gpu(2, region="eu-west-2"),
    gpu(3, region="ap-northeast-1", gpu_name="H100", gpu_count=1),
    gpu(4, region="us-north-9"),
    gpu(5, provider="azure", region="eastus", gpu_name="H100"),
    gpu(6, provider="azure", region="westeurope"),
    gpu(7, provider="oci", region="global"),
]
UNPLACED = "leaves out 2 offers of unknown place (aws us-north-9, oci global)"


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / ".gpuradar")
    store.publish(utcnow() - timedelta(hours=1), *OFFERS)
    return store


def write_rule(match, more=""):
    Path("gpuradar.yaml").write_text(f"rules:\n  - name: r\n    match: {match}\n    {more}\n")


@pytest.mark.parametrize(
    ("arguments", "prices"),
    [
        ("us", [1, 5]),
        ("eu", [6]),
        ("europe", [2, 6]),
        ("--location uk,Japan", [2, 3]),
        ("us not:aws", [5]),
        ("--exclude-provider Azure --exclude-location europe --exclude-region us-*", [3, 7]),
        ("8 x h100", [5]),
    ],
)
def test_a_query_finds_a_place_on_every_cloud(gpuradar, store, arguments, prices):
    assert [offer["price"] for offer in gpuradar("query", "--json", *arguments.split()).json] == prices


def test_what_was_understood_is_said_on_standard_error(gpuradar, store):
    result = gpuradar("query", "--json", "8", "x", "h100", "united", "states", "not:aws")
    assert result.err == "Looking for: H100, 8 GPUs, in the United States, not on AWS.\n"
    assert [(offer["country"], offer["continent"]) for offer in result.json] == [("US", "north-america")]


def test_the_gpu_option_drops_no_word(gpuradar, store):
    result = gpuradar("query", "--gpu", "nvlink a100")
    assert (result.code, result.out) == (2, "")
    assert "'nvlink'" in result.err


@pytest.mark.parametrize("command", ["query", "history", "diff", "export --format json", "fit --params 1B"])
def test_a_command_says_once_how_many_offers_have_no_known_place(gpuradar, store, command):
    assert gpuradar(*command.split(), "--location", "us").err.count(UNPLACED) == 1


def test_the_library_warns_of_offers_with_no_known_place(store):
    with pytest.warns(CatalogWarning, match="2 offers of unknown place"):
        assert [offer.price for offer in Catalog(store.folder).query(location="usa")] == [1, 5]


def test_a_region_pattern_that_misses_a_cloud_or_leaves_the_eu_gets_a_note(gpuradar, store):
    assert "us-* leaves out Azure (eastus). The location us covers" in gpuradar("query", "us-*").err
    assert "eu-* takes in United Kingdom, outside the EU" in gpuradar("query", "eu-*").err
    assert "leaves out" not in gpuradar("query", "us-*", "aws").err + gpuradar("query", "us-*", "eastus").err
    write_rule("{region: us-*}")
    assert "rule r: us-* leaves out Azure (eastus)" in gpuradar("config", "check").err


def test_check_counts_a_rule_s_offers_by_cloud_and_a_price_not_yet_reached_is_no_fault(gpuradar, store):
    write_rule("us eu under 0.01", "when: price_below")
    result = gpuradar("config", "check")
    assert "matches 3 offers: azure 2, aws 1; 0 within its limits" in result.out
    assert "no offer" not in result.err
    assert UNPLACED in result.err


@pytest.mark.parametrize(
    ("match", "warning"),
    [
        ("{region: us-esat-1}", "nothing passes `region: us-esat-1`. Did you mean 'us-east-1'?"),
        ("{provider: azure, region: us-*}", "2 offers without `region: us-*`"),
        ("{instance_name: p4d.24xlarg}", "`instance_name: p4d.24xlarg`. Did you mean 'p4d.24xlarge'?"),
        ("{location: NO}", "nothing passes `location: NO`"),
        ("aws not:aws", "without `exclude_provider: aws`"),
    ],
)
def test_check_push_and_status_name_the_filter_of_a_rule_that_matches_nothing(
    gpuradar, store, monkeypatch, match, warning
):
    write_rule(match)
    stack = SimpleNamespace(deployment=lambda _: open_deployment(None, None, None))
    monkeypatch.setattr("gpuradar.cli.config.need_stack", lambda *_: stack)
    for command in ("check", "push"):
        result = gpuradar("config", command)
        assert (result.code, warning in result.err, "matches 0 offers" in result.out) == (0, True, True)
    assert "rule r: " in gpuradar("status").out
    [rule] = gpuradar("status", "--json").json["rules"]
    assert rule["offers"] == 0
    assert warning in rule["problem"] or "cannot fire" in rule["problem"]


def test_a_slip_is_not_hidden_by_the_rest_of_its_list(gpuradar, store):
    write_rule("{region: [eastus, us-esat-1]}")
    assert "`region: us-esat-1` matches no offer" in gpuradar("config", "check").err


def test_a_count_in_a_rule_s_gpu_name_is_kept_and_pointed_out(gpuradar, store):
    write_rule("{gpu_name: 8 x h100}")
    found = gpuradar("config", "check", "--json").json
    assert found["matches"][0]["providers"] == {"azure": 1}
    [warning] = [text for text in found["warnings"] if text.startswith("rule r")]
    assert "exactly 8 x H100" in warning


@pytest.mark.parametrize(
    ("match", "warns"),
    [
        ("{region: us-esat-1}", True),
        ("{provider: azure, region: us-*}", True),
        ("scaleway us", True),
        ("{provider: runpod, region: EU-DE-9}", False),
        ("{provider: tensordock, region: united-states-*}", False),
        ("vast norway", False),
        ("a100 eastus", False),
    ],
)
def test_without_a_catalog_check_says_so_and_goes_by_the_table_of_places(gpuradar, match, warns):
    write_rule(match)
    result = gpuradar("config", "check")
    assert "was not checked: there is no catalog yet" in result.out
    assert ("matches no known region" in result.err) == warns


def test_a_damaged_catalog_does_not_stop_a_check(gpuradar, store):
    write_rule("a100")
    for path in store.folder.rglob("*.csv.gz"):
        path.write_bytes(b"")
    result = gpuradar("config", "check")
    assert (result.code, "was not checked" in result.out) == (0, True)


def test_status_shows_a_rule_that_cannot_fire(gpuradar, store):
    write_rule("aws a100", "when: in_stock")
    assert "rule r: there is no stock signal from AWS, so it cannot fire" in gpuradar("status").out


def test_status_reports_a_new_region_but_not_a_placeholder(gpuradar, store):
    found = {one["provider"]: one["new_regions"] for one in gpuradar("status", "--json").json["providers"]}
    assert {name: regions for name, regions in found.items() if regions} == {"aws": ["us-north-9"]}
    assert "us-north-9" in gpuradar("status").out


@pytest.mark.parametrize(
    ("words", "mapping"),
    [
        ("a100 spot us eu", "{gpu_name: a100, spot: true, location: [United States, eu]}"),
        ("[8 x h100, norway]", "{gpu_name: h100, min_gpu_count: 8, max_gpu_count: 8, location: NO}"),
        ("p4d.24xlarge not:azure", "{instance_name: p4d.24xlarge, exclude_provider: azure}"),
        ("raw:Zeta9 under 2.50", "{gpu_name: 'raw:Zeta9', max_price_per_gpu: 2.50}"),
        ("4090", "{gpu_name: 4090}"),
    ],
)
def test_words_make_the_same_rule_as_a_mapping_and_show_writes_it_back(gpuradar, words, mapping):
    write_rule(words)
    [shown] = parse(gpuradar("config", "show").out, "shown").rules
    for match in (words, mapping):
        [rule] = parse(f"rules:\n- name: r\n  match: {match}", "written").rules
        assert (rule.match, rule.fingerprint) == (shown.match, shown.fingerprint)


@pytest.mark.parametrize(
    ("match", "error"),
    [
        ("nvlink l4", "'nvlink'"),
        ("the cheapest", "name no filter"),
        ("{location: Eurpoe}", "Did you mean 'Europe'?"),
        ("{exclude_provider: asw}", "Did you mean 'aws'?"),
    ],
)
def test_a_match_that_is_not_understood_is_refused_at_its_line(gpuradar, match, error):
    write_rule(match)
    result = gpuradar("config", "check")
    assert (result.code, "gpuradar.yaml:3" in result.err, error in result.err) == (2, True, True)


def test_a_rule_without_the_new_filters_keeps_the_first_release_s_fingerprint_and_form():
    match = {"gpu_name": "A100", "spot": True, "region": "us-*", "provider": "aws", "min_gpu_count": 8}
    rule = Rule.model_validate({"name": "a", "match": match})
    assert (rule.fingerprint, rule.settings()["match"].keys()) == ("a5f7c164e9748ca1", match.keys())
