"""Azure's rows, with the generations of image that each size boots."""

from __future__ import annotations

import re
from functools import cache

from gpuradar.catalog.exports.skypilot.sheet import NO_SUCH_MACHINE, LeftOut, Row, facts, machine
from gpuradar.offers.offer import Offer

# SkyPilot parses every name in the file, and one that it cannot parse fails all requests for a CPU machine.
_SIZE = re.compile(r"(?:Standard|Basic)_[A-Za-z]+\d+(?:-\d+)?\w*")


def row(offer: Offer) -> Row:
    name = offer.instance_name
    if not _SIZE.fullmatch(name):
        raise LeftOut(NO_SUCH_MACHINE)
    return machine(offer) | {"Generation": _generations().get(name) or _generations().get(series(name))}


def series(size: str) -> str:
    """A size's name without its vCPUs: Standard_Ds_v3 for Standard_D4s_v3."""
    return re.sub(r"\d+(-\d+)?", "", size, count=1)


@cache
def _generations() -> dict[str, str]:
    return {row["name"]: row["generation"] for row in facts("azure_generations.csv")}
