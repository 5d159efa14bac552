"""The accelerator table: our authority on each model's name, memory and compute capability."""

from __future__ import annotations

import csv
import pkgutil
from functools import cache
from typing import NamedTuple

GRACE_CHIPS = frozenset({"GH200", "GB200", "GB300"})  # these come joined to an Arm CPU


class AcceleratorModel(NamedTuple):
    name: str
    vendor: str
    memories: tuple[float, ...]  # nominal GB of one card; several where it comes in several sizes, none if unknown
    compute_capability: tuple[int, int] | None
    form: str | None = None  # set where the model has just one
    rare_memories: tuple[float, ...] = ()  # uncommon or modified boards, never assumed


@cache
def models() -> dict[str, AcceleratorModel]:
    """Every known model by its canonical name."""
    table = {}
    for row in read_table("accelerators.csv"):
        major, _, minor = row["compute_capability"].partition(".")
        table[row["name"]] = AcceleratorModel(
            name=row["name"],
            vendor=row["vendor"],
            memories=tuple(map(int, row["memory"].split())),
            compute_capability=(int(major), int(minor)) if major else None,
            form=row["form"] or None,
            rare_memories=tuple(map(int, row["rare_memory"].split())),
        )
    return table


def model(name: str) -> AcceleratorModel | None:
    """The model with this canonical name, in any letter case."""
    return _by_lower_name().get(name.lower())


def read_table(filename: str, package: str = "gpuradar.offers") -> list[dict[str, str]]:
    """The rows of a CSV file that comes with a package, without its comment lines."""
    # importlib.resources would import pathlib and tempfile, which every command would wait for.
    lines = (pkgutil.get_data(package, filename) or b"").decode().splitlines()
    return list(csv.DictReader(line for line in lines if not line.startswith("#")))


@cache
def _by_lower_name() -> dict[str, AcceleratorModel]:
    return {name.lower(): found for name, found in models().items()}
