"""JarvisLabs: one reply lists every pool of GPUs, priced for one GPU in the account's currency."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import chain
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, model_validator

from gpuradar.offers.collection import Collection
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, advising
from gpuradar.providers.exchange import Rate, usd_rate
from gpuradar.providers.plans import believable, left_out, on_demand, period_hours
from gpuradar.providers.registry import PROVIDERS
from gpuradar.providers.replies import envelope, read_rows, readable
from gpuradar.providers.side import SideReading
from gpuradar.terms.term import Term

NAME = "jarvislabs"
API = "https://backendn.jarvislabs.net/misc"
ONLY_COUNTS = {"europe-01": (1, 8)}

_UNITS = {"w": "week", "m": "month", "y": "year"}


class _Reply(BaseModel):
    server_meta: list[Any]
    currency: Annotated[Literal["USD", "INR", ""], BeforeValidator(lambda text: str(text or "").upper())] = ""


class _PaysInRupees(BaseModel):
    success: bool = Field(validation_alias=AliasChoices("success", "sucess"))  # the vendor's SDK takes both


class _Pool(BaseModel):
    """Prices and sizes are for one GPU."""

    gpu_type: str
    region: str
    workload_type: str | None = None  # vm or container; None for both
    num_gpus: int | None = Field(None, ge=0, le=72)  # the most in one machine
    vram: float | None = None
    cpus_per_gpu: float | None = None
    ram_per_gpu: float | None = None
    price_per_hour: Decimal | None = None
    spot_price: Decimal | None = None
    spot_only_server: bool | None = None
    num_free_devices: int | None = None
    effective_num_free_devices: int | None = None
    spot_num_free_devices: int | None = None
    reserved_pricing: Any = None

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, row: Any) -> Any:
        return {name: value for name, value in row.items() if value != ""} if isinstance(row, dict) else row


def collect(context: Context) -> Collection:
    rows, rate = _read(context)
    reading = read_rows(rows, _Pool, lambda pool: map(rate.convert, _offers(pool)))
    # Several pools may sell one machine: the one to buy from has stock, and then the lowest price.
    best_last = sorted(reading.offers, key=lambda o: (o.availability == "available", -o.price, repr(o)))
    reading.offers = list({offer.identity: offer for offer in best_last}.values())
    return Collection.whole(reading, *rate.warnings)


def terms(context: Context) -> SideReading[Term]:
    """Reserved prices, from a month to two years."""
    stored = {offer.identity: offer for offer in on_demand(context.previous)}
    if not stored:
        return SideReading()
    rows, rate = _read(context)

    def terms_of(row: Any) -> list[Term]:
        pool = _Pool.model_validate(row)
        offers = [stored[offer.identity] for offer in _offers(pool) if offer.identity in stored]
        return [
            Term(NAME, o.instance_name, o.region, "reserved", hours, believable(usd, o.price), "reserved", o.variant)
            for hours, price in _reserved(pool.reserved_pricing)
            for o in offers
            for usd in [price * rate.usd * Decimal(o.gpu_count or 0)]
        ]

    found, faults = readable(rows, terms_of)
    dearest_last = sorted(chain(*found), key=lambda term: term.hourly)
    unique = {term._replace(hourly=Decimal(0)): term for term in dearest_last}
    return SideReading(list(unique.values()), warnings=left_out("pools' reserved prices", len(found), faults))


class _Reserved(BaseModel):
    reserved_pricing: dict[str, Decimal | None] | None


def _reserved(pricing: Any) -> Iterator[tuple[int, Decimal]]:
    """The hours and the price of each period that is sold, from keys such as `reserved_3m`."""
    for key, price in (_Reserved(reserved_pricing=pricing).reserved_pricing or {}).items():
        period = key.removeprefix("reserved_")
        if price and period[:-1].isdecimal():
            yield period_hours(Decimal(period[:-1]), _UNITS.get(period[-1], "")), price


def _read(context: Context) -> tuple[list[Any], Rate]:
    variable, headers = context.bearer(*PROVIDERS[NAME].keys)
    with advising(dict.fromkeys((401, 403), f"check {variable}")):
        reply = envelope(_Reply, context.http.get(f"{API}/server_meta", headers=headers))
    return reply.server_meta, usd_rate(context, reply.currency or _currency(context, headers))


def _currency(context: Context, headers: Mapping[str, str]) -> str:
    try:
        return "INR" if envelope(_PaysInRupees, context.http.get(f"{API}/", headers=headers)).success else "USD"
    except ProviderError as error:
        raise ProviderError(f"cannot tell whether the account's prices are in INR or USD: {error}") from error


def _offers(pool: _Pool) -> Iterator[Offer]:
    if pool.price_per_hour is None and not pool.spot_price:
        raise ValueError("a pool with no price")
    free = pool.num_free_devices if pool.effective_num_free_devices is None else pool.effective_num_free_devices
    markets = []
    if pool.price_per_hour is not None and not pool.spot_only_server:
        markets.append((False, pool.price_per_hour, free))
    if pool.spot_price and pool.workload_type != "vm":  # a VM's row has a spot price too, but none can be bought
        markets.append((True, pool.spot_price, pool.spot_num_free_devices))
    card = identify(pool.gpu_type, pool.vram)
    counts = ONLY_COUNTS.get(pool.region) or range(1, (pool.num_gpus or 1) + 1)
    for spot, price, devices in markets:
        for count in (count for count in counts if count <= (pool.num_gpus or count)):
            yield Offer(
                NAME,
                f"{pool.gpu_type}-{count}x",
                pool.region,
                price * count,
                spot=spot,
                variant=pool.workload_type or "",
                cpu=pool.cpus_per_gpu and pool.cpus_per_gpu * count,
                memory=pool.ram_per_gpu and pool.ram_per_gpu * count,
                cpu_arch=card.host_arch,
                availability="unknown" if devices is None else "available" if devices >= count else "unavailable",
                **card.fields(count),
            )
