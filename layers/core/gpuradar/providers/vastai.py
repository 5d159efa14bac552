"""Vast: a marketplace that is searched one watched model at a time, within a request limit and a daily row quota.

Listings and their ids come and go, so an offer is the cheapest listing of a card, count, country and market. The memo
holds when each model was last asked for, and since when each offer has been missing.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from time import monotonic
from typing import Any

from pydantic import BaseModel, Field, field_validator

from gpuradar.clock import stamp
from gpuradar.offers.collection import EVERYWHERE, UNKNOWN_REGION, Collection, Reading
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, StatusError, advising
from gpuradar.providers.replies import envelope, read_rows

NAME = "vastai"
URL = "https://console.vast.ai/api/v0/bundles/"
VARIABLE = "VAST_API_KEY"
DISK_GB = 8  # Vast's own default
REQUESTS_PER_MINUTE = 10
ROWS_PER_COLLECTION = 800  # hourly, that is 19,200 of the day's 20,000
ROWS_PER_REPLY = 512
ROWS_WITHOUT_KEY = 64  # where a reply stops, without saying so, if the key did not count
SOLD_OUT_STAYS = timedelta(days=7)
UNSEEN_STAYS = timedelta(days=1)

# Spellings that the first release did not ask for. What they bring into view is not newly offered.
_LATER = (
    *("A10g", "A100 SXM", "RTX PRO 6000", "RTX PRO 4000 Mobile", "P104-100", "CMP 50HX", "CMP 170HX"),
    *("Tesla K20c", "Tesla K80", "Tesla M40", "Tesla P6", "Titan X", "TITAN V CEO", "GeForce 970"),
    *(f"Quadro {card}" for card in ("K620", "P2000", "P4000", "P5000", "P6000", "GP100", "GV100")),
    *(f"GTX {card}" for card in ("750 Ti", 1050, "1650 S", "1650 Ti", "TITAN X")),
    *(f"RTX {card}" for card in (3050, "4060 laptop", "4070 laptop", "4080 laptop", "4090 Ti", "5090 Ti")),
    *(f"InstinctMI{card}" for card in (50, 100, 210, "250X")),
    *("PRO W6800", "PRO W7800", "PRO W7900", "Pro V620"),
    *(f"RX {card}" for card in (6800, 7600, "7900 GRE", "7900 XTX")),
    *(f"RX {number} XT" for number in (6800, 6900, 6950, 7700, 7800, 7900)),
)
# A search matches names exactly. Sources: the list of names in Vast's CLI (2024-11), and other clients for later cards.
# A model that is not here is asked for by our name, which is also Vast's for the A10, L40S, B200 and their like.
SPELLINGS = (
    *("A100 PCIE", "A100 SXM4", "A800 PCIE", "GH200 SXM", "H100 NVL", "H100 PCIE", "H100 SXM", "H200 NVL"),
    *("Tesla P4", "Tesla P40", "Tesla P100", "Tesla T4", "Tesla V100", "Titan RTX", "Titan V", "Titan Xp"),
    *("Quadro K2200", "Q RTX 4000", "Q RTX 5000", "Q RTX 6000", "Q RTX 8000", "Radeon Pro VII", "Radeon VII"),
    *(f"RTX A{number}" for number in (2000, 4000, 4500, 5000, 6000)),
    *(f"RTX {number}Ada" for number in (2000, 4000, 4500, 5000, 5880, 6000)),
    *(f"RTX PRO {card}" for card in (4000, 4500, 5000, "6000 Max-Q", "6000 S", "6000 WS")),
    *(f"GTX {card}" for card in (1060, 1070, 1080, 1650, 1660, "1050 Ti", "1070 Ti", "1080 Ti", "1660 S", "1660 Ti")),
    *(f"RTX {card}" for card in (2060, 2070, 2080, "2060S", "2070S", "2080S", "2080 Ti")),
    *(f"RTX {card}" for card in (3060, 3070, 3080, 3090, "3060 laptop", "3070 laptop")),
    *(f"RTX {card}" for card in (4060, 4070, 4080, 4090, "4070S", "4070S Ti", "4080S", "4090D")),
    *(f"RTX {number}" for number in (5060, 5070, 5080, 5090)),
    *(f"RTX {number} Ti" for number in (3060, 3070, 3080, 3090, 4060, 4070, 5060, 5070)),
    *_LATER,
)
_SIBLINGS = {"H100": "H100NVL", "H200": "H200NVL"}  # models of their own to us, but forms of one to a buyer on Vast
_ARCHITECTURES = {"amd64": "x86", "arm64": "arm"}
_COUNTRY = re.compile(r"[A-Z]{2}")
_ADVICE = dict.fromkeys((401, 403, 404), f"check {VARIABLE}")  # the spec gives 404 for a wrong key
_QUOTA_CODE = "search_quota_exceeded"


class _SearchResult(BaseModel):
    offers: list[Any]

    @field_validator("offers", mode="before")
    @classmethod
    def _lone_listing(cls, offers: Any) -> Any:
        """Take a single listing in place of the list, as the example in Vast's spec has it."""
        return [offers] if isinstance(offers, dict) and "gpu_name" in offers else offers


