"""How money, ages, hardware and places are written, wherever they are shown. Results are safe to print."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction

from gpuradar.offers.offer import Offer

STOCK = {"available": "in stock", "unavailable": "sold out"}
LONGEST_NAME = 80


def clean(text: str, limit: int | None = None) -> str:
    """One line, with no control, invisible or direction-changing characters."""
    if not text.isprintable():
        text = "".join(char for char in text if char.isspace() or unicodedata.category(char) not in ("Cc", "Cf", "Cs"))
    line = " ".join(text.split())
    return line if limit is None else clip(line, limit)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def name(text: str) -> str:
    """A name that a provider or a user chose."""
    return clean(text, LONGEST_NAME)


def money(amount: Decimal, currency: str = "USD", digits: int = 4) -> str:
    """To `digits` significant digits, and at least to the cent: $21.96, $1.097, $3.00, EUR 0.75."""
    places = max(2, digits - 1 - amount.adjusted())
    whole, _, part = f"{amount.quantize(Decimal(10) ** -places, ROUND_HALF_UP):,f}".partition(".")
    number = f"{whole}.{part.rstrip('0'):0<2}"
    return f"${number}" if currency == "USD" else f"{name(currency)} {number}"


def percent(fraction: Decimal) -> str:
    """20%, with a decimal where rounding would mislead: 4.5%, 99.7%."""
    value = fraction * 100
    if 0 < value < Decimal("0.05"):
        return "<0.1%"
    step = Decimal(1) if 10 <= abs(value) < 99 else Decimal("0.1")
    return f"{value.quantize(step, ROUND_HALF_UP):f}".removesuffix(".0") + "%"


def gpu_count(count: float | None) -> str:
    """8, 1/6, or ? when it is not known."""
    if count is None:
        return "?"
    fraction = Fraction(count).limit_denominator(64)
    return str(fraction) if abs(fraction - count) < 1e-4 else f"{count:g}"


def gpu_model(offer: Offer) -> str:
    """A100 80 GB SXM. Empty for a machine with no accelerator."""
    if offer.gpu_name is None:
        return ""
    parts = (name(offer.gpu_name), offer.gpu_memory and f"{offer.gpu_memory:g} GB", name(offer.gpu_form or ""))
    return " ".join(part for part in parts if part)


def hardware(offer: Offer) -> str:
    """8 x A100 40 GB SXM, or the CPUs and memory of a machine with no accelerator."""
    if offer.has_accelerator:
        return gpu_model(offer) if not offer.gpu_count else f"{gpu_count(offer.gpu_count)} x {gpu_model(offer)}"
    parts = (offer.cpu and f"{offer.cpu:g} vCPU", offer.memory and f"{offer.memory:g} GiB")
    return ", ".join(part for part in parts if part) or "CPU machine"


def fabric(offer: Offer) -> str:
    """InfiniBand 3,200 Gbit/s. Empty for a machine with none that we know of."""
    return f"{offer.fabric} {offer.fabric_gbit_s:,} Gbit/s" if offer.fabric_gbit_s else offer.fabric or ""


def instance(offer: Offer) -> str:
    note = f"resold from {offer.resold_from}" if offer.resold else offer.variant
    return name(offer.instance_name) + (f" ({name(note)})" if note else "")


def place(offer: Offer) -> str:
    """us-east-1, us-east-1 (use1-az4), or the zone alone when it spells out its region."""
    if not offer.zone:
        return name(offer.region)
    return name(offer.zone) if offer.zone.startswith(offer.region) else f"{name(offer.region)} ({name(offer.zone)})"


def moment(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def span(length: timedelta) -> str:
    """A length of time in its largest useful unit: 40s, 15m, 6h, 3d."""
    seconds = max(0, int(length.total_seconds()))
    for unit, size, least in (("d", 86400, 2), ("h", 3600, 1), ("m", 60, 1)):
        if seconds >= size * least:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    """A list that stops after `most` names: `a, b and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def unbanded(offers: Iterable[Offer]) -> str | None:
    """A sentence, without its full stop, on spot offers whose band is not known. None if there are none."""
    clouds = Counter(name(offer.provider) for offer in offers)
    if not clouds:
        return None
    listed = first_few([f"{cloud} {number:,}" for cloud, number in clouds.most_common()], 5)
    return f"the limit on interruptions leaves out {counted(clouds.total(), 'spot offer')} of unknown band ({listed})"


def unplaced(offers: Iterable[Offer]) -> str | None:
    """A sentence, without its full stop, on those of the offers that no location can match. None if there are none."""
    found = [offer for offer in offers if offer.country is None]
    if not found:
        return None
    regions = sorted({f"{name(offer.provider)} {name(offer.region)}" for offer in found})
    listed = ", ".join(regions[:3]) + (f" and {len(regions) - 3:,} more" if len(regions) > 3 else "")
    return f"the location leaves out {counted(len(found), 'offer')} of unknown place ({listed})"
