"""Times `history` and `backtest` on a year of hourly versions."""

from __future__ import annotations

import argparse
import os
import random
import subprocess
import sys
import time
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from gpuradar.catalog import writer
from gpuradar.catalog.reader import Catalog
from gpuradar.clock import utcnow
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.publish import series
from gpuradar.store.folder import FolderBlobs
from tests.support.published import serve

MOST_READS, MOST_HISTORY_SECONDS, MOST_BACKTEST_SECONDS = 60, 1, 10
CARDS = {"A100 40GB": 2.7, "A100 80GB": 3.4, "H100 80GB": 6.9, "L4": 0.8, "T4": 0.5, "L40S": 1.9}
ZONES = 50
MOVING = 0.25  # of the spot prices, each hour: the cost model's rate for AWS
REPEATS = 5


def write_year(blobs: FolderBlobs, hours: int) -> None:
    """Versions with no series, as the first release leaves them."""
    dice, start = random.Random(0), utcnow() - timedelta(hours=hours)
    listed = [
        Offer("aws", f"g{n}.8xlarge", f"region-{zone // 3}", Decimal(8 * price), zone=f"az{zone}", cpu=96, memory=768)
        ._replace(**identify(card).fields(8))
        for n, (card, price) in enumerate(CARDS.items())
        for zone in range(ZONES)
    ]  # fmt: skip
    listed = [offer._replace(price=round(offer.price, 4)) for offer in listed]
    shares, entry = [dice.uniform(0.3, 0.6) for _ in listed], None
    for hour in range(hours):
        now = start + timedelta(hours=hour)
        for place in dice.sample(range(len(shares)), int(len(shares) * MOVING)):
            shares[place] = min(0.9, max(0.1, shares[place] * dice.gauss(1, 0.005)))
        spot = [
            o._replace(spot=True, price=round(o.price * Decimal(s), 4)) for o, s in zip(listed, shares, strict=True)
        ]
        entry = writer.write_offers(blobs, "aws", [*listed, *spot], now, entry)
        writer.publish(blobs, {"aws": entry}.copy, now)


def history(folder: Path) -> tuple[float, int, Any]:
    """Seconds, reads and points, for one model over HTTP with no cache."""
    with serve(folder) as web:
        start = time.perf_counter()
        points = Catalog(web.url).history(gpu_name="A100").points
        return time.perf_counter() - start, len(web.asked), points


def backtest(folder: Path) -> tuple[float, bytes]:
    """Seconds and output of the command, with the default rule."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "gpuradar", "backtest", "--store", str(folder)]
    printed = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    return time.perf_counter() - start, printed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=8760)
    hours = parser.parse_args().hours
    os.environ |= {"GPURADAR_CACHE": "off", "no_proxy": "127.0.0.1"}
    with TemporaryDirectory() as name:
        folder, blobs = Path(name), FolderBlobs(name)
        write_year(blobs, hours)
        slow, slow_test = history(folder), backtest(folder)
        print(f"Without the series: history {slow[0]:.1f} s and {slow[1]:,} reads; backtest {slow_test[0]:.1f} s")

        start = time.perf_counter()
        series.extend(blobs, utcnow())
        built = time.perf_counter() - start
        size = sum(path.stat().st_size for path in folder.glob("catalog/series/*/*"))
        print(f"Building it: {built:.0f} s and {size / 1e6:.1f} MB", flush=True)

        runs, tests = [history(folder) for _ in range(REPEATS)], [backtest(folder) for _ in range(REPEATS)]
    if any(run[2] != slow[2] for run in runs) or any(test[1] != slow_test[1] for test in tests):
        sys.exit("the series gives other points or alerts than the versions")
    seconds, reads, test_seconds = median(run[0] for run in runs), runs[0][1], median(test[0] for test in tests)
    print(f"With it: history {seconds:.2f} s and {reads} reads; backtest {test_seconds:.1f} s")
    print(f"The same either way: {len(slow[2]):,} points;{slow_test[1].decode().splitlines()[-1][1:]}")
    if reads > MOST_READS or seconds > MOST_HISTORY_SECONDS or test_seconds > MOST_BACKTEST_SECONDS:
        sys.exit(f"NOT MET: {MOST_READS} reads, {MOST_HISTORY_SECONDS} s and {MOST_BACKTEST_SECONDS} s at most")


if __name__ == "__main__":
    main()
