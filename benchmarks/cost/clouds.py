"""Scripted collectors: generated offers in the numbers, and with the changes, that clouds.toml gives."""

from __future__ import annotations

import csv
import random
import tomllib
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.sample_catalog import offers_of
from gpuradar.catalog import layout
from gpuradar.offers.collection import Collection, Reading
from gpuradar.offers.interruption import Interruption
from gpuradar.offers.offer import Offer
from gpuradar.providers.side import SideReading
from gpuradar.terms.term import YEAR_HOURS, Term

COLLECTORS = Path(__file__).with_name("collectors.csv")
STEP = 0.006  # the most that a price moves; the median fall of real A100 spot prices is half of it
PLANS = 16  # for each machine, as many as AWS has
PHASE = 0.4  # of a period, so that changes do not come just in time for a collection
DROP, DROP_EVERY = 0.85, 4  # one A100 spot price falls in every fourth change of a cloud's, so that alerts are counted


@dataclass(frozen=True)
class Volume:
    regions: int
    cpu: Sequence[int]
    gpu: Sequence[int]
    minutes: int
    changes: float
    requests: int
    wait: float
    source: str
    look_wait: float = 0
    zones: int = 0
    prices: float = 0
    stock: float = 0

    @property
    def offers(self) -> int:
        return sum(self.cpu) + sum(self.gpu)


VOLUMES = {
    name: Volume(**fields)
    for name, fields in tomllib.loads(Path(__file__).with_name("clouds.toml").read_text()).items()
}


class Seconds(NamedTuple):
    """CPU time."""

    collect: float = 0
    look: float = 0


def collector_seconds() -> dict[str, Seconds]:
    """The CPU time of each real collector, as `python -m benchmarks.cost.collectors` last measured it."""
    rows = csv.DictReader(line for line in COLLECTORS.read_text().splitlines() if not line.startswith("#"))
    return {row["provider"]: Seconds(float(row["cpu_seconds"]), float(row["look_cpu_seconds"])) for row in rows}


class Cloud:
    """It changes with the clock, however often it is read."""

    def __init__(self, name: str, volume: Volume, seconds: Seconds) -> None:
        self.volume, self.seconds = volume, seconds
        self._dice = random.Random(name)
        self.offers = [
            offer for gpu in (False, True) for spot in (False, True) for offer in self._make(name, gpu, spot)
        ]
        self._number = {offer.key: n for n, offer in enumerate(self.offers)}
        self._spot = [n for n, offer in enumerate(self.offers) if offer.spot]
        self._gpus = [n for n, offer in enumerate(self.offers) if offer.has_accelerator]
        self._priced = self._in_turn(self._spot or list(range(len(self.offers))))
        self._stocked = self._in_turn(self._gpus)
        self._began: datetime | None = None
        self._done = 0.0  # changes so far

    def collect(self, now: datetime, fresh: Container[str] = ()) -> Collection:
        self._reach(now)
        collection = Collection()
        for offer in self.offers:
            if offer.region in fresh:
                collection.skipped.add(offer.region)
            else:
                collection.readings.setdefault(offer.region, Reading()).offers.append(offer)
        return collection

    def look(self, now: datetime, watched: Sequence[Offer]) -> Collection:
        self._reach(now)
        return Collection.of(self.offers[self._number[offer.key]] for offer in watched)

    def side(self, kind: str, offers: Sequence[Offer]) -> SideReading[Any]:
        """Rows that all differ from the last reading's."""
        if kind == layout.INTERRUPTIONS:
            bands = ("<5%", "5-10%", ">20%")
            return SideReading([Interruption(*o[:3], self._dice.choice(bands)) for o in offers if o.spot])
        share, listed = Decimal(self._dice.randrange(40, 80)) / 100, (o for o in offers if not o.spot)
        return SideReading(
            [Term(*o[:3], "reserved", YEAR_HOURS, o.price * share, f"plan-{n}") for o in listed for n in range(PLANS)]
        )

    def _reach(self, now: datetime) -> None:
        """Make the changes that are due. Those of a cloud that changes in every period are spread over it."""
        volume, self._began = self.volume, self._began or now
        due = ((now - self._began) / timedelta(minutes=volume.minutes) + PHASE) * volume.changes
        due = due if volume.changes == 1 else int(due)

        def since(each_time: float) -> int:
            return int(due * each_time) - int(self._done * each_time)

        for n in islice(self._priced, since(round(len(self._spot or self.offers) * volume.prices))):
            self._reprice(n, 1 + self._dice.uniform(-STEP, STEP))
        for n in islice(self._stocked, since(round(len(self._gpus) * volume.stock))):
            was_there = self.offers[n].availability == "available"
            self.offers[n] = self.offers[n]._replace(availability="unavailable" if was_there else "available")
        for _ in range(since(1 / DROP_EVERY)):
            if watched := [n for n in self._spot if self.offers[n].gpu_name == "A100"]:
                self._reprice(self._dice.choice(watched), DROP)
        self._done = due

    def _in_turn(self, among: list[int]) -> Iterator[int]:
        """Each in turn, so that no change hides behind another of the same offer: the dearest way to spread them."""
        return cycle(self._dice.sample(among, len(among)))

    def _make(self, name: str, gpu: bool, spot: bool) -> Iterator[Offer]:
        volume = self.volume
        offers = (o for o in offers_of(name, volume.regions, random.Random(name), with_gpu=gpu) if o.spot == spot)
        if gpu and spot and volume.zones:
            offers = (o._replace(zone=f"use1-az{zone}") for o in offers for zone in range(volume.zones))
        if volume.stock:
            offers = (o._replace(availability=self._dice.choice(("available", "unavailable"))) for o in offers)
        return islice(offers, (volume.gpu if gpu else volume.cpu)[spot])

    def _reprice(self, n: int, factor: float) -> None:
        self.offers[n] = self.offers[n]._replace(price=Decimal(f"{float(self.offers[n].price) * factor:.6f}"))
