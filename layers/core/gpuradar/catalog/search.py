"""Searching a catalog as a person would, and the one account of why a search found nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from gpuradar import wording
from gpuradar.catalog.reader import Catalog
from gpuradar.inputs.spelling import did_you_mean
from gpuradar.offers.filters import Filter
from gpuradar.offers.interruption_limit import ANY_BAND
from gpuradar.offers.offer import Offer

Search = Callable[[Mapping[str, Any]], list[Offer]]

NAMES_LISTED = 8


def gpus_unless_asked(catalog: Catalog, filters: Mapping[str, Any]) -> list[Offer]:
    """The offers that pass, with CPU machines only if the filters ask for them."""
    wanted = Filter(**filters)
    gpus_only = {} if wanted.asks_for_cpu_machines or wanted.needs_accelerator else {"min_gpu_count": 1e-6}
    return catalog.select(Filter(**{**gpus_only, **filters}))


def unplaced_note(search: Search, filters: Mapping[str, Any]) -> str | None:
    """What to say of the offers that pass all but `location`, and fail that because their place is not known."""
    if not filters.get("location"):
        return None
    return wording.unplaced(search({name: value for name, value in filters.items() if name != "location"}))


def unbanded_note(search: Search, filters: Mapping[str, Any]) -> str | None:
    """What to say of the spot offers that pass all but `max_interruption`, and fail that as their band is not known."""
    if filters.get("max_interruption") is None:
        return None
    known = {offer.identity for offer in search({**filters, "max_interruption": ANY_BAND})}
    rest = search({**filters, "max_interruption": None})
    return wording.unbanded(offer for offer in rest if offer.spot and offer.identity not in known)


class WhyEmpty:
    """Which filters are to blame for a search with no result. Each answer is by name, and costs further searches."""

    def __init__(self, search: Search, filters: Mapping[str, Any]) -> None:
        self._search, self._filters = search, filters

    @cached_property
    def hopeless(self) -> list[str]:
        """The filters that match nothing even by themselves."""
        return [name for name in self._filters if not self.passing(name)]

    @cached_property
    def without(self) -> dict[str, list[Offer]]:
        """What there would be without each filter, where that is anything."""
        rests = {name: self.passing(*(other for other in self._filters if other != name)) for name in self._filters}
        return {name: offers for name, offers in rests.items() if offers}

    @property
    def first_too_many(self) -> list[str]:
        """The filters in their order, up to the one that leaves nothing."""
        names = list(self._filters)
        return next(names[:count] for count in range(1, len(names) + 1) if not self.passing(*names[:count]))

    def passing(self, *names: str) -> list[Offer]:
        return self._search({name: self._filters[name] for name in names})

    def nearest(self, name: str, offers: list[Offer], *, listing: bool = True) -> str:
        """A sentence on what comes closest to a filter, among offers that it rejects, or nothing.

        `listing` gives the names that they have, where none is a likely spelling of the one asked for.
        """
        from gpuradar.offers.names import stated

        field, value = name.removeprefix("min_").removeprefix("max_"), self._filters[name]
        cells: set[Any] = {getattr(offer, field, None) for offer in offers}
        present = sorted(cells - {None, ""})
        if not present or name == "spot":
            return ""
        if field != name:
            word, best = ("highest", present[-1]) if name.startswith("min_") else ("lowest", present[0])
            return f" The {word} is {wording.money(best) if field.startswith('price') else f'{best:g}'}."
        is_a_slip = name not in ("availability", "fabric") and not (name == "gpu_name" and stated(value[0]))
        hint = did_you_mean(value[0], present) if is_a_slip else ""
        more = f" and {len(present) - NAMES_LISTED:,} more" if len(present) > NAMES_LISTED else ""
        listed = f" They have: {', '.join(map(wording.name, present[:NAMES_LISTED]))}{more}."
        return hint or (listed if listing else "")
