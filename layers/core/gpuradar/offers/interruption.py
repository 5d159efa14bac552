"""How often a cloud takes a spot machine back."""

from __future__ import annotations

from typing import NamedTuple


class Interruption(NamedTuple):
    """A cloud's own figure for one machine in one region. Clouds define it differently, so no two compare."""

    provider: str
    instance_name: str
    region: str
    band: str  # <5%, 5-10%, 10-15%, 15-20% or >20%
