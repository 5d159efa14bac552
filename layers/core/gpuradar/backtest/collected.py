"""A history as collections would have given it: past the gate, and with a record of when each offer was read."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial

from gpuradar.alerts.steps import Step, presumed_reading
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.collect.gate import SUSPECT_FALL
from gpuradar.pipeline.diff.past import from_readings


def as_collected(readings: Iterable[tuple[datetime, Offer]]) -> Iterator[tuple[str, Step]]:
    """Each provider's steps. `readings` is gone through twice."""
    read: dict[object, datetime] = {}

    def believed() -> Iterator[tuple[datetime, Offer]]:
        dips = set(_dips(readings))
        for row, (time, offer) in enumerate(readings):
            if row not in dips:
                yield time, offer
                read[offer.identity] = time  # only now, since a step ends once the next one's first row has been seen

    def next_reading(now: datetime, offer: Offer, after: datetime) -> datetime:
        if read[offer.identity] > after:
            return after
        return min(presumed_reading(offer, after), now + timedelta(seconds=1))

    for provider, step in from_readings(believed()):
        yield provider, replace(step, next_reading=partial(next_reading, step.time))


def _dips(readings: Iterable[tuple[datetime, Offer]]) -> Iterator[int]:
    """The rows that the gate would have held back, and that the offer's next row shows to be wrong."""
    last: dict[object, tuple[Decimal, int | None]] = {}  # by offer: its price, and its row if that is suspect
    for row, (_, offer) in enumerate(readings):
        usual, suspect = last.get(offer.identity, (offer.billed_price, None))
        is_low = offer.billed_price < usual * (1 - SUSPECT_FALL)
        if suspect is not None and not is_low:
            yield suspect
        last[offer.identity] = (usual, row) if is_low and suspect is None else (offer.billed_price, None)
