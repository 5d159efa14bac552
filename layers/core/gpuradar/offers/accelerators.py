"""The accelerator table: our authority on each model's name, memory and compute capability."""

import os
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


@cache
def model_names() -> set[str]:
    """The canonical names in lower case, which are far quicker to read than the whole table."""
    return {line.partition(",")[0].lower() for line in _lines("accelerators.csv")[1:]}


def read_table(filename: str, package: str = "gpuradar.offers") -> list[dict[str, str]]:
    """The rows of a CSV file that comes with a package, without its comment lines."""
    import csv

    return list(csv.DictReader(_lines(filename, package)))


def _lines(filename: str, package: str = "gpuradar.offers") -> list[str]:
    # pkgutil, importlib.resources and pathlib are all slow to import, and a first query would wait for them.
    root = os.path.dirname(os.path.dirname(__file__))
    with open(os.path.join(root, *package.split(".")[1:], filename), encoding="utf-8") as file:
        return [line for line in file.read().splitlines() if not line.startswith("#")]


@cache
def _by_lower_name() -> dict[str, AcceleratorModel]:
    return {name.lower(): found for name, found in models().items()}
