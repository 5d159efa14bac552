"""GCP's rows, for hosts and cards apart. SkyPilot adds the two, so they must sum to our price."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal

from gpuradar.catalog.exports.skypilot.sheet import NO_SUCH_MACHINE, LeftOut, Sheet, cards, facts, host
from gpuradar.offers.offer import Offer

_N1_COUNTS = {"K80": (1, 2, 4, 8), "P4": (1, 2, 4), "P100": (1, 2, 4), "T4": (1, 2, 4), "V100": (1, 2, 4, 8)}
_NOT_SOLD = Decimal("Infinity")


def writer(sheet: Sheet) -> Callable[[Offer], None]:
    built_in = {name: row["card"] for row in facts("gcp_machines.csv") for name in row["machines"].split()}
    hosts = {
        (peer.instance_name, peer.region, peer.spot): peer.price
        for peer in sheet.peers
        if not peer.has_accelerator or peer.instance_name in built_in
    }
    sold_on_demand = {name for name, _, spot in hosts if not spot}

    def write(offer: Offer) -> None:
        if not offer.zone:
            raise LeftOut("no known zone")
        name, place = offer.instance_name, {"Region": offer.region, "AvailabilityZone": offer.zone}
        if not offer.has_accelerator:
            sheet.put(host(offer) | place, offer.spot, offer.price)
            return
        attached = name.startswith("n1-") and offer.gpu_count in _N1_COUNTS.get(offer.gpu_name or "", ())
        if not (attached or name in built_in):
            raise LeftOut(NO_SUCH_MACHINE)
        # Cards that are built into the type have no price of their own here: the host carries all of it.
        alone = hosts.get((name, offer.region, offer.spot)) if attached else offer.price
        if alone is None or alone > offer.price:
            raise LeftOut("no price for the host without its cards")
        card = cards(offer, built_in.get(name)) | place
        row = sheet.put(host(offer) | place, offer.spot, alone)
        sheet.put(card, offer.spot, offer.price - alone)
        # SkyPilot picks the host by Price, even for spot. The cards' empty Price keeps the pair from on-demand plans.
        if price := hosts.get((name, offer.region, False)) if name in sold_on_demand else _NOT_SOLD:
            row.setdefault("Price", price)

    return write
