"""AWS, Azure and GCP of any size, in their real formats. Every name beyond our tables, and every price, is made up."""

import gzip
import json
import re
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import chain, count, islice
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from gpuradar.demo import aws, azure
from gpuradar.demo.server import Response
from gpuradar.providers.aws.instance_types import instance_types
from gpuradar.providers.azure import retail, sizes
from tests.support import sample_gcp as gcp

ZONES = "abc"
CHANGES_EVERY = timedelta(hours=4)  # of a spot price, as in the cost model
SKUS_PER_REGION = 875


class Size(NamedTuple):
    regions: int
    machines: int  # in each region
    with_gpus: int  # of those


class Cloud:
    """A route for a Server."""

    def __init__(self, size):
        self.size, self.moved, self.fallen = size, False, 0

    def prepare(self, moved, fallen=0):
        """Call it before a collection. With `moved`, half of the spot prices are a little lower.

        In the first `fallen` regions, all of them are lower again, by a third.
        """
        self.moved, self.fallen = moved, fallen

    def price(self, region, machine, spot):
        base = 0.05 + (region * 7919 + machine * 104729) % 99991 / 4000
        share = (0.39 if self.moved and (region + machine) % 2 else 0.4) * (2 / 3 if region < self.fallen else 1)
        return base * share if spot else base

    def pick(self, gpus, cpus):
        return [*islice(gpus, self.size.with_gpus), *islice(cpus, self.size.machines - self.size.with_gpus)]


def packed(body):
    text = body if isinstance(body, str) else json.dumps(body, separators=(",", ":"))
    return Response(gzip.compress(text.encode(), 1), headers={"Content-Encoding": "gzip"})


def template(row):
    """JSON for the % operator, which fills it far sooner than a row is encoded. "#" stands for a number."""
    return json.dumps(row, separators=(",", ":")).replace('"#"', "%.6f")


