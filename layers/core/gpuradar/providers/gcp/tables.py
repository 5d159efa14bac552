"""What Google's APIs do not say, or say wrongly, from the CSV files in this package."""

from __future__ import annotations

from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import NamedTuple

from pydantic import TypeAdapter

from gpuradar.offers.accelerators import read_table


class Family(NamedTuple):
    arch: str
    sku: str = ""  # as in the part `a2 core`
    ssd: str = ""  # the part that prices its bundled SSD, where that is known
    billed_cores: Decimal | None = None  # for a shared core


class GpuMachine(NamedTuple):
    accelerator: str
    cards: Decimal
    ssd: int  # GiB
    on_demand: bool = True
    all_in: str = ""  # a part that covers the whole machine, host included
    all_in_count: int = 0


class Attachment(NamedTuple):
    accelerator: str
    cards: int
    max_cpu: int
    max_memory: int


def _rows(filename: str) -> list[dict[str, str]]:
    """The file's rows without their empty cells, so that those take a field's default."""
    rows = read_table(filename, "gpuradar.providers.gcp")
    return [{name: cell for name, cell in row.items() if cell} for row in rows]


@cache
def irregular_parts() -> dict[str, str]:
    return {row["description"].lower(): row["part"] for row in _rows("parts.csv")}


@cache
def _families() -> dict[str, Family]:
    return TypeAdapter(dict[str, Family]).validate_python({row.pop("machines"): row for row in _rows("families.csv")})


@lru_cache(maxsize=4096)
def family_of(machine: str) -> Family | None:
    return next((family for pattern, family in _families().items() if fnmatchcase(machine, pattern)), None)


@cache
def gpu_machines() -> dict[str, GpuMachine]:
    by_name = {row.pop("name"): row for row in _rows("gpu_machines.csv")}
    return TypeAdapter(dict[str, GpuMachine]).validate_python(by_name)


@cache
def attachments() -> list[Attachment]:
    return TypeAdapter(list[Attachment]).validate_python(_rows("n1_cards.csv"))
