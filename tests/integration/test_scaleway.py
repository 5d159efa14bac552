"""Scaleway's recorded replies, through the whole pipeline."""

from decimal import Decimal

import pytest

from gpuradar.catalog.reader import Catalog
from gpuradar.config.model import Config
from gpuradar.deployment.model import Deployment
from gpuradar.pipeline.run import run


@pytest.fixture
def tick(replay, tmp_path, monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", f"{replay.url}/hooks.slack.com/services/T/B/X")

    def once(*rules, rate="1.10"):
        settings = {"exchange_rates": {"EUR": rate} if rate else {}} | ({"rules": list(rules)} if rules else {})
        report = run(Deployment.in_folder(tmp_path, Config.model_validate(settings)), ["scaleway"])
        assert not report.errors
        return report

    return once


def published(folder):
    return {offer.instance_name: offer for offer in Catalog(folder).query(provider="scaleway")}


def test_every_recorded_type_is_published_and_the_missing_zones_fail_nothing(tick, replay, tmp_path):
    (outcome,) = tick().outcomes
    assert (outcome.status, outcome.offers, outcome.warnings) == ("ok", 107, [])
    assert not any("ecb" in url for url in replay.requests)
    offers = published(tmp_path)
    l4, p100 = offers["L4-2-24G"], offers["RENDER-S"]
    assert (l4.region, l4.zone, l4.availability) == ("fr-par", "fr-par-1", "unavailable")
    assert (l4.price, l4.native_price, l4.currency) == (Decimal("1.7325"), Decimal("1.575"), "EUR")
    assert (l4.gpu_count, l4.gpu_name, l4.gpu_memory, l4.cpu, l4.memory) == (2, "L4", 24, 16, 96)
    assert (p100.gpu_name, p100.gpu_memory, p100.availability) == ("P100", 16, "available")
    assert all(offer.availability != "unknown" for offer in offers.values())


def test_with_no_rate_the_run_fails_and_names_the_setting(tick):
    (outcome,) = tick(rate=None).outcomes
    assert outcome.status == "failed"
    assert "exchange_rates" in outcome.error


def test_an_l4_that_comes_into_stock_alerts_exactly_once(tick, replay):
    rule = {"name": "l4", "when": "in_stock", "match": {"gpu_name": "L4"}}
    assert tick(rule).alerts == 0
    replay.set(scaleway_stock={"L4-1-24G": "available"})
    assert [tick(rule).alerts for _ in range(2)] == [1, 0]
    replay.set(scaleway_stock={"L4-1-24G": "scarce"})
    assert tick(rule).alerts == 0
    (message,) = map(str, replay.slack)
    assert "L4-1-24G" in message
    assert "L4-2-24G" not in message


def test_the_exchange_rate_alone_fires_no_price_rule_but_a_euro_price_does(tick, replay, tmp_path):
    rules = [
        {"name": "drop", "when": "price_drop", "match": {"gpu_name": "P100"}},
        {"name": "cheap", "when": "price_below", "match": {"gpu_name": "P100", "max_price": "1.20"}},
    ]
    assert [tick(*rules, rate=rate).alerts for rate in ("1.10", "0.80", "0.80")] == [0, 0, 0]
    assert published(tmp_path)["RENDER-S"].price == Decimal("0.9768")

    page = replay.scaleway("servers", "2").body
    page["servers"]["RENDER-S"]["hourly_price"] = 1
    replay.set(overrides=[{"match": "fr-par-1/products/servers?page=2", "body": page}])
    assert tick(*rules, rate="0.80").alerts == 2


@pytest.mark.parametrize("match", ["fr-par-1/", "servers?page=3", "availability?page=2"])
def test_a_zone_that_had_offers_fails_its_region_and_loses_nothing(tick, replay, tmp_path, match):
    rule = {"name": "gone", "when": "sold_out"}
    tick(rule)
    before = published(tmp_path)
    replay.set(overrides=[{"match": match, "status": 404}])
    for report in (tick(rule), tick(rule)):
        assert (report.outcomes[0].status, report.alerts) == ("failed", 0)
        assert "fr-par-1" in report.outcomes[0].error
    assert published(tmp_path) == before
