"""gpuradar query"""

from __future__ import annotations

import sys
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any

import typer

from gpuradar import wording
from gpuradar.catalog import rows
from gpuradar.catalog.exports.tables import table_parts
from gpuradar.catalog.reader import Catalog
from gpuradar.catalog.region_notes import region_notes
from gpuradar.catalog.search import Search, WhyEmpty
from gpuradar.cli.filter_options import VersionOption, open_catalog, spell, with_filters
from gpuradar.cli.options import JsonOption, StackOption, StoreOption
from gpuradar.cli.output import note, print_json_list, print_table
from gpuradar.clock import stamp, utcnow
from gpuradar.errors import InputError
from gpuradar.offers import best
from gpuradar.offers.filters import ON_PLACE, Filter, Filters
from gpuradar.offers.offer import FACTS, Offer
from gpuradar.wording import span

TABLE_ROWS = 20
OFFER_COLUMNS = ("PROVIDER", "INSTANCE", "PLACE", "MARKET", "HARDWARE")
WHERE = OFFER_COLUMNS[:3]  # on a line of their own in a narrow terminal

_NOT_ABOUT_THE_MACHINE = {*ON_PLACE, "zone", "spot", "availability", "allowed_flags"}


class Sort(StrEnum):
    PRICE = "price"
    PRICE_PER_GPU = "price-per-gpu"
    PRICE_PER_TFLOPS = "price-per-tflops"
    PEAK_TFLOPS = "peak-tflops"
    FABRIC_GBIT_S = "fabric-gbit-s"
    GPU = "gpu"
    GPU_COUNT = "gpu-count"
    GPU_MEMORY = "gpu-memory"
    CPU = "cpu"
    MEMORY = "memory"
    PROVIDER = "provider"
    REGION = "region"

    @classmethod
    def named(cls, word: str) -> Sort:
        """The order with this name, which may also be spelt as in JSON and CSV."""
        name = word.lower().replace("_", "-")
        try:
            return cls(_OTHER_NAMES.get(name, name))
        except ValueError:
            raise InputError(f"--sort takes {', '.join(cls)}, not {word!r}") from None


_OTHER_NAMES = {
    "gpu-name": Sort.GPU,
    "tflops": Sort.PEAK_TFLOPS,
    "fabric": Sort.FABRIC_GBIT_S,
    **dict.fromkeys(("price-per-tflop", "price-per-peak-tflops"), Sort.PRICE_PER_TFLOPS),
}


class Group(StrEnum):
    MODEL = "model"
    PROVIDER = "provider"
    REGION = "region"


_GROUPS: dict[Group, Callable[[Offer], object]] = {
    Group.MODEL: lambda offer: (offer.gpu_name, offer.gpu_memory),
    Group.PROVIDER: lambda offer: offer.provider,
    Group.REGION: lambda offer: (offer.provider, offer.region),
}


@with_filters()
def query(
    filters: Filters,
    sort: Annotated[str | None, typer.Option(help="Lowest first.", show_default="price", metavar="FIELD")] = None,
    reverse: Annotated[bool, typer.Option("--reverse", help="Highest first.")] = False,
    cheapest_per: Annotated[Group | None, typer.Option(help="Only the lowest price per GPU of each.")] = None,
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="At most this many offers.")] = None,
    every: Annotated[bool, typer.Option("--all", help=f"Every offer in the table, not {TABLE_ROWS}.")] = False,
    version: VersionOption = None,
    store: StoreOption = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every match as CSV.")] = False,
) -> None:
    if as_json and as_csv:
        raise InputError("give --json or --csv, not both")
    order = Sort.named(sort) if sort else Sort.PRICE
    catalog = open_catalog(store, stack, version)
    offers = catalog.query(**filters)
    if not offers:
        note(why_empty(catalog, filters))
    for text in region_notes(_search(catalog), filters):
        note(f"Note that {text}.")
    if cheapest_per:  # CPU machines would win every group
        gpus = [offer for offer in offers if offer.has_accelerator]
        offers = list(best.cheapest_per(gpus or offers, _GROUPS[cheapest_per]).values())
    if sort or reverse:
        offers = _sorted(offers, order, reverse)

    if as_json:
        print_json_list(offer.to_json() | {"checked_at": catalog.checked_at(offer)} for offer in offers[:limit])
    elif as_csv:
        _print_csv(catalog, offers[:limit])
    elif offers:
        gpus_first = not sort and filters.keys() <= _NOT_ABOUT_THE_MACHINE
        _print_table(catalog, offers, limit or (None if every or cheapest_per else TABLE_ROWS), gpus_first)
    sys.stdout.flush()  # here, a closed pipe ends the command quietly; at exit it would not


