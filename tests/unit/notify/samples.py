"""Made-up alerts."""

import traceback
from datetime import timedelta
from decimal import Decimal

import pytest
from pydantic import TypeAdapter

from gpuradar.alerts.alert import Alert, Hit, Section
from gpuradar.clock import Deadline
from gpuradar.notify.connect import connect
from gpuradar.notify.destination import DeliveryError
from gpuradar.notify.settings import DestinationSettings
from tests.support.network import NOW
from tests.support.offers import gpu

parse = TypeAdapter(DestinationSettings).validate_python


def hit(offer=None, **fields):
    return Hit(**{"offer": offer or gpu(8), "seen_at": NOW} | fields)


def drop(**offer):
    return hit(gpu(8, **offer), old_price=Decimal(10), since=NOW - timedelta(days=3), on_demand=Decimal(32))


def alert(*hits, **fields):
    known = {"id": "a1", "kind": "price_drop", "rule": "a100-spot-drops", "provider": "aws", "seen_at": NOW}
    return Alert(**known | {"hits": hits or (drop(),)} | fields)


def health(kind="failing", text="no answer for 3h", **fields):
    return alert(kind=kind, rule="", hits=(), text=text, **fields)


def digest(*sections, **fields):
    parts = [Section(heading=heading, lines=lines) for heading, lines in sections]
    known = {"kind": "digest", "rule": "weekly", "provider": "", "title": "Weekly GPU prices"}
    return alert(hits=(), sections=parts, **known | fields)


def crowd(filler="", count=500):
    """Many hits, each with `filler` in every name."""
    names = ("instance_name", "region", "zone", "variant", "gpu_name", "gpu_form")
    drops = (drop(**{name: f"{name}-{n}{filler}" for name in names}) for n in range(count))
    return alert(
        *(one.model_copy(update={"cheapest": one.offer._replace(spot=False, price=Decimal(1))}) for one in drops)
    )


def send(settings, secrets, message=None, endpoint=None, seconds=20):
    connect(parse(settings), secrets, endpoint).send(message or alert(), Deadline(seconds))


def failure(*args, **kwargs):
    with pytest.raises(DeliveryError) as caught:
        send(*args, **kwargs)
    return caught.value


def everything_in(error):
    """What a traceback or an error tracker could show."""
    chain = []
    while error:
        chain += [repr(error), *traceback.format_exception_only(error)]
        error = error.__cause__ or error.__context__
    return "".join(chain)
