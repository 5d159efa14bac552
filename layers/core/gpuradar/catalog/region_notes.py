"""Notes on a region pattern that does not cover the place that it seems to, as `us-*` misses Azure's eastus."""

from collections.abc import Mapping
from typing import Any

from gpuradar import wording
from gpuradar.catalog.search import Search
from gpuradar.offers import places
from gpuradar.offers.offer import Offer
from gpuradar.offers.regions import in_scope, is_pattern
from gpuradar.providers.registry import provider_title

SHOWN = 3


def region_notes(search: Search, filters: Mapping[str, Any]) -> list[str]:
    """Sentences without their full stop. It costs one more search, and only where there is a pattern."""
    given = filters.get("region") or ()
    patterns = list(filter(is_pattern, given))
    if not patterns:
        return []
    anywhere = search({name: value for name, value in filters.items() if name != "region"})
    regions = {(offer.provider, offer.region): offer for offer in anywhere}.values()
    taken = [offer for offer in regions if in_scope(offer.region, given)]
    meant = _countries(patterns)
    reached = {offer.provider for offer in taken}
    missed = [offer for offer in regions if offer.provider not in reached and offer.country in meant]

    said, notes = " or ".join(map(wording.name, patterns)), []
    if missed:
        notes.append(f"{said} leaves out {_by_cloud(missed)}. The location {_location(meant)} covers every cloud")
    european = [pattern for pattern in patterns if pattern.lower().startswith(("eu-", "eu*"))]
    abroad = {offer.country for offer in taken if in_scope(offer.region, european)} - places.countries_in([places.EU])
    if names := sorted(places.title(code) for code in abroad if code):
        notes.append(f"{said} takes in {', '.join(names)}, outside the EU. The location eu is its member states")
    return notes


def _countries(patterns: list[str]) -> set[str]:
    """The countries of the regions that match, without those that only a region's outpost lies in."""
    return {
        code
        for (provider, region), code in places.regions().items()
        if in_scope(region, patterns) and not places.is_outpost(provider, region)
    }


def _location(codes: set[str]) -> str:
    continents = {places.countries()[code].continent for code in codes}
    return " or ".join(sorted(map(str.lower, codes) if len(codes) <= SHOWN else continents))


def _by_cloud(offers: list[Offer]) -> str:
    parts = []
    for provider in sorted({offer.provider for offer in offers}):
        theirs = (wording.name(offer.region) for offer in offers if offer.provider == provider)
        names = sorted(theirs, key=lambda name: (len(name), name))  # the main ones tend to be short
        more = f" and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
        parts.append(f"{provider_title(provider)} ({', '.join(names[:SHOWN])}{more})")
    return ", ".join(parts)
