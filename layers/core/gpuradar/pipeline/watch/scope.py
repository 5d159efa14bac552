"""What the watch looks at for a rule, and how often. Pure."""

from __future__ import annotations

from collections.abc import Container, Iterable
from datetime import timedelta

from gpuradar.alerts.match import CHANGING
from gpuradar.alerts.rules import MARKET_KINDS, STOCK_KINDS, Rule
from gpuradar.config.model import Config
from gpuradar.offers.filters import ON_PLACE
from gpuradar.offers.offer import Offer
from gpuradar.providers.registry import PROVIDERS

STOCK_MINUTES = 1
BEST_PRICE_STOCK_MINUTES = 5  # the best price falls when a cheap offer comes into stock


def interval(rule: Rule, provider: str, config: Config, keys: Container[str]) -> timedelta | None:
    """How often the provider is looked at for this rule. None if its news has to wait for a collection."""
    glance, chosen = PROVIDERS[provider].glance, config.provider(provider).watch
    if not glance or not config.watch or chosen is False or not rule.covers(provider) or rule.when == "capacity":
        return None
    if rule.when == "new_offer" and glance.listed_only:
        return None
    minutes = [] if rule.when in STOCK_KINDS else [glance.prices]
    if PROVIDERS[provider].has_stock(keys):
        if follows_stock(rule):
            minutes.append(STOCK_MINUTES)
        elif rule.when in MARKET_KINDS:
            minutes.append(BEST_PRICE_STOCK_MINUTES)
    if not any(minutes):
        return None
    return chosen if isinstance(chosen, timedelta) else timedelta(minutes=min(filter(None, minutes)))


def follows_stock(rule: Rule) -> bool:
    """Whether every turn of an offer's stock has to be stored, so that the next turn is news to the rule."""
    return rule.when in STOCK_KINDS or rule.match.availability is not None


def watched(rule: Rule, provider: str, offers: Iterable[Offer]) -> list[Offer]:
    """The accelerator offers to ask about. Where a look can find a machine in a new region, their place is no bar."""
    glance = PROVIDERS[provider].glance
    assert glance
    wanted = rule.watches if glance.listed_only else rule.match.filter(without={*CHANGING, *ON_PLACE})
    return [offer for offer in wanted.select(offers) if offer.has_accelerator and (offer.spot or not glance.spot_only)]
