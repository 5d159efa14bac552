"""Rewrite the table of memory measured on EC2 machines, which bounds the memMB of TorchX resources.

    python scripts/torchx_memory.py manually_fetched_data.json

The input is scraper/aws/ec2/extras/manually_fetched_data.json of vantage-sh/ec2instances.info, and may be gzipped.
"""

from __future__ import annotations

import argparse
import gzip
import json
from pathlib import Path

from gpuradar.providers.aws.instance_types import instance_type

MEASURED = Path(__file__).parents[1] / "layers/core/gpuradar/torchx/measured.csv"
HEADER = """\
# The MiB of RAM that Linux saw on each EC2 type, beside its advertised GiB. Written by scripts/torchx_memory.py.
# Measured by ec2instances.info (vantage-sh/ec2instances.info, MIT licence): memory.total_mb in its
# manually_fetched_data.json.
name,advertised,measured
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measurements", type=Path)
    parser.add_argument("--output", type=Path, default=MEASURED)
    arguments = parser.parse_args()
    data = arguments.measurements.read_bytes()
    machines = json.loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    rows = []
    for name, machine in sorted(machines.items()):
        if measured := (machine.get("memory") or {}).get("total_mb"):
            facts = instance_type(name)
            rows.append(f"{name},{(facts and facts.memory) or ''},{int(measured)}\n")
    if not rows:
        parser.error(f"{arguments.measurements} has no memory.total_mb")
    arguments.output.write_text(HEADER + "".join(rows), encoding="utf-8", newline="\n")
    print(f"{len(rows)} types in {arguments.output}")


if __name__ == "__main__":
    main()
