"""An alert in words. Every destination says the same things; this is the form for terminals and e-mail."""

from __future__ import annotations

from decimal import Decimal
from typing import NamedTuple

from gpuradar import wording
from gpuradar.alerts.alert import Alert, Hit
from gpuradar.offers.offer import Offer
from gpuradar.providers.registry import provider_title
from gpuradar.wording import money, percent

LONGEST_BODY = 2500
_BARS = "▁▂▃▄▅▆▇█"

_WITHOUT_OFFERS = {
    "failing": "Collection is failing{where}",
    "recovered": "Collection has recovered{where}",
    "notice": "Notice about the collection{where}",
    "test": "Test message from gpuradar",
}
_NEWS = {
    "price_drop": "price drop",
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


class HitLines(NamedTuple):
    """The text of one hit."""

    title: str
    price: str
    notes: list[str]


def headline(alert: Alert) -> str:
    """One line: `A100 spot price drop on Azure: 3 offers, down 20%`."""
    if alert.kind in _WITHOUT_OFFERS:
        return _WITHOUT_OFFERS[alert.kind].format(
            where=f" for {provider_title(alert.provider)}" if alert.provider else ""
        )
    news = _NEWS[alert.kind].format(already="already " if alert.already else "")
    where = f" on {provider_title(alert.provider)}" if alert.provider else ""
    if not alert.hits and alert.text:
        return f"Late news from rule {wording.name(alert.rule)}: none of it still holds"
    if (flapping := {hit.flapping for hit in alert.hits}) == {"started"}:
        return f"{_subject(alert)} stock is flapping{where}: {wording.counted(len(alert.hits), 'offer')}"
    if flapping == {"settled"}:
        news = f"has settled {'as ' * (alert.kind == 'sold_out')}{news}"
    facts = [wording.counted(len(alert.hits), "offer"), _best(alert)]
    return f"{_subject(alert)} {news}{where}: {', '.join(filter(None, facts))}"


def plain(alert: Alert, limit: int = 10) -> str:
    """The whole message, with the first `limit` hits and a count of the rest."""
    hits = (hit_lines(alert, hit) for hit in alert.hits[:limit])
    paragraphs = ("\n  ".join([title, price, *notes]) for title, price, notes in hits)
    return "\n\n".join(filter(None, [headline(alert), body(alert), *paragraphs, rest(alert, limit), footer(alert)]))


def body(alert: Alert) -> str:
    lines = map(wording.clean, alert.text.splitlines())
    return wording.clip("\n".join(lines).strip(), LONGEST_BODY)


def hit_lines(alert: Alert, hit: Hit) -> HitLines:
    offer = hit.offer
    notes = [_FLAPPING[hit.flapping], _trend(hit), _billing(offer), _saving(hit), _cheapest(alert, hit)]
    if offer.availability == "unavailable" and alert.kind != "sold_out":
        notes.insert(0, "Out of stock")
    if wording.moment(hit.seen_at) != wording.moment(alert.seen_at):
        notes.append(f"Seen {wording.moment(hit.seen_at)}")
    title = f"{wording.hardware(offer)} {offer.market}: {_machine(offer)}"
    price = f"Last listed at {_price(offer)}" if alert.kind == "sold_out" else _change(hit)
    return HitLines(title, price, [note for note in notes if note])


def rest(alert: Alert, shown: int) -> str:
    left = len(alert.hits) - shown
    return f"And {wording.counted(left, 'more offer')}." if left > 0 else ""


def footer(alert: Alert) -> str:
    parts = [f"Seen {wording.moment(alert.seen_at)}" + (f" by rule {wording.name(alert.rule)}." if alert.rule else ".")]
    if alert.already:
        parts.append("This is the rule's first look; from now on it reports only changes.")
    return " ".join(parts)


def _machine(offer: Offer) -> str:
    return f"{wording.instance(offer)}, {provider_title(offer.provider)} {wording.place(offer)}".rstrip()


def _subject(alert: Alert) -> str:
    models = list(dict.fromkeys(hit.offer.gpu_name for hit in alert.hits))
    if 1 <= len(models) <= 2:
        subject = " and ".join(wording.clean(model or "CPU", 24) for model in models)
    else:
        subject = "GPU" if all(models) else "Machine"
    return subject + (" spot" if alert.hits and all(hit.offer.spot for hit in alert.hits) else "")


def _drop(hit: Hit) -> Decimal | None:
    return hit.drop if hit.old_price is not None and hit.old_price > hit.offer.price else None


def _best(alert: Alert) -> str:
    if not alert.hits or alert.kind == "sold_out":
        return ""
    if alert.kind == "price_drop" and (drops := [drop for drop in map(_drop, alert.hits) if drop]):
        least, most = percent(min(drops)), percent(max(drops))
        return f"down {most}" if least == most else f"down {least} to {most}"
    start = "from" if len(alert.hits) > 1 else "at"
    if per_gpu := [price for hit in alert.hits if (price := hit.offer.price_per_gpu) is not None]:
        return f"{start} {money(min(per_gpu))}/h per GPU"
    return f"{start} {money(min(hit.offer.price for hit in alert.hits))}/h"


def _price(offer: Offer) -> str:
    per_gpu = offer.price_per_gpu
    return f"{money(offer.price)}/h" + ("" if per_gpu is None else f" ({money(per_gpu)} per GPU)")


def _change(hit: Hit) -> str:
    offer, old = hit.offer, hit.old_price
    if old is None or old == offer.price:
        return _price(offer)
    line = f"{_move(old, offer.price)}/h"
    old_per_gpu, per_gpu = offer.per_gpu(old), offer.price_per_gpu
    if old_per_gpu is not None and per_gpu is not None:
        line += f" ({_move(old_per_gpu, per_gpu)} per GPU)"
    if drop := _drop(hit):
        line += f", down {percent(drop)}" + (f" since {wording.moment(hit.since)}" if hit.since else "")
    return line


def _move(old: Decimal, new: Decimal) -> str:
    digits = 4 if money(old) != money(new) else 8
    return f"{money(old, digits=digits)} → {money(new, digits=digits)}"


def _trend(hit: Hit) -> str:
    """Recent prices as a line of bar characters, since a webhook can upload no picture."""
    if len(set(hit.trend)) < 2:
        return ""
    low, high = min(hit.trend), max(hit.trend)
    return "Recent prices " + "".join(
        _BARS[round((price - low) / (high - low) * (len(_BARS) - 1))] for price in hit.trend
    )


def _billing(offer: Offer) -> str:
    if offer.native_price is None or not offer.currency:
        return ""
    return f"Billed as {money(offer.native_price, offer.currency)}/h"


def _saving(hit: Hit) -> str:
    if not hit.on_demand:
        return ""
    saving = 1 - hit.offer.price / hit.on_demand
    relation = f"{percent(abs(saving))} {'below' if saving > 0 else 'above'}" if saving else "The same as"
    return f"{relation} on-demand ({money(hit.on_demand)}/h)"


def _cheapest(alert: Alert, hit: Hit) -> str:
    offer, best = hit.offer, hit.cheapest
    if best is None:
        return ""
    mine, theirs = offer.price_per_gpu, best.price_per_gpu
    if alert.kind == "sold_out":
        if best.identity == offer.identity:
            return ""
    elif best.identity == offer.identity or (mine is not None and theirs is not None and money(mine) == money(theirs)):
        return "The cheapest like offer on any cloud"
    price = _price(best) if theirs is None else f"{money(theirs)}/h per GPU"
    return f"Cheapest like offer: {price}, {wording.hardware(best)} {best.market}, {_machine(best)}"
