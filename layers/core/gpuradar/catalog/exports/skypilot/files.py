"""The clouds that both we and SkyPilot know, and the file for each."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from gpuradar.catalog.exports.bundle import Bundle
from gpuradar.catalog.exports.skypilot import aws, azure, gcp, gpu_clouds
from gpuradar.catalog.exports.skypilot.sheet import LeftOut, Row, Sheet, machine
from gpuradar.catalog.exports.tables import table
from gpuradar.catalog.rows import cell
from gpuradar.offers.collection import UNKNOWN_REGION
from gpuradar.offers.offer import Offer, cheapest_first
from gpuradar.offers.places import possible_regions

Writer = Callable[[Sheet], Callable[[Offer], object]]

COLUMNS = (
    *("InstanceType", "AcceleratorName", "AcceleratorCount", "vCPUs", "MemoryGiB", "GpuInfo"),
    *("Price", "SpotPrice", "Region"),
)
NEED_UNFILTERED = ("aws", "gcp")  # for AWS's zones and GCP's host prices
_ZONE = ("AvailabilityZone",)
_NO_REGION = (UNKNOWN_REGION, "global")
_RESTRICTED = ("-gov-", "us-langley-", "us-luke-")  # Oracle's government regions have prices of their own


class Cloud(NamedTuple):
    folder: str
    writer: Writer
    columns: tuple[str, ...] = ()  # after the shared ones
    one_price: bool = False  # a price holds in all its regions
    cpu_machines: bool = True  # SkyPilot's own list has some


def _each(row_of: Callable[[Offer], Row]) -> Writer:
    return lambda sheet: lambda offer: sheet.put(row_of(offer), offer.spot, offer.price)


CLOUDS = {
    "aws": Cloud("aws", aws.writer, aws.COLUMNS),
    "azure": Cloud("azure", _each(azure.row), ("Generation",)),
    "digitalocean": Cloud("do", _each(gpu_clouds.digitalocean)),
    "gcp": Cloud("gcp", gcp.writer, _ZONE),
    "lambdalabs": Cloud("lambda", _each(machine), one_price=True, cpu_machines=False),
    "nebius": Cloud("nebius", _each(gpu_clouds.nebius)),
    "oci": Cloud("oci", _each(gpu_clouds.oci), _ZONE, one_price=True),
    "runpod": Cloud("runpod", _each(gpu_clouds.runpod), _ZONE, one_price=True),
    "shadeform": Cloud("shadeform", _each(gpu_clouds.shadeform), cpu_machines=False),
    "verda": Cloud("verda", _each(gpu_clouds.verda), ("UpstreamCloudId",), one_price=True),
}


def catalogs(offers: Sequence[Offer], everything: Iterable[Offer] = ()) -> Bundle:
    """Each cloud's file. `everything` adds the offers of NEED_UNFILTERED that filters removed."""
    bundle, known = Bundle(), [*offers, *everything]
    by_provider = defaultdict(list)
    for offer in sorted(offers, key=cheapest_first):
        by_provider[offer.provider].append(offer)
    for provider, listed in sorted(by_provider.items()):
        if cloud := CLOUDS.get(provider):
            _add_file(cloud, listed, Sheet([offer for offer in known if offer.provider == provider]), bundle)
        else:
            bundle.left_out["a provider that SkyPilot lacks"] += len(listed)
    return bundle


def _add_file(cloud: Cloud, offers: list[Offer], sheet: Sheet, bundle: Bundle) -> None:
    write, written = cloud.writer(sheet), Counter[bool]()  # by whether the offer has an accelerator
    placed = {(o.instance_name, o.variant, o.spot) for o in offers if o.region not in _NO_REGION}
    for offer in offers:
        try:
            if offer.region not in _NO_REGION:
                write(offer)
            elif cloud.one_price and (offer.instance_name, offer.variant, offer.spot) not in placed:
                for region in _open_regions(offer.provider):
                    write(offer._replace(region=region))
            else:
                raise LeftOut("no known region")
            written[offer.has_accelerator] += 1
        except LeftOut as reason:
            bundle.left_out[str(reason)] += 1
    if not written[True]:  # pandas would read the empty AcceleratorName as numbers, and fail every request for a GPU
        bundle.left_out += {"no accelerator in their cloud's file, which SkyPilot cannot read": written[False]}
        return
    path, header = f"{cloud.folder}/vms.csv", (*COLUMNS, *cloud.columns)
    bundle.files[path] = table(header, sorted([cell(row.get(key)) for key in header] for row in sheet.rows.values()))
    bundle.rows += len(sheet.rows)
    bundle.warnings += sheet.warnings
    if cloud.cpu_machines and not written[False]:
        bundle.warnings.append(f"{path} has no CPU machines, and replaces SkyPilot's whole list for that cloud")


def _open_regions(provider: str) -> list[str]:
    return [region for region in possible_regions(provider) if not any(part in region for part in _RESTRICTED)]
