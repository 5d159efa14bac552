"""A period's summary in words, for a digest and for `gpuradar digest`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import tzinfo
from decimal import Decimal
from typing import TypeVar

from gpuradar import wording
from gpuradar.alerts.alert import Section
from gpuradar.catalog.diff import Changed
from gpuradar.catalog.digest import Best, Failing, Summary
from gpuradar.offers.offer import Offer, unit_price
from gpuradar.providers.registry import provider_title
from gpuradar.terms.discounts import NO_DISCOUNTS, Discounts
from gpuradar.wording import counted, money

MOST_MODELS = 20
MOST_LINES = 6  # in each other section
PLACES_NAMED = 3

Item = TypeVar("Item")


def label(name: str) -> str:
    return f"GPU digest ({wording.name(name)})" if name else "GPU digest"


def title(summary: Summary, name: str = "") -> str:
    """One line, with the largest change of a best price."""
    if changed := [best for best in summary.best if best.change]:
        top = max(changed, key=lambda best: abs(best.change or Decimal()))
        news = f"{_model(top.offer)} {_per_gpu(top.offer, summary.discounts)}, {_change(top.change)}"
        others = f"; {counted(len(changed) - 1, 'more best price')} changed" if len(changed) > 1 else ""
        return f"{label(name)}: {news}{others}"
    if summary.came or summary.left:
        return f"{label(name)}: {counted(len(summary.came), 'offer')} came into stock, and {len(summary.left):,} left"
    if any(best.change is None for best in summary.best):
        return f"{label(name)}: the models on offer have changed"
    return f"{label(name)}: {'no best price has changed' if summary.best else 'no matching offer can be had'}"


def period(summary: Summary, zone: tzinfo) -> str:
    return f"Changes since {summary.since.astimezone(zone):%a %Y-%m-%d %H:%M %Z}."


def sections(summary: Summary, most_models: int | None = MOST_MODELS) -> tuple[Section, ...]:
    """The sections that have something to say."""
    yours = summary.discounts
    moves = _grouped(summary.moves, lambda pair: (_model(pair.after), pair.after.provider, pair.price_change > 0))
    found = {
        "Best prices": best_prices(summary.best, most_models, yours),
        "Largest moves": _first([_move(like, yours) for like in moves]),
        "Came into stock": _stock(summary.came, "from", yours),
        "Left stock": _stock(summary.left, "was", yours),
        "In stock only for a while": _stock(summary.passed, "was", yours),
        "Failing clouds": [_failing(one, summary) for one in summary.failing],
    }
    return tuple(Section(heading=heading, lines=tuple(lines)) for heading, lines in found.items() if lines)


def best_prices(
    best: Sequence[Best], most: int | None, yours: Discounts = NO_DISCOUNTS, *, changes: bool = True
) -> list[str]:
    """A line for each model. Past `most`, those that have changed and then the most widely offered are kept."""
    kept = sorted(best, key=lambda one: (one.change == 0, -one.offers))[:most]
    more = [f"And {len(best) - len(kept):,} more: `gpuradar digest` lists them all."] if len(kept) < len(best) else []
    return [_best(one, changes, yours) for one in best if one in kept] + more


def _best(best: Best, changes: bool, yours: Discounts) -> str:
    offer = best.offer
    if best.after is None:
        return f"{_model(offer)}: none now, was {_per_gpu(offer, yours)}"
    if best.before and best.change:
        change = f", {_change(best.change)} from {money(unit_price(best.before))}"
    else:
        change = (", unchanged" if best.before else ", new") if changes else ""
    return f"{_model(offer)}: {_per_gpu(offer, yours)}{change} ({_machine(offer)}, {wording.place(offer)})"


def _move(like: list[Changed], yours: Discounts) -> str:
    before, after = like[0]
    prices = f"{money(unit_price(before))} → {_per_gpu(after, yours)}, {_change(like[0].price_change)}"
    others = (
        f"; {counted(len(like) - 1, 'more offer')} of that cloud {'rose' if after.price > before.price else 'fell'}"
    )
    return f"{_model(after)}: {prices} ({_machine(after)}, {wording.place(after)}{others if like[1:] else ''})"


def _stock(offers: list[Offer], lead: str, yours: Discounts) -> list[str]:
    lines = []
    for like in _grouped(offers, lambda offer: (_model(offer), offer.provider)):
        offer, places = like[0], list(dict.fromkeys(map(wording.place, like)))
        where = f"{counted(len(like), 'offer')} in {wording.first_few(places, PLACES_NAMED)}"
        lines.append(f"{_model(offer)} on {provider_title(offer.provider)}: {where}, {lead} {_per_gpu(offer, yours)}")
    return _first(lines)


def _failing(one: Failing, summary: Summary) -> str:
    cloud = wording.name(provider_title(one.provider))
    if one.regions:
        return f"{cloud}: failing in {wording.first_few(list(map(wording.name, one.regions)), PLACES_NAMED)}"
    age = f"its prices are {wording.span(summary.until - one.last_success)} old" if one.last_success else "never read"
    return f"{cloud}: {counted(one.failures, 'failure')} in a row; {age}"


def _grouped(items: Iterable[Item], group: Callable[[Item], object]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[group(item)].append(item)
    return list(groups.values())


def _first(lines: list[str]) -> list[str]:
    return lines[:MOST_LINES] + ([f"And {len(lines) - MOST_LINES:,} more."] if len(lines) > MOST_LINES else [])


def _model(offer: Offer) -> str:
    return f"{wording.gpu_model(offer._replace(gpu_form=None))} {offer.market}"


def _machine(offer: Offer) -> str:
    return f"{wording.name(provider_title(offer.provider))} {wording.instance(offer)}"


def _per_gpu(paid: Offer, yours: Discounts) -> str:
    listed = f" (your price; list {money(unit_price(yours.listed(paid)))})" if yours.share(paid) else ""
    return f"{money(unit_price(paid))}/h{' per GPU' if paid.gpu_count else ''}{listed}"


def _change(fraction: Decimal | None) -> str:
    return f"{'up' if (fraction or 0) > 0 else 'down'} {wording.percent(abs(fraction or Decimal()))}"
