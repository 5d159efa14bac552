"""The types of an offer's stock and of the filters. They are apart since a plain query does not import `typing`."""

from collections.abc import Container, Iterable
from decimal import Decimal
from typing import Literal, TypedDict

Availability = Literal["available", "unavailable", "unknown"]
Words = str | Iterable[str] | None
Number = float | Decimal | None
Capability = str | float | tuple[int, int] | None


class Filters(TypedDict, total=False):
    provider: Words
    instance_name: Words  # this and the next three take patterns: `us-*`
    region: Words
    zone: Words
    variant: Words
    spot: bool | None
    availability: Words
    cpu_arch: Words
    gpu_name: Words
    gpu_vendor: Words
    gpu_form: Words
    min_cpu: Number
    max_cpu: Number
    min_memory: Number
    max_memory: Number
    min_disk_size: Number
    max_disk_size: Number
    min_gpu_count: Number
    max_gpu_count: Number
    min_gpu_memory: Number
    max_gpu_memory: Number
    min_total_gpu_memory: Number
    max_total_gpu_memory: Number
    min_compute_capability: Capability
    max_compute_capability: Capability
    min_price: Number
    max_price: Number
    min_price_per_gpu: Number
    max_price_per_gpu: Number
    allowed_flags: Container[str] | None  # dstack's: an offer with any other flag is left out
