"""Update the bundled table of EC2 instance types from DescribeInstanceTypes dumps.

    aws ec2 describe-instance-types --region us-east-1 > types.json
    python scripts/aws_types.py types.json

A dump is the AWS CLI's output, a list of its items, or an object of them by name, and may be gzipped. Later dumps
win. Types that no dump has stay in the table, since AWS goes on pricing types that it no longer describes.
"""

from __future__ import annotations

import argparse
import csv
import gzip
import json
from pathlib import Path

from gpuradar.providers.aws.descriptions import read_description
from gpuradar.providers.aws.instance_types import TABLE, InstanceType, family_of, read_table
from gpuradar.providers.aws.specs import ACCELERATED_SERIES

HEADER = """\
# EC2 instance types. Written by scripts/aws_types.py from AWS's DescribeInstanceTypes replies.
# Recordings: moto 5.2.7 (December 2026), hoonoh/aws-spot-price (March 2025) and, for g3 and g3s, moto 5.0.0.
# EC2 does not report accelerator_form: the script sets it by family. Nor does it report the chips of trn2u.48xlarge,
# the UltraServer form of trn2.48xlarge, which is given that type's. p6e-gb200.36xlarge is from AWS's published specs.
"""
FAMILIES_BY_FORM = {
    "SXM": "p3 p3dn p4d p4de p5 p5e p5en p6-b200 p6-b300",
    "PCIe": "p2 g3 g3s g4ad g4dn g5 g5g g6 g6e g6f gr6 gr6f g7 g7e",
}
FORMS = {family: form for form, families in FAMILIES_BY_FORM.items() for family in families.split()}
SAME_CHIPS = {"trn2u.48xlarge": "trn2.48xlarge"}


def read_dump(path: Path) -> list[InstanceType]:
    raw = path.read_bytes()
    dump = json.loads(gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw)
    items = dump.get("InstanceTypes", dump.values()) if isinstance(dump, dict) else dump
    by_name = {item["InstanceType"]: item for item in items}
    for name, twin in SAME_CHIPS.items():
        if name in by_name and twin in by_name:
            by_name[name].setdefault("NeuronInfo", by_name[twin].get("NeuronInfo", {}))
    return [read_description(item) for item in by_name.values()]


def is_complete(facts: InstanceType) -> bool:
    card = (facts.accelerator, facts.accelerator_count, facts.accelerator_memory)
    accelerated = facts.accelerator is not None or ACCELERATED_SERIES.match(facts.name)
    return bool(facts.cpu and facts.memory) and (not accelerated or all(card))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dumps", nargs="+", type=Path)
    parser.add_argument("--table", type=Path, default=TABLE, help="default: the bundled one")
    arguments = parser.parse_args()
    table = read_table(arguments.table) if arguments.table.exists() else {}
    for path in arguments.dumps:
        try:
            described = read_dump(path)
        except (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError) as error:
            parser.error(f"cannot read {path} as a DescribeInstanceTypes dump: {error}")
        for facts in described:
            if is_complete(facts):
                table[facts.name] = facts._replace(accelerator_form=FORMS.get(family_of(facts.name)))
            else:
                print(f"Left out {facts.name}: {path} describes it only in part")
    with arguments.table.open("w", encoding="utf-8", newline="") as file:
        file.write(HEADER)
        csv.writer(file, lineterminator="\n").writerows([InstanceType._fields, *sorted(table.values())])
    print(f"Wrote {len(table):,} types to {arguments.table}")


if __name__ == "__main__":
    main()
