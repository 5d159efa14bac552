"""With credentials: specs for sizes that the tables lack, and the sizes that the subscription may not have."""

from __future__ import annotations

import math
import random
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, cast

from gpuradar.offers.collection import Collection
from gpuradar.offers.offer import Offer
from gpuradar.providers.azure import sizes
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError

NO_SDK = 'the Azure SDK is not installed; run `pip install ".[azure]"` in a clone of gpuradar'
WORKERS = 4
FAILURES_BEFORE_GIVING_UP = 4  # with no success: a wrong key should not be tried on every region


class RegionSizes(NamedTuple):
    """What the subscription is told of one region, by size."""

    specs: dict[str, sizes.Specs]  # only for sizes that the tables lack
    restricted: set[str]


def add_to(collection: Collection, context: Context) -> None:
    """Add specs and restrictions to the offers. It never fails: a region with no listing keeps what it had."""
    due = sorted(region for region, reading in collection.readings.items() if reading.offers)
    if not due:
        return
    listings, reason = _fetch(context, due)
    if missed := len(due) - len(listings):
        where = f"{missed} of {len(due)} regions"
        collection.warnings.append(f"the subscription's sizes and restrictions were not updated in {where}: {reason}")
    before = {(offer.region, offer.instance_name): offer for offer in context.previous}
    for region in due:
        reading, listing = collection.readings[region], listings.get(region)
        reading.offers = [_completed(o, listing, before.get((region, o.instance_name))) for o in reading.offers]


def _completed(offer: Offer, listing: RegionSizes | None, last: Offer | None) -> Offer:
    name = offer.instance_name
    changes: dict[str, Any] = {}
    if listing and name in listing.specs:
        changes |= listing.specs[name]
    elif last and (last.cpu or last.memory) and name not in sizes.table():
        changes |= {field: value for field in sizes.Specs.__annotations__ if (value := getattr(last, field))}
    restricted = name in listing.restricted if listing else last and last.availability == "unavailable"
    if restricted:
        changes["availability"] = "unavailable"
    return offer._replace(**changes) if changes else offer


def _fetch(context: Context, regions: list[str]) -> tuple[dict[str, RegionSizes], str]:
    """The listings that came in time, and why the others did not."""
    try:
        from gpuradar.providers.azure.sdk import Skus

        skus = Skus(context.http, context.secrets)
    except ImportError:
        return {}, NO_SDK
    except Exception as error:
        return {}, _reason(error)
    return _in_time(context, regions, lambda region: listing_of(skus.in_region(region), region))


def _in_time(
    context: Context, regions: list[str], read: Callable[[str], RegionSizes]
) -> tuple[dict[str, RegionSizes], str]:
    waiting = deque(random.sample(regions, len(regions)))  # so that a short deadline starves no region for good
    listings: dict[str, RegionSizes] = {}
    reasons: list[str] = []

    def work() -> None:
        with suppress(IndexError):  # none is waiting
            while (listings or len(reasons) < FAILURES_BEFORE_GIVING_UP) and not context.http.deadline.passed():
                region = waiting.popleft()
                try:
                    listings[region] = read(region)
                except Exception as error:
                    reasons.append(_reason(error))

    # Daemons, not a pool: the SDK sleeps for any Retry-After, and has to be left behind at the deadline.
    threads = [threading.Thread(target=work, daemon=True) for _ in range(WORKERS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(min(context.http.deadline.remaining(), threading.TIMEOUT_MAX))
    return dict(listings), reasons[0] if reasons else "time ran out"


def _reason(error: Exception) -> str:
    # Only the type of another's error: its text may quote a secret.
    return str(error) if isinstance(error, ProviderError) else f"unexpected {type(error).__name__}"


def listing_of(skus: Iterable[Any], region: str) -> RegionSizes:
    listing = RegionSizes({}, set())
    machines = 0
    for sku in skus:
        name = (sku.get("name") or "").strip()
        if sku.get("resourceType") != "virtualMachines" or not name or not _covers(sku.get("locations"), region):
            continue
        machines += 1
        if name not in sizes.table():
            listing.specs[name] = _specs(name, {pair["name"]: pair["value"] for pair in sku.get("capabilities") or ()})
        # A Zone restriction leaves the size to be had in the other zones, or with no zone.
        blocks = (rule for rule in sku.get("restrictions") or () if rule.get("type") == "Location")
        if any(_covers(rule.get("values"), region) for rule in blocks):
            listing.restricted.add(name)
    if not machines:
        raise ProviderError(f"no sizes are listed for {region}")
    return listing


def _covers(locations: list[str] | None, region: str) -> bool:
    return not locations or region in (location.lower() for location in locations)


def _specs(name: str, capabilities: dict[str, str]) -> sizes.Specs:
    host = sizes.Specs(
        cpu=sizes.constrained_cpus(name) or _amount(capabilities.get("vCPUsAvailable") or capabilities.get("vCPUs")),
        memory=_amount(capabilities.get("MemoryGB")),
        cpu_arch=sizes.ARCHITECTURES.get(capabilities.get("CpuArchitectureType", "")),
    )
    gpus = _amount(capabilities.get("GPUs"))
    if not (gpus or sizes.is_accelerated(name)):
        return host
    # A slice of a card is reported as 1, so only a larger count can be believed.
    named: sizes.Specs = {**sizes.Specs(), **sizes.card_of(name).fields(None), **sizes.specs(name)}
    named |= cast(sizes.Specs, {field: value for field, value in host.items() if value})
    return {**named, "gpu_count": gpus if gpus and gpus > 1 else named["gpu_count"]}


def _amount(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if 0 < number < math.inf else None
