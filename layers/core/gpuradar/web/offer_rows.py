"""One provider's GPU offers, in the compact form that the page holds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from operator import attrgetter
from typing import Any, TypedDict

from gpuradar.catalog.files import read_file
from gpuradar.catalog.manifest import Entry, Manifest
from gpuradar.catalog.privacy import is_private
from gpuradar.catalog.rows import cell
from gpuradar.catalog.source import Source
from gpuradar.offers.best import cheapest_per, sets_best_price
from gpuradar.offers.offer import Offer
from gpuradar.store.blobs import BlobReader
from gpuradar.web.side_rows import SideRows, read_side

STOCK = ("unknown", "available", "unavailable")
READERS = 8
_HARDWARE = attrgetter(
    "gpu_form", "gpu_count", "cpu", "memory", "gpu_name", "gpu_memory", "gpu_vendor", "cpu_arch", "disk_size"
)

Lows = dict[str, float]  # by "provider|market|model": the lowest price per GPU


class OfferRows(TypedDict):
    """The first release reads these too, so new values go at the end of a list."""

    sha256: str  # of the file that it was made from
    # Instance name, variant, model, form, GPUs, vCPUs, GiB, GPU name, GPU memory, vendor, CPU architecture, disk
    machines: list[list[Any]]
    places: list[list[str]]  # region, zone
    rows: list[list[Any]]  # machine, place, spot, index in STOCK, price
    native: dict[str, list[str]]  # by the row's number: the currency and the price in it, if that is not USD
    side: dict[str, SideRows]  # by kind
    lows: Lows


NO_ROWS = OfferRows(sha256="", machines=[], places=[], rows=[], native={}, side={}, lows={})


def gpu_entries(manifest: Manifest, *, private: bool) -> dict[str, Entry]:
    return {
        name: entry
        for name, entry in manifest["providers"].items()
        if "gpu" in entry["files"] and (private or not is_private(name, manifest))
    }


def read_rows(blobs: BlobReader, entries: Mapping[str, Entry], known: Mapping[str, OfferRows]) -> dict[str, OfferRows]:
    """Each provider's rows. Only the files that `known` was not made from are read."""

    def read(name: str) -> OfferRows:
        file, old = entries[name]["files"]["gpu"], known.get(name, NO_ROWS)
        if old.keys() != NO_ROWS.keys():  # another release made it
            old = NO_ROWS
        rows = old if old["sha256"] == file["sha256"] else _rows(file["sha256"], read_file(blobs, file))
        return {**rows, "side": read_side(Source(blobs, cached=False), entries[name], old["side"])}

    with ThreadPoolExecutor(READERS) as pool:
        return dict(zip(entries, pool.map(read, entries), strict=True))


def machines_of(provider: str, part: OfferRows) -> list[Offer]:
    """Each machine as an offer with no place or price."""
    return [
        Offer(provider, name, "", Decimal(0), gpu_count=count, gpu_name=gpu, gpu_memory=memory, gpu_form=form)
        for name, _, _, form, count, _, _, gpu, memory, *_ in part["machines"]
    ]


def prices_of(provider: str, part: OfferRows) -> dict[str, float]:
    """Each row's price by its Offer.key, in the rows' order."""
    prices, none = {}, Decimal(0)
    for machine, place, spot, _, price in part["rows"]:
        (name, variant, *_), (region, zone) = part["machines"][machine], part["places"][place]
        prices[Offer(provider, name, region, none, spot, zone, variant).key] = price
    return prices


def model_of(offer: Offer) -> str:
    """The model's name with its memory, since an A100 of 40 GB is no substitute for one of 80."""
    return f"{offer.gpu_name} {offer.gpu_memory:g} GB" if offer.gpu_memory else str(offer.gpu_name)


def line_of(offer: Offer) -> str:
    return f"{offer.provider}|{offer.market}|{model_of(offer)}"


def low_of(offer: Offer, price: float) -> float:
    return round(price / (offer.gpu_count or 1), 6)


def lows_of(offers: Iterable[Offer]) -> Lows:
    best = cheapest_per(filter(sets_best_price, offers), line_of)
    return {line: low_of(offer, float(offer.price)) for line, offer in best.items()}


def _rows(sha256: str, offers: list[Offer]) -> OfferRows:
    machines: dict[tuple[Any, ...], int] = {}
    places: dict[tuple[str, str], int] = {}
    rows = [
        [
            machines.setdefault((o.instance_name, o.variant, model_of(o), *_HARDWARE(o)), len(machines)),
            places.setdefault((o.region, o.zone), len(places)),
            int(o.spot),
            STOCK.index(o.availability) if o.availability in STOCK else 0,
            float(o.price),
        ]
        for o in offers
    ]
    return OfferRows(
        sha256=sha256,
        machines=list(map(list, machines)),
        places=list(map(list, places)),
        rows=rows,
        native={str(n): [o.currency, cell(o.native_price)] for n, o in enumerate(offers) if o.currency},
        side={},
        lows=lows_of(offers),
    )
