"""Turns prices in another currency into US dollars, at the configured rate or else the ECB's daily one."""

from __future__ import annotations

from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, NamedTuple
from xml.etree import ElementTree

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from gpuradar.offers.offer import Offer
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.http import Reply

ECB_URL = "https://www.ecb.europa.eu/stats/eurofxref/eurofxref-daily.xml"
CACHE_KEY = "ecb"
FRESH_FOR = timedelta(days=1)
USABLE_FOR = timedelta(days=7)  # longer than the ECB's longest pause, over Easter


class Rate(NamedTuple):
    currency: str
    usd: Decimal  # for one unit
    warnings: tuple[str, ...] = ()  # for the Collection

    def convert(self, offer: Offer) -> Offer:
        """The offer priced in US dollars, given one that is priced in this currency."""
        if self.currency == "USD":
            return offer
        return offer._replace(price=offer.price * self.usd, currency=self.currency, native_price=offer.price)


class _EcbRates(BaseModel):
    fetched: AwareDatetime
    day: date
    per_euro: dict[str, Annotated[Decimal, Field(gt=0)]]

    def has(self, currency: str) -> bool:
        return {"USD", currency} <= self.per_euro.keys()

    def rate(self, currency: str, *warnings: str) -> Rate:
        return Rate(currency, self.per_euro["USD"] / self.per_euro[currency], warnings)


def usd_rate(context: Context, currency: str) -> Rate:
    """The currency's rate, or a ProviderError. Call it before a sweep, so that threads do not each ask the ECB."""
    currency = currency.upper()
    if currency == "USD":
        return Rate(currency, Decimal(1))
    if currency in context.exchange_rates:
        return Rate(currency, context.exchange_rates[currency])
    table = _cached(context, currency)
    if table is None or not timedelta(0) <= context.now - table.fetched < FRESH_FOR:
        try:
            table = _parse(context.http.get(ECB_URL), currency, context)
        except ProviderError as error:
            return _fall_back(table, currency, context, error)
        context.cache[CACHE_KEY] = table.model_dump(mode="json")
    if context.now.date() - table.day > USABLE_FOR:
        return table.rate(currency, f"the ECB's newest {currency} rate is from {table.day}; {_advice(currency)}")
    return table.rate(currency)


def _cached(context: Context, currency: str) -> _EcbRates | None:
    try:
        table = _EcbRates.model_validate(context.cache.get(CACHE_KEY))
    except ValidationError:
        return None
    return table if table.has(currency) else None


def _parse(reply: Reply, currency: str, context: Context) -> _EcbRates:
    try:
        day = ElementTree.fromstring(reply.body).find(".//{*}Cube[@time]")
        if day is None:
            raise ValueError("no dated rates")
        rates = {cube.get("currency"): cube.get("rate") for cube in day} | {"EUR": "1"}
        table = _EcbRates.model_validate({"fetched": context.now, "day": day.get("time"), "per_euro": rates})
    except (ElementTree.ParseError, ValueError, LookupError):
        raise ProviderError(f"{reply.where} did not answer with exchange rates") from None
    if not table.has(currency):
        raise ProviderError(f"{reply.where} gives no rate between {currency} and USD")
    return table


def _fall_back(table: _EcbRates | None, currency: str, context: Context, error: ProviderError) -> Rate:
    if table is None or abs(context.now - table.fetched) >= USABLE_FOR:
        # The advice comes first, as long errors are cut. The cause tells `failure_of` whether the network is down.
        raise ProviderError(f"no exchange rate for {currency}: {_advice(currency)} ({error})") from error
    until = f"{table.fetched + USABLE_FOR:%Y-%m-%d}"
    return table.rate(currency, f"using the ECB's {currency} rate of {table.day}, until {until} at most ({error})")


def _advice(currency: str) -> str:
    return f"set `exchange_rates: {{{currency}: <USD for one {currency}>}}` in the configuration"
