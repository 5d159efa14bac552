"""The past as updates: what each version did to the offers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal

from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer

PRICE_BOUNDS = ("min_price", "max_price", "min_price_per_gpu", "max_price_per_gpu")


class Listing:
    """An offer apart from its price. Most changes move only the price, so each is held as a listing and a text."""

    __slots__ = ("key", "offer")

    def __init__(self, offer: Offer) -> None:
        self.key, self.offer = offer.key, offer

    def at(self, price: str) -> Offer:
        return tuple.__new__(Offer, (*self.offer[:3], Decimal(price), *self.offer[4:]))


Quote = tuple[Listing, str | None]  # with no price, the offer has left


@dataclass(slots=True)
class Update:
    """What one version changed."""

    version: str
    rows: dict[str, Quote] = field(default_factory=dict)  # by offer key
    collections: dict[str, str | None] = field(default_factory=dict)  # each provider's new version; None if it left
    corrected: list[str] = field(default_factory=list)  # the keys of offers whose GPU now has another name
    whole: bool = False  # it holds every offer and provider, so any other has left
    lost: bool = False  # its version cannot be read, so it changes nothing

    def offers(self, known: Iterable[str]) -> dict[str, Offer | None]:
        """What has become of each offer that it touches, given the keys of those that were there before."""
        left = dict.fromkeys(known if self.whole else ())
        return left | {key: listing.at(price) if price else None for key, (listing, price) in self.rows.items()}


@dataclass(frozen=True)
class Scope:
    """What a reader needs. It may be given more, and filters that out itself."""

    wanted: Filter = field(default_factory=Filter)
    models: set[str] | None = None  # GPU names in lower case; None for all
    kinds: tuple[str, ...] = ("gpu",)
    details: bool = False  # whether it needs each update's `collections` and `corrected`
    private: bool = True  # whether it may be given private providers' offers
    forgiving: bool = False  # whether a lost file counts as no offers, and not as an error


def fold(version: str, updates: Iterable[Update], *, whole: bool = False) -> Update:
    """Several updates, oldest first, as one."""
    folded = Update(version, whole=whole)
    for update in updates:
        folded.rows |= update.rows
        folded.collections |= update.collections
        folded.corrected += update.corrected
    return folded
