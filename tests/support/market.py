"""A third party's prices per GPU, to check a collector's units against."""

import json

from tests.support.shared import shared_path


def market_prices(provider):
    """On-demand USD per GPU-hour, by that table's names for the cloud and the card."""
    rows = json.loads(shared_path("data/market/truth_gpurentalprices_2026-08-22.json").read_text())["offers"]
    return {row["gpu"]: row["usd_hr"] for row in rows if (row["provider"], row["kind"]) == (provider, "on-demand")}
