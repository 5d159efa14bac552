"""The check on units, on real prices and through a watched stack."""

import csv
import gzip
import json
import re
from decimal import Decimal

from gpuradar.offers.names import identify
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.collect.units import misfits
from gpuradar.pipeline.run import run
from gpuradar.pipeline.status import statuses
from gpuradar.providers.azure.sizes import specs
from tests.support.offers import gpu
from tests.support.pipeline import reconfigured
from tests.support.shared import shared_path
from tests.support.watching import WatchedStack


def market():
    """Each price as a machine of eight cards."""
    rows = json.loads(shared_path("data/market/truth_gpurentalprices_2026-08-22.json").read_text())["offers"]
    return [
        Offer(row["provider"], row["gpu"], "", Decimal(str(row["usd_hr"])) * 8, row["kind"] == "spot")._replace(
            **identify(re.sub(r"-(40|80)$", r"-\1gb", row["gpu"])).fields(8)
        )
        for row in rows
    ]


def test_no_real_price_is_held():
    with gzip.open(shared_path("data/azure/truth_ondemand_all_regions.csv.gz"), "rt") as file:
        rows = [row for row in csv.DictReader(file) if "_N" in row["arm_sku_name"]]
    azure = [
        Offer("azure", name, region, Decimal(price), **specs(name)) for region, name, price in map(dict.values, rows)
    ]
    assert (misfits(market(), []), misfits([offer for offer in azure if offer.price], [])) == ([], [])


def test_most_real_prices_are_held_in_another_unit():
    real = market()
    for factor, share in ((100, 0.98), (0.01, 0.98), (88, 0.98), (1 / 60, 0.97), (730, 1), (8, 0.75), (1 / 8, 0.5)):
        wrong = [offer._replace(price=offer.price * Decimal(factor)) for offer in real]
        assert len(misfits(wrong, [])) >= share * len(real), factor


def test_a_held_price_starts_no_collection_and_is_told_once_until_it_is_trusted(tmp_path, script):
    script.set("cloudrift", [gpu(10, provider="cloudrift")])
    rules = [{"name": kind, "when": kind} for kind in ("price_drop", "best_price_drop", "new_offer")]
    stack = WatchedStack(tmp_path, {"cloudrift": {"watch": "1m", "every": "1h"}}, rules)
    script.set(
        "cloudrift", [gpu(0.1, provider="cloudrift", instance_name=name) for name in (gpu().instance_name, "new")]
    )
    stack.wait(190)
    assert "news" not in stack.causes()
    assert [alert.kind for _, alert in stack.told] == ["notice"]
    [status] = [one for one in statuses(stack.deployment) if one.provider == "cloudrift"]
    assert (status.offers, status.warnings[0][:18]) == (1, "2 prices held back")

    trusting = reconfigured(stack.deployment, {"providers": {"cloudrift": {"trusted_prices": "a100"}}})
    [outcome] = run(trusting, ["cloudrift"]).outcomes
    assert (outcome.offers, outcome.warnings) == (2, [])
