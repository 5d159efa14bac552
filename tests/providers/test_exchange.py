import json
from datetime import timedelta
from decimal import Decimal

import pytest

from gpuradar.demo.server import Response, Server
from gpuradar.offers.offer import Offer
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.exchange import CACHE_KEY, usd_rate
from tests.support.network import NOW, context_for

OFFER = Offer("scaleway", "L4-1-24G", "fr-par", Decimal("0.80"))


def feed(usd="1.25", day="2026-08-19"):
    """A made-up reply in the ECB's format."""
    return f"""<?xml version="1.0" encoding="UTF-8"?>
        <gesmes:Envelope xmlns:gesmes="http://www.gesmes.org/xml/2002-08-01"
                         xmlns="http://www.ecb.int/vocabulary/2002-08-01/eurofxref">
        <Cube><Cube time='{day}'><Cube currency='GBP' rate='0.8'/><Cube currency='USD' rate='{usd}'/></Cube></Cube>
        </gesmes:Envelope>"""


class Bank(Server):
    def __init__(self):
        super().__init__(lambda request: self.reply)
        self.reply, self.cache = Response(feed()), {}

    def rate(self, currency="EUR", hours=0, **fields):
        self.cache = json.loads(json.dumps(self.cache))  # as it is stored between runs
        return usd_rate(context_for(self, now=NOW + timedelta(hours=hours), cache=self.cache, **fields), currency)


@pytest.fixture
def ecb():
    with Bank() as bank:
        yield bank


def test_a_converted_offer_keeps_its_currency_and_native_price(ecb):
    offer = ecb.rate().convert(OFFER)
    assert (offer.price, offer.currency, offer.native_price) == (1, "EUR", Decimal("0.80"))


def test_dollars_need_no_rate_and_stay_as_they_are(ecb):
    assert ecb.rate("usd").convert(OFFER) == OFFER
    assert not ecb.requests


def test_another_currency_is_crossed_through_the_euro(ecb):
    assert ecb.rate("gbp").usd == Decimal("1.5625")


def test_a_configured_rate_wins_over_a_cached_one_and_needs_no_request(ecb):
    ecb.rate()
    assert ecb.rate(hours=48, exchange_rates={"EUR": Decimal("1.10")}).usd == Decimal("1.10")
    assert len(ecb.requests) == 1


def test_the_ecb_is_asked_once_a_day(ecb):
    ecb.rate()
    ecb.reply = Response(feed("1.5"))
    assert [ecb.rate(hours=hours).usd for hours in (23, 24, 47)] == [1.25, 1.5, 1.5]
    assert len(ecb.requests) == 2


FAULTS = [
    Response("down", 503),
    Response(""),
    Response("<html><p>Maintenance</p></html>"),
    Response(feed()[:300]),
    Response(feed().replace("UTF-8", "no-such-encoding")),
    Response(feed().replace("USD", "JPY")),
    *(Response(feed(usd)) for usd in ("0", "-1.1", "NaN", "Infinity", "1,25")),
]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_cached_rate_serves_for_a_week_with_a_warning(ecb, fault):
    assert not ecb.rate().warnings
    ecb.reply = fault
    rate = ecb.rate(hours=7 * 24 - 1)
    assert rate.usd == 1.25
    assert "rate of 2026-08-19, until 2026-08-27" in rate.warnings[0]
    with pytest.raises(ProviderError, match="exchange_rates"):
        ecb.rate(hours=7 * 24)


def test_with_no_rate_at_all_the_error_names_the_setting_and_the_cause(ecb):
    with pytest.raises(ProviderError, match=r"exchange_rates: \{XTS.*no rate between XTS and USD"):
        ecb.rate("XTS")
    ecb.reply, ecb.cache = Response("", 404), {}
    with pytest.raises(ProviderError, match=r"exchange_rates: \{EUR.*HTTP 404"):
        ecb.rate()


def test_a_feed_that_has_stopped_moving_is_pointed_out(ecb):
    ecb.reply = Response(feed(day="2026-07-01"))
    assert "is from 2026-07-01" in ecb.rate().warnings[0]


def test_a_damaged_cache_is_replaced(ecb):
    ecb.cache[CACHE_KEY] = {"per_euro": []}
    assert ecb.rate().usd == 1.25
