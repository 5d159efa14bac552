"""A small AWS in the formats of its keyless feeds. The prices are made up."""

from __future__ import annotations

from decimal import Decimal
from typing import Any, NamedTuple

from gpuradar.demo.server import ReceivedRequest, Response

ON_DEMAND = "b0.p.awsstatic.com/pricing/2.0/meteredUnitMaps/ec2/USD/current/ec2-ondemand-without-sec-sel"
LOCATIONS = "b0.p.awsstatic.com/locations/1.0/aws/current/locations.json"
SPOT = "website.spot.ec2.aws.a2z.com/spot.json"
MANIFEST = {"serviceId": "ec2", "hawkFilePublicationDate": "2026-08-01T00:00:00Z", "currencyCode": "USD"}


class Ec2Type(NamedTuple):
    name: str
    cpu: int
    memory: int
    on_demand: str
    spot: str
    gpu: bool = True


class Region(NamedTuple):
    code: str
    location: str
    on_demand_markup: str
    spot_markup: str
    lacks: tuple[str, ...] = ()

    def machines(self) -> list[Ec2Type]:
        return [machine for machine in MACHINES if machine.name not in self.lacks]


MACHINES = (
    Ec2Type("p4d.24xlarge", 96, 1152, "22.40", "12.00"),
    Ec2Type("p4de.24xlarge", 96, 1152, "28.00", "16.40"),
    Ec2Type("p5.48xlarge", 192, 2048, "56.00", "24.80"),
    Ec2Type("p5en.48xlarge", 192, 2048, "64.00", "30.40"),
    Ec2Type("g4dn.xlarge", 4, 16, "0.54", "0.22"),
    Ec2Type("g5.xlarge", 4, 16, "1.02", "0.46"),
    Ec2Type("g5.12xlarge", 48, 192, "5.60", "2.40"),
    Ec2Type("g6.xlarge", 4, 16, "0.82", "0.36"),
    Ec2Type("g6e.xlarge", 4, 32, "1.90", "0.98"),
    Ec2Type("g6f.large", 2, 8, "0.21", "0.07"),
    Ec2Type("m5.large", 2, 8, "0.10", "0.04", gpu=False),
    Ec2Type("c7g.xlarge", 4, 8, "0.15", "0.06", gpu=False),
    Ec2Type("r6i.2xlarge", 8, 64, "0.50", "0.20", gpu=False),
)
REGIONS = (
    Region("us-east-1", "US East (N. Virginia)", "1", "1"),
    Region("us-west-2", "US West (Oregon)", "1", "1.05"),
    Region("eu-west-1", "EU (Ireland)", "1.08", "1.2", lacks=("p4de.24xlarge", "p5.48xlarge", "p5en.48xlarge")),
)


def answer(request: ReceivedRequest, spot_scale: dict[str, Decimal]) -> Response | None:
    if request.path == SPOT:
        regions = [_spot(region, spot_scale) for region in REGIONS]
        config = {"rate": "perhr", "valueColumns": ["linux", "mswin"], "currencies": ["USD"], "regions": regions}
        return Response({"vers": 0.01, "config": config})
    if request.path == LOCATIONS:
        return Response({r.location: {"name": r.location, "code": r.code, "type": "AWS Region"} for r in REGIONS})
    if request.path == f"{ON_DEMAND}/metadata.json":
        return Response({"manifest": MANIFEST, "regionAttributes": {"Location": [r.location for r in REGIONS]}})
    for region in REGIONS:
        if request.path == f"{ON_DEMAND}/{region.location}/Linux/index.json":
            return Response({"manifest": MANIFEST, "regions": {region.location: _on_demand(region)}})
    return None


def _on_demand(region: Region) -> dict[str, Any]:
    return {
        f"{machine.name.replace('.', ' ')} {region.location} Linux": {
            "price": f"{Decimal(machine.on_demand) * Decimal(region.on_demand_markup):.10f}",
            "Location": region.location,
            "Instance Family": "GPU instance" if machine.gpu else "General purpose",
            "Instance Type": machine.name,
            "vCPU": str(machine.cpu),
            "Memory": f"{machine.memory} GiB",
            "Operating System": "Linux",
        }
        for machine in region.machines()
    }


def _spot(region: Region, scale: dict[str, Decimal]) -> dict[str, Any]:
    def size(machine: Ec2Type) -> dict[str, Any]:
        price = Decimal(machine.spot) * Decimal(region.spot_markup) * scale.get(machine.name, 1)
        columns = [{"name": "linux", "prices": {"USD": f"{price:.4f}"}}, {"name": "mswin", "prices": {"USD": "N/A*"}}]
        return {"size": machine.name, "valueColumns": columns}

    categories = [
        {"type": category, "sizes": [size(machine) for machine in region.machines() if machine.gpu == gpu]}
        for category, gpu in (("generalCurrentGen", False), ("gpuCurrentGen", True))
    ]
    return {"region": region.code, "instanceTypes": categories}
