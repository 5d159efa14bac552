"""A new stack's greeting, in words."""

from __future__ import annotations

from collections.abc import Sequence

from gpuradar import wording
from gpuradar.alerts.alert import Section
from gpuradar.alerts.rules import Rule
from gpuradar.catalog.descriptions import subject
from gpuradar.catalog.digest import best_now
from gpuradar.notify.digest_text import best_prices
from gpuradar.offers.offer import Offer
from gpuradar.providers.registry import provider_title
from gpuradar.terms.discounts import NO_DISCOUNTS, Discounts

MOST_LINES = 10

_WHEN = {
    "price_drop": "when a price falls by {drop} or more",
    "best_price_drop": "when the best price on any cloud falls by {drop} or more",
    "price_rise": "when a price rises by {rise} or more",
    "price_below": "when a price comes within that limit",
    "in_stock": "when one comes into stock",
    "sold_out": "when one sells out",
    "new_offer": "when a new one is offered",
    "capacity": "when a `capacity` entry becomes obtainable",
}
_HOW_TO_CHANGE = (
    "1. gpuradar config init (writes gpuradar.yaml, with a rule for the best price on any cloud)",
    "2. Edit its `match`, such as: h100 spot us eu",
    "3. gpuradar config push --stack YOUR-STACK (in force from the next tick, with no redeploy)",
)


def title(rules: Sequence[Rule]) -> str:
    if len(rules) == 1:
        return f"gpuradar is running, and watches {subject(rules[0].match.given())}"
    return f"gpuradar is running, with {wording.counted(len(rules), 'rule')}"


def opening(providers: Sequence[str]) -> str:
    return f"It has read {', '.join(map(provider_title, providers))}."


def sections(
    rules: Sequence[Rule], offers: Sequence[Offer], discounts: Discounts = NO_DISCOUNTS
) -> tuple[Section, ...]:
    """The best prices are those of what the rules watch or, if they match nothing yet, of the commonest GPUs."""
    shown, offers = rules[:MOST_LINES], list(map(discounts.paid, offers))
    watching = [_rule(rule) for rule in shown] or ["There are no rules, so only health alerts and digests are sent."]
    watching += [f"And {wording.counted(len(rules) - len(shown), 'more rule')}."] if rules[MOST_LINES:] else []
    best = best_now(offer for offer in offers if any(rule.watches(offer) for rule in shown)) or best_now(offers)
    found = {
        "What it watches": watching,
        "Today's best prices": best_prices(best, MOST_LINES, discounts, changes=False),
        "How to change the rule": _HOW_TO_CHANGE,
    }
    return tuple(Section(heading=heading, lines=tuple(lines)) for heading, lines in found.items() if lines)


def _rule(rule: Rule) -> str:
    when = _WHEN[rule.when].format(drop=wording.percent(rule.min_drop), rise=wording.percent(rule.min_rise))
    return f"{wording.name(rule.name)} ({subject(rule.match.given())}): a message {when}"
