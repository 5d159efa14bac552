"""Refines a region's offers with EC2's answers, and decides what happens when it gives none."""

from __future__ import annotations

from collections.abc import Sequence

from gpuradar.offers.collection import Reading
from gpuradar.offers.offer import Offer
from gpuradar.providers.aws import ec2
from gpuradar.providers.aws.instance_types import InstanceType, instance_type, instance_types
from gpuradar.providers.aws.notes import Absences, Warnings
from gpuradar.providers.aws.signed import AuthFailureError, Signed
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError


class Zones:
    def __init__(self, context: Context, signed: Signed, warnings: Warnings) -> None:
        self._now, self._signed, self._warnings = context.now, signed, warnings
        self._absences = Absences(context)
        # Kept between collections, so that specs do not come and go with EC2's health.
        self._described = context.cache.setdefault("described_types", {})
        self._asked: set[str] = set()
        self._refused: set[str] = set()

    def described(self) -> dict[str, InstanceType]:
        return {name: InstanceType(**facts) for name, facts in self._described.copy().items()}

    def refine(self, region: str, reading: Reading, previous: Sequence[Offer]) -> None:
        """Put zonal accelerator spot prices in place of the regional ones, and learn the types that we lack."""
        if not ec2.has_api(region):
            return
        self._asked.add(region)
        were_zonal = {offer.instance_name for offer in previous if offer.zone}
        zonal = self._zonal(region, reading.offers, were_zonal)
        if zonal is None:
            return
        if zonal.offers:
            # A type that EC2 leaves out once is a miss for the gate to judge, not a return to the regional price.
            replaced = were_zonal | {offer.instance_name for offer in zonal.offers}
            kept = [offer for offer in reading.offers if not (offer.spot and offer.instance_name in replaced)]
            reading.offers = kept + zonal.offers
            reading.unreadable += zonal.unreadable
        self._describe(region, reading.offers)

    def warn_if_always_refused(self) -> None:
        if self._refused == self._asked:
            matter = "EC2 refused the credentials wherever it was asked, so spot prices are regional"
            self._warnings.add(matter, self._refused)

    def _zonal(self, region: str, offers: Sequence[Offer], were_zonal: set[str]) -> Reading | None:
        """The region's accelerator spot prices by zone, or None if EC2 cannot be asked there."""
        accelerated = {name for name, facts in instance_types().items() if facts.accelerator}
        accelerated |= were_zonal | {offer.instance_name for offer in offers if offer.has_accelerator}
        try:
            zonal = ec2.zonal_spot(self._signed, region, accelerated, self._now)
        except AuthFailureError as error:
            if self._absences.is_fault(region, "zonal", absent=bool(were_zonal)):
                raise ProviderError(f"{error}: the credentials are wrong, or the region was disabled") from None
            self._refused.add(region)
            return None
        except ProviderError as error:
            if were_zonal:
                raise
            self._warnings.add(f"Spot prices are regional, because {error}", [region])
            return None
        if self._absences.is_fault(region, "zonal", absent=bool(were_zonal) and not zonal.offers):
            raise ProviderError("EC2 gave no zonal spot price where it had some")
        if not zonal.offers and any(offer.spot and offer.has_accelerator for offer in offers):
            self._warnings.add("Spot prices are regional, because EC2 gave none by zone id", [region])
        return zonal

    def _describe(self, region: str, offers: Sequence[Offer]) -> None:
        accelerated = {o.instance_name: o.has_accelerator for o in offers if not instance_type(o.instance_name)}
        lacking = {name for name in accelerated if not self._is_settled(name, accelerated[name])}
        try:
            for facts in ec2.describe_types(self._signed, region, lacking):
                self._described[facts.name] = facts._asdict()
        except ProviderError as error:
            self._warnings.add(f"New instance types lack some specs, because {error}", [region])

    def _is_settled(self, name: str, accelerated: bool) -> bool:
        """Whether EC2 has described the type in full. It often describes a new one only in part at first."""
        needed = ("cpu", "memory", "accelerator", "accelerator_count") if accelerated else ("cpu", "memory")
        return all(self._described.get(name, {}).get(field) for field in needed)