class Aws(Cloud):
    """As the stack reads it: the feeds, and EC2 for accelerators' spot prices in three zones."""

    def __init__(self, size):
        super().__init__(size)
        known = instance_types().values()
        # The P series first, so that the default rule has A100s to watch.
        gpus = sorted((facts.name for facts in known if facts.accelerator), key=lambda name: not name.startswith("p"))
        self.names = self.pick(gpus, (facts.name for facts in known if not facts.accelerator))
        self.offers = size.regions * (2 * size.machines + (len(ZONES) - 1) * size.with_gpus)

    def prepare(self, moved, fallen=0):
        super().prepare(moved, fallen)
        # Ahead of time: on a busy machine, making it outlasts the collector's read timeout.
        regions = [self._spot(n) for n in range(self.size.regions)]
        self._spot_feed = packed({"config": {"rate": "perhr", "regions": regions}})

    def __call__(self, request):
        places = {f"Sample ({n})": f"us-sample-{n}" for n in range(self.size.regions)}
        # A new date, so that the later collection cannot skip the on-demand feeds.
        manifest = aws.MANIFEST | {"hawkFilePublicationDate": f"2026-08-0{1 + self.moved}T00:00:00Z"}
        if request.path == aws.SPOT:
            return self._spot_feed
        if request.path == aws.LOCATIONS:
            return packed({name: {"name": name, "code": code} for name, code in places.items()})
        if request.path == f"{aws.ON_DEMAND}/metadata.json":
            return packed({"manifest": manifest, "regionAttributes": {"Location": list(places)}})
        if found := re.fullmatch(rf"{aws.ON_DEMAND}/(Sample \((\d+)\))/Linux/index.json", request.path):
            return packed({"manifest": manifest, "regions": {found[1]: self._on_demand(found[1], int(found[2]))}})
        if b"Action=DescribeSpotPriceHistory" in request.body:
            region = int(re.search(r"us-sample-(\d+)", request.headers["authorization"])[1])
            asked = dict(parse_qsl(request.body.decode()))
            if "EndTime" in asked:
                return self._past(region, asked["Filter.1.Value.1"], datetime.fromisoformat(asked["EndTime"]))
            return self._history(region, set(asked.values()))
        return None

    def past(self, region, name, end):
        """By zone, 90 days of a type's changes, each within 3% of its first collected price."""
        machine, changes = self.names.index(name), {}
        for zone in range(len(ZONES)):
            price = self.price(region, machine + zone, True)
            last = end - timedelta(seconds=(region * 977 + machine * 313 + zone * 4801) % 14400 + 60)
            changes[f"uss{region}-az{zone + 1}"] = [
                (last - n * CHANGES_EVERY, Decimal(f"{price * (1 + (n * 7 + machine) % 31 / 1000):.4f}"))
                for n in range(timedelta(days=90) // CHANGES_EVERY)
            ]
        return changes

    def _past(self, region, name, end):
        changes = self.past(region, name, end)
        return _spot_prices((name, zone, time.isoformat(), price) for zone in changes for time, price in changes[zone])

    def _on_demand(self, location, region):
        return {
            f"{name.replace('.', ' ')} {location} Linux": {
                "rateCode": "SAMPLESAMPLE0000.SAMPLE0000.SAMPLE0000",
                "price": f"{self.price(region, n, False):.10f}",
                "Location": location,
                "Instance Family": "GPU instance" if n < self.size.with_gpus else "General purpose",
                "vCPU": "8",
                "Instance Type": name,
                "Memory": "32 GiB",
                "Storage": "EBS only",
                "Network Performance": "Up to 10 Gigabit",
                "Operating System": "Linux",
                "Pre Installed S/W": "NA",
                "License Model": "No License required",
            }
            for n, name in enumerate(self.names)
        }

    def _spot(self, region):
        windows = {"name": "mswin", "prices": {"USD": "N/A*"}}
        linux = ({"name": "linux", "prices": {"USD": f"{self.price(region, n, True):.4f}"}} for n in count())
        rows = [{"size": name, "valueColumns": [next(linux), windows]} for name in self.names]
        parts = {"gpuCurrentGen": rows[: self.size.with_gpus], "generalCurrentGen": rows[self.size.with_gpus :]}
        return {"region": f"us-sample-{region}", "instanceTypes": [{"type": t, "sizes": s} for t, s in parts.items()]}

    def _history(self, region, wanted):
        return _spot_prices(
            (name, f"uss{region}-az{zone + 1}", "2026-08-01T00:00:00Z", self.price(region, n + zone, True))
            for n, name in enumerate(self.names)
            for zone in range(len(ZONES) if name in wanted else 0)
        )


def _spot_prices(rows):
    items = "".join(
        f"<item><instanceType>{name}</instanceType><productDescription>Linux/UNIX</productDescription><spotPrice>"
        f"{price:.6f}</spotPrice><timestamp>{time}</timestamp><availabilityZoneId>{zone}</availabilityZoneId></item>"
        for name, zone, time, price in rows
    )
    tag = "DescribeSpotPriceHistoryResponse"
    return Response(f"<{tag}><spotPriceHistorySet>{items}</spotPriceHistorySet></{tag}>")


class Azure(Cloud):
    """Five rows for each size's two offers, which is about the real share."""

    KINDS = (("", ""), (" Spot", ""), (" Low Priority", ""), ("", " Windows"), (" Spot", " Windows"))

    def __init__(self, size):
        super().__init__(size)
        known = sizes.table()
        cpus = chain((n for n in known if "gpu_name" not in known[n]), (f"Standard_X{n}_v9" for n in count()))
        self.names = self.pick((name for name in known if "gpu_name" in known[name]), cpus)
        regions = chain((row["name"] for row in sizes.rows_of("regions.csv")), (f"sample{n}" for n in count()))
        self.regions = {name: n for n, name in enumerate(islice(regions, size.regions))}
        self.offers = size.regions * size.machines * 2
        sample = next(azure._rows(next(iter(azure.SIZES)), next(iter(azure.REGIONS)), Decimal(1)))
        texts = dict.fromkeys(("armRegionName", "meterName", "productName", "skuName", "armSkuName"), "%s")
        self._row = template(sample | texts | {"retailPrice": "#", "unitPrice": "#"})

    def __call__(self, request):
        if f"https://{request.path}" != retail.URL:
            return None
        condition, skip = request.query["$filter"], int(request.query.get("$skip", 0))
        if asked := re.search(r"armRegionName eq '(\w+)'", condition):
            rows = [(asked[1], n) for n in range(len(self.names) * len(self.KINDS) if asked[1] in self.regions else 0)]
        else:  # the watch's look at some sizes, or the search for new regions
            asked, kinds = re.findall(r"armSkuName eq '([^']+)'", condition), len(self.KINDS)
            places = [self.names.index(name) * kinds + n for name in asked if name in self.names for n in range(kinds)]
            rows = [(region, place) for region in self.regions for place in places or [0]]
        end = skip + retail.PAGE_SIZE
        link = f"{retail.URL}?{urlencode({'$filter': condition, '$skip': end})}" if end < len(rows) else None
        items = ",".join(self._item(*row) for row in rows[skip:end])
        return packed(f'{{"Items":[{items}],"NextPageLink":{json.dumps(link)}}}')

    def _item(self, region, position):
        machine, kind = divmod(position, len(self.KINDS))
        name, (market, system) = self.names[machine], self.KINDS[kind]
        price, sku = self.price(self.regions[region], machine, bool(market)), name + market
        return self._row % (price, price, region, sku, f"Virtual Machines Sample Series{system}", sku, name)


class Gcp(Cloud):
    """Three zones a region. As in the real list, most SKUs price nothing that we sell."""

    FAMILIES = ("a2", "g2", "n2", "n2d", "n4", "e2", "c2d", "c3", "c3d", "c4", "c4a", "m3", "t2d")
    CARDS = (("a2", "nvidia-tesla-a100"), ("g2", "nvidia-l4"))

    def __init__(self, size):
        super().__init__(size)
        self.machines = self.pick(map(self._gpu_machine, count()), map(self._machine, count()))
        self.zones = [f"us-sample{n}-{zone}" for n in range(size.regions) for zone in ZONES]
        self.offers = len(self.zones) * size.machines * 2
        self.parts = [(gcp.CARDS[card][0], "h", 1) for _, card in self.CARDS]
        for family in map(str.upper, self.FAMILIES):
            self.parts += [(f"{family} Instance Core", "h", 0.003), (f"{family} Instance Ram", "GiBy.h", 0.0004)]
        self._unused = lru_cache(self._unused)

    def __call__(self, request):
        start = int(request.query.get("pageToken") or 0)
        if request.path == gcp.SKUS:
            page, token = self._page(start, 5000, self.size.regions * SKUS_PER_REGION)
            return packed(f'{{"skus":[{",".join(map(self._sku, page))}],"nextPageToken":"{token}"}}')
        if not (listing := gcp.AGGREGATED.fullmatch(request.path)):
            return gcp.answer(request, {})
        rows = self.machines if listing[1] == "machine" else [{"name": card} for _, card in self.CARDS]
        page, token = self._page(start, 500, len(self.zones) * len(rows))
        items = {}
        for position in page:
            zone, row = self.zones[position // len(rows)], rows[position % len(rows)]
            link = f"https://www.googleapis.com/compute/v1/projects/sample/zones/{zone}/{listing[1]}Types/{row['name']}"
            scope = items.setdefault(f"zones/{zone}", {f"{listing[1]}Types": []})
            scope[f"{listing[1]}Types"].append(row | {"id": str(position), "zone": zone, "selfLink": link})
        return packed({"items": items, "nextPageToken": token})

    @staticmethod
    def _page(start, length, total):
        return range(start, min(start + length, total)), str(start + length) if start + length < total else ""

    def _machine(self, n):
        family = self.FAMILIES[2 + n % (len(self.FAMILIES) - 2)]
        return {"name": f"{family}-sample-{n}", "guestCpus": 2 + 2 * n, "memoryMb": 8192 * (n + 1)}

    def _gpu_machine(self, n):
        family, card = self.CARDS[n % len(self.CARDS)]
        cards = [{"guestAcceleratorType": card, "guestAcceleratorCount": 2 ** (n // 2 % 4)}]
        return self._machine(n) | {"name": f"{family}-sample-{n}", "accelerators": cards}

    def _sku(self, position):
        region, n = divmod(position, SKUS_PER_REGION)
        part, spot = divmod(n, 2)
        if part >= len(self.parts):
            return self._unused(n).replace("PLACE", f"us-sample{region}")
        name, unit, factor = self.parts[part]
        # Every part of a region moves or none does, since a machine's price is their sum.
        price = Decimal(f"{self.price(region, 2 * part, spot) * factor:.9f}")
        return self._text(f"{'Spot Preemptible ' * spot}{name}", price, f"us-sample{region}", unit)

    def _unused(self, n):
        return self._text(f"Commitment v1: Sample {n} Cpu for 1 Year", Decimal("0.01"), "PLACE", "h")

    @staticmethod
    def _text(name, price, region, unit):
        row = gcp.sku(f"{name} running in {region}", price, [region], unit)
        row["category"] |= {"serviceDisplayName": "Compute Engine", "resourceFamily": "Compute", "resourceGroup": "CPU"}
        row["pricingInfo"][0] |= {"summary": "", "currencyConversionRate": 1, "effectiveTime": "2026-08-01T00:00:00Z"}
        row["pricingInfo"][0]["pricingExpression"] |= {"displayQuantity": 1, "baseUnit": "s", "baseUnitDescription": ""}
        names = {"name": "services/6F81-5844-456A/skus/0000-0000-0000", "skuId": "0000-0000-0000"}
        return json.dumps(row | names | {"geoTaxonomy": {"type": "REGIONAL", "regions": [region]}})


CLOUDS = {"aws": Aws, "azure": Azure, "gcp": Gcp}
FULL = {"aws": Size(35, 576, 24), "azure": Size(60, 400, 20), "gcp": Size(40, 84, 18)}
SIZES = {
    "full": FULL,
    "expected": {"aws": Size(35, 930, 42), "azure": Size(60, 1617, 68), "gcp": Size(40, 133, 28)},
    "tenfold": {name: size._replace(regions=10 * size.regions) for name, size in FULL.items()},
}
