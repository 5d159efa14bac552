"""The gate's check that no machine loses its GPUs unnoticed, whichever collector read it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from gpuradar.offers.machine_names import gpus_in
from gpuradar.offers.names import Card
from gpuradar.offers.offer import Offer
from gpuradar.wording import first_few

# Their collectors read their names, in which a card's may be a CPU series: Standard_A10, t4g.large.
OWN_NAMES = frozenset({"aws", "azure", "gcp"})
MACHINES_NAMED = 6


def with_named_gpus(offer: Offer) -> Offer:
    """The offer, with what its name says of GPUs wherever the reply left that out."""
    if offer.provider in OWN_NAMES:
        return offer
    card, count, is_clear = gpus_in(offer.instance_name)
    if offer.gpu_name in (None, "", offer.instance_name) and (is_clear or (card and offer.gpu_count != 0)):
        card = card or Card(offer.instance_name, offer.gpu_memory, offer.gpu_vendor, known=False)
        if card.name != offer.gpu_name:
            return offer._replace(**card.fields(offer.gpu_count or count))
    if not offer.gpu_name:
        return offer
    if card and card.name == offer.gpu_name:
        offer = offer._replace(gpu_memory=offer.gpu_memory or card.memory, gpu_form=offer.gpu_form or card.form)
    if not offer.gpu_count and (count or is_clear):
        return offer._replace(gpu_count=count and count * (card.share if card else 1))
    return offer


def gpu_warnings(offers: Sequence[Offer], previous: Iterable[Offer], said: Iterable[str]) -> list[str]:
    """Warnings of the machines whose GPUs are in doubt, other than those that the collector has `said` so of."""
    told = {word.strip(",") for line in said for word in line.split()}
    had_gpus = {offer.identity for offer in previous if offer.has_accelerator}
    names = {identity[1] for identity in had_gpus}
    plain = (o for o in offers if not o.has_accelerator and o.instance_name in names)
    matters = {
        "no GPU count, and so no price per GPU": {o.instance_name for o in offers if o.gpu_count is None} - told,
        "had GPUs, and now listed without": {o.instance_name for o in plain if o.identity in had_gpus},
    }
    return [f"{matter}: {first_few(sorted(found), MACHINES_NAMED)}" for matter, found in matters.items() if found]
