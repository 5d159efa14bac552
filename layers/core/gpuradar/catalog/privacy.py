"""Which providers are private: their terms restrict passing their data on, so it is never served or exported."""

from __future__ import annotations

from collections.abc import Iterable

from gpuradar.catalog.manifest import Manifest
from gpuradar.offers.offer import Offer
from gpuradar.providers.registry import PROVIDERS


def is_private(provider: str, manifest: Manifest | None = None) -> bool:
    """Whether this release says so, or the one that wrote `manifest` did."""
    known, entry = PROVIDERS.get(provider), manifest["providers"].get(provider) if manifest else None
    return bool((known and known.private) or (entry and entry["private"]))


def public(offers: Iterable[Offer], manifest: Manifest | None = None) -> list[Offer]:
    return [offer for offer in offers if not is_private(offer.provider, manifest)]
