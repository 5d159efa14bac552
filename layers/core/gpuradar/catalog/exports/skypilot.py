"""SkyPilot's catalog, schema v8: a `vms.csv` for each cloud, in which on-demand and spot share a row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from gpuradar.catalog.exports.bundle import Bundle
from gpuradar.catalog.exports.tables import table
from gpuradar.catalog.rows import cell
from gpuradar.offers.collection import UNKNOWN_REGION
from gpuradar.offers.offer import Offer

Row = dict[str, Any]

# SkyPilot names other clouds' machines in schemes of its own, and could not launch them by the clouds' names.
FOLDERS = {"aws": "aws", "azure": "azure", "gcp": "gcp", "lambdalabs": "lambda"}
COLUMNS = (
    *("InstanceType", "AcceleratorName", "AcceleratorCount", "vCPUs", "MemoryGiB", "GpuInfo"),
    *("Price", "SpotPrice", "Region"),
)
_MORE_COLUMNS = {
    "aws": (
        *("AvailabilityZone", "Arch", "LocalDiskType", "NVMeSupported", "LocalDiskSize", "LocalDiskCount"),
        "MaximumEfaInterfaces",
    ),
    "azure": ("Generation",),
    "gcp": ("AvailabilityZone",),
}
_ARCHITECTURES = {"x86": "x86_64", "arm": "arm64"}
_GPU_MAKERS = {"nvidia": "NVIDIA", "amd": "AMD"}
_NAMES = {("A100", 80): "A100-80GB", ("V100", 32): "V100-32GB", ("H100NVL", 94): "H100"}


def catalogs(offers: Sequence[Offer], everything: Iterable[Offer] = ()) -> Bundle:
    """Each cloud's file. `everything` adds the offers that filters removed, for AWS's zones and GCP's host prices."""
    bundle, known = Bundle(), [*offers, *everything]
    clouds = defaultdict(list)
    for offer in offers:
        if reason := _obstacle(offer):
            bundle.left_out[reason] += 1
        else:
            clouds[offer.provider].append(offer)
    for provider, listed in sorted(clouds.items()):
        peers = [offer for offer in known if offer.provider == provider]
        if provider == "aws":
            priced = _aws(listed, peers, bundle)
        elif provider == "gcp":
            priced = _gcp(listed, peers, bundle)
        else:
            priced = ((_host(offer) | _cards(offer), offer.spot, offer.price) for offer in listed)
        header = (*COLUMNS, *_MORE_COLUMNS.get(provider, ()))
        if lines := _join_markets(priced, header):
            path = f"{FOLDERS[provider]}/vms.csv"
            bundle.files[path] = table(header, lines)
            bundle.rows += len(lines)
            if provider != "lambdalabs" and all(offer.has_accelerator for offer in listed):
                bundle.warnings.append(f"{path} has no CPU machines, and replaces SkyPilot's whole list for that cloud")
    return bundle


def _obstacle(offer: Offer) -> str | None:
    if offer.provider not in FOLDERS:
        return "a provider whose machines SkyPilot names differently or lacks"
    if offer.region == UNKNOWN_REGION:
        return "no known region"
    if offer.cpu is None or offer.memory is None:
        return "unknown vCPUs or memory"
    if offer.has_accelerator and (offer.gpu_count is None or offer.gpu_memory is None):
        return "unknown GPU count or GPU memory"
    return None


def _join_markets(priced: Iterable[tuple[Row, bool, Decimal]], header: Sequence[str]) -> list[list[str]]:
    rows: dict[tuple[object, ...], Row] = {}
    for new, spot, price in priced:
        what = new.get("InstanceType") or (new["AcceleratorName"], new["AcceleratorCount"])
        row = rows.setdefault((what, new["Region"], new.get("AvailabilityZone")), new)
        column = "SpotPrice" if spot else "Price"
        row[column] = min(price, row.get(column, price))
    return sorted([cell(row.get(column)) for column in header] for row in rows.values())


def _aws(offers: list[Offer], peers: list[Offer], bundle: Bundle) -> Iterator[tuple[Row, bool, Decimal]]:
    """AWS's rows, one for each zone: SkyPilot launches by zone id, and only zonal spot prices name any."""
    zones: dict[object, set[str]] = defaultdict(set)
    for peer in peers:
        if peer.zone:
            zones[peer.region].add(peer.zone)
            zones[peer.region, peer.instance_name].add(peer.zone)
    for offer in offers:
        row = _host(offer) | _cards(offer) | {"Arch": _ARCHITECTURES.get(offer.cpu_arch or "")}
        likely = zones.get((offer.region, offer.instance_name)) or zones.get(offer.region) or {""}
        for zone in {offer.zone} if offer.zone else likely:
            yield row | {"AvailabilityZone": zone}, offer.spot, offer.price
    if bare := sorted({offer.region for offer in offers} - zones.keys()):
        bundle.warnings.append(
            f"aws/vms.csv names no zone in {len(bare)} of its regions, such as {bare[0]}, so SkyPilot cannot launch "
            "there: collect with `providers.aws.zones: true`"
        )


def _gcp(offers: list[Offer], peers: list[Offer], bundle: Bundle) -> Iterator[tuple[Row, bool, Decimal]]:
    """GCP's rows, for hosts and cards apart. SkyPilot adds the two, so they must sum to our price."""
    hosts = {(o.instance_name, o.region, o.spot): o.price for o in peers if not o.has_accelerator}
    for offer in offers:
        place = {"Region": offer.region, "AvailabilityZone": offer.zone}
        host = offer.price
        if offer.has_accelerator:
            # Cards that are built into the type have no price of their own here: the host carries all of it.
            attached = offer.instance_name.startswith("n1-")
            alone = hosts.get((offer.instance_name, offer.region, offer.spot)) if attached else host
            if alone is None or alone > offer.price:
                bundle.left_out["no price for the host without its cards"] += 1
                continue
            host = alone
            yield _cards(offer) | place, offer.spot, offer.price - host
        yield _host(offer) | place, offer.spot, host


def _host(offer: Offer) -> Row:
    return {"InstanceType": offer.instance_name, "vCPUs": offer.cpu, "MemoryGiB": offer.memory, "Region": offer.region}


def _cards(offer: Offer) -> Row:
    if not (offer.gpu_name and offer.gpu_count and offer.gpu_memory):
        return {}
    name = _NAMES.get((offer.gpu_name, round(offer.gpu_memory)), offer.gpu_name)
    if offer.instance_name.startswith("a3-megagpu-"):
        name = "H100-MEGA"
    row: Row = {"AcceleratorName": name, "AcceleratorCount": round(offer.gpu_count, 3)}
    if maker := _GPU_MAKERS.get(offer.gpu_vendor or ""):  # GpuInfo is what makes a row a GPU's
        mebibytes = offer.gpu_memory * 1024
        size = {"SizeInMiB": round(mebibytes * min(offer.gpu_count, 1))}
        card = {"Name": name, "Manufacturer": maker, "Count": row["AcceleratorCount"], "MemoryInfo": size}
        row["GpuInfo"] = repr({"Gpus": [card], "TotalGpuMemoryInMiB": round(mebibytes * offer.gpu_count)})
    return row
