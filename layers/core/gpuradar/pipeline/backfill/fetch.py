"""Asks a cloud for the past of as many parts as the time allows, and touches no store."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from gpuradar.catalog.backfill.format import AWS, Track
from gpuradar.clock import SKEW, Deadline
from gpuradar.offers.offer import Offer
from gpuradar.pipeline.collect.cleaning import PRICE_RANGE
from gpuradar.pipeline.needs import Connected
from gpuradar.providers.aws import ec2
from gpuradar.providers.aws.signed import Signed
from gpuradar.providers.context import Context, failure_of
from gpuradar.providers.http import Http
from gpuradar.providers.registry import PROVIDERS

WORKERS = 8
MOST_FAILURES = 3  # of one region in one run, after which it is left alone

Part = Sequence[Offer]  # one machine type in each zone of one region
Period = tuple[datetime, datetime]


@dataclass
class Fetched:
    read: dict[Offer, list[Track]] = field(default_factory=dict)  # by each part's first offer
    failures: dict[str, str] = field(default_factory=dict)  # by region


def fetch(deployment: Connected, parts: Sequence[Part], start: int, until: int, seconds: float) -> Fetched:
    """The tracks of one provider's parts."""
    if not parts:
        return Fetched()
    provider = PROVIDERS[parts[0][0].provider]
    oldest = deployment.clock() - timedelta(days=provider.past_days) + SKEW  # by the cloud's clock too
    period = max(oldest, datetime.fromtimestamp(start, UTC)), datetime.fromtimestamp(until, UTC)
    read = _from_ec2 if provider.name == AWS else _at_once
    return read(deployment, parts, period, start, seconds)


def _at_once(deployment: Connected, parts: Sequence[Part], period: Period, start: int, seconds: float) -> Fetched:
    """For a cloud whose module has `past`, which gives every offer's changes by its key."""
    try:
        with closing(Http(Deadline(seconds), deployment.endpoint)) as http:
            changes = PROVIDERS[parts[0][0].provider].past(Context(http, deployment.clock()), *period)
    except Exception as error:
        return Fetched(failures={part[0].region: failure_of(error).reason for part in parts})
    return Fetched({part[0]: _tracks(part, lambda offer: changes.get(offer.key, []), start, period) for part in parts})


def _from_ec2(deployment: Connected, parts: Sequence[Part], period: Period, start: int, seconds: float) -> Fetched:
    """The parts are read in their order, and none is begun in the last third of the time."""
    last_start, deadline = Deadline(seconds * 2 / 3), Deadline(seconds)
    fetched, failed = Fetched(), Counter[str]()

    def read(part: Part) -> None:
        name, region = part[0].instance_name, part[0].region
        if last_start.passed() or failed[region] >= MOST_FAILURES:
            return
        try:
            changes = ec2.spot_history(signed, region, name, *period)
            fetched.read[part[0]] = _tracks(part, lambda offer: changes.get(offer.zone, []), start, period)
        except Exception as error:
            failed[region] += 1
            if not (deadline.passed() and fetched.read):  # the next run has more time for it
                fetched.failures[region] = failure_of(error).reason

    with closing(Http(deadline, deployment.endpoint)) as http, closing(Signed(http, reuse=True)) as signed:
        pool = ThreadPoolExecutor(WORKERS)
        try:
            list(pool.map(read, parts))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C need not wait
    return fetched


def _tracks(part: Part, changes_of: Callable[[Offer], ec2.Changes], start: int, period: Period) -> list[Track]:
    tracks = (_track(offer, changes_of(offer), int(period[1].timestamp())) for offer in part)
    return [track.since(start) for track in tracks if track.times]


def _track(offer: Offer, changes: ec2.Changes, until: int) -> Track:
    timed = ((max(0, int(since.timestamp())), price) for since, price in changes)
    low, high = PRICE_RANGE
    return Track.of(offer, ((time, price) for time, price in timed if time < until and low <= price <= high))
