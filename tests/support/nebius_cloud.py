"""A made-up Nebius, in the shapes of its API."""

import json
from decimal import Decimal

from gpuradar.demo.server import Response

API = "api.nebius.cloud"
PRICES = f"{API}/billing/v1alpha1/spot-price"
TOKEN = "access-token-51c0ffee"
SMALL, LARGE = "1gpu-16vcpu-200gb", "8gpu-128vcpu-1600gb"
UNIT = {"currency": "usd", "unitTitle": "GPU hour"}


class Nebius:
    """A route. Prices are for one GPU."""

    def __init__(self):
        self.spot = {
            ("eu-north1", "gpu-h200-sxm"): "0.79",
            ("eu-west1", "gpu-h200-sxm"): "4.49",
            ("eu-south1", "gpu-rtx6000-a"): "1.38",
        }
        self.on_demand = {"gpu-h200-sxm": "4.5", "gpu-gb300": "0"}
        self.series = {}  # keyed as `spot`: times and prices
        self.supply = {"onDemand": {"available": 3, "availabilityLevel": "AVAILABILITY_LEVEL_HIGH"}}

    def __call__(self, request):
        if request.path == PRICES:
            return _items(_sku(*key) | {"price": UNIT | {"value": value}} for key, value in self.spot.items())
        if request.path == f"{PRICES}/list-series":
            return _items(
                _sku(*key) | UNIT | {"points": [{"timestamp": at.isoformat(), "value": value} for at, value in points]}
                for key, points in self.series.items()
            )
        if request.path == "auth.eu.nebius.com/oauth2/token/exchange":
            return Response({"access_token": TOKEN})
        if not request.path.startswith(API):
            return None
        return self._signed(request) if request.headers.get("authorization") == f"Bearer {TOKEN}" else Response({}, 401)

    def _signed(self, request):
        match request.path.removeprefix(API), request.query.get("parentId"):
            case "/iam/v2/tenants", None:
                return _items([{"metadata": {"id": "tenant-1"}}])
            case "/iam/v2/projects", "tenant-1":
                return _items([{"metadata": {"id": "project-1"}, "spec": {"region": "eu-north1"}}])
            case "/compute/v1/platforms", "project-1":
                sizes = {"gpu-h200-sxm": [SMALL, LARGE], "gpu-gb300": ["4gpu-112vcpu-800gb"], "cpu-d3": ["4vcpu-16gb"]}
                return _items(
                    {"metadata": {"name": name}, "spec": {"presets": [{"name": preset} for preset in presets]}}
                    for name, presets in sizes.items()
                )
            case "/billing/v1/calculator/estimate-batch", None:
                asked = json.loads(request.body)["resourceSpecs"][0]["spec"]["spec"]["resources"]
                cost = Decimal(self.on_demand[asked["platform"]]) * int(asked["preset"][0])
                return Response({"resourceCosts": [{"general": {"total": {"cost": str(cost)}}}]})
            case "/capacity/v1/resource-advice", "tenant-1":
                instance = {"platform": "gpu-h200-sxm", "preset": {"name": LARGE}}
                empty = {"onDemand": {"limit": 8, "availabilityLevel": "AVAILABILITY_LEVEL_LOW"}}
                spec = {"region": "eu-north1", "computeInstance": instance}
                return _items({"spec": spec, "status": status} for status in (self.supply, empty))  # two fabrics
        return None


def _sku(region, platform):
    return {"region": region, "computeInstance": {"platform": platform}}


def _items(rows):
    return Response({"items": list(rows)})
