"""An AWS on loopback whose feeds, EC2 and Price List API a test can edit. Every reply is made up."""

import json
import re
from urllib.parse import parse_qsl

from gpuradar.demo.aws import LOCATIONS, ON_DEMAND, SPOT
from gpuradar.demo.server import Response, Server
from gpuradar.providers.aws import collect
from tests.support.network import context_for

EAST, WEST, ATLANTA = "us-east-1", "us-west-2", "us-east-1-atl-1"
P4D = "p4d.24xlarge"
PAGE = 2


class Aws(Server):
    def __init__(self):
        self.published = "2026-08-01T00:00:00Z"
        self.on_demand = {region: {P4D: "20", "m5.large": "0.1"} for region in (EAST, WEST)}
        self.spot = {region: [(P4D, "10"), ("m5.large", "0.04")] for region in (EAST, WEST)}
        self.categories = {}  # by type
        self.history = {}  # by region
        self.descriptions = []
        self.products = []
        self.broken = {}  # the reply to any request whose path or action holds the key
        self.cache, self.memos, self.last = {}, {}, {}
        super().__init__(self._broken, self._feeds, self._ec2, self._pricing)

    def collect(self, **fields):
        """Collect as the pipeline does, with what earlier collections left."""
        self.requests.clear()
        previous = [offer for offers in self.last.values() for offer in offers]
        self.cache = json.loads(json.dumps(self.cache))
        memos = json.loads(json.dumps(self.memos))
        collection = collect(context_for(self, previous=previous, memos=memos, cache=self.cache, **fields))
        for region, reading in collection.readings.items():
            self.last[region], self.memos[region] = reading.offers, reading.memo
        return collection

    def asked(self, text):
        return [request for request in self.requests if _is_about(request, text)]

    def _broken(self, request):
        return next((reply for text, reply in self.broken.items() if _is_about(request, text)), None)

    def _feeds(self, request):
        manifest = {"hawkFilePublicationDate": self.published}
        if request.path == SPOT:
            regions = [{"region": region, "instanceTypes": self._sizes(rows)} for region, rows in self.spot.items()]
            return Response({"config": {"rate": "perhr", "regions": regions}})
        if request.path == LOCATIONS:
            return Response({f"Place ({region})": {"code": region} for region in self.on_demand})
        if request.path == f"{ON_DEMAND}/metadata.json":
            names = [f"Place ({region})" for region in self.on_demand]
            return Response({"manifest": manifest, "regionAttributes": {"Location": names}})
        if found := re.fullmatch(rf"{ON_DEMAND}/(Place \((.*)\))/Linux/index.json", request.path):
            rows = {name: self._row(name, price) for name, price in self.on_demand[found[2]].items()}
            return Response({"manifest": manifest, "regions": {found[1]: rows}})
        return None

    def _row(self, name, price):
        family = self.categories.get(name, "")
        return {"Instance Type": name, "price": price, "Instance Family": family, "vCPU": "6", "Memory": "1,024 GiB"}

    def _sizes(self, rows):
        return [
            {
                "type": self.categories.get(name, ""),
                "sizes": [{"size": name, "valueColumns": [_column("mswin", "99"), _column("linux", price)]}],
            }
            for name, price in rows
        ]

    def _ec2(self, request):
        form = dict(parse_qsl(request.body.decode()))
        if "Action" not in form:
            return None
        region = re.search(r"/([\w-]+)/ec2/aws4_request", request.headers["authorization"])[1]
        if form["Action"] == "DescribeSpotPriceHistory":
            tag, items = "spotPriceHistorySet", self._history(region, form)
        else:
            tag, items = {"DescribeInstanceTypes": ("instanceTypeSet", self.descriptions)}[form["Action"]]
        wanted = [value for key, value in form.items() if key.startswith("Filter.1.Value.")]
        page, token = _page([item for item in items if item["instanceType"] in wanted], form)
        return Response(_xml({f"{form['Action']}Response": {tag: page, "nextToken": token or ""}}))

    def _history(self, region, form):
        return self.history.get(region, [])

    def _pricing(self, request):
        if not request.headers.get("x-amz-target", "").endswith("GetProducts"):
            return None
        page, token = _page(self.products, json.loads(request.body))
        return Response({"PriceList": [json.dumps(item) for item in page], "NextToken": token})


def offers_of(collection, name, region=EAST):
    return [offer for offer in collection.readings[region].offers if offer.instance_name == name]


def prices(collection, name=P4D, region=EAST):
    return sorted((offer.market, offer.zone, float(offer.price)) for offer in offers_of(collection, name, region))


def ec2_error(code, status=400):
    return Response(
        _xml({"Response": {"Errors": {"Error": {"Code": code, "Message": "account 123456789012"}}}}), status
    )


def _is_about(request, text):
    return text in request.path + request.body.decode() + request.headers.get("x-amz-target", "")


def _column(name, price):
    return {"name": name, "prices": {"USD": price}}


def _page(items, arguments):
    start = int(arguments.get("NextToken", 0))
    return items[start : start + PAGE], str(start + PAGE) if start + PAGE < len(items) else None


def _xml(value):
    if isinstance(value, dict):
        return "".join(f"<{tag}>{_xml(inner)}</{tag}>" for tag, inner in value.items() if inner is not None)
    return "".join(_xml({"item": item}) for item in value) if isinstance(value, list) else str(value)
