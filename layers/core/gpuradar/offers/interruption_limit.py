"""The filter `max_interruption`. No offer holds its band, so whoever applies the filter supplies a look-up."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from gpuradar.offers.interruption import Interruption
from gpuradar.offers.offer import Offer

Bands = Callable[[Offer], Interruption | None]

ANY_BAND = 100

_BAND = r"(?:(>)|<=?|\d{1,2} ?%? ?- ?)? ?(\d{1,3}(?:\.\d+)?) ?%?"
_LOWEST = 5


@lru_cache(maxsize=64)
def upper_end(band: str) -> float | None:
    """The percentage at which a band ends: 10 for `5-10%`, and 100 for `>20%`. None for what is no band."""
    found = re.fullmatch(_BAND, band.strip().replace("\u2013", "-"))
    if found is None or (found[1] and float(found[2]) != 20):
        return None
    return ANY_BAND if found[1] else float(found[2])


def read_limit(value: object) -> float:
    """The percentage that `10%`, `10` or `5-10%` stands for. Raises ValueError for one that no band could pass."""
    limit = upper_end(str(value))
    if limit is None or limit > ANY_BAND:
        raise ValueError(f"a limit on interruptions is a percentage or a band, such as 10% or 5-10%, not {value!r:.60}")
    if limit < _LOWEST:
        raise ValueError(f"no band of interruptions ends at {limit:g}% or less: write 5%, 10%, 15% or 20%")
    return int(limit) if limit % 1 == 0 else limit


def within(value: object, bands: Bands | None) -> Callable[[Offer], bool]:
    """A test for the spot offers whose whole band is within the limit. An unknown band is within none."""
    limit = read_limit(value)

    def test(offer: Offer) -> bool:
        found = bands(offer) if bands and offer.spot else None
        end = upper_end(found.band) if found else None
        return end is not None and end <= limit

    return test
