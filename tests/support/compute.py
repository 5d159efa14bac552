"""A loopback Compute Engine that keeps machines and operations. Its replies are made from the SDK's types."""

import json
import re
from decimal import Decimal

import pytest

from gpuradar.demo.server import Response, Server
from tests.support import gcp
from tests.support import sample_gcp as sample

ZONES = ("us-west1-a", "us-west1-b", "asia-east1-a", "europe-west4-a")  # cheapest first
MARKUPS = {"us-west1": Decimal(1), "asia-east1": Decimal("1.5"), "europe-west4": Decimal(2)}
RATES = {
    "N1 Predefined Instance Core": "0.03",
    "N1 Predefined Instance Ram": "0.004",
    "Nvidia Tesla T4 GPU": "0.32",  # so an n1-standard-4 with one costs 0.50
    "Nvidia Tesla V100 GPU": "2.5",
}
CARDS = {"nvidia-tesla-t4": 4, "nvidia-tesla-v100": 8, "nvidia-tesla-a100": 16, "nvidia-l4": 8}
MACHINES = [
    gcp.machine("n1-standard-2", 2, 7.5),
    gcp.machine("n1-standard-4", 4, 15),
    gcp.machine("a2-highgpu-1g", 12, 85),
    gcp.machine("a3-highgpu-8g", 208, 1872),
]
_CALL = re.compile(r"compute\.googleapis\.com/compute/v1/projects/[^/]+(?:/(.*))?")


def refusal(status, reason, message="Refused."):
    errors = [{"reason": reason, "message": message, "domain": "global"}]
    return Response({"error": {"code": status, "message": message, "errors": errors}}, status)


def skus():
    rows = []
    for region, markup in MARKUPS.items():
        for name, rate in RATES.items():
            unit, price = "GiBy.h" if name.endswith("Ram") else "h", Decimal(rate) * markup
            spot = f"Spot Preemptible {name}" if "Instance" in name else f"{name} attached to Spot Preemptible VMs"
            rows += [sample.sku(name, price, [region], unit), sample.sku(spot, price / 2, [region], unit)]
    return rows


class Engine:
    def __init__(self):
        self.skus = skus()
        self.machines = {zone: list(MACHINES) for zone in reversed(ZONES)}
        cards = [{"name": name, "maximumCardsPerInstance": most} for name, most in CARDS.items()]
        self.cards = {zone: list(cards) for zone in ZONES}
        metrics = {"NVIDIA_T4_GPUS": (16, 0), "NVIDIA_V100_GPUS": (16, 0), "CPUS": (100, 0)}
        self.quotas = {region: dict(metrics) for region in MARKUPS}  # limit and usage
        self.global_quotas = {"GPUS_ALL_REGIONS": (64, 0)}
        self.down = set()
        self.fails = {}  # by zone: the code and message that end each creation there
        self.stock = {}  # by zone: how many machines it has room for
        self.polls = 0  # how often an operation is asked for before it ends
        self.instances, self.operations, self.inserts, self.pauses = {}, {}, [], []
        self.server = Server(self.route, lambda r: gcp.listing(self.skus, self.machines, self.cards)(r))

    def intercept(self, method, ending, answer):
        """`answer` gets the matching requests first, and may return None to let one by."""
        wanted = lambda request: request.method == method and re.search(f"{ending}$", request.path)  # noqa: E731
        self.server.routes.insert(0, lambda request: answer(request) if wanted(request) else None)

    def restore(self):
        del self.server.routes[:-2]

    @property
    def changes(self):
        return [r for r in self.server.requests if r.method != "GET" and r.path.startswith("compute.")]

    def route(self, request):
        if not (call := _CALL.fullmatch(request.path)):
            return None
        if request.headers.get("authorization") != f"Bearer {sample.TOKEN}":
            return refusal(401, "authError")
        match request.method, (call[1] or "").split("/"):
            case "GET", [""]:
                return Response({"quotas": _quotas(self.global_quotas)})
            case "GET", ["regions"]:
                return Response({"items": [{"name": n, "quotas": _quotas(q)} for n, q in self.quotas.items()]})
            case "GET", ["zones"]:
                return Response({"items": [{"name": z, "status": "DOWN" if z in self.down else "UP"} for z in ZONES]})
            case "POST", ["zones", zone, "instances"]:
                return self.insert(zone, json.loads(request.body), request.query["requestId"])
            case "GET", ["zones", _, "instances", name] if name in self.instances:
                return Response(self.instances[name])
            case "DELETE", ["zones", _, "instances", name] if name in self.instances:
                return self.start(request.query["requestId"], lambda: self.instances.pop(name) and None)
            case "GET", ["zones", _, "operations"]:
                return Response({"items": [each["shown"] for each in self.operations.values()]})
            case "GET", ["zones", _, "operations", name] if name in self.operations:
                return self.advance(name)
            case _, ["zones", *_]:
                return refusal(404, "notFound")
        return None

    def insert(self, zone, body, request_id):
        if known := self.operations.get(f"operation-{request_id}"):
            return Response(known["shown"])
        self.inserts.append((zone, body))
        if body["name"] in self.instances:
            return refusal(409, "alreadyExists", "The resource already exists")

        def finish():
            if zone in self.fails:
                return self.fails[zone]
            if not self.stock.get(zone, 1):
                return "ZONE_RESOURCE_POOL_EXHAUSTED", "The zone does not have enough resources."
            self.stock[zone] = self.stock.get(zone, 1000) - 1
            self.instances[body["name"]] = body | {"networkInterfaces": [{"networkIP": "10.0.0.2"}]}
            return None

        return self.start(request_id, finish)

    def start(self, request_id, finish):
        name = f"operation-{request_id}"
        shown = {"name": name, "status": "RUNNING", "clientOperationId": request_id}
        self.operations[name] = {"shown": shown, "polls": 0, "finish": finish}
        return self.advance(name)

    def advance(self, name):
        operation = self.operations[name]
        if operation["shown"]["status"] != "DONE" and operation["polls"] >= self.polls:
            operation["shown"]["status"] = "DONE"
            if fault := operation["finish"]():
                operation["shown"]["error"] = {"errors": [{"code": fault[0], "message": fault[1]}]}
        operation["polls"] += 1
        return Response(operation["shown"])


def _quotas(metrics):
    return [{"metric": metric, "limit": limit, "usage": usage} for metric, (limit, usage) in metrics.items()]


@pytest.fixture
def engine(monkeypatch):
    """Pauses in this process are noted and not slept, but they do use up the deadline."""
    from gpuradar.clock import Deadline
    from gpuradar.launch import compute
    from gpuradar.providers.http import Http

    made = Engine()

    def hurried(*arguments):
        http = Http(*arguments)

        def sleep(seconds):
            made.pauses.append(seconds)
            http.deadline = Deadline(http.deadline.remaining() - seconds)

        http.sleep = sleep
        return http

    monkeypatch.setattr(compute, "Http", hurried)
    with made.server:
        monkeypatch.setenv("GPURADAR_ENDPOINT", made.server.url)
        monkeypatch.setenv("GCP_CREDENTIALS_JSON", gcp.service_account_key())
        yield made
