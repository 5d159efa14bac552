"""One provider's GPU offers, in the compact form that the page holds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypedDict

from gpuradar.catalog.files import File, read_file
from gpuradar.catalog.manifest import Manifest
from gpuradar.catalog.privacy import is_private
from gpuradar.offers.best import cheapest_per, sets_best_price
from gpuradar.offers.offer import Offer
from gpuradar.store.blobs import BlobReader

STOCK = ("unknown", "available", "unavailable")
READERS = 8

Lows = dict[str, float]  # by "provider|market|model": the lowest price per GPU


class OfferRows(TypedDict):
    sha256: str  # of the file that it was made from
    machines: list[list[Any]]  # instance name, variant, model, form, GPUs, vCPUs, GiB
    places: list[list[str]]  # region, zone
    rows: list[list[float]]  # machine, place, spot, index in STOCK, price
    lows: Lows


def gpu_files(manifest: Manifest, *, private: bool) -> dict[str, File]:
    return {
        name: entry["files"]["gpu"]
        for name, entry in manifest["providers"].items()
        if "gpu" in entry["files"] and (private or not is_private(name, manifest))
    }


def read_rows(blobs: BlobReader, files: Mapping[str, File], known: Mapping[str, OfferRows]) -> dict[str, OfferRows]:
    """Each provider's rows. Only the files that `known` was not made from are read."""

    def read(name: str) -> OfferRows:
        file = files[name]
        if name in known and known[name]["sha256"] == file["sha256"]:
            return known[name]
        return _rows(file["sha256"], read_file(blobs, file))

    with ThreadPoolExecutor(READERS) as pool:
        return dict(zip(files, pool.map(read, files), strict=True))


def model_of(offer: Offer) -> str:
    """The model's name with its memory, since an A100 of 40 GB is no substitute for one of 80."""
    return f"{offer.gpu_name} {offer.gpu_memory:g} GB" if offer.gpu_memory else str(offer.gpu_name)


def lows_of(offers: Iterable[Offer]) -> Lows:
    best = cheapest_per(filter(sets_best_price, offers), lambda o: f"{o.provider}|{o.market}|{model_of(o)}")
    return {key: round(float(offer.price) / (offer.gpu_count or 1), 6) for key, offer in best.items()}


def _rows(sha256: str, offers: list[Offer]) -> OfferRows:
    machines: dict[tuple[Any, ...], int] = {}
    places: dict[tuple[str, str], int] = {}
    rows = [
        [
            machines.setdefault(
                (o.instance_name, o.variant, model_of(o), o.gpu_form, o.gpu_count, o.cpu, o.memory), len(machines)
            ),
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
        lows=lows_of(offers),
    )
