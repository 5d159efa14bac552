"""gpuhunt's rows and folder layouts."""

from __future__ import annotations

import io
import json
import zipfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from gpuradar.catalog.exports.bundle import Bundle
from gpuradar.catalog.exports.tables import table
from gpuradar.catalog.rows import cell
from gpuradar.offers.flags import flags
from gpuradar.offers.offer import Offer, cheapest_first

# The client fetches all nine, and no other.
NAMES = ("aws", "azure", "cloudrift", "gcp", "lambdalabs", "nebius", "oci", "runpod", "verda")
V1_COLUMNS = ("instance_name", "location", "price", "cpu", "memory", "gpu_count", "gpu_name", "gpu_memory", "spot")
COLUMNS = (*V1_COLUMNS, "disk_size", "gpu_vendor", "flags", "cpu_arch", "provider_data")
REVISION = 1  # raise it with any change to the rows, so that published zips are built again

_VENDORS = frozenset({"nvidia", "amd", "google", "intel", "tenstorrent"})
_PLACED_BY_REGION = frozenset({"aws", "azure", "lambdalabs"})


def obstacle(offer: Offer) -> str | None:
    """Why gpuhunt would drop this offer with a warning or, worse, misread it."""
    if offer.cpu is None or offer.memory is None:
        return "unknown vCPUs or memory"
    if offer.cpu % 1:
        return "a fraction of a vCPU"
    if not offer.has_accelerator:
        return None
    if offer.gpu_count is None or offer.gpu_memory is None:
        return "unknown GPU count or GPU memory"
    if offer.gpu_count % 1:
        return "a fraction of a GPU"
    return None if offer.gpu_vendor in _VENDORS else "an accelerator vendor that gpuhunt lacks"


def select(offers: Iterable[Offer], *, without_specs: bool = False) -> tuple[list[Offer], Counter[str]]:
    """The offers that get a row, cheapest first since the client does not sort, and the others by reason."""
    kept: dict[object, Offer] = {}
    left_out: Counter[str] = Counter()
    for offer in sorted(offers, key=cheapest_first):
        row = (offer.provider, offer.instance_name, _location(offer), offer.spot, offer.variant)
        judged = offer._replace(cpu=0, memory=0) if without_specs else offer
        if reason := obstacle(judged) or (row in kept and "a cheaper zone in the same region"):
            left_out[reason] += 1
        else:
            kept[row] = offer
    return list(kept.values()), left_out


def to_csv(selected: Iterable[Offer], columns: Sequence[str] = COLUMNS) -> bytes:
    return table(columns, (_cells(offer)[: len(columns)] for offer in selected))


def zipped(members: Mapping[str, bytes]) -> bytes:
    """A zip of the members, undated so that equal rows make equal bytes."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def zip_path(name: str, version: str) -> str:
    return f"{name}/{version}/catalog.zip"


def version_path(name: str) -> str:
    return f"{name}/version"


def v3(offers: Sequence[Offer], version: str) -> Bundle:
    """A folder for GPUHUNT_CATALOG_URL, with the plain files that GPUHUNT_CATALOG_DIR wants beside it."""
    selected, left_out = select(offer for offer in offers if offer.provider in NAMES)
    left_out.update("a provider that gpuhunt reads from no catalog" for o in offers if o.provider not in NAMES)
    files = {}
    for name in NAMES:
        text = files[f"{name}.csv"] = to_csv(offer for offer in selected if offer.provider == name)
        files[zip_path(name, version)] = zipped({f"{name}.csv": text})
    return Bundle(files | {version_path(name): version.encode() for name in NAMES}, len(selected), left_out)


def v1(offers: Sequence[Offer], version: str) -> Bundle:
    """The folder for gpuhunt 0.0.1, which takes every CSV file in the zip for a provider."""
    selected, left_out = select(offers)
    members = {
        f"{name}.csv": to_csv((offer for offer in selected if offer.provider == name), V1_COLUMNS)
        for name in sorted({offer.provider for offer in selected})
    }
    return Bundle({f"{version}/catalog.zip": zipped(members), "version": version.encode()}, len(selected), left_out)


def _location(offer: Offer) -> str:
    return offer.region if offer.provider in _PLACED_BY_REGION else offer.zone or offer.region


def _cells(offer: Offer) -> list[str]:
    location = _location(offer)
    extra = {"zone": offer.zone if offer.zone != location else "", "variant": offer.variant}
    extra = {name: value for name, value in extra.items() if value}
    return [
        # dstack splits Nebius's names at a space, into platform and preset.
        offer.instance_name.replace("_", " ") if offer.provider == "nebius" else offer.instance_name,
        location,
        *map(cell, (offer.price, offer.cpu, offer.memory, offer.gpu_count, offer.gpu_name, offer.gpu_memory)),
        str(offer.spot),
        cell(offer.fixed_disk),  # dstack orders a boot volume of this size
        offer.gpu_vendor or "",
        " ".join(flags(offer)),
        offer.cpu_arch or "",
        json.dumps(extra) if extra else "{}",
    ]
