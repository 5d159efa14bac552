"""A history's steps, each able to tell whether an offer has had another row since a given time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from gpuradar.alerts.steps import Step, presumed_reading
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.diff.past import from_readings


def with_rereading(readings: Iterable[tuple[datetime, Offer]]) -> Iterator[tuple[str, Step]]:
    read: dict[object, datetime] = {}

    def noting() -> Iterator[tuple[datetime, Offer]]:
        for time, offer in readings:
            yield time, offer
            read[offer.identity] = time  # only now, since a step ends when the first row of the next has been seen

    def next_reading(now: datetime, offer: Offer, after: datetime) -> datetime:
        if read[offer.identity] > after:
            return after
        return min(presumed_reading(offer, after), now + timedelta(seconds=1))

    for provider, step in from_readings(noting()):
        yield provider, replace(step, next_reading=partial(next_reading, step.time))
