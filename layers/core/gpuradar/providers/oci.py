"""Oracle: the cost estimator's shapes name the parts that they are billed by, and the price list prices those parts.

Neither names a region or any stock. A price holds in every commercial region.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from importlib.resources import files
from typing import Annotated, Any

from pydantic import BaseModel, Field, NonNegativeInt
from pydantic.alias_generators import to_camel

from gpuradar.offers.accelerators import GRACE_CHIPS
from gpuradar.offers.collection import Collection
from gpuradar.offers.names import Card, identify
from gpuradar.offers.offer import Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.replies import read_rows, value_at

NAME = "oci"
PRICES_URL = "https://apexapps.oracle.com/pls/apex/cetools/api/v1/products/"
SHAPES_URL = "https://www.oracle.com/a/ocom/docs/cloudestimator2/data/shapes.json"
GLOBAL = "global"
PREEMPTIBLE_SHARE = Decimal("0.5")  # Oracle's fixed discount, which the price list leaves out
FLEXIBLE_OCPUS = (1, 2, 4, 8, 16, 32, 64)
FLEXIBLE_GB_PER_OCPU = 8
ARCHITECTURES = {"amd": "x86", "intel": "x86", "arm": "arm"}

_GPU_IN_NAME = re.compile(r"\.GPU\.([^.]+?)(?:-v\d+|-NC)?\.")
_COUNT_IN_NAME = re.compile(r"\.([1-9]\d?)$")
_LOCAL_DISK = re.compile(r"(?:(\d+) ?x ?)?(\d+(?:\.\d+)?) ?TB")


class _Camel(BaseModel, alias_generator=to_camel):
    """A model whose keys Oracle writes in camel case."""


class _Tier(BaseModel):
    model: str
    value: Decimal


class _Prices(_Camel):
    currency_code: str
    prices: list[_Tier]


class _Part(_Camel):
    metric_name: str
    currency_code_localizations: list[_Prices]


class _Label(BaseModel):
    value: str


class _Product(_Camel):
    part_number: str
    type: _Label
    qty: Decimal | None = None
    max: Decimal | None = None


class _Shape(_Camel):
    name: str
    status: str
    hidden: bool = False
    allow_preemptible: bool = False
    gpu_qty: NonNegativeInt | None = None
    gpu_memory_qty: float | None = None  # usually of all cards
    bundle_memory_qty: Decimal | None = None
    local_disk: str | None = None
    processor_type: _Label | None = None
    products: list[_Product]


class _Host(BaseModel):
    ocpus: Decimal
    memory: Decimal


class _Hardware(BaseModel):
    cards: dict[str, str]  # by part number
    hosts: dict[str, _Host]  # by shape


_HARDWARE = _Hardware.model_validate_json(files("gpuradar.providers").joinpath("oci_hardware.json").read_bytes())

_Items = Annotated[list[Any], Field(min_length=1)]
Amounts = Mapping[str, Decimal | None]  # by a product's type: OCPUs, GB of memory, TB of disk


def collect(context: Context) -> Collection:
    regions = _regions(context)
    listed = value_at(context.http.get(PRICES_URL, {"currencyCode": "USD"}), "items", kind=_Items)
    # Most parts are other services, so one is checked only when a shape names it.
    parts = {str(row.get("partNumber")): row for row in listed if isinstance(row, dict)}
    shapes = value_at(context.http.get(SHAPES_URL), "items", kind=_Items)
    reading = read_rows(shapes, _Shape, lambda shape: _offers(shape, parts))
    if not any(o.has_accelerator for o in reading.offers) and any(o.has_accelerator for o in context.previous):
        # The CPU sizes outnumber them, so the gate would take this for a few bad rows.
        raise ProviderError(f"no GPU shape could be priced ({next(iter(reading.unreadable), 'none is listed')})")
    reading.offers = [offer._replace(region=region) for offer in reading.offers for region in regions]
    if regions == [GLOBAL]:
        return Collection.whole(reading)
    places = ", ".join(regions)
    return Collection.whole(reading, f"Oracle lists no regions: every shape is shown in {places}, sold there or not")


def _regions(context: Context) -> list[str]:
    """The regions to list every price in: `global`, or else the configured ones, since the gate drops all others."""
    if context.wants(GLOBAL):
        return [GLOBAL]
    if regions := sorted({region.lower() for region in context.regions or () if context.wants(region)}):
        return regions
    raise ProviderError("Oracle lists no regions for a pattern to match: name them in `regions`, or leave it out")


def _offers(shape: _Shape, parts: Mapping[str, Any]) -> Iterator[Offer]:
    name = shape.name.split(" (")[0].strip()  # "BM.GPU.GB200.4 (NVL72)"
    if shape.hidden or shape.status != "ACTIVE" or not name.startswith(("VM.", "BM.")) or name.endswith(".Micro"):
        return  # databases and containers have shapes too, and the Micro is the free tier's
    products = {product.type.value: product for product in shape.products}
    if "ocpu" not in products or len(products) < len(shape.products):
        raise ValueError("a shape with no OCPU part, or two parts of one kind")
    if ".GPU" in name and not shape.gpu_qty:
        if not (counted := _COUNT_IN_NAME.search(name)):
            raise ValueError("a GPU shape with no GPUs")
        shape.gpu_qty = int(counted[1])
    for variant, amounts in _sizes(name, products).items():
        price = sum((_cost(product, parts, amounts, shape.gpu_qty) for product in shape.products), Decimal(0))
        offer = Offer(NAME, name, GLOBAL, price, variant=variant)
        offer = _with_hardware(offer, shape, amounts, products["ocpu"].part_number)
        yield offer
        if shape.allow_preemptible:
            yield offer._replace(spot=True, price=price * PREEMPTIBLE_SHARE)


def _sizes(name: str, products: Mapping[str, _Product]) -> dict[str, Amounts]:
    """Sizes by variant. A flexible shape has reference sizes, unless it has disks, whose steps the estimator omits."""
    if not name.endswith(".Flex"):
        return {"": {kind: product.qty for kind, product in products.items()}}
    if products.keys() != {"ocpu", "memory"}:
        return {}
    sizes = ((Decimal(ocpus), Decimal(ocpus * FLEXIBLE_GB_PER_OCPU)) for ocpus in FLEXIBLE_OCPUS)
    return {
        f"{ocpus}ocpu-{memory}gb": {"ocpu": ocpus, "memory": memory}
        for ocpus, memory in sizes
        if ocpus <= (products["ocpu"].max or 0) and memory <= (products["memory"].max or 0)
    }


def _cost(product: _Product, parts: Mapping[str, Any], amounts: Amounts, gpus: int | None) -> Decimal:
    number, kind = product.part_number, product.type.value
    if number not in parts:
        raise ValueError(f"part {number} is not in the price list")
    part = _Part.model_validate(parts[number])
    metric = part.metric_name.lower()
    # A GPU shape's "ocpu" part is priced per GPU, though its quantity counts OCPUs.
    per_gpu = bool(gpus) and kind == "ocpu"
    unit = "gpu" if per_gpu else {"ocpu": "ocpu", "memory": "gigabyte", "disk": "terabyte"}.get(kind)
    if not unit or not re.search(rf"\b{unit}s? per hour$", metric):
        raise ValueError(f"part {number} is priced by another unit than its shape counts")
    # A part with a free allowance has several tiers, and the paid one is the price.
    tiers = (tier for usd in part.currency_code_localizations if usd.currency_code == "USD" for tier in usd.prices)
    rate = max((tier.value for tier in tiers if tier.model == "PAY_AS_YOU_GO"), default=Decimal(0))
    amount = gpus if per_gpu else amounts[kind]
    if rate <= 0 or not amount or amount < 0:
        raise ValueError(f"part {number} has no price or no quantity")
    return rate * amount


def _with_hardware(offer: Offer, shape: _Shape, amounts: Amounts, part: str) -> Offer:
    name = offer.instance_name
    ocpus, memory = amounts["ocpu"], amounts.get("memory") or shape.bundle_memory_qty
    if host := _HARDWARE.hosts.get(name):
        ocpus, memory = host.ocpus, host.memory
    arch = ARCHITECTURES.get(shape.processor_type.value) if shape.processor_type else None
    if shape.gpu_qty:
        card = _card(name, part, (shape.gpu_memory_qty or 0) / shape.gpu_qty)
        offer = offer._replace(**card.fields(shape.gpu_qty))
        # The estimator calls the hosts of the A10 and A100 Arm.
        arch = "arm" if card.name in GRACE_CHIPS else "x86" if card.known or arch == "x86" else None
    # An OCPU is two threads on x86 and two cores from Ampere's A2 on, but one core of an A1 or a Grace.
    vcpus_each = 1 if ".A1." in name or offer.gpu_name in GRACE_CHIPS else 2
    return offer._replace(
        cpu=float(ocpus * vcpus_each) if ocpus and arch else None,
        memory=float(memory) if memory else None,
        cpu_arch=arch,
        disk_size=_disk(shape, amounts),
    )


def _card(shape: str, part: str, memory: float) -> Card:
    named = _GPU_IN_NAME.search(shape)
    return identify(_HARDWARE.cards.get(part) or (named[1] if named else shape), memory)


def _disk(shape: _Shape, amounts: Amounts) -> float | None:
    terabytes = amounts.get("disk")
    if not terabytes and (written := _LOCAL_DISK.match(shape.local_disk or "")):
        terabytes = int(written[1] or 1) * Decimal(written[2])
    return float(terabytes * 1000) if terabytes else None
