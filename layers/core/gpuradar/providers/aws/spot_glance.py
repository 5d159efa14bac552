"""The watch's reading of AWS: the spot prices of the watched types, from wherever a collection takes them."""

from __future__ import annotations

from functools import cache

from gpuradar.clock import Deadline
from gpuradar.offers.collection import Collection, Reading
from gpuradar.providers.aws import ec2, feeds
from gpuradar.providers.aws.signed import Signed
from gpuradar.providers.context import Context
from gpuradar.providers.http import Http

WORKERS = 16  # each region has a rate limit of its own, and a function is billed while it waits


def glance(context: Context) -> Collection:
    """EC2 is asked in each region with zonal prices, and the feed once for all the others."""
    machines = {offer.instance_name: offer for offer in context.watched}
    zonal = {(offer.region, offer.instance_name) for offer in context.watched if offer.zone}
    regional = {(offer.region, offer.instance_name) for offer in context.watched if not offer.zone}
    feed = feeds.fetch_spot(context.http, {name for _, name in regional}) if regional else {}
    signed = _lasting(context.http.endpoint)
    signed.use(context.http)

    def read(region: str) -> Reading:
        prices = [o for o in feed.get(region, Reading()).offers if (region, o.instance_name) in regional]
        if names := {name for place, name in zonal if place == region}:
            prices += ec2.zonal_spot(signed, region, names, context.now).offers
        return Reading([machines[o.instance_name]._replace(region=region, zone=o.zone, price=o.price) for o in prices])

    collection = context.sweep({region for region, _ in zonal | regional}, read, WORKERS)
    if any(failure.unreachable for failure in collection.failures.values()) or not collection.readings:
        _lasting.cache_clear()
    return collection


class _Lasting(Signed):
    def use(self, http: Http) -> None:
        self._http = http


@cache
def _lasting(endpoint: str | None) -> _Lasting:
    """The same clients for every look: making them takes many times the CPU that the calls do."""
    return _Lasting(Http(Deadline(0), endpoint), reuse=True)
