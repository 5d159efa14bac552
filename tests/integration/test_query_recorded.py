"""Bands and fabrics, against the recorded replies."""

import json
from pathlib import Path

from gpuradar import Catalog


def test_recorded_machines_have_their_bands_and_fabrics(gpuradar, replay):
    Path("gpuradar.yaml").write_text("providers: {aws: {regions: [us-east-1, us-east-2]}}")
    assert gpuradar("run", "--provider", "aws", "--provider", "azure").code == 0
    p5 = gpuradar("query", "--instance", "p5.48xlarge", "--spot", "--json").json
    bands = {offer["region"]: offer["interruption"] for offer in p5}
    assert (bands["us-east-1"], bands["us-east-2"]) == (">20%", "5-10%")
    joined = {offer["instance_name"] for offer in gpuradar("query", "h100", "infiniband", "--json").json}
    every = {offer["instance_name"] for offer in gpuradar("query", "h100", "--json").json}
    assert "Standard_ND96isr_H100_v5" in joined
    assert "Standard_ND96is_H100_v5" in every - joined


def test_terms_add_no_row_to_a_query(gpuradar, replay):
    replay.set(aws="2025-04")
    Path("gpuradar.yaml").write_text("providers: {aws: {regions: [us-east-1]}}")
    assert gpuradar("run", "--provider", "aws").code == 0
    assert Catalog(".gpuradar").terms(instance_name="p4d.24xlarge")
    assert [offer["spot"] for offer in gpuradar("query", "--instance", "p4d.24xlarge", "--json").json] == [True, False]


def test_a_rule_tells_only_of_the_offers_within_its_band(gpuradar, replay, monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", f"{replay.url}/hooks.slack.com/services/T/B/X")
    Path("gpuradar.yaml").write_text("""
providers: {aws: {regions: [us-east-1, us-east-2]}}
rules:
  - {name: calm, match: p5.48xlarge h100 interruption under 10%}
  - {name: calmest, when: best_price_drop, match: p5.48xlarge h100 interruption under 10%}
  - {name: whatever, match: p5.48xlarge h100 spot}
""")
    gpuradar("run", "--provider", "aws")
    replay.set(aws_spot_scale={"p5.48xlarge": 0.7})
    told = len(replay.slack)
    assert gpuradar("run", "--provider", "aws").code == 0
    fired = {(row["rule"], row["region"]) for row in gpuradar("backtest", "--json").json}
    assert fired == {
        ("calm", "us-east-2"),
        ("calmest", "us-east-2"),
        ("whatever", "us-east-1"),
        ("whatever", "us-east-2"),
    }
    messages = list(map(json.dumps, replay.slack[told:]))
    assert len(messages) == 3
    assert all("us-east-2" in message for message in messages)
