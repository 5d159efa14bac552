"""Why Google did not create a machine, and whether another place may fare better. Pure."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpuradar.wording import clean

LONGEST_MESSAGE = 300

_GLOBAL_RESOURCE = re.compile(r"\bglobal/|'projects/[^/']+'|service ?account", re.I)
_LOCAL_RESOURCE = re.compile(r"(zones|regions)/[-\w]+/(machineTypes|acceleratorTypes|diskTypes|subnetworks)/")
_NOT_IN_ZONE = re.compile(
    r"(not (exist|available|supported|offered|found)|unavailable|unsupported) in .{0,30}zone", re.I
)


class Refusal(NamedTuple):
    codes: str  # such as QUOTA_EXCEEDED, which a refused request spells quotaExceeded
    message: str

    def is_(self, *words: str) -> bool:
        return any(word in re.sub("[^a-z0-9]", "", self.codes.lower()) for word in words)

    def says(self, *phrases: str) -> bool:
        return any(phrase.lower() in self.message.lower() for phrase in phrases)

    @property
    def stock_out(self) -> bool:
        return self.is_("resourcepoolexhausted", "stockout") or self.says("does not have enough resources")

    def __str__(self) -> str:
        return clean(f"{self.message} ({self.codes})", LONGEST_MESSAGE)


def judge(refusal: Refusal) -> tuple[str, str]:
    """A refusal's reason, and the words for where to try next: empty if no other zone would fare better."""
    if refusal.stock_out:
        return "stock-out", "out of stock, so on to the next zone"
    if refusal.is_("quotaexceeded"):
        if refusal.says("ALL_REGIONS", "globally"):
            return "global quota", ""
        return "quota", "over quota, so on to the next region"
    if refusal.is_("preempted", "preemption") or refusal.says("preempted", "due to preemption"):
        return "preempted", "preempted while it started, so on to the next zone"
    if refusal.is_("locationpolicy") or refusal.says("constraints/gcp.resourceLocations", "denied on 'locations/"):
        return "location policy", "not allowed by the organisation, so on to the next zone"
    if refusal.says("resource.networkInterfaces[0].subnetwork"):
        return "no subnet", "no such subnet here, so on to the next zone"
    if _is_missing_here(refusal):
        return "not in zone", "something that it needs is missing here, so on to the next zone"
    if refusal.is_("ipspaceexhausted", "resourceexhausted", "notready", "unsupportedoperation", "operationrate"):
        return "zone error", "it cannot start here now, so on to the next zone"
    if refusal.is_("internalerror", "unavailable", "backenderror", "http5", "didnotstart"):
        return "zone error", "it failed to start here, so on to the next zone"
    return "error", ""


def _is_missing_here(refusal: Refusal) -> bool:
    """Whether a resource is missing in this zone. An image or a network that is missing is so in all of them."""
    if _LOCAL_RESOURCE.search(refusal.message) or _NOT_IN_ZONE.search(refusal.message):
        return True
    return refusal.is_("notfound", "http404") and not _GLOBAL_RESOURCE.search(refusal.message)
