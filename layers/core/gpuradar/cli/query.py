"""gpuradar query"""

from __future__ import annotations

import sys
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from typing import Annotated, Any

import typer

from gpuradar import wording
from gpuradar.catalog.reader import Catalog
from gpuradar.catalog.region_notes import region_notes
from gpuradar.catalog.search import Search, WhyEmpty
from gpuradar.cli.discounts import open_discounts
from gpuradar.cli.filter_options import VersionOption, open_catalog, spell, with_filters
from gpuradar.cli.listing import OFFER_COLUMNS, WHERE, Listing, describe, per_gpu
from gpuradar.cli.options import ConfigOption, JsonOption, StackOption, StoreOption, refuse_both
from gpuradar.cli.output import note, print_json_list
from gpuradar.errors import InputError
from gpuradar.offers import best
from gpuradar.offers.filters import ON_PLACE, Filter, Filters
from gpuradar.offers.offer import Offer
from gpuradar.terms.discounts import NO_DISCOUNTS, Discounts

__all__ = ["OFFER_COLUMNS", "WHERE", "describe", "per_gpu", "query", "why_empty"]

TABLE_ROWS = 20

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


_SORT_HELP = f"Lowest first, by {', '.join(Sort)}. TFLOPS are the makers' peak figures."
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
    sort: Annotated[str | None, typer.Option(help=_SORT_HELP, show_default="price", metavar="FIELD")] = None,
    reverse: Annotated[bool, typer.Option("--reverse", help="Highest first.")] = False,
    cheapest_per: Annotated[Group | None, typer.Option(help="Only the lowest price per GPU of each.")] = None,
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="At most this many offers.")] = None,
    every: Annotated[bool, typer.Option("--all", help=f"Every offer in the table, not {TABLE_ROWS}.")] = False,
    version: VersionOption = None,
    store: StoreOption = None,
    stack: StackOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every match as CSV.")] = False,
) -> None:
    refuse_both(as_json, as_csv)
    order = Sort.named(sort) if sort else Sort.PRICE
    catalog, discounts = open_catalog(store, stack, version), open_discounts(store, stack, config)
    offers = discounts.select(lambda asked: catalog.query(**asked), filters)
    if not offers:
        note(why_empty(catalog, filters, discounts))
    for text in region_notes(_search(catalog, discounts), filters):
        note(f"Note that {text}.")
    if cheapest_per:  # CPU machines would win every group
        gpus = [offer for offer in offers if offer.has_accelerator]
        offers = list(best.cheapest_per(gpus or offers, _GROUPS[cheapest_per]).values())
    if sort or reverse:
        offers = _sorted(offers, order, reverse)

    listing = Listing(catalog, discounts)
    if as_json:
        print_json_list(map(listing.json, offers[:limit]))
    elif as_csv:
        listing.print_csv(offers[:limit])
    elif offers:
        gpus_first = not sort and filters.keys() <= _NOT_ABOUT_THE_MACHINE
        tflops = any("tflops" in name for name in (order, *filters))
        _print_table(listing, offers, limit or (None if every or cheapest_per else TABLE_ROWS), gpus_first, tflops)
        if not (sort or reverse or cheapest_per) and len({offer.gpu_count for offer in offers}) > 1:
            note("Lowest price per machine first. --sort price-per-gpu compares machines of different sizes.")
    sys.stdout.flush()  # here, a closed pipe ends the command quietly; at exit it would not


def why_empty(catalog: Catalog, filters: Filters, discounts: Discounts = NO_DISCOUNTS) -> str:
    """A message that says which options left the result empty."""
    given: dict[str, Any] = dict(filters)
    if not given or not catalog.providers:
        return "The catalog has no offers that can be read from here."
    if "provider" in given and not set(given["provider"]) & set(catalog.providers):
        asked = spell("provider", given["provider"])
        return f"No offers: {asked} matches none. The catalog has: {', '.join(catalog.providers)}."

    why, said = WhyEmpty(_search(catalog, discounts), given), {name: spell(name, given[name]) for name in given}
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


def _search(catalog: Catalog, discounts: Discounts) -> Search:
    return partial(discounts.select, lambda filters: catalog.select(Filter(**filters)))


def _sorted(offers: list[Offer], sort: Sort, reverse: bool) -> list[Offer]:
    """The offers in order. Those without such a value come last either way."""
    field = "gpu_name" if sort is Sort.GPU else sort.replace("-", "_")
    known = [offer for offer in offers if getattr(offer, field) is not None]
    known.sort(key=lambda offer: getattr(offer, field), reverse=reverse)
    return known + [offer for offer in offers if getattr(offer, field) is None]


def _print_table(listing: Listing, offers: list[Offer], limit: int | None, gpus_first: bool, tflops: bool) -> None:
    ordered = sorted(offers, key=lambda offer: not offer.has_accelerator) if gpus_first else offers
    shown = ordered[:limit]
    legend = listing.print_table(shown, tflops=tflops)
    sys.stdout.flush()
    parts = [f"{len(shown):,} of {wording.counted(len(offers), 'offer')}"]
    parts += ["GPUs first"] if ordered != offers else []
    parts += [f"version {listing.catalog.version}"]
    parts += [f"ages as of {wording.moment(listing.now)}"] if listing.catalog.as_of else []
    note(", ".join(parts) + (". --all shows the rest." if len(shown) < len(offers) and limit == TABLE_ROWS else ""))
    for line in legend:
        note(line)
