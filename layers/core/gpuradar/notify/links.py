"""Where an offer can be launched, and where our page shows it. A provider's text is only ever a parameter's value."""

from __future__ import annotations

import re
from functools import cache
from string import Formatter
from urllib.parse import quote_plus, urldefrag, urlencode

from gpuradar.catalog.privacy import is_private
from gpuradar.offers.accelerators import read_table
from gpuradar.offers.offer import Offer

LONGEST_FRAGMENT = 600
_PLAIN_VALUE = re.compile(r"[A-Za-z0-9][\w .-]{0,79}", re.ASCII)


def launch_url(offer: Offer) -> str | None:
    """The cloud's launch page, filled in if every value that it takes is known and is a plain name."""
    if (console := console_of(offer.provider, offer.region)) is None:
        return None
    url, region = console
    known = {
        "region": region,
        "zone": offer.zone,
        "instance_name": offer.instance_name,
        "gpu": gpu_label(offer),
        "gpu_count": f"{offer.gpu_count:g}" if (offer.gpu_count or 0) >= 1 else "",
    }
    values = {name: known[name] for _, name, _, _ in Formatter().parse(url) if name}
    if all(map(_PLAIN_VALUE.fullmatch, values.values())):
        return url.format_map({name: quote_plus(value) for name, value in values.items()})
    return url.partition("?")[0]


def console_of(provider: str, region: str) -> tuple[str, str] | None:
    """The launch page's URL with its blanks, and the region as that page knows it."""
    for row in _rows("consoles.csv"):
        if row["provider"] == provider and (found := re.match(row["region"] or "(?s).*", region)):
            return row["url"], found[0]
    return None


def page_url(page: str | None, offer: Offer) -> str | None:
    """The served page, opened at this offer. None if there is no such page, or it does not list the offer."""
    if not page or not offer.has_accelerator or is_private(offer.provider):
        return None
    fragment = urlencode({"offer": offer.key}, errors="replace")
    return f"{urldefrag(page).url}#{fragment}" if len(fragment) <= LONGEST_FRAGMENT else None


def gpu_label(offer: Offer) -> str:
    """The card's name in its cloud's console."""
    card = {
        "provider": offer.provider,
        "gpu_name": offer.gpu_name,
        "gpu_memory": f"{offer.gpu_memory or 0:g}",
        "gpu_form": offer.gpu_form,
    }
    rows = (row for row in _rows("console_gpus.csv") if all(row[name] in ("", card[name]) for name in card))
    return next((row["label"] for row in rows), offer.gpu_name or "")


@cache
def _rows(filename: str) -> list[dict[str, str]]:
    return read_table(filename, "gpuradar.notify")
