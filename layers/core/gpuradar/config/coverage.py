"""Which offers a rule matches, and why it matches none."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from gpuradar import wording
from gpuradar.alerts.bands import with_bands
from gpuradar.alerts.match import CHANGING
from gpuradar.alerts.rules import MARKET_KINDS, Rule
from gpuradar.catalog.privacy import is_private
from gpuradar.catalog.reader import Catalog
from gpuradar.catalog.region_notes import region_notes
from gpuradar.catalog.search import Search, WhyEmpty, gpus_unless_asked, unbanded_note, unplaced_note
from gpuradar.config.model import Config
from gpuradar.offers import places
from gpuradar.offers.best import sets_best_price
from gpuradar.offers.filters import ON_PLACE, Filter
from gpuradar.offers.offer import Offer
from gpuradar.offers.regions import in_scope
from gpuradar.providers.registry import PROVIDERS

_LISTS_OF_NAMES = ("region", "exclude_region", "zone", "instance_name", "variant")
NONE_COUNTS = "all of its offers are sold out or slices of a card, and those set no best price"


@dataclass(frozen=True)
class Coverage:
    """What one rule can see. Limits on price and stock are set aside, since an offer moves in and out of them."""

    offers: int | None = None  # None where there is no catalog to count in
    providers: dict[str, int] = field(default_factory=dict)
    within_limits: int | None = None  # those of them that pass its limits on price and stock now
    problem: str | None = None  # why it matches nothing
    notes: list[str] = field(default_factory=list)


def coverage(rule: Rule, config: Config, catalog: Catalog, *, public: bool = False) -> Coverage:
    """What the rule matches in a catalog. `public` leaves out the private providers, as a watch does."""

    def search(filters: Mapping[str, Any]) -> list[Offer]:
        off = [name for name in catalog.providers if config.is_switched_off(name) or (public and is_private(name))]
        return gpus_unless_asked(catalog, {**filters, "exclude_provider": [*off, *filters.get("exclude_provider", ())]})

    filters = rule.match.as_filters(without=CHANGING)
    offers = search(filters)
    notes = [*region_notes(search, filters), *filter(None, [unplaced_note(search, filters)])]
    if not offers:
        return Coverage(0, {}, 0, f"it matches no offer: {_blame(search, filters, 'offer')}", notes)
    clouds = Counter(offer.provider for offer in offers)
    within = with_bands(rule, catalog.side.interruption_of).matches.select(offers)
    notes += filter(None, [unbanded_note(search, {**filters, "max_interruption": rule.match.max_interruption})])
    notes += _idle_names(search, filters, "offer")
    if rule.when in MARKET_KINDS:
        within = list(filter(sets_best_price, within))
        notes += [] if any(map(sets_best_price, offers)) else [NONE_COUNTS]
    return Coverage(len(offers), dict(clouds.most_common()), len(within), None, notes)


def coverage_by_table(rule: Rule, config: Config, keys: Container[str]) -> Coverage:
    """As much as the table of places can tell, where there is no catalog."""
    filters = {name: value for name, value in rule.match.as_filters().items() if name in ON_PLACE}
    clouds = {*config.providers_on(keys), *map(str.lower, rule.match.provider or ())}
    if not filters.keys() - {"provider"} or not clouds:
        return Coverage()
    named = [*filters.get("region", ()), *filters.get("exclude_region", ())]
    resellers = {name for name, one in PROVIDERS.items() if one.resells} - {*map(str.lower, rule.match.provider or ())}
    stand_ins = [
        Offer(provider, "", region, Decimal(1))
        for provider in sorted(clouds)
        # A reseller's regions are placed by their spelling, so any slip would pass for one of them.
        for region in _regions(provider, config, [] if provider in resellers else named)
    ]

    def search(some: Mapping[str, Any]) -> list[Offer]:
        return Filter(**some).select(stand_ins)

    notes = region_notes(search, filters)
    if not search(filters):
        return Coverage(problem=f"it matches no known region: {_blame(search, filters, 'region')}", notes=notes)
    return Coverage(notes=[*notes, *_idle_names(search, filters, "known region")])


def _regions(provider: str, config: Config, named: list[str]) -> list[str]:
    """The regions that may be collected, and those of `named` that exist: `advice` tells if one is not collected."""
    scope = config.provider(provider).regions
    known = [region for region in places.possible_regions(provider) if in_scope(region, scope)]
    return list(dict.fromkeys([*known, *(name for name in named if places.country_of(provider, name))]))


def _blame(search: Search, filters: Mapping[str, Any], noun: str) -> str:
    if not filters or not search({}):
        return "the catalog has none with a GPU"
    why = WhyEmpty(search, filters)
    for name in why.hopeless:
        return f"nothing passes {_written(name, filters[name])}.{why.nearest(name, why.passing())}".removesuffix(".")
    if why.without:
        return "there would be " + ", and ".join(
            f"{wording.counted(len(rest), noun)} without {_written(name, filters[name])}"
            for name, rest in why.without.items()
        )
    *before, last = (_written(name, filters[name]) for name in why.first_too_many)
    return f"{last} leaves none of those that pass {' and '.join(before)}"


def _idle_names(search: Search, filters: Mapping[str, Any], noun: str) -> Iterator[str]:
    """A note for each name that is nowhere to be found. The rest of its list would hide the slip."""
    for key in _LISTS_OF_NAMES:
        name, values = key.removeprefix("exclude_"), filters.get(key, ())
        for value in values if len(values) > 1 or key != name else ():
            why = WhyEmpty(search, {name: [value]})
            if why.hopeless:
                hint = why.nearest(name, why.passing(), listing=False)
                yield f"{_written(key, [value])} matches no {noun}.{hint}".removesuffix(".")


def _written(name: str, value: Any) -> str:
    """A filter as gpuradar.yaml writes it."""
    if isinstance(value, list | tuple):
        listed = ", ".join(map(wording.name, value))
        return f"`{name}: {listed}`" if len(value) == 1 else f"`{name}: [{listed}]`"
    return f"`{name}: {str(value).lower()}`"
