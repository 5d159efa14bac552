"""What differs between two versions."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from gpuradar.catalog.files import File
from gpuradar.catalog.source import Source
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import Offer, cheapest_first


class Changed(NamedTuple):
    before: Offer
    after: Offer

    @property
    def fields(self) -> list[str]:
        return [name for name, old, new in zip(Offer._fields, self.before, self.after, strict=True) if old != new]

    @property
    def price_change(self) -> Decimal:
        """The change as a fraction of the old price in USD: -0.1 is a tenth cheaper."""
        return self.after.price / self.before.price - 1


class Diff(NamedTuple):
    before: str | None  # version ids; None comes before the first
    after: str
    added: list[Offer]  # cheapest first
    removed: list[Offer]
    changed: list[Changed]  # the largest fall first


def between(source: Source, old: list[File], new: list[File], wanted: Filter, versions: tuple[str | None, str]) -> Diff:
    """An offer counts if it matches on either side, so one that crosses a price limit has changed, not come or gone."""
    shared = {file["sha256"] for file in old} & {file["sha256"] for file in new}
    before, after = (_offers(source, (f for f in files if f["sha256"] not in shared)) for files in (old, new))
    gone, come = {o.identity: o for o in before - after}, {o.identity: o for o in after - before}
    pairs = [Changed(gone.pop(identity), come.pop(identity)) for identity in gone.keys() & come.keys()]
    changed = [pair for pair in pairs if any(map(wanted, pair))]
    changed.sort(key=lambda pair: (pair.price_change, cheapest_first(pair.after)))
    added, removed = (sorted(wanted.select(side.values()), key=cheapest_first) for side in (come, gone))
    return Diff(*versions, added, removed, changed)


def _offers(source: Source, files: Iterable[File]) -> set[Offer]:
    return {offer for file in files for offer in source.offer_file(file).select(Filter())}
