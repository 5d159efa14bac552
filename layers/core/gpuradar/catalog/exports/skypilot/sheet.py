"""One cloud's rows while they are gathered, and the cells that all clouds share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import Any

from gpuradar.offers.accelerators import read_table
from gpuradar.offers.offer import Offer

Row = dict[str, Any]

NO_SUCH_MACHINE = "a machine that SkyPilot cannot launch"
_MAKERS = {"nvidia": "NVIDIA", "amd": "AMD", "aws": "AWS"}


class LeftOut(Exception):
    """An offer that the format cannot hold. The text completes "Left out 3 offers with ..."."""


@dataclass
class Sheet:
    peers: Sequence[Offer]  # all the cloud's offers, those that filters removed included
    rows: dict[tuple[object, ...], Row] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    _specs: dict[str, tuple[object, ...]] = field(default_factory=dict)

    def put(self, new: Row, spot: bool, price: Decimal) -> Row:
        """Price a row in one market, and return the row that both markets share."""
        if name := new.get("InstanceType"):  # SkyPilot asserts that a name means one machine
            specs = tuple(new.get(key) for key in ("vCPUs", "MemoryGiB", "AcceleratorName", "AcceleratorCount"))
            if self._specs.setdefault(name, specs) != specs:
                raise LeftOut("other specs than a cheaper machine of the same name")
        what = name or (new["AcceleratorName"], new["AcceleratorCount"])
        row = self.rows.setdefault((what, new["Region"], new.get("AvailabilityZone")), new)
        column = "SpotPrice" if spot else "Price"
        row[column] = min(price, row.get(column, price))
        return row


def machine(offer: Offer, card: str | None = None) -> Row:
    return host(offer) | cards(offer, card)


def host(offer: Offer) -> Row:
    if offer.cpu is None or offer.memory is None:
        raise LeftOut("unknown vCPUs or memory")
    return {"InstanceType": offer.instance_name, "vCPUs": offer.cpu, "MemoryGiB": offer.memory, "Region": offer.region}


def cards(offer: Offer, name: str | None = None) -> Row:
    """The accelerator's cells, under `name` or else under SkyPilot's usual one on that cloud."""
    if not offer.has_accelerator:
        return {}
    if not (offer.gpu_count and offer.gpu_memory):
        raise LeftOut("unknown GPU count or GPU memory")
    name = name or spelling(offer)
    row: Row = {"AcceleratorName": name, "AcceleratorCount": round(offer.gpu_count, 3)}
    maker = "Habana" if name.lower().startswith("gaudi") else _MAKERS.get(offer.gpu_vendor or "")
    if maker:  # GpuInfo is what makes a row a GPU's, so FPGAs and video cards have none
        mebibytes = offer.gpu_memory * 1024
        size = {"SizeInMiB": round(mebibytes * min(offer.gpu_count, 1))}
        card = {"Name": name, "Manufacturer": maker, "Count": row["AcceleratorCount"], "MemoryInfo": size}
        row["GpuInfo"] = repr({"Gpus": [card], "TotalGpuMemoryInMiB": round(mebibytes * offer.gpu_count)})
    return row


def spelling(offer: Offer) -> str:
    ours, names = offer.gpu_name or "", _spellings()
    sized = f"{ours} {offer.gpu_memory or 0:.0f}"
    keys = ((cloud, card) for cloud in (offer.provider, "") for card in (sized, ours))
    return next((names[key] for key in keys if key in names), ours)


def facts(filename: str) -> list[dict[str, str]]:
    """The rows of one of this package's tables."""
    return read_table(filename, __package__)


@cache
def _spellings() -> dict[tuple[str, str], str]:
    return {(row["provider"], row["card"]): row["skypilot"] for row in facts("spellings.csv")}