class _Row(BaseModel):
    """One listing. Prices are checked here and not by the gate, as a bad one would displace the true cheapest."""

    gpu_name: str = Field(min_length=1)
    num_gpus: int = Field(gt=0)
    gpu_ram: float | None = Field(None, allow_inf_nan=False)  # MiB of one card
    dph_base: Decimal | None = Field(None, gt=0)
    dph_total: Decimal = Field(gt=0)  # with the disk
    min_bid: Decimal | None = None  # without it
    geolocation: str | None = None
    cpu_cores_effective: float | None = Field(None, ge=0)
    cpu_ram: float | None = Field(None, ge=0)  # MiB, and already this listing's share of the machine
    cpu_arch: str | None = None
    rentable: bool = True


class _Search:
    """Vast's search, at no more than its request limit."""

    def __init__(self, context: Context) -> None:
        self._http, (_, self._headers) = context.http, context.bearer(VARIABLE)
        self._answered: list[float] = []

    def has_time(self) -> bool:
        return not self._wait() or self._wait() + self._http.limits.read_timeout < self._http.deadline.remaining()

    def search(self, limit: int, **filters: Any) -> list[Any]:
        if wait := self._wait():
            self._http.sleep(wait)
        # No filter on CUDA version or the like: Vast has hidden listings that satisfy those.
        query = {"rentable": {"eq": True}, "order": [["dph_total", "asc"]], "allocated_storage": DISK_GB}
        try:
            with advising(_ADVICE):
                reply = self._http.post(URL, query | filters | {"limit": limit}, self._headers)
        except StatusError as error:
            if error.status != 429:
                raise
            raise StatusError(f"{error}; {_limit_met(error.body)}", error.status) from None
        self._answered.append(monotonic())
        return envelope(_SearchResult, reply).offers

    def _wait(self) -> float:
        if len(self._answered) < REQUESTS_PER_MINUTE:
            return 0
        return max(0, self._answered[-REQUESTS_PER_MINUTE] + 60 - monotonic())


def _limit_met(refusal: bytes) -> str:
    if _QUOTA_CODE.encode() in refusal:
        return f"the key's daily row quota is used up ({_QUOTA_CODE}); collect less often"
    return f"Vast allows {REQUESTS_PER_MINUTE} searches a minute; check whether another program is searching too"


