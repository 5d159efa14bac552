"""What is valid in a configuration but probably not what its writer meant."""

from __future__ import annotations

from collections.abc import Container
from datetime import timedelta
from decimal import Decimal

from gpuradar.alerts.match import Match
from gpuradar.alerts.rules import MARKET_KINDS, STOCK_KINDS, Rule
from gpuradar.config import capacity
from gpuradar.config.model import Config
from gpuradar.offers.accelerators import models
from gpuradar.offers.names import asides_in, count_in, stated
from gpuradar.offers.offer import Offer
from gpuradar.offers.regions import in_scope, is_pattern
from gpuradar.providers.registry import PROVIDERS

_FIXED_BY_MODEL = {"gpu_vendor", "min_gpu_memory", "max_gpu_memory", "min_compute_capability", "max_compute_capability"}


def advice(config: Config, keys: Container[str]) -> list[str]:
    on = config.providers_on(keys)
    found = [] if config.rules else ["there are no rules, so only health alerts are sent"]
    for name in config.providers:
        if not config.is_switched_off(name) and not PROVIDERS[name].has_key(keys):
            found.append(f"{name} is not collected until {' or '.join(PROVIDERS[name].keys)} is set")
    if "vastai" in on and config.every("vastai") < PROVIDERS["vastai"].every:
        found.append("collecting vastai more often than hourly can use up its daily quota of rows")
    found += [f"rule {rule.name}: {text}" for rule in config.rules for text in _about(rule, config, on, keys)]
    found += capacity.advice(config, keys)
    used = {name for audience in (*config.rules, *config.digests, config.health) for name in audience.to}
    return found + [f"no rule sends to the destination {name}" for name in config.destinations if name not in used]


def obstacle(rule: Rule, config: Config, keys: Container[str]) -> str | None:
    """Why the rule cannot fire, whatever the catalog holds."""
    found = _about(rule, config, config.providers_on(keys), keys)
    return next((text for text in found if text.endswith("cannot fire")), None)


def _about(rule: Rule, config: Config, on: list[str], keys: Container[str]) -> list[str]:
    covered = [name for name in on if rule.covers(name)]
    if rule.when == "capacity" and not capacity.clouds_of(rule, config, keys):
        return ["none of its entries is asked on a cloud that it covers, so it cannot fire"]
    found = [] if covered else ["none of its providers is on, so it cannot fire"]
    needs_stock = rule.when in STOCK_KINDS or (rule.match.availability and "unknown" not in rule.match.availability)
    blind = [PROVIDERS[name].title for name in covered if not PROVIDERS[name].has_stock(keys)]
    if needs_stock and blind:
        effect = "it cannot fire" if len(blind) == len(covered) else "it never fires for them"
        found.append(f"there is no stock signal from {', '.join(blind)}, so {effect}")
    if rule.when in STOCK_KINDS and rule.match.availability:
        found.append(f"`availability` is ignored in a {rule.when} rule")
    for name in ("min_drop", "min_rise"):
        if getattr(rule, name) < Decimal("0.02") and (rule.when == "price_drop" or rule.match.spot is not False):
            found.append(
                f"spot prices drift all the time, so a {name} this small will be noisy; try `gpuradar backtest`"
            )
    if rule.when in MARKET_KINDS and rule.match.max_gpu_count is not None and rule.match.max_gpu_count < 1:
        found.append("only whole GPUs set a best price, so it cannot fire")
    if rule.when in MARKET_KINDS and rule.match.availability == ("unavailable",):
        found.append("what is sold out sets no best price, so it cannot fire")
    if timedelta(minutes=1) <= rule.window <= timedelta(minutes=12):
        found.append("m in `window` means minutes; write months as days, like 30d")
    for name in sorted(rule.match.model_fields_set - rule.match.given().keys()):
        found.append(f"`{name}` is empty, so it filters nothing")
    for region in rule.match.region or ():
        is_collected = any(in_scope(region, config.provider(name).regions) for name in covered)
        if covered and not is_pattern(region) and not is_collected:
            found.append(f"{region} is not collected: add it to its provider's `regions`")
    found += [text for name in rule.match.gpu_name or () for text in _beside_the_model(name)]
    return found + [f"no {name} fits the other GPU filters" for name in rule.match.gpu_name or () if _never(rule, name)]


def _beside_the_model(name: str) -> list[str]:
    """What becomes of the parts of a `gpu_name` that name no card."""
    card = stated(name)
    if card is None:
        return []
    found = [f"`{word}` in `gpu_name: {name}` filters nothing" for word in asides_in(name)]
    if (count := count_in(name)) is not None:
        found.append(
            f"`gpu_name: {name}` holds a count, so it matches only machines with exactly {count:g} x {card.name}; "
            "min_gpu_count and max_gpu_count say so more plainly"
        )
    return found


def _never(rule: Rule, name: str) -> bool:
    """Whether our table rules out every card of this model."""
    card = None if name.startswith("raw:") else stated(name)
    if card is None:
        return False
    known, test = models()[card.name], rule.match.filter(without=Match.model_fields.keys() - _FIXED_BY_MODEL)
    sizes = [card.memory] if card.memory else [*known.memories, *known.rare_memories]
    machine = Offer("", "", "", Decimal(1), gpu_name=known.name, gpu_vendor=known.vendor, gpu_count=1)
    return bool(sizes) and not any(test(machine._replace(gpu_memory=size)) for size in sizes)
