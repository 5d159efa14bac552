"""`capacity`: an entry has become obtainable on one cloud, as spot or as a block."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from pydantic import AwareDatetime, BaseModel

from gpuradar.alerts.rules import Rule
from gpuradar.terms.capacity import Block
from gpuradar.terms.outlook import Outlook, Way


class Chance(NamedTuple):
    """One place where an entry is obtainable."""

    outlook: Outlook
    block: Block | None  # None for spot
    hourly: Decimal | None  # what the user would pay for one machine


class Basis(NamedTuple):
    """What a place is held to a rule's limits by, besides its list price."""

    share: Decimal  # of the discount
    band: str | None  # of interruptions


class Seen(BaseModel, frozen=True):
    """What a rule knows of one entry and way on one cloud."""

    places: tuple[str, ...] = ()  # where it was obtainable when that was last known
    told: bool = False  # of this spell
    fired: AwareDatetime | None = None
    held: dict[str, Basis] = {}  # where it is obtainable but outside the limits, and on what basis


class News(NamedTuple):
    entry: str
    way: Way
    chances: Sequence[Chance]
    already: bool


def detect(rule: Rule, seen: Seen | None, places: dict[str, bool | None], now: datetime) -> tuple[Seen | None, bool]:
    """The next state, and whether the rule fires. `places` says if each is obtainable; None leaves it as it was."""
    if seen is None and all(known is None for known in places.values()):
        return None, False
    seen = seen or Seen()
    still = tuple(place for place, known in places.items() if known or (known is None and place in seen.places))
    cooling = seen.fired and abs(now - seen.fired) < rule.quiet_for  # a wrong clock cannot make it endless
    if any(places.values()) and not seen.told and not cooling:
        return Seen(places=still, told=True, fired=now), True
    return Seen(places=still, told=seen.told and bool(still), fired=seen.fired), False