def describe(offer: Offer) -> tuple[str, ...]:
    """The cells under OFFER_COLUMNS."""
    return offer.provider, wording.instance(offer), wording.place(offer), offer.market, wording.hardware(offer)


def per_gpu(offer: Offer) -> str:
    return wording.money(offer.price_per_gpu) if offer.price_per_gpu else ""


def why_empty(catalog: Catalog, filters: Filters) -> str:
    """A message that says which options left the result empty."""
    given: dict[str, Any] = dict(filters)
    if not given or not catalog.providers:
        return "The catalog has no offers that can be read from here."
    if "provider" in given and not set(given["provider"]) & set(catalog.providers):
        asked = spell("provider", given["provider"])
        return f"No offers: {asked} matches none. The catalog has: {', '.join(catalog.providers)}."

    why, said = WhyEmpty(_search(catalog), given), {name: spell(name, given[name]) for name in given}
    if why.hopeless:
        return f"No offers: {said[why.hopeless[0]]} matches none.{why.nearest(why.hopeless[0], why.passing())}"
    lines = [
        f"  without {said[name]}: {wording.counted(len(rest), 'offer')}.{why.nearest(name, rest)}"
        for name, rest in why.without.items()
    ]
    if lines:
        return "\n".join(["No offers pass all the filters. There would be,", *lines])
    *before, last = (said[name] for name in why.first_too_many)
    return f"No offers: {last} leaves none of those that pass {' '.join(before)}."


def _search(catalog: Catalog) -> Search:
    return lambda filters: catalog.select(Filter(**filters))


def _sorted(offers: list[Offer], sort: Sort, reverse: bool) -> list[Offer]:
    """The offers in order. Those without such a value come last either way."""
    field = "gpu_name" if sort is Sort.GPU else sort.replace("-", "_")
    known = [offer for offer in offers if getattr(offer, field) is not None]
    known.sort(key=lambda offer: getattr(offer, field), reverse=reverse)
    return known + [offer for offer in offers if getattr(offer, field) is None]


def _print_csv(catalog: Catalog, offers: list[Offer]) -> None:
    lines = (
        [*rows.cells(offer), stamp(catalog.checked_at(offer)), *(rows.cell(getattr(offer, name)) for name in FACTS)]
        for offer in offers
    )
    sys.stdout.flush()
    sys.stdout.buffer.writelines(table_parts((*rows.COLUMNS, "checked_at", *FACTS), lines))


def _print_table(catalog: Catalog, offers: list[Offer], limit: int | None, gpus_first: bool) -> None:
    ordered = sorted(offers, key=lambda offer: not offer.has_accelerator) if gpus_first else offers
    shown, now = ordered[:limit], min(catalog.as_of or utcnow(), utcnow())
    rows = (
        (
            *describe(o),
            wording.money(o.price),
            per_gpu(o),
            wording.STOCK.get(o.availability, "-"),
            span(now - catalog.checked_at(o)),
        )
        for o in shown
    )
    print_table((*OFFER_COLUMNS, "$/H", "$/GPU/H", "STOCK", "AGE"), rows, ("$/H", "$/GPU/H", "AGE"), WHERE)
    sys.stdout.flush()
    parts = [f"{len(shown):,} of {wording.counted(len(offers), 'offer')}"]
    parts += ["GPUs first"] if ordered != offers else []
    parts += [f"version {catalog.version}"]
    parts += [f"ages as of {wording.moment(now)}"] if catalog.as_of else []
    note(", ".join(parts) + (". --all shows the rest." if len(shown) < len(offers) and limit == TABLE_ROWS else ""))
