"""Gives priced offers their hardware: from our table, else from EC2's description, else from the price list."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cache

from gpuradar.offers.accelerators import GRACE_CHIPS
from gpuradar.offers.machine_names import gpus_in
from gpuradar.offers.names import Card, GpuFields, identify
from gpuradar.offers.offer import Offer
from gpuradar.providers.aws.instance_types import InstanceType, family_of, instance_type, instance_types

ACCELERATED_SERIES = re.compile(r"(?:u-)?(p|g|gr|inf|trn|dl|f|vt)\d")
_ACCELERATED_CATEGORY = re.compile(r"gpu|asic|fpga|accelerat", re.IGNORECASE)


def priced(name: str, region: str, price: Decimal, category: str, *, spot: bool = False) -> Offer:
    """An offer that still lacks its specs. `category` is the price list's heading for the type."""
    offer = Offer("aws", name, region, price, spot)
    if ACCELERATED_SERIES.match(name) or _ACCELERATED_CATEGORY.search(category):
        return offer._replace(gpu_name=family_of(name), gpu_count=None)
    return offer


def with_specs(offers: Iterable[Offer], described: Mapping[str, InstanceType]) -> list[Offer]:
    """The offers with their hardware. All of one type get the same, so put first those that came with some."""
    machines: dict[str, Offer] = {}
    complete = []
    for offer in offers:
        name = offer.instance_name
        if name not in machines:
            machines[name] = _machine(offer, instance_type(name) or described.get(name))
        complete.append(machines[name]._replace(price=offer.price, spot=offer.spot, zone=offer.zone))
    return complete


def _machine(offer: Offer, facts: InstanceType | None) -> Offer:
    name = offer.instance_name
    facts = facts or InstanceType(name)
    machine = Offer(
        "aws",
        name,
        offer.region,
        offer.price,
        cpu=facts.cpu or offer.cpu,
        memory=facts.memory or offer.memory,
        cpu_arch=facts.cpu_arch,
        disk_size=facts.disk_size,
    )
    # Only our table may say that a type which is listed among the accelerators has none.
    if facts.accelerator is not None or (offer.has_accelerator and not instance_type(name)):
        machine = machine._replace(**_accelerator(facts))
        return machine._replace(cpu_arch="arm") if machine.gpu_name in GRACE_CHIPS else machine
    return machine


def _accelerator(facts: InstanceType) -> GpuFields:
    family = family_of(facts.name)
    source = facts if instance_type(facts.name) else _accelerated_families().get(family, facts)
    if not source.accelerator:
        if named := gpus_in(family.partition("-")[2]).card:  # p6e-gb300
            return named.fields(facts.accelerator_count)
        # Not through `identify`: a family's name may happen to spell a card's, as p4 does.
        return Card(family, known=False).fields(facts.accelerator_count)
    card = identify(source.accelerator, source.accelerator_memory)
    return card._replace(form=source.accelerator_form or card.form).fields(facts.accelerator_count)


@cache
def _accelerated_families() -> dict[str, InstanceType]:
    """One size of each family with accelerators, since the sizes of a family share their card."""
    return {family_of(name): facts for name, facts in instance_types().items() if facts.accelerator}
