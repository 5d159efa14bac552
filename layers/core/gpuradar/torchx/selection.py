"""The resources for a filter: one for each machine type, whatever its regions and markets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple, Unpack, cast

from gpuradar.catalog.reader import Catalog
from gpuradar.errors import GpuradarError, InputError
from gpuradar.offers.filters import Filter, Filters
from gpuradar.offers.offer import Offer, cheapest_first
from gpuradar.providers.aws.instance_types import instance_types
from gpuradar.providers.aws.specs import priced, with_specs
from gpuradar.torchx.resource import NamedResource, UnusableError, resource_for, resource_name

# The clouds whose Kubernetes nodes carry the catalog's instance name as their instance-type label.
CLOUDS = ("aws", "azure", "gcp")
_ABOUT_THE_SALE = ("region", "location", "zone", "spot", "availability", "price", "per_gpu", "flags", "interruption")


class NoResourceError(GpuradarError, LookupError):
    """No offer that passes the filters makes a resource."""


class Selection(NamedTuple):
    resources: dict[str, NamedResource]  # by name, cheapest first
    left_out: dict[str, str]  # each name's reason

    def require_some(self) -> None:
        if self.resources:
            return
        for name, reason in self.left_out.items():
            raise NoResourceError(f"every matching machine type is left out, such as {name}: {reason}")
        raise NoResourceError("no AWS, Azure or GCP offer matches the filters")


def named_resources(catalog: Catalog, *, unpriced: bool = False, **filters: Unpack[Filters]) -> Selection:
    """A resource for each matching machine type. `unpriced` adds the EC2 types that the catalog has no offer for."""
    filters["provider"] = _clouds(filters)
    found = from_offers(catalog.query(**filters))
    if unpriced:
        extra = from_offers(_unpriced(catalog, filters))
        found.resources.update({name: replace(resource, offer=None) for name, resource in extra.resources.items()})
        found.left_out.update(extra.left_out)
    return found


def cheapest(catalog: Catalog, **filters: Unpack[Filters]) -> NamedResource:
    """The resource with the lowest price for the whole machine. Its `offer` says where, and in which market."""
    found = named_resources(catalog, unpriced=False, **filters)
    found.require_some()
    return next(iter(found.resources.values()))


def from_offers(offers: Iterable[Offer]) -> Selection:
    machines: dict[str, dict[object, Offer]] = defaultdict(dict)
    for offer in sorted(offers, key=cheapest_first):
        hardware = (offer.instance_name, offer.cpu, offer.memory, offer.gpu_count, offer.gpu_vendor)
        machines[resource_name(offer)].setdefault(hardware, offer)
    resources, left_out = [], {}
    for name, descriptions in machines.items():
        try:
            resources.append(_agreed(descriptions.values()))
        except UnusableError as error:
            left_out[name] = str(error)
    resources.sort(key=lambda resource: cheapest_first(cast(Offer, resource.offer)))
    return Selection({resource.name: resource for resource in resources}, dict(sorted(left_out.items())))


def _agreed(offers: Iterable[Offer]) -> NamedResource:
    """The resource that one type's offers agree on. An offer that lacks the specs is passed over."""
    usable, errors = [], []
    for offer in offers:
        try:
            usable.append(resource_for(offer))
        except UnusableError as error:
            errors.append(error)
    if not usable:
        raise errors[0]
    if any(resource.arguments != usable[0].arguments for resource in usable):
        raise UnusableError("its offers disagree about the hardware")
    return usable[0]


def _clouds(filters: Filters) -> list[str]:
    given = filters.get("provider")
    if given is None:
        return list(CLOUDS)
    names = [given] if isinstance(given, str) else list(given)
    if others := [name for name in names if str(name).lower() not in CLOUDS]:
        raise InputError(f"TorchX resources are made for {', '.join(CLOUDS)}, not {others[0]!r}")
    return names


def _unpriced(catalog: Catalog, filters: Filters) -> list[Offer]:
    sold = {offer.instance_name for offer in catalog.query(provider="aws")}
    # The price only completes the record: no filter reads it, and the caller drops these offers.
    machines = with_specs((priced(name, "", Decimal(1), "") for name in instance_types() if name not in sold), {})
    hardware = {name: value for name, value in filters.items() if not name.endswith(_ABOUT_THE_SALE)}
    return Filter(**cast(Filters, hardware)).select(machines)
