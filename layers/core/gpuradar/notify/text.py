"""An alert in words. Every destination says the same things; this is the form for terminals and e-mail."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import NamedTuple

from gpuradar import wording
from gpuradar.alerts.alert import Alert, Hit, Section
from gpuradar.notify import comparisons, links, sections
from gpuradar.offers.offer import Offer
from gpuradar.providers.registry import provider_title
from gpuradar.wording import money, percent

LONGEST_BODY = 2500
LONGEST_TITLE = 300
IN_FULL = 3  # the most hits with their comparisons; this many also have links

_WITHOUT_OFFERS = {
    "failing": "Collection is failing{where}",
    "recovered": "Collection has recovered{where}",
    "notice": "Notice about the collection{where}",
    "test": "Test message from gpuradar",
    "digest": "GPU price digest",
    "greeting": "gpuradar is watching",
    "capacity": "Capacity is obtainable{where}",
}
_NEWS = {
    "price_drop": "price drop",
    "best_price_drop": "best price drop",
    "price_rise": "price rise",
    "price_below": "{already}below your price limit",
    "in_stock": "{already}in stock",
    "sold_out": "sold out",
    "new_offer": "newly offered",
}
_FLAPPING = {
    None: "",
    "started": "Its stock is flapping, in and out. The next message about it comes when it settles",
    "settled": "Its stock has settled",
}


_STOCK = {"available": "In stock", "unavailable": "Out of stock", "unknown": "Stock unknown"}


class Link(NamedTuple):
    label: str  # our own words
    url: str


class HitLines(NamedTuple):
    """The text of one hit."""

    title: str
    price: str
    notes: list[str]
    links: list[Link]


def headline(alert: Alert) -> str:
    """One line, about the first hit: `A100 spot price drop: $1.10/h per GPU (80 GB), down 20%, on AWS us-east-1`."""
    if alert.kind in _WITHOUT_OFFERS:
        where = f" for {provider_title(alert.provider)}" if alert.provider else ""
        return wording.clean(alert.title, LONGEST_TITLE) or _WITHOUT_OFFERS[alert.kind].format(where=where)
    if not alert.hits:
        return f"Late news from rule {wording.name(alert.rule)}: none of it still holds"
    hit = alert.hits[0].paid
    offer, news = hit.offer, _NEWS[alert.kind].format(already="already " if alert.already else "")
    if hit.flapping == "started":
        news = "stock is flapping"
    elif hit.flapping == "settled":
        news = f"has settled {'as ' * (alert.kind == 'sold_out')}{news}"
    price = f"{'last at ' * (alert.kind == 'sold_out')}{'your price ' * bool(hit.share())}{_unit_price(offer)}"
    move = f", {moved}," if (moved := _moved(hit)) else ""
    return f"{_model(offer)}{' spot' * offer.spot} {news}: {price}{move} on {_place(offer)}{_others(alert)}"


def plain(alert: Alert, limit: int = 10) -> str:
    """The whole message, with the first `limit` hits and a count of the rest."""
    return written(alert, limit, sections.shown(alert), str, lambda link: f"{link.label}: {link.url}")


def written(
    alert: Alert, limit: int, shown: Iterable[Section], escape: Callable[[str], str], anchor: Callable[[Link], str]
) -> str:
    """The message with these of its sections, in a destination's markup for words and for links."""
    hits = (
        "\n  ".join([*map(escape, [entry.title, entry.price, *entry.notes]), *map(anchor, entry.links)])
        for entry in entries(alert, limit)
    )
    opening = map(escape, [headline(alert), body(alert), *map(sections.paragraph, shown)])
    closing = [*map(anchor, closing_links(alert)), rest(alert, limit), escape(footer(alert))]
    return "\n\n".join(filter(None, [*opening, *hits, *closing]))


def body(alert: Alert) -> str:
    lines = map(wording.clean, alert.text.splitlines())
    return wording.clip("\n".join(lines).strip(), LONGEST_BODY)


def entries(alert: Alert, limit: int) -> list[HitLines]:
    """The first hits. Only a cloud's best offer of a model is in full, since its others would read much the same."""
    hits, best = alert.hits[:limit], dict[object, int]()
    for number, offer in enumerate(hit.offer for hit in hits):
        best.setdefault((offer.provider, offer.gpu_name, offer.gpu_memory, offer.spot), number)
    in_full = list(best.values())[:IN_FULL]
    return [_entry(alert, hit, in_full=n in in_full, linked=n in in_full or n < IN_FULL) for n, hit in enumerate(hits)]


def closing_links(alert: Alert) -> list[Link]:
    return [Link("All prices", alert.page)] if alert.page and alert.kind in ("digest", "greeting") else []


def rest(alert: Alert, shown: int) -> str:
    left = len(alert.hits) - shown
    return f"And {wording.counted(left, 'more offer')}." if left > 0 else ""


def footer(alert: Alert) -> str:
    if alert.kind in ("digest", "greeting"):
        source = f", from digest {wording.name(alert.rule)}" if alert.rule and alert.kind == "digest" else ""
        return f"As of {wording.moment(alert.seen_at)}{source}."
    parts = [f"Seen {wording.moment(alert.seen_at)}" + (f" by rule {wording.name(alert.rule)}." if alert.rule else ".")]
    if alert.already:
        parts.append("This is the rule's first look; from now on it reports only changes.")
    return " ".join(parts)


