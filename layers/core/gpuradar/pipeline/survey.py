"""How a deployment's rules stand against its catalog, and which of its regions have no known country."""

from dataclasses import dataclass, replace

from gpuradar.alerts.rules import WATCH_PREFIX, Rule
from gpuradar.catalog import layout
from gpuradar.catalog.reader import Catalog
from gpuradar.config.advice import obstacle
from gpuradar.config.coverage import Coverage, coverage, coverage_by_table
from gpuradar.errors import GpuradarError
from gpuradar.offers.places import is_new
from gpuradar.pipeline.needs import Connected


@dataclass(frozen=True)
class Survey:
    rules: dict[str, Coverage]  # by name
    obstacles: dict[str, str]  # by name, why a rule cannot fire whatever the catalog holds
    new_regions: dict[str, list[str]]  # by provider
    unchecked: str | None = None  # why the catalog was not consulted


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
    return Survey({rule.name: coverage_by_table(rule, config, keys) for rule in rules}, obstacles, {}, unchecked)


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
    return Survey(covered, {}, new_regions)
