"""The bundled table of EC2 instance types, which scripts/aws_types.py writes."""

from __future__ import annotations

import csv
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

TABLE = Path(__file__).with_name("instance_types.csv")
_WORDS = ("name", "cpu_arch", "accelerator", "accelerator_form")  # the other columns are numbers


class InstanceType(NamedTuple):
    name: str
    cpu: float | None = None  # vCPUs
    memory: float | None = None  # GiB
    cpu_arch: str | None = None
    disk_size: float | None = None  # GB of instance store
    accelerator: str | None = None  # in AWS's spelling
    accelerator_count: float | None = None
    accelerator_memory: float | None = None  # GiB of one whole card as AWS reports it, which is often not nominal
    accelerator_form: str | None = None
    efa_interfaces: int = 0
    neuron_devices: int = 0


def instance_type(name: str) -> InstanceType | None:
    """What the table knows of a type, such as `instance_type("p5.48xlarge").efa_interfaces`."""
    return instance_types().get(name)


@cache
def instance_types() -> Mapping[str, InstanceType]:
    return read_table(TABLE)


def read_table(path: Path) -> dict[str, InstanceType]:
    with path.open(encoding="utf-8") as file:
        rows = csv.DictReader(line for line in file if not line.startswith("#"))
        return {row["name"]: _from_row(row) for row in rows}


def family_of(name: str) -> str:
    return name.partition(".")[0]


def whole(number: float) -> float:
    """A whole number as an int, 8 rather than 8.0, so that counts and sizes print as people write them."""
    return int(number) if number % 1 == 0 else number


def _from_row(row: Mapping[str, str]) -> InstanceType:
    """The type in one row of the table. An empty cell leaves the field's default."""
    cells: dict[str, Any] = {name: cell if name in _WORDS else whole(float(cell)) for name, cell in row.items() if cell}
    return InstanceType(**cells)
