"""Which rule the words after `/gpu watch` stand for, and whether it could ever fire."""

from __future__ import annotations

import re
from typing import Any

from pydantic import ValidationError

from gpuradar.alerts.bands import with_bands
from gpuradar.alerts.match import CHANGING
from gpuradar.alerts.rules import MARKET_KINDS, WATCH_PREFIX
from gpuradar.catalog.privacy import is_private
from gpuradar.config.advice import advice
from gpuradar.config.coverage import NONE_COUNTS, coverage_by_table
from gpuradar.deployment.model import Deployment
from gpuradar.errors import InputError
from gpuradar.offers.best import sets_best_price
from gpuradar.offers.names import stated
from gpuradar.offers.phrases import joined_rate_limits
from gpuradar.providers.registry import provider_title
from gpuradar.slash.market import Market, NotUnderstoodError, place_notes, why_empty
from gpuradar.slash.request import Command
from gpuradar.state.watches import WatchRule


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{pattern})[.,!]?(?!\S)", re.IGNORECASE)


_PRICE = r"(?:prices?[ _-])?"
_DROP = _words(rf"{_PRICE}(?:drops?|falls?)(?: by)?")
_RISE = _words(rf"{_PRICE}(?:rises?|increases?|hikes?|goes up)(?: by)?")
# "cheapest" alone is a filler, as in a query.
_BEST = _words(r"(?:best|lowest|cheapest(?=[ _-]price))(?:[ _-]prices?(?:[_-]drops?)?)?")
_CROSSING = re.compile(r"(?<!\S)(?:price )?(?:drops?|falls?) (?=under\b|below\b|<)", re.IGNORECASE)
_SHARE = _words(r"(\d+(?:[.,]\d+)?) ?%")
_NEW = _words(r"new(?: offers?)?")
_CAPACITY = _words(r"capacity(?:[ -]blocks?)?|placement scores?|quotas?")


def rule_for(market: Market, command: Command, words: str) -> WatchRule:
    if _CAPACITY.search(words):
        raise InputError(
            "Capacity is asked of the cloud account, so it takes a `capacity` entry and rule in gpuradar.yaml."
        )
    words, best = _BEST.subn("", joined_rate_limits(words))
    words = _CROSSING.sub("", words)  # "drops below 2" names a level, not a fall
    shares = _SHARE.findall(words)
    words, drops = _DROP.subn("", _SHARE.sub("", words))
    words, rises = _RISE.subn("", words)
    words, new = _NEW.subn("", words)
    match: dict[str, Any] = dict(market.filters(words))
    if not match:
        raise NotUnderstoodError("Say what to watch, such as: /gpu watch h100:8 under 2.50")
    stock = match.get("availability", [])
    falls = bool(drops or best or (shares and not rises))
    if best and rises:
        raise InputError("A rise is reported for each offer, not for the best price. Leave out `best`.")
    if len(stock) > 1 or len(shares) > 1 or sum((falls, bool(rises), bool(new), stock == ["unavailable"])) > 1:
        raise InputError("One watch reports one kind of news. Add a watch for each.")
    if match.get("max_price_per_gpu") == 0:
        raise InputError("No offer is free, so that watch could never fire.")
    if match.get("max_gpu_count") == 0 and any("gpu" in name for name in match if name != "max_gpu_count"):
        raise InputError("A CPU machine has no GPU and no price per GPU, so that watch could never fire.")

    if falls:
        when = "best_price_drop" if best else "price_drop"
    elif rises or new:
        when = "price_rise" if rises else "new_offer"
    elif stock:
        when = "in_stock" if match.pop("availability") == ["available"] else "sold_out"
    else:
        when = "price_below" if "max_price_per_gpu" in match else "price_drop"
    label = re.sub(r"[^a-z0-9]", "", match.get("gpu_name", ["any"])[0].lower())[:16]
    if "gpu_name" in match:
        match["gpu_name"] = [name if stated(name) else f"raw:{name}" for name in match["gpu_name"]]
    settings = {
        "name": f"{WATCH_PREFIX}{label}-{command.run[:6]}",
        "when": when,
        "match": match,
        "channel": command.channel,
    }
    threshold = {"min_rise" if rises else "min_drop": f"{share}%" for share in shares}
    try:
        return WatchRule.model_validate(settings | threshold)
    except ValidationError as error:
        raise InputError(f"That is no rule: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def prospects(deployment: Deployment, market: Market, rule: WatchRule) -> list[str]:
    """What the asker should know of a new watch. Raises InputError for one that cannot fire."""
    config, keys, notes = deployment.config, deployment.secrets.names(), []
    for name in rule.match.provider or filter(rule.watches.covers, deployment.providers_on()):
        if is_private(name):
            notes.append(
                f"Watches leave out {provider_title(name)}: its terms restrict passing its prices on, and a channel "
                "can be shared with another organisation. A rule in gpuradar.yaml can cover it."
            )
    if rule.match.provider and all(map(is_private, rule.match.provider)):
        raise InputError(notes[0])

    about = f"rule {rule.name}: "
    for line in advice(config.model_copy(update={"rules": (rule,)}), keys):
        if line.startswith(about) and line.endswith("cannot fire"):
            raise InputError(f"That watch was not added: {line.removeprefix(about)}.")
        if line.startswith(about):
            notes.append(f"Note that {line.removeprefix(about)}.")

    if market.catalog is None:
        guess = coverage_by_table(rule, config, keys)
        return notes + [f"Note that {note}." for note in (guess.problem, *guess.notes) if note]
    rule, lasting = with_bands(rule, market.catalog.side.interruption_of), rule.match.as_filters(without=CHANGING)
    notes += place_notes(market.search_public, {**lasting, "max_interruption": rule.match.max_interruption})
    if rule.when == "new_offer":
        return notes
    offers = market.search_public(lasting)
    if not offers:
        return [*notes, f"It stays quiet until such an offer is listed. {why_empty(market.search_public, lasting)}"]
    if rule.when == "in_stock":
        offers = [offer for offer in offers if offer.availability == "available"]
    if rule.when in ("price_below", "in_stock") and any(map(rule.matches, offers)):
        return [*notes, "Some offers match already. They are reported once, within a few minutes."]
    if rule.when in MARKET_KINDS:
        offers = list(filter(sets_best_price, offers))
        notes += [] if offers else [f"It stays quiet for now: {NONE_COUNTS}."]
    if rule.when in ("price_below", *MARKET_KINDS) and (priced := [offer for offer in offers if offer.price_per_gpu]):
        notes.append(f"The cheapest now: {market.row(min(priced, key=lambda o: o.price_per_gpu or 0)).text}")
    return notes
