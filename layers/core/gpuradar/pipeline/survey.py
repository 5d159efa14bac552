"""How a deployment's rules stand against its catalog, and which of its regions have no known country."""

from collections import Counter
from dataclasses import dataclass, field, replace

from gpuradar.alerts.capacity_entry import CapacityEntry
from gpuradar.alerts.rules import WATCH_PREFIX, Rule
from gpuradar.catalog import layout
from gpuradar.catalog.reader import Catalog
from gpuradar.config.advice import obstacle
from gpuradar.config.coverage import Coverage, coverage, coverage_by_table
from gpuradar.config.model import Config
from gpuradar.errors import GpuradarError
from gpuradar.offers.places import is_new
from gpuradar.pipeline.needs import Connected
from gpuradar.terms.capacity import CLOUDS


@dataclass(frozen=True)
class Survey:
    rules: dict[str, Coverage]  # by name
    obstacles: dict[str, str]  # by name, why a rule cannot fire whatever the catalog holds
    new_regions: dict[str, list[str]]  # by provider
    unchecked: str | None = None  # why the catalog was not consulted
    entries: dict[str, Coverage] = field(default_factory=dict)  # of `capacity`, by name


def survey(deployment: Connected, rules: list[Rule]) -> Survey:
    """Never fails for want of a catalog: the table of places then tells what it can."""
    config, keys = deployment.config, deployment.secrets.names()
    obstacles = {rule.name: found for rule in rules if (found := obstacle(rule, config, keys))}
    try:
        if deployment.blobs.get(layout.LATEST) is not None:
            return replace(_in_catalog(deployment, rules), obstacles=obstacles)
        unchecked = "there is no catalog yet"
    except GpuradarError as error:
        unchecked = str(error)
    entries = {entry.name: coverage_by_table(_as_rule(entry), config, keys) for entry in config.capacity}
    covered = {rule.name: coverage_by_table(rule, config, keys) for rule in rules}
    return Survey(covered, obstacles, {}, unchecked, entries)


def _in_catalog(deployment: Connected, rules: list[Rule]) -> Survey:
    catalog = Catalog(deployment.blobs, warn=lambda _: None)
    new_regions: dict[str, list[str]] = {}
    for provider, region in sorted({(offer.provider, offer.region) for offer in catalog.query()}):
        if is_new(provider, region):
            new_regions.setdefault(provider, []).append(region)
    covered = {
        rule.name: coverage(rule, deployment.config, catalog, public=rule.name.startswith(WATCH_PREFIX))
        for rule in rules
    }
    entries = {
        entry.name: coverage(_as_rule(entry), deployment.config, catalog) for entry in deployment.config.capacity
    }
    for rule in rules:
        if rule.when == "capacity" and not covered[rule.name].problem:
            covered[rule.name] = _through_entries(rule, deployment.config, catalog)
    return Survey(covered, {}, new_regions, None, entries)


def _as_rule(entry: CapacityEntry) -> Rule:
    """A rule that matches the offers which the entry asks about."""
    match = entry.match.model_copy(update={"provider": tuple(filter(entry.covers, CLOUDS))})
    return Rule(name=entry.name, when="capacity", match=match)


def _through_entries(rule: Rule, config: Config, catalog: Catalog) -> Coverage:
    """The offers that both a capacity rule and one of its entries match."""
    entries = [_as_rule(entry) for entry in config.capacity if rule.follows(entry.name)]
    offers = {offer for entry in entries for offer in rule.watches.select(catalog.select(entry.watches))}
    clouds = Counter(o.provider for o in offers if o.has_accelerator and not config.is_switched_off(o.provider))
    problem = None if clouds else "it matches no offer that its entries ask about"
    return Coverage(clouds.total(), dict(clouds.most_common()), clouds.total(), problem)
