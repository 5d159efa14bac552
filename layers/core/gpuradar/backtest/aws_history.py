"""Turns EC2's spot price records into readings like a collection's: Linux only, by zone id, with hardware."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from operator import itemgetter

from gpuradar.backtest.aws_output import REMEDY, Record
from gpuradar.backtest.history_csv import MAX_MACHINES
from gpuradar.clock import stamp
from gpuradar.errors import InputError
from gpuradar.inputs.spelling import quoted
from gpuradar.offers.offer import Offer
from gpuradar.providers.aws.instance_types import instance_type
from gpuradar.providers.aws.specs import priced, with_specs
from gpuradar.wording import counted, first_few

_COMPASS = {"n": "north", "s": "south", "e": "east", "w": "west", "c": "central"}
_ZONE_ID = re.compile(r"([a-z]{2})(g?)([ns][ew]|[nsewc])(\d+)(?:-([a-z]{3})(\d))?-az\d+")

Place = tuple[str, str, str]  # an instance type, a zone's name and its id


class AwsHistory:
    """The records of all the files, which may overlap and may name one zone in two ways."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self._warn = warn
        self._rows: list[tuple[datetime, Place, str]] = []
        self._places: dict[Place, Place] = {}  # so that equal ones are one object
        self._unlabelled: set[Place] = set()  # those with a record that names no product

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, file: str, records: Iterable[Record], most: int) -> None:
        """Take a file's Linux prices, or the first `most` of them."""
        left_out: Counter[str] = Counter()
        end, unlabelled = len(self) + most, False
        for record in records:
            if record.product and "linux/unix" not in record.product.lower():
                left_out["of products other than Linux/UNIX"] += 1
                continue
            if not record.price:
                left_out["of 0"] += 1
                continue
            place = record.instance_type, record.zone_name, record.zone_id
            place = self._places.setdefault(place, place)
            if len(self._places) > MAX_MACHINES:
                raise InputError(f"{file} is over the limit of {MAX_MACHINES:,} different offers. Split it by region.")
            if not record.product:
                self._unlabelled.add(place)
                unlabelled = True
            self._rows.append((record.time, place, str(record.price)))
            if len(self._rows) >= end:
                return
        for which, count in left_out.items():
            self._warn(f"{file}: left out {counted(count, 'price')} {which}")
        if unlabelled:
            self._warn(f"{file} has prices with no ProductDescription, which were taken as Linux/UNIX")

    def rows(self) -> Iterator[tuple[datetime, Offer, str]]:
        """Each time, machine and price once, oldest first. It empties the history, so that memory holds only one."""
        machines = self._machines()
        self._rows.sort(key=itemgetter(0), reverse=True)
        oldest_first = (self._rows.pop() for _ in range(len(self._rows)))
        for time, rows in groupby(oldest_first, itemgetter(0)):
            prices: dict[Offer, str] = {}
            for _, place, price in rows:
                machine = machines[place]
                other = prices.setdefault(machine, price)
                if other is not price and Decimal(other) != Decimal(price):
                    if place in self._unlabelled:
                        raise InputError(
                            f"{machine.instance_name} has two prices in {machine.zone} at {stamp(time)}, and no "
                            f"ProductDescription to tell which is for Linux. {REMEDY}"
                        )
                    prices[machine] = max(other, price, key=Decimal)  # as the collector does
            yield from ((time, *each) for each in sorted(prices.items(), key=lambda each: each[0].identity))

    def _machines(self) -> dict[Place, Offer]:
        ids, regions = defaultdict(set), {}
        for _, name, zone_id in self._places:
            if name and zone_id:
                ids[name].add(zone_id)
                regions[zone_id] = _region_by_name(name)
        types = sorted({place[0] for place in self._places})
        bare = (priced(name, "", Decimal(0), "", spot=True) for name in types)
        hardware = dict(zip(types, with_specs(bare, {}), strict=True))
        if unknown := [name for name in types if not instance_type(name)]:
            self._warn(f"our table lacks {first_few(unknown, 5)}, so rules on hardware may not match")
        machines = {}
        for place in self._places:
            kind, name, zone_id = place
            region = _region_by_name(name) if name else regions.get(zone_id) or _region_by_id(zone_id)
            # Two accounts may give one name to different zones, and then the name alone tells nothing.
            zone = zone_id or (next(iter(ids[name])) if len(ids.get(name, ())) == 1 else name)
            machines[place] = hardware[kind]._replace(region=region, zone=zone)
        return machines


def _region_by_name(zone: str) -> str:
    """`us-east-1` for `us-east-1f`. A local zone is a place of its own, as in the catalog: `us-west-2-lax-1`."""
    return re.sub(r"(?<=\d)[a-z]$", "", zone)


def _region_by_id(zone: str) -> str:
    """`ap-northeast-1` for `apne1-az4`."""
    if not (found := _ZONE_ID.fullmatch(zone)):
        raise InputError(f"the region of the zone {quoted(zone)} is not known. Keep AvailabilityZone in the output.")
    area, government, compass, *rest = found.groups()
    return "-".join(filter(None, (area, government and "gov", "".join(_COMPASS[each] for each in compass), *rest)))
