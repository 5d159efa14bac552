"""Gives a rule that limits interruptions the bands to judge by. Without them it matches nothing."""

from collections.abc import Callable
from typing import TypeVar

from gpuradar.alerts.rules import Rule
from gpuradar.offers.interruption_limit import Bands

AnyRule = TypeVar("AnyRule", bound=Rule)


def with_bands(rule: AnyRule, bands: Bands, edition: Callable[[], str] = str) -> AnyRule:
    """`edition` gives a text that changes when the bands do."""
    if rule.match.max_interruption is None:
        return rule
    bound = rule.model_copy(update={"match": rule.match.with_bands(bands)})
    bound.__dict__.pop("matches", None)  # a copy keeps what the original had cached
    bound._bands_edition = edition
    return bound
