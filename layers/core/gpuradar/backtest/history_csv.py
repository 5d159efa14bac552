"""Reads a price history in CSV: one row for each reading of an offer."""

from collections.abc import Callable, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import chain
from operator import itemgetter
from typing import get_args

from gpuradar.errors import InputError
from gpuradar.inputs import values
from gpuradar.inputs.spelling import fold, quoted
from gpuradar.inputs.tables import CsvFile, Row
from gpuradar.inputs.text import TextFile, weight
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Availability, Offer

REQUIRED = ("time", "provider", "instance_name", "region", "spot", "gpu_name", "gpu_count", "price")
OPTIONAL = tuple(name for name in Offer._fields if name not in REQUIRED)

HIGHEST_PRICE = 10**9
MAX_MACHINES = 300_000
MAX_MACHINE_BYTES = 64 * 2**20

_PER_READING = ("time", "price", "native_price")
_SMALLEST_SLICE = 0.001
_MARKETS = {"spot": True, "ondemand": False}
_AVAILABILITIES: tuple[Availability, ...] = get_args(Availability)
_ARCHITECTURES = {"x86": "x86", "x86_64": "x86", "amd64": "x86", "arm": "arm", "arm64": "arm", "aarch64": "arm"}


def read_rows(text: TextFile) -> Iterator[tuple[datetime, Offer, str]]:
    """Each row's time, its machine, and its price and any native price with a space between."""
    rows = _rows(CsvFile(text, REQUIRED, OPTIONAL))
    if (first := next(rows, None)) is None:
        raise InputError(f"{text.name} has a header but no readings. Add a row for each price.")
    return chain([first], rows)


def _rows(table: CsvFile) -> Iterator[tuple[datetime, Offer, str]]:
    # A history repeats a few machines many times over, so each is read once.
    described = itemgetter(*(index for column, index in table.columns.items() if column not in _PER_READING))
    machines: dict[str, Offer] = {}
    size = 0
    for row in table.rows():
        key = "\0".join(described(row.cells)) + ("\0" if row.has("native_price") else "")
        try:
            time = row.moment("time")
            if (machine := machines.get(key)) is None:
                machine = machines[key] = _offer(row)
                size += weight(key)
            prices = str(_price(row, "price"))
            if machine.currency:
                prices += f" {_price(row, 'native_price', values.number)}"
        except InputError:
            table.date_order("time")  # a fault in the table's layout, anywhere, may be the cause of this one
            raise
        if len(machines) > MAX_MACHINES or size > MAX_MACHINE_BYTES:
            limit = f"{MAX_MACHINES:,} different offers, or {MAX_MACHINE_BYTES:,} bytes that describe them"
            raise InputError(f"{table.name}:{row.line}: this is over the limit of {limit}. Split it by provider.")
        yield time, machine, prices


def _offer(row: Row) -> Offer:
    spot = _MARKETS.get(fold(row.cell("spot")))
    offer = Offer(
        provider=row.text("provider").lower().rstrip("."),
        instance_name=row.text("instance_name"),
        region=row.text("region"),
        price=_price(row, "price"),
        spot=row.boolean("spot") if spot is None else spot,
        zone=row.text("zone") if row.has("zone") else "",
        variant=row.text("variant") if row.has("variant") else "",
        cpu=_count(row, "cpu"),
        memory=_size(row, "memory"),
        cpu_arch=_ARCHITECTURES[row.choice("cpu_arch", tuple(_ARCHITECTURES))] if row.has("cpu_arch") else None,
        disk_size=_size(row, "disk_size"),
        availability=row.choice("availability", _AVAILABILITIES) if row.has("availability") else "unknown",
    )
    return _with_currency(_with_gpus(offer, row), row)


def _with_gpus(offer: Offer, row: Row) -> Offer:
    count = _count(row, "gpu_count")
    if not row.has("gpu_name"):
        if count:
            raise row.error("gpu_name", f"the cell is empty, but gpu_count is {count:g}. Name the GPU.")
        return offer
    if count == 0:
        raise row.error("gpu_count", "0 is for a machine with no GPU. Give the count, or leave the cell empty.")
    if count and count < _SMALLEST_SLICE:
        raise row.error("gpu_count", f"{count:g} is too small a share of a GPU. Check its digits.")
    fields = identify(row.text("gpu_name"), _size(row, "gpu_memory") or None).fields(count)
    if row.has("gpu_form"):
        fields["gpu_form"] = row.choice("gpu_form", ("SXM", "PCIe"))
    if row.has("gpu_vendor") and fields["gpu_vendor"] is None:
        fields["gpu_vendor"] = row.text("gpu_vendor").lower()
    return offer._replace(**fields)


def _with_currency(offer: Offer, row: Row) -> Offer:
    if not row.has("currency"):
        if row.has("native_price"):
            raise row.error("currency", "the cell is empty, but native_price is set. Name its currency.")
        return offer
    currency = row.text("currency").upper()
    if currency == "USD":
        return offer
    if not row.has("native_price"):
        raise row.error("currency", f"{quoted(currency)} needs native_price too, since price is in US dollars.")
    return offer._replace(currency=currency, native_price=_price(row, "native_price", values.number))


def _price(row: Row, column: str, read: Callable[..., Decimal] = values.money) -> Decimal:
    price = row.amount(column, read)
    if price <= 0:
        raise row.error(column, f"{quoted(row.cell(column))} is not above 0. Correct it, or remove the row.")
    if price > HIGHEST_PRICE:
        raise row.error(column, f"{quoted(row.cell(column))} is too high for an hourly price. Check its digits.")
    return price


def _count(row: Row, column: str) -> float | None:
    if not row.has(column):
        return None
    count = row.amount(column, values.number)
    if count < 0:
        raise row.error(column, f"{quoted(row.cell(column))} is negative. Correct it, or leave the cell empty.")
    return float(count)


def _size(row: Row, column: str) -> float | None:
    return row.amount(column, values.gigabytes) if row.has(column) else None
