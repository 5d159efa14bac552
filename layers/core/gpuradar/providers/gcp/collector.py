"""One collection: the three lists cover every region, and are joined here."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from gpuradar.offers.collection import Collection, Failure, Reading
from gpuradar.offers.regions import region_of
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.gcp.machines import NO_DISKS, AcceleratorType, MachineType, Shape, shape_of, with_cards
from gpuradar.providers.gcp.plan_book import PlanBook
from gpuradar.providers.gcp.rates import PartRates
from gpuradar.providers.replies import readable
from gpuradar.wording import first_few

if TYPE_CHECKING:
    from gpuradar.providers.gcp.clients import Account
    from gpuradar.providers.gcp.listings import Listings

Attachable = Mapping[tuple[str, str], AcceleratorType]  # by zone and name

BOOK = "plan book"
NO_SDK = 'GCP needs Google\'s SDKs: pip install ".[gcp]"'
FEW_BAD_ROWS = 2
GOOD_ROWS_PER_BAD = 9
NAMES_SHOWN = 6


def collect(context: Context) -> Collection:
    listings, reading, rates, book = _listings(context), Reading(), PartRates(), PlanBook()
    attachable: dict[tuple[str, str], AcceleratorType] = {}
    zones: dict[MachineType, list[str]] = defaultdict(list)  # a type is alike in most zones, so it is worked out once
    wanted = cache(lambda zone: context.wants(region_of(zone)))

    def add_accelerator(entry: tuple[str, Any]) -> bool:
        zone, accelerator = entry[0], AcceleratorType.model_validate(entry[1])
        if not accelerator.retired:
            attachable[zone, accelerator.name] = accelerator
        return True

    def add_machine(entry: tuple[str, Any]) -> bool:
        zone, machine = entry[0], MachineType.model_validate(entry[1])
        if wanted(zone) and not machine.retired:
            zones[machine].append(zone)
        return True

    def add_sku(row: Any) -> bool:
        book.add(row)
        return rates.add(row)

    context.progress(0, 3)
    reading.unreadable += _read("accelerator types", listings.accelerator_types(), add_accelerator)
    context.progress(1, 3)
    reading.unreadable += _read("SKUs", listings.skus(), add_sku)
    context.progress(2, 3)
    reading.unreadable += _read("machine types", listings.machine_types(), add_machine)
    context.progress(3, 3)

    warnings = _price(zones, attachable, rates, reading, book)
    context.scratch[BOOK] = book
    collection = Collection.whole(reading, *warnings)
    reading.memo = {"diskless": True}
    if "diskless" not in context.memo():  # the first release left these out, so they are not newly offered
        collection.quiet = {offer.key for offer in reading.offers if offer.instance_name.endswith(NO_DISKS)}
    for scope in sorted(listings.unreachable):
        kind, _, place = scope.rpartition("/")
        region = place if kind.endswith("regions") or place.count("-") < 2 else region_of(place)
        if place != "global" and context.wants(region):
            collection.failures[region] = Failure(f"Google could not list {place}")
    return collection


def plan_book(context: Context) -> PlanBook:
    """What this collection's lists say of other ways to buy. They are read now if they have not been."""
    if BOOK not in context.scratch:
        collect(context)
    book: PlanBook = context.scratch[BOOK]
    return book


def account_of(context: Context) -> Account:
    try:
        from gpuradar.providers.gcp.clients import connect
    except ImportError:
        raise ProviderError(NO_SDK) from None
    return connect(context.http, context.secrets, default=context.default_credentials)


def _listings(context: Context) -> Listings:
    account = account_of(context)  # first, since the next import takes seconds
    try:
        from gpuradar.providers.gcp.listings import Listings
    except ImportError:
        raise ProviderError(NO_SDK) from None
    return Listings(account)


def _read(name: str, rows: Iterable[Any], add: Callable[[Any], bool]) -> list[str]:
    """Add each row, and return the faults. Each list is judged alone, since one row stands for many offers."""
    useful, bad = readable(rows, add)
    good = sum(useful)
    if bad and (not good or len(bad) > max(FEW_BAD_ROWS, good / GOOD_ROWS_PER_BAD)):
        raise ProviderError(f"{len(bad)} of {len(bad) + good} {name} cannot be read ({bad[0]})")
    if not good:
        raise ProviderError(f"the list of {name} held none that is of use")
    return bad


def _price(
    zones: Mapping[MachineType, list[str]], attachable: Attachable, rates: PartRates, reading: Reading, book: PlanBook
) -> list[str]:
    """Add the offers to `reading` and their shapes to `book`, and return warnings about what was left out."""
    unknown: set[str] = set()
    unpriced: set[str] = set()
    for machine, places in zones.items():
        host = shape_of(machine)
        if host is None:
            if machine.has_accelerator:
                unknown.add("-".join(machine.name.split("-")[:2]))
            continue
        for shape, sold_in in _shapes(machine, host, places, attachable):
            if shape.offer.has_accelerator:
                book.shapes[machine.name, shape.offer.variant] = shape
            if not _add_offers(shape, sold_in, rates, reading) and shape.offer.has_accelerator:
                unpriced.add(f"N1 with {shape.offer.gpu_name}" if shape.offer.variant else machine.name)
    warnings = []
    if unknown:
        warnings.append(f"accelerator machines that gpuradar cannot price are left out: {_some(unknown)}")
    if unpriced:
        warnings.append(f"left out in a region or market where part of the price is missing: {_some(unpriced)}")
    if rates.foreign:
        warnings.append(f"{rates.foreign} SKUs are not priced in USD and were not used")
    return warnings


def _shapes(
    machine: MachineType, host: Shape, zones: list[str], attachable: Attachable
) -> Iterator[tuple[Shape, list[str]]]:
    yield host, zones
    for name, cards, shape in with_cards(machine, host):
        listed = ((zone, attachable.get((zone, name))) for zone in zones)
        yield shape, [zone for zone, accelerator in listed if accelerator and cards <= (accelerator.most or cards)]


def _add_offers(shape: Shape, zones: list[str], rates: PartRates, reading: Reading) -> bool:
    """Add the shape's offer in each zone and market, and return whether every one had a price."""
    complete = True
    for zone in zones:
        region = region_of(zone)
        for spot in (False, True) if shape.on_demand else (True,):
            price = shape.price(rates.table, region, spot)
            if price is None:
                complete = False
            else:
                reading.offers.append(shape.offer._replace(region=region, zone=zone, spot=spot, price=price))
    return complete


def _some(names: set[str]) -> str:
    return first_few([name[:40] for name in sorted(names)], NAMES_SHOWN)