def _entry(alert: Alert, listed: Hit, *, in_full: bool, linked: bool) -> HitLines:
    hit = listed.paid
    offer, sold_out = hit.offer, alert.kind == "sold_out"
    notes = [_FLAPPING[hit.flapping]]
    if in_full:
        notes += [comparisons.in_market(hit, sold_out=sold_out), comparisons.in_past(hit), comparisons.trend(hit)]
        notes += [_billing(offer), comparisons.with_on_demand(hit)]
    if not sold_out:
        notes += [_interruption(hit), _fabric(offer) * in_full]
    if not sold_out and (in_full or offer.availability == "unavailable"):
        notes.insert(0 if offer.availability == "unavailable" else len(notes), _STOCK.get(offer.availability, ""))
    if wording.moment(hit.seen_at) != wording.moment(alert.seen_at):
        notes.append(f"Seen {wording.moment(hit.seen_at)}")
    title = f"{wording.hardware(offer)} {offer.market}: {_machine(offer)}"
    price = f"Last listed at {_price(offer)}" if sold_out else _change(alert, hit)
    if share := hit.share():
        price = f"Last at {_price(offer)}" if sold_out else price
        price += f". Your price, {comparisons.off(share)} off the list price of {money(listed.offer.price)}/h"
    return HitLines(title, price, [note for note in notes if note], _links(alert, offer) if linked else [])


def _links(alert: Alert, offer: Offer) -> list[Link]:
    urls = {
        f"Launch on {provider_title(offer.provider)}": None if alert.kind == "sold_out" else links.launch_url(offer),
        "See the offer": links.page_url(alert.page, offer),
    }
    return [Link(label, url) for label, url in urls.items() if url]


def _machine(offer: Offer) -> str:
    return f"{wording.instance(offer)}, {_place(offer)}"


def _place(offer: Offer) -> str:
    return f"{provider_title(offer.provider)} {wording.place(offer)}".rstrip()


def _model(offer: Offer) -> str:
    return wording.clean(offer.gpu_name or "CPU", 24)


def _others(alert: Alert) -> str:
    """What a headline says of the hits after the first: their number, and any other models."""
    if len(alert.hits) < 2:
        return ""
    by_name = {hit.offer.gpu_name: hit.offer for hit in alert.hits}
    _, *models = dict.fromkeys(map(_model, by_name.values()))
    return f" (+{len(alert.hits) - 1:,} more{f', with {wording.first_few(models, 2)}' if models else ''})"


def _moved(hit: Hit) -> str:
    """`down 20%` or `up 5%`; empty if there is nothing to compare with."""
    if not hit.old_price or not (drop := hit.drop):
        return ""
    return f"{'down' if drop > 0 else 'up'} {percent(abs(drop))}"


def _unit_price(offer: Offer) -> str:
    per_gpu = offer.price_per_gpu
    if per_gpu is None:
        return f"{money(offer.price)}/h"
    return f"{money(per_gpu)}/h per GPU" + (f" ({offer.gpu_memory:g} GB)" if offer.gpu_memory else "")


def _price(offer: Offer) -> str:
    per_gpu = offer.price_per_gpu
    return f"{money(offer.price)}/h" + ("" if per_gpu is None else f" ({money(per_gpu)} per GPU)")


def _change(alert: Alert, hit: Hit) -> str:
    offer, old = hit.offer, hit.old_price
    if old is None or old == offer.price:
        return _price(offer)
    line = f"{_move(old, offer.price)}/h"
    old_per_gpu, per_gpu = offer.per_gpu(old), offer.price_per_gpu
    if old_per_gpu is not None and per_gpu is not None:
        if alert.kind == "best_price_drop":  # the former best may have been a machine of another size
            line = f"{money(offer.price)}/h. Best price per GPU: {_move(old_per_gpu, per_gpu)}"
        else:
            line += f" ({_move(old_per_gpu, per_gpu)} per GPU)"
    if moved := _moved(hit):
        line += f", {moved}" + (f" since {wording.moment(hit.since)}" if hit.since else "")
    return line


def _move(old: Decimal, new: Decimal) -> str:
    digits = 4 if money(old) != money(new) else 8
    return f"{money(old, digits=digits)} → {money(new, digits=digits)}"


def _interruption(hit: Hit) -> str:
    """The band, named as its cloud's own, since clouds define it differently."""
    if (found := hit.interruption) is None:
        return ""
    band = comparisons.band(found.band, hit.seen_at - found.as_of)
    return f"Interruption rate {band}, by {provider_title(hit.offer.provider)}'s own measure"


def _fabric(offer: Offer) -> str:
    speed = f" at {offer.fabric_gbit_s:,} Gbit/s" if offer.fabric_gbit_s else ""
    return f"Machines join by {offer.fabric}{speed}" if offer.fabric else ""


def _billing(offer: Offer) -> str:
    if offer.native_price is None or not offer.currency:
        return ""
    return f"Billed as {money(offer.native_price, offer.currency)}/h"
