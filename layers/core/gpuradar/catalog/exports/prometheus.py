"""Best prices, stock and each cloud's age as gauges, in Prometheus's text format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple, get_args

from gpuradar.catalog import rows
from gpuradar.catalog.checks import Checks, CloudCheck
from gpuradar.offers import best
from gpuradar.offers.offer import Availability, Offer, unit_price

Labels = tuple[tuple[str, str], ...]

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class Gauge(NamedTuple):
    name: str
    meaning: str
    samples: dict[Labels, Decimal | int]


def gauges(offers: Iterable[Offer], clouds: Sequence[CloudCheck], checks: Checks, now: datetime) -> list[Gauge]:
    """The gauges of these offers and clouds. CPU machines are in none."""

    def age(time: datetime) -> int:
        return max(0, int((now - time).total_seconds()))

    gpus = [offer for offer in offers if offer.has_accelerator]
    cheapest = best.cheapest_per(filter(best.sets_best_price, gpus), _group)
    counts = Counter((_group(offer), offer.availability) for offer in gpus)
    by_cloud: dict[Labels, CloudCheck] = {(("cloud", cloud.provider),): cloud for cloud in clouds}
    read = {labels: cloud.read_at for labels, cloud in by_cloud.items() if cloud.read_at}
    return [
        Gauge(
            "gpuradar_best_price_usd",
            "The lowest list price for one GPU and hour, among whole cards that are not sold out.",
            {group: round(unit_price(offer), 9) for group, offer in cheapest.items()},
        ),
        Gauge(
            "gpuradar_best_price_age_seconds",
            "How long before this export that price was last read.",
            {group: age(checks.read_at(offer.provider, offer.region)) for group, offer in cheapest.items()},
        ),
        Gauge(
            "gpuradar_offers",
            "Offers by their stock: available, unavailable, or unknown where the cloud does not say.",
            # With zeros, so that a chart falls to 0 when the last one sells out.
            {(*group, ("stock", word)): counts[group, word] for group, _ in counts for word in get_args(Availability)},
        ),
        Gauge(
            "gpuradar_cloud_age_seconds",
            "How long before this export the cloud was last read successfully.",
            {labels: age(time) for labels, time in read.items()},
        ),
        Gauge(
            "gpuradar_cloud_last_success_timestamp_seconds",
            "The Unix time of that reading.",
            {labels: int(time.timestamp()) for labels, time in read.items()},
        ),
        Gauge(
            "gpuradar_cloud_failures",
            "How many of the cloud's latest checks have failed in a row.",
            {labels: cloud.failures for labels, cloud in by_cloud.items() if cloud.failures is not None},
        ),
    ]


def to_text(found: Iterable[Gauge]) -> bytes:
    """Samples carry no timestamp, since node_exporter refuses a file that has any."""
    return "".join(f"{line}\n" for gauge in found for line in _lines(gauge)).encode()


def _lines(gauge: Gauge) -> Iterator[str]:
    yield f"# HELP {gauge.name} {gauge.meaning}"
    yield f"# TYPE {gauge.name} gauge"
    for labels, value in sorted(gauge.samples.items()):
        pairs = ",".join(f'{name}="{text.translate(_ESCAPES)}"' for name, text in labels)
        yield f"{gauge.name}{{{pairs}}} {rows.cell(value)}"


def _group(offer: Offer) -> Labels:
    return (
        ("model", offer.gpu_name or ""),
        ("memory_gb", rows.cell(offer.gpu_memory)),
        ("cloud", offer.provider),
        ("market", offer.market),
    )
