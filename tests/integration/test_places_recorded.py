"""Places, against the recorded replies."""

import gzip
import json
import re
from pathlib import Path

import pytest

from gpuradar.offers.places import country_of
from tests.support.shared import shared_path


@pytest.mark.parametrize(
    ("provider", "files", "pattern"),
    [
        ("aws", "feed_locations.json", r'"code": ?"([^"]+)"'),
        ("aws", "feed_spot.json.gz", r'"region": ?"([^"]+)"'),
        ("azure", "retail_*", r'"armRegionName": ?"([a-z0-9]+)"'),
        ("azure", "truth_ondemand_all_regions.csv.gz", r"\n([a-z0-9]+),"),
        ("gcp", "*_by_*", r"\b((?:us|europe|asia|me|africa|australia|northamerica|southamerica)-[a-z]+\d+)"),
        ("lambdalabs", "openapi-*", r'"((?!test)[a-z]+-[a-z]+-\d)"'),
        ("linode", "regions-*", r'"region": ?"([^"]+)"'),
        ("runpod", "*.json", r'"([A-Z]+-[A-Z]+-\d+)"'),
        ("vastai", "bundles-*", r'"geolocation": ?"[^"]*, ([A-Z]{2})"'),
    ],
)
def test_every_recorded_region_has_a_country(provider, files, pattern):
    found = set()
    for path in shared_path(f"data/{provider}").glob(files):
        data = path.read_bytes()
        found.update(re.findall(pattern, (gzip.decompress(data) if path.suffix == ".gz" else data).decode()))
    assert found
    assert sorted(region for region in found if country_of(provider, region) is None) == []


def test_a_rule_for_the_us_and_the_eu_hears_of_westeurope_but_not_of_london_or_tokyo(gpuradar, replay, monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", f"{replay.url}/hooks.slack.com/services/T/B/X")
    Path("gpuradar.yaml").write_text("""
providers:
  aws: {regions: [us-east-2, eu-west-2, ap-northeast-1]}
  azure: {regions: [westeurope]}
rules:
  - {name: near, match: {gpu_name: A100, spot: true, location: [US, EU]}}
  - {name: far, match: a100 spot uk japan}
""")
    run = ("run", "--provider", "aws", "--provider", "azure")
    gpuradar(*run)
    replay.set(azure="august", aws_spot_scale={"p4d.24xlarge": 0.8})
    assert gpuradar(*run).code == 0

    def heard(rule):
        text = " ".join(message for message in map(json.dumps, replay.slack) if re.search(rf"\b{rule}\b", message))
        return {region for region in ("westeurope", "us-east-2", "eu-west-2", "ap-northeast-1") if region in text}

    assert heard("near") == {"westeurope", "us-east-2"}
    assert heard("far") == {"eu-west-2", "ap-northeast-1"}
