"""One purchasable machine in one place and market."""

from decimal import Decimal
from functools import cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

Availability = Literal["available", "unavailable", "unknown"]

# The properties that are derived. No file of the catalog has them, so every version gains them.
FACTS = ("country", "continent", "fabric", "fabric_gbit_s", "peak_tflops", "price_per_tflops", "resold", "resold_from")
RESOLD = "resold:"  # starts a reseller's `variant`, before the name of the cloud that runs the machine

_BOOT_DISK_IS_CHOSEN = frozenset({"aws", "azure", "gcp"})  # there `disk_size` is only the scratch disk
_MICRO = Decimal("0.000001")


class Offer(NamedTuple):
    """A machine type's price in one place and market. A value that is not known is None, never a guess.

    A named tuple, because catalogs hold 100,000 of them. Use the fields by name: new ones may be appended.
    """

    provider: str
    instance_name: str
    region: str
    price: Decimal  # USD per hour for the whole machine
    spot: bool = False
    zone: str = ""  # empty for a regional price
    variant: str = ""
    cpu: float | None = None  # vCPUs
    memory: float | None = None  # GiB
    cpu_arch: str | None = None  # "x86" or "arm"
    disk_size: float | None = None  # GB
    gpu_count: float | None = 0  # may be a fraction; None for an accelerator machine whose count is unknown
    gpu_name: str | None = None
    gpu_memory: float | None = None  # nominal GB of one whole card
    gpu_vendor: str | None = None
    gpu_form: str | None = None  # "SXM" or "PCIe"
    availability: Availability = "unknown"
    currency: str | None = None  # with native_price, set only for a converted price
    native_price: Decimal | None = None

    @property
    def identity(self) -> tuple[str, str, str, str, bool, str]:
        return (self.provider, self.instance_name, self.region, self.zone, self.spot, self.variant)

    @property
    def key(self) -> str:
        """The identity, as text."""
        parts = (self.provider, self.instance_name, self.region, self.zone, self.market, self.variant)
        plain = "|".join(parts)
        if "%" not in plain and plain.count("|") == len(parts) - 1:
            return plain
        return "|".join(part.replace("%", "%25").replace("|", "%7C") for part in parts)

    @property
    def market(self) -> str:
        return "spot" if self.spot else "on-demand"

    @property
    def has_accelerator(self) -> bool:
        return self.gpu_name is not None

    @property
    def resold(self) -> bool:
        """Whether the provider only sells the machine, which another cloud runs."""
        return self.variant.startswith(RESOLD)

    @property
    def resold_from(self) -> str | None:
        """The cloud that runs a resold machine, in the reseller's spelling."""
        return self.variant.removeprefix(RESOLD) if self.variant.startswith(RESOLD) else None

    @property
    def country(self) -> str | None:
        """The ISO 3166 alpha-2 code of the region's country."""
        found = _places().country_of(self.provider, self.region)
        return found.code if found else None

    @property
    def continent(self) -> str | None:
        """`europe`, `north-america` and so on."""
        found = _places().country_of(self.provider, self.region)
        return found.continent if found else None

    @property
    def fabric(self) -> str | None:
        """The network that joins such machines for one job: `InfiniBand`, `EFA`, `RoCE` or `GPUDirect-...`."""
        name: str | None = _hardware().fabric_of(self.provider, self.instance_name).name
        return name

    @property
    def fabric_gbit_s(self) -> int | None:
        """The fabric's speed for the whole machine."""
        speed: int | None = _hardware().fabric_of(self.provider, self.instance_name).gbit_s
        return speed

    @property
    def peak_tflops(self) -> float | None:
        """The makers' peak for all the machine's cards, in dense FP16 or BF16. A slice has its share of a card's."""
        card = _hardware().card_tflops(self.gpu_name, self.gpu_form)
        return round(float(card) * self.gpu_count, 6) if card and self.gpu_count else None

    @property
    def price_per_tflops(self) -> Decimal | None:
        return self.per_tflops(self.price)

    def per_tflops(self, price: Decimal) -> Decimal | None:
        """What a price for this machine comes to for one peak TFLOPS."""
        card, per_card = _hardware().card_tflops(self.gpu_name, self.gpu_form), self.per_gpu(price)
        return round(per_card / card, 12) if card and per_card is not None else None

    @property
    def fixed_disk(self) -> float | None:
        """The disk that a buyer has to live with, or None where the buyer chooses its size."""
        return None if self.provider in _BOOT_DISK_IS_CHOSEN else self.disk_size

    @property
    def billed_price(self) -> Decimal:
        """The price in the provider's own currency, which no exchange rate moves."""
        return self.price if self.native_price is None else self.native_price

    @property
    def price_per_gpu(self) -> Decimal | None:
        return self.per_gpu(self.price)

    def per_gpu(self, price: Decimal) -> Decimal | None:
        """What a price for this machine comes to for one whole card."""
        if not self.gpu_count:
            return None
        if self.gpu_count % 1 == 0:
            return price / int(self.gpu_count)
        # A float cannot hold a sixth, so drop the noise that dividing by it leaves.
        return (price / Decimal(self.gpu_count)).quantize(_MICRO * _MICRO).normalize() + 0

    def to_json(self) -> dict[str, object]:
        """The fields, `price_per_gpu` and the FACTS, with prices as JSON numbers."""
        fields: dict[str, Any] = dict(zip(_KEYS, self + _derived(self), strict=True))
        for name in ("price", "native_price", "price_per_gpu", "price_per_tflops"):
            if fields[name] is not None:
                fields[name] = float(fields[name])
        return fields


_KEYS = (*Offer._fields, "price_per_gpu", *FACTS)
_derived = attrgetter("price_per_gpu", *FACTS)


@cache
def _places() -> Any:
    """The module `places`, which a query that asks for no place does without."""
    from gpuradar.offers import places

    return places


@cache
def _hardware() -> Any:
    """The module `hardware`, for the same reason."""
    from gpuradar.offers import hardware

    return hardware


def cheapest_first(offer: Offer) -> tuple[Decimal, tuple[str, str, str, str, bool, str]]:
    """A sort key that gives the same order whatever order the offers came in."""
    return (offer.price, offer.identity)


def unit_price(offer: Offer) -> Decimal:
    """What makes machines of different sizes comparable: the price per GPU, or the whole price where there is none."""
    return offer.price_per_gpu or offer.price


def is_wild(price: Decimal, usual: Decimal) -> bool:
    """Whether a price is so far above the usual one that it may be a glitch, until a second reading bears it out."""
    return price >= 2 * usual


def bears_out(price: Decimal, wild: Decimal) -> bool:
    """Whether the next reading shows that a wild price was real. It need not be equal, since spot prices drift."""
    return price >= wild * Decimal("0.8")