def collect(context: Context) -> Collection:
    market, searches = _Search(context), _searches(context.models)
    if not searches:
        raise ProviderError("no GPU model is watched: set providers.vastai.models")
    memo = context.memo()
    asked = {name: min(memo.get("asked", {}).get(name, ""), stamp(context.now)) for name in searches}
    limit = min(ROWS_PER_REPLY, ROWS_PER_COLLECTION // len(searches))
    reading = Reading()
    complete: set[str] = set()  # the models of which every listing was seen
    notes: dict[str, list[str]] = {}
    quiet: set[str] = set()
    respelt = set(memo.get("respelt", ()))  # the models that have been asked for in the later spellings too

    for name in sorted(asked, key=asked.__getitem__):
        if not market.has_time():
            notes.setdefault("no time was left to ask for {}, which will go first next time", []).append(name)
            continue
        rows = market.search(limit, gpu_name={"in": _spellings(searches[name])}, **_countries(context.regions))
        page = read_rows(rows, _Row, _offers_of)
        if not asked[name]:  # newly watched, which is not newly offered
            quiet.update(offer.key for offer in page.offers)
        elif name not in respelt:
            later = read_rows(rows, _Row, lambda row: _offers_of(row) if row.gpu_name in _LATER else ())
            quiet.update(offer.key for offer in _cheapest(page.offers) if offer in later.offers)
        respelt.add(name)
        asked[name] = stamp(context.now)
        reading.add(page)
        if len(rows) >= limit or len(rows) == ROWS_WITHOUT_KEY:
            notes.setdefault("only the cheapest listings were read for {}: watch fewer models", []).append(name)
        elif not page.unreadable:
            complete.update(searches[name])

    reading.offers = _cheapest(reading.offers)
    # With no listing at all, the gate should see an empty reply, unless the market turns out to have other models.
    if reading.offers or (not reading.unreadable and market.has_time() and market.search(1)):
        seen = {offer.key for offer in reading.offers}
        absent = [offer for offer in context.previous if offer.key not in seen]
        unseen = {offer.key: memo.get("unseen", {}).get(offer.key, stamp(context.now)) for offer in absent}
        watched = {model for models in searches.values() for model in models}
        quiet.update(offer.key for offer in absent if _is_out_of_sight(offer, unseen, watched, complete, context.now))
        absent = [offer for offer in absent if offer.key not in quiet]
        missing = _keep_absent(context, absent, reading, complete, memo.get("missing", {}))
        reading.memo = {"asked": asked, "missing": missing, "unseen": unseen, "respelt": sorted(respelt)}
    warnings = [text.format(", ".join(names)) for text, names in notes.items()]
    return Collection({EVERYWHERE: reading}, quiet=quiet, warnings=warnings)


def _searches(watched: Sequence[str]) -> dict[str, list[str]]:
    """The models that each request covers."""
    siblings = {name: [sibling] for name, sibling in _SIBLINGS.items() if sibling not in watched}
    return {name: [name, *siblings.get(name, ())] for name in watched}


def _spellings(models: Sequence[str]) -> list[str]:
    spelt = {model: [name for name in SPELLINGS if identify(name).name == model] for model in models}
    return [name for model in models for name in spelt[model] or [model]]


def _countries(regions: Sequence[str] | None) -> dict[str, Any]:
    """A filter that spends the rows on the configured countries. Vast cannot match a pattern."""
    codes = [region.upper() for region in regions or ()]
    return {"geolocation": {"in": codes}} if codes and all(map(_COUNTRY.fullmatch, codes)) else {}


def _offers_of(row: _Row) -> Iterator[Offer]:
    if not row.rentable:
        return
    card = identify(row.gpu_name, round(row.gpu_ram / 1024) if row.gpu_ram else None)
    words = (f"{row.num_gpus}x", card.name, card.memory and f"{card.memory:g}GB", card.form)
    country = (row.geolocation or "").rpartition(",")[2].strip().upper()
    offer = Offer(
        NAME,
        " ".join(word for word in words if word),
        country if _COUNTRY.fullmatch(country) else UNKNOWN_REGION,
        round(row.dph_total, 6),
        cpu=round(row.cpu_cores_effective or 0, 2) or None,
        memory=round((row.cpu_ram or 0) / 1024, 1) or None,
        cpu_arch=_ARCHITECTURES.get(row.cpu_arch or ""),
        disk_size=DISK_GB,
        availability="available",
        **card.fields(row.num_gpus),
    )
    yield offer
    base = row.dph_base or row.dph_total
    # Hosts that want no bids set the minimum at or above their on-demand price.
    if row.min_bid and 0 < round(row.min_bid, 6) < round(base, 6):
        yield offer._replace(spot=True, price=round(row.min_bid + max(row.dph_total - base, Decimal(0)), 6))


def _cheapest(listings: Iterable[Offer]) -> list[Offer]:
    dearest_first = sorted(listings, key=lambda offer: (offer.price, repr(offer)), reverse=True)
    return list({offer.identity: offer for offer in dearest_first}.values())


def _is_out_of_sight(
    offer: Offer, unseen: dict[str, str], watched: set[str], complete: set[str], now: datetime
) -> bool:
    """Whether our searches no longer reach the offer: its price is too old to keep, yet it may not have sold out."""
    beyond_the_page = offer.availability == "unknown" and offer.gpu_name not in complete
    return offer.gpu_name not in watched or (beyond_the_page and unseen[offer.key] <= stamp(now - UNSEEN_STAYS))


def _keep_absent(
    context: Context, absent: list[Offer], reading: Reading, complete: set[str], missed: dict[str, str]
) -> dict[str, str]:
    """Add the earlier offers that this collection did not see, and return since when those have been missing.

    Left to the gate they would leave the catalog, which reads as a sell-out even where we only did not look.
    """
    missing = {}
    for offer in absent:
        filtered_out = offer.region == UNKNOWN_REGION and _countries(context.regions)
        looked = offer.gpu_name in complete and not filtered_out
        sold_out = offer.availability == "unavailable" or (looked and offer.key in missed)
        since = min(missed.get(offer.key, stamp(context.now)), stamp(context.now))
        if offer.availability == "unavailable" and since <= stamp(context.now - SOLD_OUT_STAYS):
            continue
        if looked or sold_out:
            missing[offer.key] = since
        reading.offers.append(offer._replace(availability="unavailable" if sold_out else "unknown"))
    return missing
