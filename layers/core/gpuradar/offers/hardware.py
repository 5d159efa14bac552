"""Tables of what no listing says: the network that joins a machine to others, and its cards' peak speed."""

from decimal import Decimal
from functools import cache, lru_cache
from typing import NamedTuple

from gpuradar.offers.accelerators import read_table


class Fabric(NamedTuple):
    name: str | None = None
    gbit_s: int | None = None


_UNKNOWN = Fabric()
# A filter's other words for fabrics. Google's GPUDirect-TCPX and TCPXO are no RDMA.
_GROUPS = {
    "ib": {"infiniband"},
    "rdma": {"infiniband", "roce", "efa"},
    "gpudirect": {"gpudirect-tcpx", "gpudirect-tcpxo"},
}


def fabric_of(provider: str, instance_name: str) -> Fabric:
    return fabrics().get((provider, instance_name.lower()), _UNKNOWN)


@cache
def fabrics() -> dict[tuple[str, str], Fabric]:
    """The fabric by provider and machine type, in lower case."""
    return {
        (row["provider"], row["instance_name"].lower()): Fabric(row["fabric"], int(row["gbit_s"] or 0) or None)
        for row in read_table("fabrics.csv")
    }


def fabrics_called(words: set[str]) -> set[str]:
    """The fabrics that a filter's words, in lower case, stand for."""
    meant = words.union(*(_GROUPS.get(word, ()) for word in words))
    return {name for name, _ in fabrics().values() if name and ("any" in words or name.lower() in meant)}


@lru_cache(maxsize=1024)
def card_tflops(name: str | None, form: str | None) -> Decimal | None:
    """One whole card's peak. None for a model that the table lacks, or whose forms differ when the form is unknown."""
    by_form = tflops().get(name or "", {})
    figures = set(by_form.values())
    return figures.pop() if len(figures) == 1 else by_form.get(form or "")


@cache
def tflops() -> dict[str, dict[str, Decimal]]:
    """One card's peak TFLOPS by model and form."""
    table: dict[str, dict[str, Decimal]] = {}
    for row in read_table("tflops.csv"):
        table.setdefault(row["name"], {})[row["form"]] = Decimal(row["tflops"])
    return table
