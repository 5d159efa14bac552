"""Leaves out a reseller's offers that we collect directly or from another reseller, so no machine counts twice."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import read_file
from gpuradar.offers import places
from gpuradar.offers.collection import Collection
from gpuradar.offers.offer import Offer
from gpuradar.offers.regions import in_scope
from gpuradar.pipeline.collect.health import FAILURES_TO_ALERT
from gpuradar.pipeline.needs import Connected
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.heads import read_head
from gpuradar.wording import hardware

LEFT_OUT = "resold"  # in a reseller's cache: the lots that its stored offers lack

# A machine that two resellers list stays with the earlier one.
_RESELLERS = [name for name, provider in PROVIDERS.items() if provider.resells]

# The resellers' names for a cloud, without separators, where they differ.
_OTHER_NAMES = {
    "crusoecloud": "crusoe",
    "datacrunch": "verda",
    "lambda": "lambdalabs",
    "latitudesh": "latitude",
    "nexgen": "hyperstack",
    "oracle": "oci",
    "ovh": "ovhcloud",
    "vast": "vastai",
}


class Lot(NamedTuple):
    """A reseller's offers that are kept or left out together."""

    cloud: str
    spot: bool
    country: str | None
    machine: str = ""  # its GPUs, if an earlier reseller may list it too


def leave_out_direct(
    deployment: Connected, collection: Collection, previous: Sequence[Offer], memory: dict[str, Any]
) -> None:
    """Mark the offers that are collected directly. Those that go, or come back, for that reason are no news."""
    listed = [offer for reading in collection.readings.values() for offer in reading.offers]
    lots = {offer.key: lot for offer in (*listed, *previous) if (lot := _lot(offer))}
    if not lots:
        return
    # With no memory, any lot may have been left out.
    before = {Lot(*lot) for lot in memory[LEFT_OUT]} if LEFT_OUT in memory else set(lots.values())
    known = {*lots.values(), *before}
    direct = set(filter(partial(_is_direct, deployment, cache(partial(_markets, deployment))), known))
    direct |= known & _listed_earlier(deployment, (listed or previous)[0].provider)
    # A lot that is let in again is remembered until it has been stored, since this collection may yet be refused.
    awaited = before - direct - set(map(_lot, previous))
    collection.omitted |= {key for key, lot in lots.items() if lot in direct}
    collection.quiet |= collection.omitted | {key for key, lot in lots.items() if lot in awaited}
    is_first = not previous and LEFT_OUT not in memory
    memory[LEFT_OUT] = sorted(map(list, direct if is_first else direct | awaited), key=repr)


def leave_out_as_before(look: Collection, stored: Iterable[Offer], memory: dict[str, Any]) -> None:
    """Take out of a look what the last collection left out. It reads nothing, as it runs each minute."""
    if lots := {Lot(*lot) for lot in memory.get(LEFT_OUT, ())}:
        lots -= set(map(_lot, stored))
        for reading in look.readings.values():
            reading.offers = [offer for offer in reading.offers if _lot(offer) not in lots]


def _lot(offer: Offer) -> Lot | None:
    """None unless we may have it from elsewhere: from its own cloud, or from an earlier reseller."""
    if not offer.resold_from:
        return None
    lot = _machine_lot(offer)
    if offer.provider in _RESELLERS[1:]:
        return lot
    return lot._replace(machine="") if lot.cloud in PROVIDERS else None


def _machine_lot(offer: Offer) -> Lot:
    name = "".join(filter(str.isalnum, offer.resold_from or "")).lower()
    return Lot(_OTHER_NAMES.get(name, name), offer.spot, offer.country, hardware(offer))


def _listed_earlier(deployment: Connected, reseller: str) -> set[Lot]:
    """The GPU machines, in a known country, of the resellers before this one that are on and answering."""
    lots: set[Lot] = set()
    for name in _RESELLERS[: _RESELLERS.index(reseller)]:
        head = read_head(deployment.table, name)
        if (
            head.entry
            and head.failures < FAILURES_TO_ALERT
            and deployment.config.is_on(name, deployment.secrets.names())
        ):
            with suppress(CatalogError):
                offers = read_file(deployment.blobs, head.entry["files"].get("gpu"))
                lots |= {_machine_lot(offer) for offer in offers if offer.country}
    return lots


def _is_direct(deployment: Connected, markets: Callable[[str], set[bool]], lot: Lot) -> bool:
    if lot.cloud not in PROVIDERS or lot.spot not in markets(lot.cloud):
        return False
    scope = deployment.config.provider(lot.cloud).regions
    if scope is None or lot.country is None:
        return True
    # A reseller has its own names for regions, so only the countries can be compared.
    regions = (region for region in (*places.possible_regions(lot.cloud), *scope) if in_scope(region, scope))
    return any((found := places.country_of(lot.cloud, region)) and found.code == lot.country for region in regions)


def _markets(deployment: Connected, name: str) -> set[bool]:
    """The markets of a cloud that are collected, as values of `spot`. One that has yet to be tried is trusted."""
    provider, keys = PROVIDERS[name], deployment.secrets.names()
    if not (deployment.config.is_on(name, keys) and provider.has_key(keys)):
        return set()
    head, markets = read_head(deployment.table, name), {False, True}
    if head.entry:
        with suppress(CatalogError):
            markets = {offer.spot for offer in read_file(deployment.blobs, head.entry["files"].get("gpu"))}
    elif head.failures >= FAILURES_TO_ALERT:
        return set()
    if provider.on_demand_key is None:
        return markets
    if provider.on_demand_key not in keys:
        return markets - {False}
    return markets if head.warnings else markets | {False}  # the key may be newer than the offers
