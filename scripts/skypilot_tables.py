"""Update the facts that only SkyPilot's catalog needs: EC2's local disks, and the image generations of Azure's sizes.

    aws ec2 describe-instance-types --region us-east-1 > types.json
    az vm list-skus --all --resource-type virtualMachines --location eastus > eastus.json
    python scripts/skypilot_tables.py --aws types.json --azure eastus.json

It reads the same dumps as aws_types.py and azure_sizes.py. Rows that no dump has stay in the tables.
"""

from __future__ import annotations

import argparse
import csv
import gzip
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gpuradar.catalog.exports.skypilot import azure

FOLDER = Path(azure.__file__).parent


def items(paths: Iterable[Path]) -> Iterator[dict[str, Any]]:
    for path in paths:
        raw = path.read_bytes()
        dump = json.loads(gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw)
        if isinstance(dump, dict):
            dump = dump.get("InstanceTypes") or dump.get("skus") or dump.get("value") or dump.values()
        yield from dump


def disks(paths: Iterable[Path]) -> Iterator[list[str]]:
    for item in items(paths):
        if store := item.get("InstanceStorageInfo"):
            disk, nvme = store["Disks"][0], store.get("NvmeSupport") == "required"
            yield [item["InstanceType"], disk["Type"], str(nvme), str(disk["SizeInGB"]), str(disk["Count"])]


def generations(paths: Iterable[Path]) -> Iterator[list[str]]:
    """A row for each series, or for each of its sizes where they differ."""
    by_series: dict[str, dict[str, str]] = defaultdict(dict)
    for sku in items(paths):
        facts = {pair["name"]: pair["value"] for pair in sku.get("capabilities") or ()}
        if found := facts.get("HyperVGenerations") or sku.get("hyperVGenerations"):
            by_series[azure.series(sku["name"])][sku["name"]] = found
    for series, sizes in by_series.items():
        values = set(sizes.values())
        yield from [[series, *values]] if len(values) == 1 else map(list, sizes.items())


def update(path: Path, new: Iterable[list[str]]) -> None:
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    header, *old = csv.reader(line for line in lines if not line.startswith("#"))
    rows = {row[0]: row for row in (*old, *new)}
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(line for line in lines if line.startswith("#"))
        csv.writer(file, lineterminator="\n").writerows([header, *sorted(rows.values())])
    print(f"Wrote {len(rows):,} rows to {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--aws", nargs="+", type=Path, default=[], help="DescribeInstanceTypes dumps")
    parser.add_argument("--azure", nargs="+", type=Path, default=[], help="Resource SKUs lists")
    arguments = parser.parse_args()
    try:
        update(FOLDER / "aws_disks.csv", disks(arguments.aws))
        update(FOLDER / "azure_generations.csv", generations(arguments.azure))
    except (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError) as error:
        parser.error(f"cannot read a dump ({type(error).__name__}: {error})")


if __name__ == "__main__":
    main()
