"""Measures each real collector's CPU time on made-up replies of its cloud's size, and rewrites collectors.csv."""

from __future__ import annotations

import multiprocessing
import os
import platform
import threading
import time
import timeit
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from math import ceil
from typing import Any

from benchmarks.cost.clouds import COLLECTORS, VOLUMES, Seconds
from benchmarks.cost.functions import LIFE
from gpuradar.demo import azure
from gpuradar.demo.server import ReceivedRequest, Response, Server
from gpuradar.offers.offer import Offer
from gpuradar.providers.aws import spot_glance
from gpuradar.providers.aws.instance_types import instance_types
from gpuradar.providers.azure import retail, sizes
from gpuradar.providers.registry import PROVIDERS
from tests.providers import test_ovhcloud
from tests.support import aws_cloud
from tests.support.network import NOW, context_for
from tests.support.provider_suite import suite_of

# Measured once: a full collection, and importing the SDKs, which only a collection does.
GCP_SECONDS = 1.9 + 1.5


def cpu_of(server: Server, *readings: Callable[[], object]) -> list[float]:
    """The least of three runs of each. The server answers from another process, so that its time is left out."""

    def serve() -> None:
        with server:
            threading.Event().wait()

    child = multiprocessing.get_context("fork").Process(target=serve, daemon=True)
    child.start()
    try:
        return [min(timeit.repeat(read, "import gc; gc.enable()", time.process_time, 3, 1)) for read in readings]
    finally:
        child.kill()


def offers_from(name: str, server: Server, **fields: Any) -> int:
    collection = PROVIDERS[name].collect(context_for(server, **fields))
    if collection.failures:
        raise SystemExit(f"{name} failed: {collection.failures}")
    return sum(len(reading.offers) for reading in collection.readings.values())


def glance_at(name: str, server: Server, watched: Callable[[Offer], bool], **fields: Any) -> Callable[[], None]:
    """A look at those offers of a collection. The server has to be running for both."""
    offers: list[Offer] = []

    def look() -> None:
        if not offers:  # in the first of the runs, which is never the least
            readings = PROVIDERS[name].collect(context_for(server, **fields)).readings.values()
            offers.extend(offer for reading in readings for offer in reading.offers)
        context = context_for(server, previous=offers, watched=list(filter(watched, offers)), **fields)
        if failures := PROVIDERS[name].look(context).failures:
            raise SystemExit(f"the look at {name} failed: {failures}")

    return look


def aws_seconds() -> Seconds:
    """With `zones`, and the on-demand feed unchanged since the last collection, as it is in nearly all."""
    volume, cloud = VOLUMES["aws"], aws_cloud.Aws()
    aws_cloud.PAGE = 1000
    gpus, cpus = (
        [n for n, facts in instance_types().items() if bool(facts.accelerator) == has] for has in (True, False)
    )
    regions = [f"us-east-{number}" for number in range(1, volume.regions + 1)]
    on_demand = cpus[: volume.cpu[0] // volume.regions] + gpus[: volume.gpu[0] // volume.regions]
    zonal = gpus[: volume.gpu[1] // volume.regions // volume.zones]
    cloud.on_demand = {region: dict.fromkeys(on_demand, "1.5") for region in regions}
    cloud.spot = {region: [(n, "0.5") for n in cpus[: volume.cpu[1] // volume.regions] + zonal] for region in regions}
    price = {"spotPrice": "0.5", "timestamp": NOW.isoformat(), "productDescription": "Linux/UNIX"}
    rows = [
        price | {"instanceType": n, "availabilityZoneId": f"use1-az{z}"} for n in zonal for z in range(volume.zones)
    ]
    cloud.history = dict.fromkeys(regions[1:], rows)

    def collect() -> None:
        collection = cloud.collect(zones=True)
        if collection.failures or not all(any(o.zone for o in collection.readings[r].offers) for r in regions[1:]):
            raise SystemExit(f"aws failed: {collection.failures or collection.warnings}")

    def watched(offer: Offer) -> bool:
        """Two types in every region, as the A100s are. One region's are regional, so that the feed is read too."""
        return offer.spot and offer.instance_name in zonal[:2]

    look = glance_at("aws", cloud, watched, zones=True)
    whole, warm, cold = cpu_of(cloud, collect, look, lambda: (spot_glance._lasting.cache_clear(), look()))
    return Seconds(whole, warm + (cold - warm) * timedelta(minutes=4) / LIFE)  # each environment makes its clients once


def azure_seconds() -> Seconds:
    """One region with West Europe's 8,700 rows, times the regions. A look reads two pages of rows like these."""
    names = [*sizes.table()] * 2
    template = list(azure._rows("Standard_D2s_v5", "westeurope", Decimal(1)))
    rows = [row | {"armSkuName": name} for name in names for row in template][:8700]

    def page(request: ReceivedRequest) -> Response:
        start = int(request.query.get("$skip", 0))
        return Response({"Items": rows[start : start + retail.PAGE_SIZE]})

    server = Server(page)
    fields = {"regions": ["westeurope"], "cache": {}}
    [region] = cpu_of(server, lambda: offers_from("azure", server, **fields))
    return Seconds(region * VOLUMES["azure"].regions, region * 2 * retail.PAGE_SIZE / len(rows))


def ovhcloud_seconds() -> Seconds:
    """Its GPU plans are a few among 8 MB of other products."""
    other = test_ovhcloud.plan("b3-8.consumption", "0.05", brick="instance")
    server = Server(test_ovhcloud.book(test_ovhcloud.PLANS * 8 + [other] * (8 * 10**6 // len(repr(other)))))
    return Seconds(*cpu_of(server, lambda: offers_from("ovhcloud", server, exchange_rates=test_ovhcloud.RATES)))


def sample_seconds(name: str) -> Seconds:
    """On the sample in the provider's tests, with its rows repeated to the cloud's size, or its requests if more.

    A look is at all its accelerators.
    """
    suite = suite_of(name)
    fields = {"secrets": suite.secrets or {}, **(suite.fields or {})}
    with Server(*suite.routes()) as sample:
        offers = offers_from(name, sample, **fields)
    rounds = ceil(VOLUMES[name].requests / len(sample.requests))
    copies = ceil(VOLUMES[name].offers / offers / rounds)

    def repeated(request: ReceivedRequest) -> Response:
        response = sample.answer(request)
        body = deepcopy(response.body)
        for table in suite.tables(request, body):
            if isinstance(table, dict):
                table |= {f"{key}-{copy}": row for key, row in table.items() for copy in range(1, copies)}
            else:
                table *= copies
        return replace(response, body=body)

    server = Server(repeated)
    looks = [glance_at(name, server, lambda offer: offer.has_accelerator, **fields)] if PROVIDERS[name].glance else []
    return Seconds(*(cpu * rounds for cpu in cpu_of(server, lambda: offers_from(name, server, **fields), *looks)))


def main() -> None:
    os.environ |= {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up"}
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    os.environ.pop("AWS_ENDPOINT_URL", None)  # so that EC2's calls go to the loopback server too
    special = {"aws": aws_seconds, "azure": azure_seconds, "gcp": lambda: Seconds(GCP_SECONDS)}
    special["ovhcloud"] = ovhcloud_seconds
    lines = [
        f"# python -m benchmarks.cost.collectors, with Python {platform.python_version()}",
        "provider,cpu_seconds,look_cpu_seconds",
    ]
    for name in PROVIDERS:
        seconds = special[name]() if name in special else sample_seconds(name)
        lines.append(f"{name},{seconds.collect:.3f},{seconds.look:.3f}")
        print(lines[-1])
    COLLECTORS.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
